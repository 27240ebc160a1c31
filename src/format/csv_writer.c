// RFC 4180. NULL is nothing between the separators, and empty text is "".
#include "format/encoder.h"
#include "format/scan.h"

static void write_text(const encoder *e, slice text, buffer *out) {
    bool formula = e->spreadsheet && text.size && text.data[0] && strchr("=+-@\t\r", text.data[0]);
    // Readers that trim blanks or skip a byte order mark leave a quoted value alone.
    bool plain = text.size && !formula && text.data[0] != ' ' && text.data[text.size - 1] != ' ' &&
                 text.data[0] != '\xEF' && scan_special(text, e->separator) == text.size;
    if (plain) {
        buffer_append(out, text.data, text.size);
        return;
    }
    char *put = buffer_reserve(out, text.size * 2 + 3);
    *put++ = '"';
    if (formula) *put++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *put++ = '"';
        *put++ = text.data[i];
    }
    *put++ = '"';
    buffer_end_at(out, put);
}

static void end_line(const encoder *e, buffer *out) {
    if (e->spreadsheet) buffer_append_byte(out, '\r');
    buffer_append_byte(out, '\n');
}

void csv_write_header(const encoder *e, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        if (i) buffer_append_byte(out, e->separator);
        write_text(e, slice_of(e->fields.items[i].name), out);
    }
    end_line(e, out);
}

void csv_write_row(const encoder *e, const batch *b, size_t row, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        const column *c = &b->columns[e->fields.items[i].slot];
        if (i) buffer_append_byte(out, e->separator);
        if (c->nulls[row]) continue;
        if (c->kind == KIND_TEXT || (c->kind == KIND_BINARY && !c->cells[row].span.size))
            write_text(e, column_bytes(c, row), out);
        else
            column_format(c, row, e->style, out);
    }
    end_line(e, out);
}
