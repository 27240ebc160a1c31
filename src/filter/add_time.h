// Adds a time column, from another column or from a run of values.
#pragma once

#include "core/stage.h"
#include "core/time_format.h"

typedef struct {
    field to;              // a zoned timestamp or an integer
    int64_t to_per_second; // the unit of an integer result

    bool has_column;
    field from;
    int64_t from_per_second; // the unit of integers that are read
    char *json_key;          // optional: the text is a JSON object, and this member is the time
    time_format *format;

    moment first; // without a column: one second more for each row, starting again after `span` rows
    int64_t span;
} add_time_settings;

// Takes over the names, the key and the format.
stage *add_time_stage_new(add_time_settings settings);
