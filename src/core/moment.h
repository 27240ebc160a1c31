// Dates, times and timestamps, in the proleptic Gregorian calendar. Nothing here reads TZ or the locale.
#pragma once

#include "core/buffer.h"
#include "core/kind.h"

#include <stdint.h>

typedef struct {
    int64_t seconds; // since 1970, or since midnight for a time; in UTC when the value is zoned
    uint32_t nanos;  // a billion or more during a leap second, which `seconds` counts as :59
    int32_t offset;  // seconds east of UTC that a zoned value was written with
} moment;

#define MOMENT_INFINITY INT64_MAX
#define MOMENT_MINUS_INFINITY INT64_MIN
enum { MOMENT_TEXT_MAX = 64, SECONDS_PER_DAY = 86400, NANOS_PER_SECOND = 1000000000 };

typedef enum {
    STYLE_ISO,   // 2024-01-31T09:00:00Z
    STYLE_PLAIN, // 2024-01-31 09:00:00, in UTC
    STYLE_SQL,   // 2024-01-31 10:00:00+01:00, and BC after a year before 1
} moment_style;

typedef struct {
    int64_t year;
    int month, day;
} civil_date;

static inline int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static inline bool moment_is_finite(moment m) {
    return m.seconds != MOMENT_INFINITY && m.seconds != MOMENT_MINUS_INFINITY;
}

static inline int moment_compare(moment a, moment b) {
    if (a.seconds != b.seconds) return a.seconds < b.seconds ? -1 : 1;
    return (a.nanos > b.nanos) - (a.nanos < b.nanos);
}

// A count of 1/per_second seconds.
static inline moment moment_from_ticks(int64_t ticks, int64_t per_second) {
    int64_t rest = ticks % per_second + (ticks % per_second < 0 ? per_second : 0);
    moment m = {floor_divide(ticks, per_second), (uint32_t)(rest * (NANOS_PER_SECOND / per_second)), 0};
    return m;
}

// False for a day that the calendar does not have.
bool civil_to_days(civil_date date, int64_t *days);
civil_date civil_from_days(int64_t days);

// Reads ISO 8601 and SQL spellings. A value with an offset is moved to UTC. A time without a zone may be a
// signed span of up to 999 hours, as MariaDB's is.
bool moment_parse(slice text, kind k, moment *m);
// Writes at least `scale` fraction digits, and more where the value has them. Returns the end.
char *moment_format(char *out, moment m, kind k, int scale, moment_style style);
