#include "db/postgres/wire.h"

#include "core/byte_order.h"
#include "core/decimal.h"
#include "core/memory.h"
#include "core/number.h"

// PostgreSQL counts days and microseconds from the year 2000, and a numeric in groups of four digits.
enum { DAYS_TO_2000 = 10957, MICROS = 1000000, GROUP = 4, NUMERIC_HEADER = 8 };
enum { SIGN_MINUS = 0x4000, SIGN_NAN = 0xC000, SIGN_INFINITY = 0xD000, SIGN_MINUS_INFINITY = 0xF000 };
static const int64_t SECONDS_TO_2000 = (int64_t)DAYS_TO_2000 * SECONDS_PER_DAY;

static inline char *put_group(char *out, slice groups, int64_t index) {
    unsigned value = index >= 0 && (size_t)index * 2 < groups.size
                         ? (unsigned)get_big_endian(groups.data + index * 2, 2)
                         : 0;
    uint32_t text = digits_four(MIN(value, 9999));
    return mempcpy(out, &text, sizeof text);
}

INLINED void read_numeric(column *c, slice value) {
    int64_t weight = get_big_endian_signed(value.data + 2, 2);
    uint64_t sign = get_big_endian(value.data + 4, 2);
    int64_t scale = MAX((int64_t)get_big_endian(value.data + 6, 2), c->scale);
    if (sign >= SIGN_NAN) {
        buffer_append_text(&c->bytes, sign == SIGN_NAN        ? "NaN"
                                      : sign == SIGN_INFINITY ? "Infinity"
                                                              : "-Infinity");
        return;
    }
    slice groups = {value.data + NUMERIC_HEADER, value.size - NUMERIC_HEADER};
    char *put = buffer_reserve(&c->bytes, (size_t)(MAX(weight, 0) * GROUP + scale) + NUMBER_TEXT_MAX + 8);
    if (sign == SIGN_MINUS) *put++ = '-';
    put = integer_format(put, weight >= 0 && groups.size ? (int64_t)get_big_endian(groups.data, 2) : 0);
    for (int64_t i = 1; i <= weight; i++) put = put_group(put, groups, i);
    if (scale) *put++ = '.';
    for (int64_t i = 0; i * GROUP < scale; i++) put_group(put + i * GROUP, groups, weight + 1 + i);
    buffer_end_at(&c->bytes, put + scale);
}

static inline moment read_moment(kind k, slice value) {
    if (k == KIND_DATE) {
        int64_t days = get_big_endian_signed(value.data, 4);
        if (days == INT32_MAX || days == INT32_MIN)
            return (moment){.seconds = days > 0 ? MOMENT_INFINITY : MOMENT_MINUS_INFINITY};
        return (moment){.seconds = (days + DAYS_TO_2000) * SECONDS_PER_DAY};
    }
    int64_t micros = get_big_endian_signed(value.data, 8);
    if (micros == INT64_MAX || micros == INT64_MIN) return (moment){.seconds = micros};
    moment m = moment_from_ticks(micros, MICROS);
    if (kind_has_date(k)) m.seconds += SECONDS_TO_2000;
    if (k == KIND_TIMETZ) {
        m.offset = -(int32_t)get_big_endian_signed(value.data + 8, 4);
        m.seconds -= m.offset;
    }
    return m;
}

