#include "filter/rewrite.h"

#include "core/memory.h"

#include <stdlib.h>

typedef struct {
    stage stage;
    field from, to;
    column value;
    bool empty_as_null;
} rewrite_stage;

static column *copy_column(const rewrite_stage *self, batch *b) {
    const column *from = &b->columns[self->from.slot];
    column *to = batch_start_column(b, &self->to);
    memcpy(to->cells, from->cells, b->rows * sizeof *to->cells);
    memcpy(to->nulls, from->nulls, b->rows * sizeof *to->nulls);
    if (kind_has_bytes(to->kind)) buffer_append(&to->bytes, from->bytes.data, from->bytes.size);
    return to;
}

static bool copy(stage *self, batch *b, failure *why) {
    (void)why;
    copy_column((rewrite_stage *)self, b);
    return true;
}

// The value's bytes are stored once, and all the rows that get it share them.
static void replace_nulls(column *c, size_t rows, const column *value) {
    const cell *stored = NULL;
    for (size_t row = 0; row < rows && !value->nulls[0]; row++) {
        if (!c->nulls[row]) continue;
        if (stored) {
            column_set(c, row, *stored);
        } else {
            column_copy(c, row, value, 0);
            stored = &c->cells[row];
        }
    }
}

static bool fill(stage *self, batch *b, failure *why) {
    (void)why;
    const rewrite_stage *rule = (rewrite_stage *)self;
    replace_nulls(copy_column(rule, b), b->rows, &rule->value);
    return true;
}

static bool constant(stage *self, batch *b, failure *why) {
    (void)why;
    const rewrite_stage *rule = (rewrite_stage *)self;
    column *to = batch_start_column(b, &rule->to);
    memset(to->nulls, true, b->rows);
    replace_nulls(to, b->rows, &rule->value);
    return true;
}

static inline bool is_white(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool trim(stage *self, batch *b, failure *why) {
    (void)why;
    const rewrite_stage *rule = (rewrite_stage *)self;
    column *c = copy_column(rule, b);
    for (size_t row = 0; row < b->rows; row++) {
        if (!batch_has_value(b, c, row)) continue;
        size_t start = c->cells[row].span.offset, end = start + c->cells[row].span.size;
        while (start < end && is_white(c->bytes.data[start])) start++;
        while (start < end && is_white(c->bytes.data[end - 1])) end--;
        c->cells[row] = (cell){.span = {start, end - start}};
        c->nulls[row] = rule->empty_as_null && start == end;
    }
    return true;
}

static void release(stage *self) {
    rewrite_stage *rule = (rewrite_stage *)self;
    free(rule->from.name);
    free(rule->to.name);
    column_free(&rule->value);
}

static stage *rewrite_stage_new(bool (*run)(stage *, batch *, failure *), rewrite_stage settings) {
    rewrite_stage *self = memory_zeroed(1, sizeof *self);
    *self = settings;
    self->stage = (stage){.order = RUN_ANY_ORDER, .run = run, .release = release};
    return &self->stage;
}

stage *copy_stage_new(field from, field to) {
    return rewrite_stage_new(copy, (rewrite_stage){.from = from, .to = to});
}

stage *fill_stage_new(field from, field to, column filler) {
    return rewrite_stage_new(fill, (rewrite_stage){.from = from, .to = to, .value = filler});
}

stage *constant_stage_new(field to, column value) {
    return rewrite_stage_new(constant, (rewrite_stage){.to = to, .value = value});
}

stage *trim_stage_new(field from, field to, bool empty_as_null) {
    return rewrite_stage_new(trim, (rewrite_stage){.from = from, .to = to, .empty_as_null = empty_as_null});
}
