// Carries batches from sources through a list of stages, on worker threads. A fixed pool of batches bounds
// the memory: when the last stage falls behind, the sources wait.
#pragma once

#include "core/stage.h"

typedef struct pipeline pipeline;

typedef struct {
    stage **stages; // borrowed for the life of the pipeline
    size_t stage_count;
    size_t slots, workers, batches;
    size_t batch_budget;
} pipeline_settings;

typedef struct {
    int64_t read, kept, filtered, rejected;
} pipeline_counts;

// One source's share of the rows.
typedef struct {
    int64_t most_rows; // reading stops here
    bool helps; // runs each batch's first stages itself, which spares it a move to another core's cache
    int64_t rows, bytes;
    batch last_row; // receives the last row of as many first slots as it has columns
} feed_state;

pipeline *pipeline_new(const pipeline_settings *settings);
// Reads a source to its end on the calling thread. Several threads may feed at once.
bool pipeline_feed(pipeline *p, source *from, feed_state *feed, failure *why);
// Makes every waiting call fail. Safe from any thread.
void pipeline_cancel(pipeline *p);
// Cancels, and waits for the workers.
void pipeline_stop(pipeline *p);
void pipeline_free(pipeline *p);

pipeline_counts pipeline_count(pipeline *p);
bool pipeline_failed(pipeline *p, failure *why);
// Whether any worker is at it. Workers come when a batch waits, and leave when none does.
bool pipeline_has_workers(pipeline *p);

// For the host, which must not block. Each returns NULL or false for now, and wake_main says when to ask
// again. Whether every batch has passed every stage:
bool pipeline_is_drained(pipeline *p);
// An empty batch to fill:
batch *pipeline_acquire(pipeline *p);
// A batch that waits at a RUN_BY_HOST stage, whose index goes to *stage_index:
batch *pipeline_claim(pipeline *p, size_t *stage_index);
// Sends an acquired or claimed batch on its way.
void pipeline_release(pipeline *p, batch *b);
