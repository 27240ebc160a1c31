// One JSON object per line. Numbers keep every digit; NaN and the infinities become strings.
#include "core/decimal.h"
#include "format/encoder.h"
#include "format/scan.h"

#include <math.h>
#include <stdio.h>

static void write_escape(char byte, buffer *out) {
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = byte ? strchr(plain, byte) : NULL;
    char *put = buffer_reserve(out, 7);
    out->size += (size_t)(found ? snprintf(put, 7, "\\%c", letters[found - plain])
                                : snprintf(put, 7, "\\u%04x", (unsigned char)byte));
}

void jsonl_write_string(slice text, buffer *out) {
    buffer_append_byte(out, '"');
    for (;;) {
        size_t run = scan_special(text, '\\');
        buffer_append(out, text.data, run);
        if (run == text.size) break;
        write_escape(text.data[run], out);
        text = (slice){text.data + run + 1, text.size - run - 1};
    }
    buffer_append_byte(out, '"');
}

static bool is_bare(const column *c, size_t row) {
    if (c->kind == KIND_FLOAT) return isfinite(c->cells[row].real);
    if (c->kind == KIND_DECIMAL) return decimal_is_finite(column_bytes(c, row));
    return kind_is_numeric(c->kind);
}

void jsonl_write_key(const encoder *e, size_t index, buffer *out) {
    buffer_append_byte(out, index ? ',' : '{');
    jsonl_write_string(slice_of(e->fields.items[index].name), out);
    buffer_append_byte(out, ':');
}

void jsonl_write_row(const encoder *e, const batch *b, size_t row, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        const column *c = encoder_column(e, b, i, row);
        buffer_append(out, e->keys[i].data, e->keys[i].size);
        if (c->nulls[row]) {
            buffer_append_text(out, "null");
        } else if (c->kind == KIND_TEXT) {
            jsonl_write_string(column_bytes(c, row), out);
        } else {
            bool quoted = !is_bare(c, row);
            if (quoted) buffer_append_byte(out, '"');
            column_format(c, row, e->style, out);
            if (quoted) buffer_append_byte(out, '"');
        }
    }
    buffer_append_text(out, "}\n");
}
