#include "core/column.h"

#include "core/decimal.h"
#include "core/memory.h"

#include <stdlib.h>

const char *const kind_names[] = {"boolean", "integer", "float",  "decimal",   "text",        "binary",
                                  "date",    "time",    "timetz", "timestamp", "timestamptz", NULL};

void column_reserve(column *c, size_t rows) {
    if (rows <= c->capacity) return;
    c->capacity = MAX(rows, c->capacity * 2);
    c->cells = memory_resize(c->cells, c->capacity, sizeof *c->cells);
    c->nulls = memory_resize(c->nulls, c->capacity, sizeof *c->nulls);
}

void column_reset(column *c, kind k, int scale, size_t rows) {
    c->kind = k;
    c->scale = scale;
    c->bytes.size = 0;
    if (kind_has_bytes(k)) buffer_reserve(&c->bytes, 0); // so that even an empty value has an address
    column_reserve(c, rows);
}

void column_free(column *c) {
    free(c->cells);
    free(c->nulls);
    buffer_free(&c->bytes);
    *c = (column){0};
}

void column_copy(column *to, size_t to_row, const column *from, size_t from_row) {
    if (from->nulls[from_row])
        to->nulls[to_row] = true;
    else if (kind_has_bytes(from->kind))
        column_set_bytes(to, to_row, column_bytes(from, from_row));
    else
        column_set(to, to_row, from->cells[from_row]);
}

static bool boolean_parse(slice text, int64_t *value) {
    static const char *const words[] = {"0", "1", "f", "t", "false", "true", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = (int64_t)i % 2;
        if (slice_is(text, words[i])) return true;
    }
    return false;
}

bool column_parse(column *c, size_t row, slice text) {
    cell *value = &c->cells[row];
    size_t start = c->bytes.size;
    bool parsed;
    switch (c->kind) {
    case KIND_TEXT:
    case KIND_BINARY:
        column_set_bytes(c, row, text);
        return true;
    case KIND_BOOLEAN:
        parsed = boolean_parse(slice_trim(text), &value->integer);
        break;
    case KIND_INTEGER:
        parsed = integer_parse(slice_trim(text), &value->integer);
        break;
    case KIND_FLOAT:
        parsed = float_parse(slice_trim(text), &value->real);
        break;
    case KIND_DECIMAL:
        parsed = decimal_parse(slice_trim(text), c->scale, &c->bytes);
        column_seal(c, row, start);
        break;
    default:
        parsed = moment_parse(slice_trim(text), c->kind, &value->moment);
    }
    c->nulls[row] = !parsed;
    return parsed;
}

void column_format(const column *c, size_t row, moment_style style, buffer *out) {
    size_t size = kind_has_bytes(c->kind) ? c->cells[row].span.size : 0;
    if (c->kind == KIND_BINARY) size += size / 3;
    buffer_end_at(out, column_put(buffer_reserve(out, kind_text_max(c->kind) + size), c, row, style));
}

int column_compare(const column *a, size_t a_row, const column *b, size_t b_row) {
    const cell *x = &a->cells[a_row], *y = &b->cells[b_row];
    if (kind_is_temporal(a->kind)) return moment_compare(x->moment, y->moment);
    if (a->kind == KIND_DECIMAL) return decimal_compare(column_bytes(a, a_row), column_bytes(b, b_row));
    if (kind_has_bytes(a->kind)) return slice_compare(column_bytes(a, a_row), column_bytes(b, b_row));
    if (a->kind == KIND_FLOAT) return (x->real > y->real) - (x->real < y->real);
    return (x->integer > y->integer) - (x->integer < y->integer);
}