// `readable` bytes follow the start of the value.
INLINED bool read_value(column *c, size_t row, bool padded, slice value, size_t readable) {
    cell *out = &c->cells[row];
    size_t start = c->bytes.size;
    switch (c->kind) {
    case KIND_BOOLEAN:
    case KIND_INTEGER:
        // A constant size lets each case become one load.
        if (value.size == 4)
            out->integer = get_big_endian_signed(value.data, 4);
        else if (value.size == 8)
            out->integer = get_big_endian_signed(value.data, 8);
        else if (value.size == 2)
            out->integer = get_big_endian_signed(value.data, 2);
        else if (value.size == 1)
            out->integer = value.data[0] != 0;
        else
            return false;
        return true;
    case KIND_FLOAT:
        if (value.size == 8) out->real = double_of_bits(get_big_endian(value.data, 8));
        if (value.size == 4) out->real = float_widen(float_of_bits((uint32_t)get_big_endian(value.data, 4)));
        return value.size == 8 || value.size == 4;
    case KIND_DECIMAL:
        if (value.size < NUMERIC_HEADER || value.size % 2) return false;
        read_numeric(c, value);
        column_seal(c, row, start);
        return true;
    case KIND_TEXT:
    case KIND_BINARY:
        if (padded) value = slice_trim_end(value);
        if (value.size + BUFFER_STEP <= readable)
            buffer_end_at(&c->bytes, copy_in_steps(buffer_reserve(&c->bytes, value.size), value));
        else
            buffer_append(&c->bytes, value.data, value.size);
        column_seal(c, row, start);
        return true;
    default:
        if (value.size != (c->kind == KIND_DATE ? 4U : c->kind == KIND_TIMETZ ? 12U : 8U)) return false;
        out->moment = read_moment(c->kind, value);
        return true;
    }
}

INLINED bool read_values(column *to, kind k, size_t first, bool padded, slice *rows, size_t count) {
    column c = *to; // a copy, which the compiler knows that no write changes
    c.kind = k;
    size_t i = 0;
    for (; i < count && rows[i].size >= 4; i++) {
        slice rest = rows[i];
        int64_t length = get_big_endian_signed(rest.data, 4);
        slice value = {rest.data + 4, (size_t)MAX(length, 0)};
        if (value.size > rest.size - 4) break;
        rows[i].data = value.data + value.size;
        rows[i].size = rest.size - 4 - value.size;
        c.nulls[first + i] = length < 0;
        if (length >= 0 && !read_value(&c, first + i, padded, value, rest.size - 4)) break;
    }
    to->bytes = c.bytes;
    return i == count;
}

// The commonest kinds get a loop of their own.
bool wire_read_column(column *c, size_t first, const db_field *f, slice *rows, size_t count) {
    if (c->kind == KIND_INTEGER) return read_values(c, KIND_INTEGER, first, false, rows, count);
    if (c->kind == KIND_TEXT) return read_values(c, KIND_TEXT, first, f->padded, rows, count);
    return read_values(c, c->kind, first, false, rows, count);
}

static inline void append_big_endian(buffer *out, int64_t value, size_t size) {
    buffer_end_at(out, put_big_endian(buffer_reserve(out, size), (uint64_t)value, size));
}

static inline void append_sized(buffer *out, int64_t value, size_t size) {
    append_big_endian(out, (int64_t)size, 4);
    append_big_endian(out, value, size);
}

// The value of the four digits from `index` on, with zeros beyond either end.
static int64_t group_at(slice digits, int64_t index) {
    int64_t value = 0;
    for (int64_t i = index; i < index + GROUP; i++)
        value = value * 10 + (i >= 0 && (size_t)i < digits.size ? digits.data[i] - '0' : 0);
    return value;
}

static void write_numeric(slice text, buffer *out) {
    decimal_parts parts = {0};
    int64_t sign = text.data[0] == 'N' ? SIGN_NAN : text.data[0] == '-' ? SIGN_MINUS_INFINITY : SIGN_INFINITY;
    if (decimal_is_finite(text)) {
        parts = decimal_split(text);
        sign = parts.negative ? SIGN_MINUS : 0;
    }
    int64_t whole = ((int64_t)parts.whole.size + GROUP - 1) / GROUP,
            fraction = ((int64_t)parts.fraction.size + GROUP - 1) / GROUP;
    append_big_endian(out, NUMERIC_HEADER + 2 * (whole + fraction), 4);
    append_big_endian(out, whole + fraction, 2);
    append_big_endian(out, whole - 1, 2);
    append_big_endian(out, sign, 2);
    append_big_endian(out, parts.fraction.data ? text.data + text.size - parts.fraction.data : 0, 2);
    for (int64_t i = whole; i > 0; i--)
        append_big_endian(out, group_at(parts.whole, (int64_t)parts.whole.size - i * GROUP), 2);
    for (int64_t i = 0; i < fraction; i++) append_big_endian(out, group_at(parts.fraction, i * GROUP), 2);
}

