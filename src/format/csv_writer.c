// RFC 4180. NULL is nothing between the separators, and empty text is "".
#include "format/encoder.h"
#include "format/scan.h"

enum { SPREADSHEET_DIGITS = 15 };

bool csv_needs_guard(slice text) {
    while (text.size && text.data[0] == '\'') text = (slice){text.data + 1, text.size - 1};
    if (text.size && text.data[0] && strchr("=+-@\t\r", text.data[0])) return true;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9') return false;
    return text.size > SPREADSHEET_DIGITS || (text.size > 1 && text.data[0] == '0');
}

static bool holds_any_separator(slice text) {
    for (const char *separator = ",;|"; *separator; separator++)
        if (memchr(text.data, *separator, text.size)) return true;
    return false;
}

static void write_text(const encoder *e, slice text, bool is_name, buffer *out) {
    bool guarded = e->spreadsheet && csv_needs_guard(text);
    // Readers that trim blanks or skip a byte order mark leave a quoted value alone.
    bool plain = text.size && !guarded && text.data[0] != ' ' && text.data[text.size - 1] != ' ' &&
                 text.data[0] != '\xEF' && scan_special(text, e->separator) == text.size;
    // Readers tell the separator from the first lines, and spreadsheets take it from the user's settings.
    if (is_name || e->fields.count == 1 || e->spreadsheet) plain = plain && !holds_any_separator(text);
    if (plain) {
        buffer_append(out, text.data, text.size);
        return;
    }
    char *put = buffer_reserve(out, text.size * 2 + 3);
    *put++ = '"';
    if (guarded) *put++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *put++ = '"';
        *put++ = text.data[i];
    }
    *put++ = '"';
    buffer_end_at(out, put);
}

static void write_for_people(const encoder *e, const column *c, size_t row, buffer *out) {
    size_t start = out->size;
    column_format(c, row, e->style, out);
    size_t size = out->size - start;
    char *text = buffer_reserve(out, 1) - size, *point = memchr(text, '.', size);
    if (point && e->decimal_comma && kind_is_numeric(c->kind)) *point = ',';
    bool is_negative_number = kind_is_numeric(c->kind) && size > 1 && text[0] == '-' && text[1] <= '9';
    if (!e->spreadsheet || is_negative_number || !csv_needs_guard((slice){text, size})) return;
    memmove(text + 1, text, size);
    text[0] = '\'';
    out->size++;
}

static void end_line(const encoder *e, buffer *out) {
    if (e->spreadsheet) buffer_append_byte(out, '\r');
    buffer_append_byte(out, '\n');
}

void csv_write_header(const encoder *e, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        if (i) buffer_append_byte(out, e->separator);
        write_text(e, slice_of(e->fields.items[i].name), true, out);
    }
    end_line(e, out);
}

void csv_write_row(const encoder *e, const batch *b, size_t row, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        const column *c = encoder_column(e, b, i, row);
        if (i) buffer_append_byte(out, e->separator);
        if (c->nulls[row]) continue;
        if (c->kind == KIND_TEXT || (c->kind == KIND_BINARY && !c->cells[row].span.size))
            write_text(e, column_bytes(c, row), false, out);
        else if (e->spreadsheet || e->decimal_comma)
            write_for_people(e, c, row, out);
        else
            column_format(c, row, e->style, out);
    }
    end_line(e, out);
}
