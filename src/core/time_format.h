// Timestamps in a user's own strftime format and time zone, on cctz and the system's zone database.
#pragma once

#include "core/failure.h"
#include "core/moment.h"

typedef struct time_format time_format;

// `pattern` takes Ruby's directives (%N, %L, %Q, %:z) as well as C's. `date`, as YYYY-MM-DD, completes a
// pattern that has none. `zone` is a name such as Asia/Tokyo, an abbreviation such as JST, or an offset.
time_format *time_format_new(const char *pattern, const char *zone, const char *date, failure *why);
void time_format_free(time_format *format);

// These are safe to call from several threads.
bool time_format_parse(const time_format *format, slice text, moment *m);
void time_format_write(const time_format *format, moment m, buffer *out);
// From an instant to the zone's wall clock, and back.
moment time_format_to_local(const time_format *format, moment instant);
moment time_format_from_local(const time_format *format, moment local);
