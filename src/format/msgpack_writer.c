// One msgpack map per row, with each value in its shortest form. Decimals and times are strings.
#include "core/byte_order.h"
#include "format/encoder.h"

enum { HEADER_MAX = 9 };

static inline char *put_tagged(char *out, int tag, uint64_t value, size_t size) {
    *out = (char)tag;
    return put_big_endian(out + 1, value, size);
}

static inline char *put_integer(char *out, int64_t value) {
    uint64_t bits = (uint64_t)value;
    if (value >= -32 && value <= INT8_MAX) return put_big_endian(out, bits, 1);
    if (value > 0) {
        if (value <= UINT8_MAX) return put_tagged(out, 0xCC, bits, 1);
        if (value <= UINT16_MAX) return put_tagged(out, 0xCD, bits, 2);
        return value <= UINT32_MAX ? put_tagged(out, 0xCE, bits, 4) : put_tagged(out, 0xCF, bits, 8);
    }
    if (value >= INT8_MIN) return put_tagged(out, 0xD0, bits, 1);
    if (value >= INT16_MIN) return put_tagged(out, 0xD1, bits, 2);
    return value >= INT32_MIN ? put_tagged(out, 0xD2, bits, 4) : put_tagged(out, 0xD3, bits, 8);
}

static inline void write_bytes(slice bytes, bool binary, buffer *out) {
    char *put = buffer_reserve(out, HEADER_MAX + bytes.size);
    int tag = binary ? 0xC4 : 0xD9; // the 16-bit and 32-bit forms follow
    if (!binary && bytes.size < 32)
        *put++ = (char)(0xA0 + bytes.size);
    else if (bytes.size <= UINT8_MAX)
        put = put_tagged(put, tag, bytes.size, 1);
    else if (bytes.size <= UINT16_MAX)
        put = put_tagged(put, tag + 1, bytes.size, 2);
    else
        put = put_tagged(put, tag + 2, bytes.size, 4);
    buffer_end_at(out, mempcpy(put, bytes.data, bytes.size));
}

void msgpack_write_key(const encoder *e, size_t index, buffer *out) {
    size_t count = e->fields.count;
    if (index == 0 && count < 16) buffer_append_byte(out, (int)(0x80 + count));
    if (index == 0 && count >= 16)
        buffer_end_at(out, put_tagged(buffer_reserve(out, HEADER_MAX), 0xDE, count, 2));
    write_bytes(slice_of(e->fields.items[index].name), false, out);
}

void msgpack_write_row(const encoder *e, const batch *b, size_t row, buffer *out) {
    for (size_t i = 0; i < e->fields.count; i++) {
        const column *c = encoder_column(e, b, i, row);
        const cell *value = &c->cells[row];
        buffer_append(out, e->keys[i].data, e->keys[i].size);
        if (c->nulls[row]) {
            buffer_append_byte(out, 0xC0);
        } else if (c->kind == KIND_INTEGER) {
            buffer_end_at(out, put_integer(buffer_reserve(out, HEADER_MAX), value->integer));
        } else if (kind_has_bytes(c->kind)) {
            write_bytes(column_bytes(c, row), c->kind == KIND_BINARY, out);
        } else if (c->kind == KIND_FLOAT) {
            buffer_end_at(out,
                          put_tagged(buffer_reserve(out, HEADER_MAX), 0xCB, bits_of_double(value->real), 8));
        } else if (c->kind == KIND_BOOLEAN) {
            buffer_append_byte(out, value->integer ? 0xC3 : 0xC2);
        } else {
            char text[MOMENT_TEXT_MAX];
            char *end = moment_format(text, value->moment, c->kind, c->scale, e->style);
            write_bytes((slice){text, (size_t)(end - text)}, false, out);
        }
    }
}
