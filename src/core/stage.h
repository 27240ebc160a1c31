// What a pipeline is made of: a source that fills batches, and stages that each batch passes through.
// An implementation embeds the struct as its first member.
#pragma once

#include "core/batch.h"
#include "core/failure.h"

typedef struct source source;
struct source {
    // Fills an empty batch with about `budget` bytes of rows. No rows means the end.
    bool (*read)(source *self, batch *b, size_t budget, failure *why);
};

typedef enum {
    RUN_ANY_ORDER, // on several batches at once
    RUN_IN_ORDER,  // on one batch at a time, in the order they were read
    RUN_BY_HOST,   // in order, and by whoever calls pipeline_claim
} stage_order;

typedef struct stage stage;
struct stage {
    stage_order order;
    bool (*run)(stage *self, batch *b, failure *why);
    void (*cancel)(stage *self);  // optional: makes a waiting run return; called from any thread
    void (*release)(stage *self); // optional: frees what the stage holds, but not the stage
};

void stage_free(stage *s);

typedef struct {
    field *items;
    size_t count;
} field_list;

void field_list_free(field_list *fields);
