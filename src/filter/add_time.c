#include "filter/add_time.h"

#include "core/json.h"
#include "core/memory.h"
#include "core/number.h"
#include "core/text.h"

#include <stdlib.h>

typedef struct {
    stage stage;
    add_time_settings settings;
    int64_t rows_seen;
} add_time_stage;

typedef enum { TIME_NULL, TIME_FOUND, TIME_BAD } outcome;

typedef struct {
    const add_time_settings *settings;
    outcome outcome;
    moment time;
} reading;

static void read_ticks(reading *r, slice digits) {
    int64_t ticks;
    r->outcome = integer_parse(digits, &ticks) ? TIME_FOUND : TIME_BAD;
    if (r->outcome == TIME_FOUND) r->time = moment_from_ticks(ticks, r->settings->from_per_second);
}

static void read_text(reading *r, slice text) {
    r->outcome = time_format_parse(r->settings->format, text, &r->time) ? TIME_FOUND : TIME_BAD;
}

static void read_member(void *context, slice key, json_type type, slice value) {
    reading *r = context;
    if (slice_compare(key, slice_of(r->settings->json_key)) != 0) return;
    if (type == JSON_STRING)
        read_text(r, value);
    else if (type == JSON_NULL)
        r->outcome = TIME_NULL;
    else
        read_ticks(r, value);
}

static reading read_time(const add_time_settings *settings, const column *from, size_t row) {
    reading r = {.settings = settings, .outcome = TIME_FOUND};
    if (kind_is_temporal(from->kind)) {
        r.time = from->cells[row].moment;
    } else if (from->kind == KIND_INTEGER) {
        r.time = moment_from_ticks(from->cells[row].integer, settings->from_per_second);
    } else if (from->kind == KIND_DECIMAL) {
        read_ticks(&r, column_bytes(from, row));
    } else if (settings->json_key) {
        r.outcome = TIME_BAD; // stays when the member is missing
        if (!json_each_member(column_bytes(from, row), read_member, &r)) r.outcome = TIME_BAD;
    } else {
        read_text(&r, column_bytes(from, row));
    }
    return r;
}

static bool store(const add_time_settings *settings, column *to, size_t row, moment time) {
    // Years of more than seven digits have no text form.
    static const int64_t seconds_max = 300000000000000;
    cell value = {.moment = time};
    if (time.seconds > seconds_max || time.seconds < -seconds_max) return false;
    if (to->kind == KIND_INTEGER) {
        int64_t part = time.nanos / (NANOS_PER_SECOND / settings->to_per_second);
        if (__builtin_mul_overflow(time.seconds, settings->to_per_second, &value.integer) ||
            __builtin_add_overflow(value.integer, part, &value.integer))
            return false;
    }
    column_set(to, row, value);
    return true;
}

static void reject(const add_time_settings *settings, batch *b, size_t row, const char *cause) {
    buffer text = {0};
    column_format(&b->columns[settings->from.slot], row, STYLE_ISO, &text);
    batch_reject(b, row, settings->from.name, "'%s' %s", text_excerpt(buffer_from(&text, 0)).text, cause);
    buffer_free(&text);
}

static void copy_times(const add_time_settings *settings, batch *b, column *to) {
    const column *from = &b->columns[settings->from.slot];
    for (size_t row = 0; row < b->rows; row++) {
        if (!batch_has_value(b, from, row)) continue;
        reading r = read_time(settings, from, row);
        if (r.outcome == TIME_BAD)
            reject(settings, b, row,
                   settings->json_key ? "has no time under json_key that matches timestamp_format"
                                      : "is not a time that matches timestamp_format");
        if (r.outcome == TIME_FOUND && !store(settings, to, row, r.time))
            reject(settings, b, row, "is out of range for a time; check unix_timestamp_unit");
    }
}

static bool add_time(stage *self, batch *b, failure *why) {
    add_time_stage *filter = (add_time_stage *)self;
    const add_time_settings *settings = &filter->settings;
    column *to = batch_start_column(b, &settings->to);
    memset(to->nulls, true, b->rows);
    if (settings->has_column) {
        copy_times(settings, b, to);
        return true;
    }
    for (size_t row = 0; row < b->rows; row++) {
        if (b->fates[row] != ROW_KEPT) continue;
        moment time = settings->first;
        if (settings->span > 1) time.seconds += filter->rows_seen++ % settings->span;
        if (!store(settings, to, row, time))
            return fail(why, "add_time: the value is out of range for to_column");
    }
    return true;
}

static void release(stage *self) {
    add_time_settings *settings = &((add_time_stage *)self)->settings;
    free(settings->from.name);
    free(settings->to.name);
    free(settings->json_key);
    time_format_free(settings->format);
}

stage *add_time_stage_new(add_time_settings settings) {
    add_time_stage *self = memory_zeroed(1, sizeof *self);
    self->stage = (stage){
        .order = settings.span > 1 ? RUN_IN_ORDER : RUN_ANY_ORDER, .run = add_time, .release = release};
    self->settings = settings;
    return &self->stage;
}
