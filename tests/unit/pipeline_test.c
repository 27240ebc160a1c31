// Pipelines of random shapes, whose stages take random times.
#include "property.h"

#include "core/clock.h"
#include "engine/pipeline.h"
#include "engine/thread.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MOST_STAGES = 5, SHAPES = 60 };

// Gives batches of 1 to 7 rows whose only column counts up, without end.
typedef struct {
    source source;
    int64_t next;
} counter;

static bool count_up(source *self, batch *b, size_t budget, failure *why) {
    (void)budget, (void)why;
    column *c = batch_start_column(b, &(field){.kind = KIND_INTEGER});
    batch_add_rows(b, (size_t)random_between(1, 7), 1);
    for (size_t row = 0; row < b->rows; row++)
        column_set(c, row, (cell){.integer = ((counter *)self)->next++});
    return true;
}

typedef struct {
    stage stage;
    int64_t salt, trouble_at;
    pipeline *to_cancel; // at that row; otherwise the stage fails there
    _Atomic int64_t rows_seen;
} checker;

static bool check_rows(stage *self, batch *b, failure *why) {
    checker *c = (checker *)self;
    int64_t first = b->columns[0].cells[0].integer, rows = (int64_t)b->rows;
    if ((first + c->salt) % 3 == 0) usleep((useconds_t)((first * c->salt) % 200));
    int64_t seen = atomic_fetch_add(&c->rows_seen, rows);
    if (first != b->first_row || (self->order == RUN_IN_ORDER && first != seen))
        return fail(why, "out of order");
    if (c->trouble_at < first || c->trouble_at >= first + rows) return true;
    if (!c->to_cancel) return fail(why, "as planned");
    pipeline_cancel(c->to_cancel);
    return true;
}

typedef struct {
    checker checkers[MOST_STAGES];
    stage *stages[MOST_STAGES];
    size_t count;
    pipeline *pipeline;
    counter source;
    failure why;
} rig;

static void start(rig *r) {
    r->source.source.read = count_up;
    r->count = (size_t)random_between(1, MOST_STAGES);
    for (size_t i = 0; i < r->count; i++) {
        r->checkers[i].stage =
            (stage){.order = random_bits() % 2 ? RUN_IN_ORDER : RUN_ANY_ORDER, .run = check_rows};
        r->checkers[i].salt = random_between(1, 1000);
        r->checkers[i].trouble_at = -1;
        r->stages[i] = &r->checkers[i].stage;
    }
    pipeline_settings settings = {
        .stages = r->stages, .stage_count = r->count, .slots = 1, .batch_budget = 1};
    settings.workers = (size_t)random_between(1, 5);
    settings.batches = (size_t)random_between(1, 8);
    r->pipeline = pipeline_new(&settings);
}

static bool feed(rig *r, int64_t rows) {
    feed_state state = {.most_rows = rows, .helps = random_bits() % 2};
    bool done = pipeline_feed(r->pipeline, &r->source.source, &state, &r->why);
    while (done && !pipeline_is_drained(r->pipeline)) {
        done = !pipeline_failed(r->pipeline, &r->why);
        double before = clock_seconds();
        if (done) wake_wait(20);
        assert_true(clock_seconds() - before < 19); // or nothing woke us
    }
    batch_free(&state.last_row);
    return done;
}

static void every_row_passes_every_stage_once_and_in_order(void **state) {
    (void)state;
    for (int shape = 0; shape < SHAPES; shape++) {
        rig r = {0};
        start(&r);
        int64_t rows = random_between(0, 200);
        assert_true(feed(&r, rows));
        assert_int_equal(pipeline_count(r.pipeline).kept, rows);
        for (size_t i = 0; i < r.count; i++) assert_int_equal(r.checkers[i].rows_seen, rows);
        pipeline_free(r.pipeline);
    }
}

static void a_failure_or_a_cancel_stops_an_endless_source(void **state) {
    (void)state;
    for (int shape = 0; shape < SHAPES; shape++) {
        rig r = {0};
        start(&r);
        checker *troubled = &r.checkers[random_between(0, (int64_t)r.count - 1)];
        troubled->trouble_at = random_between(0, 100);
        troubled->to_cancel = shape % 2 ? r.pipeline : NULL;
        assert_false(feed(&r, INT64_MAX));
        assert_string_equal(r.why.message, shape % 2 ? "cancelled" : "as planned");
        pipeline_free(r.pipeline);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_row_passes_every_stage_once_and_in_order),
                                       cmocka_unit_test(a_failure_or_a_cancel_stops_an_endless_source)};
    return wake_init() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
