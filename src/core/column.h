// One typed column of a batch. Rows may be set in any order; the bytes of all its values share one buffer.
#pragma once

#include "core/buffer.h"
#include "core/kind.h"
#include "core/moment.h"
#include "core/number.h"
#include "core/text.h"

typedef union {
    int64_t integer; // also booleans, as 0 and 1
    double real;
    moment moment;
    struct {
        size_t offset, size;
    } span; // decimals, text and binary: a place in the column's bytes
} cell;

typedef struct {
    kind kind;
    int scale; // the fraction digits that decimals and times show at least
    cell *cells;
    bool *nulls;
    size_t capacity;
    buffer bytes;
} column;

// Empties the column and gives it a type and room for `rows`. Its memory is kept.
void column_reset(column *c, kind k, int scale, size_t rows);
void column_reserve(column *c, size_t rows);
void column_free(column *c);

static inline slice column_bytes(const column *c, size_t row) {
    slice value = {c->bytes.data + c->cells[row].span.offset, c->cells[row].span.size};
    return value;
}

static inline void column_set(column *c, size_t row, cell value) {
    c->cells[row] = value;
    c->nulls[row] = false;
}

// Makes the bytes appended since `start` the row's value.
static inline void column_seal(column *c, size_t row, size_t start) {
    column_set(c, row, (cell){.span = {start, c->bytes.size - start}});
}

static inline void column_set_bytes(column *c, size_t row, slice value) {
    size_t start = c->bytes.size;
    buffer_append(&c->bytes, value.data, value.size);
    column_seal(c, row, start);
}

// Copies a value between two columns of one kind.
void column_copy(column *to, size_t to_row, const column *from, size_t from_row);
// Sets the row from text, or to NULL when the text is not of the column's kind. Text and binary are copied.
bool column_parse(column *c, size_t row, slice text);

// The most bytes that the text of a value takes, beside those that grow with its own bytes.
static inline size_t kind_text_max(kind k) {
    return kind_has_bytes(k) ? 8 : kind_is_temporal(k) ? MOMENT_TEXT_MAX : NUMBER_TEXT_MAX;
}

// Writes the text of a value that is not NULL into a buffer's room, and returns the end. Binary becomes
// base64.
INLINED char *column_put(char *out, const column *c, size_t row, moment_style style) {
    const cell *value = &c->cells[row];
    switch (c->kind) {
    case KIND_BOOLEAN:
        memcpy(out, value->integer ? "true " : "false", 6);
        return out + 4 + !value->integer;
    case KIND_INTEGER:
        return integer_format(out, value->integer);
    case KIND_FLOAT:
        return float_format(out, value->real);
    case KIND_DECIMAL:
    case KIND_TEXT:
        return copy_in_steps(out, column_bytes(c, row));
    case KIND_BINARY:
        return base64_put(out, column_bytes(c, row));
    default:
        return moment_format(out, value->moment, c->kind, c->scale, style);
    }
}

// Appends that text.
void column_format(const column *c, size_t row, moment_style style, buffer *out);
// Orders two values of one kind, neither NULL.
int column_compare(const column *a, size_t a_row, const column *b, size_t b_row);
