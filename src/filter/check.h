// Rejects the rows whose value in one column breaks a rule. NULL breaks none but CHECK_NOT_NULL.
#pragma once

#include "core/stage.h"

typedef enum { CHECK_NOT_NULL, CHECK_MIN, CHECK_MAX, CHECK_ALLOWED } check_rule;

typedef struct {
    field field;
    check_rule rule;
    column values; // the bound, or the allowed values; of the field's kind, and none NULL
    size_t value_count;
    char *complaint; // follows the value in the reason
} check_settings;

// Takes over the name, the values and the complaint.
stage *check_stage_new(check_settings settings);
