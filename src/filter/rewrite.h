// Stages that write one new column from an old one.
#pragma once

#include "core/stage.h"

// Each takes over the names of its fields, and the column that it is given.

// An exact copy, for a filter in Lua to change.
stage *copy_stage_new(field from, field to);
// The values, with the first row of `filler` in place of each NULL.
stage *fill_stage_new(field from, field to, column filler);
// The first row of `value` in every row.
stage *constant_stage_new(field to, column value);
// Text without the ASCII white space around it.
stage *trim_stage_new(field from, field to, bool empty_as_null);
