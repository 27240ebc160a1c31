#include "filter/rejects.h"

#include "core/memory.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    stage stage;
    int64_t allowed, seen;
    size_t slot;
} rejects_stage;

static int by_row(const void *a, const void *b) {
    size_t x = ((const rejection *)a)->row, y = ((const rejection *)b)->row;
    return (x > y) - (x < y);
}

static void describe(const batch *b, const rejection *r, failure *text) {
    bool names_column = strncmp(r->reason, "column ", 7) == 0;
    fail(text, "row %" PRId64 "%s %s", b->first_row + (int64_t)r->row + 1, names_column ? "," : ":",
         r->reason);
}

static bool enforce_limit(stage *self, batch *b, failure *why) {
    rejects_stage *limit = (rejects_stage *)self;
    int64_t left = limit->allowed - limit->seen;
    limit->seen += (int64_t)b->rejection_count;
    if (limit->seen <= limit->allowed) return true;
    qsort(b->rejections, b->rejection_count, sizeof *b->rejections, by_row);
    describe(b, &b->rejections[left], why);
    why->bad_data = true;
    return false;
}

static bool write_reasons(stage *self, batch *b, failure *why) {
    (void)why;
    column *reasons =
        batch_start_column(b, &(field){.slot = ((rejects_stage *)self)->slot, .kind = KIND_TEXT});
    for (size_t i = 0; i < b->rejection_count; i++) {
        failure text;
        describe(b, &b->rejections[i], &text);
        slice reason = slice_of(text.message);
        while (!utf8_is_valid(reason)) reason.size--; // a long message may be cut inside a character
        column_set_bytes(reasons, b->rejections[i].row, reason);
    }
    return true;
}

stage *reject_limit_stage_new(int64_t allowed) {
    rejects_stage *self = memory_zeroed(1, sizeof *self);
    *self = (rejects_stage){.stage = {.order = RUN_IN_ORDER, .run = enforce_limit}, .allowed = allowed};
    return &self->stage;
}

stage *reject_reason_stage_new(size_t slot) {
    rejects_stage *self = memory_zeroed(1, sizeof *self);
    *self = (rejects_stage){.stage = {.order = RUN_ANY_ORDER, .run = write_reasons}, .slot = slot};
    return &self->stage;
}