static void write_moment(kind k, moment m, buffer *out) {
    if (k == KIND_DATE) {
        int64_t endless = m.seconds > 0 ? INT32_MAX : INT32_MIN;
        append_sized(out, moment_is_finite(m) ? m.seconds / SECONDS_PER_DAY - DAYS_TO_2000 : endless, 4);
    } else if (!moment_is_finite(m)) {
        append_sized(out, m.seconds, 8);
    } else {
        int64_t seconds = kind_has_date(k) ? m.seconds - SECONDS_TO_2000 : m.seconds + m.offset;
        append_big_endian(out, k == KIND_TIMETZ ? 12 : 8, 4);
        append_big_endian(out, seconds * MICROS + m.nanos / 1000, 8);
        if (k == KIND_TIMETZ) append_big_endian(out, -m.offset, 4);
    }
}

static void write_binary_value(const column *c, size_t row, int type, buffer *out) {
    const cell *value = &c->cells[row];
    if (c->nulls[row]) {
        append_big_endian(out, -1, 4);
    } else if (c->kind == KIND_BOOLEAN) {
        append_sized(out, value->integer, 1);
    } else if (c->kind == KIND_INTEGER) {
        if (type == OID_INT8) append_sized(out, value->integer, 8);
        if (type == OID_INT4) append_sized(out, value->integer, 4);
        if (type == OID_INT2) append_sized(out, value->integer, 2);
    } else if (c->kind == KIND_FLOAT) {
        if (type == OID_FLOAT8) append_sized(out, (int64_t)bits_of_double(value->real), 8);
        if (type == OID_FLOAT4) append_sized(out, bits_of_float((float)value->real), 4);
    } else if (c->kind == KIND_DECIMAL) {
        write_numeric(column_bytes(c, row), out);
    } else if (kind_has_bytes(c->kind)) {
        append_big_endian(out, (int64_t)value->span.size + (type == OID_JSONB), 4);
        if (type == OID_JSONB) buffer_append_byte(out, 1); // the format's version
        buffer_append(out, column_bytes(c, row).data, value->span.size);
    } else {
        write_moment(c->kind, value->moment, out);
    }
}

void wire_write_binary(const db_plan *plan, const batch *b, size_t row, buffer *out) {
    append_big_endian(out, (int64_t)plan->field_count, 2);
    for (const db_field *f = plan->fields; f < plan->fields + plan->field_count; f++)
        write_binary_value(&b->columns[f->field.slot], row, f->code, out);
}

static void write_escaped(slice value, bool binary, buffer *out) {
    char *put = buffer_reserve(out, value.size * 2 + 4);
    if (binary) put = stpcpy(put, "\\\\x");
    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (binary) {
            *put++ = "0123456789abcdef"[byte >> 4U];
            *put++ = "0123456789abcdef"[byte & 15U];
        } else if (byte == '\\' || byte == '\t' || byte == '\n' || byte == '\r') {
            *put++ = '\\';
            *put++ = (char)(byte == '\t' ? 't' : byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte);
        } else {
            *put++ = (char)byte;
        }
    }
    buffer_end_at(out, put);
}

void wire_write_text(const db_plan *plan, const batch *b, size_t row, buffer *out) {
    for (size_t i = 0; i < plan->field_count; i++) {
        const column *c = &b->columns[plan->fields[i].field.slot];
        if (c->nulls[row])
            buffer_append_text(out, "\\N");
        else if (c->kind == KIND_TEXT || c->kind == KIND_BINARY)
            write_escaped(column_bytes(c, row), c->kind == KIND_BINARY, out);
        else
            column_format(c, row, STYLE_SQL, out);
        buffer_append_byte(out, i + 1 < plan->field_count ? '\t' : '\n');
    }
}
