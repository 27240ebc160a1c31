// The kinds of value that a column can hold.
#pragma once

#include <stdbool.h>

typedef enum {
    KIND_BOOLEAN,
    KIND_INTEGER,
    KIND_FLOAT,
    KIND_DECIMAL,
    KIND_TEXT,
    KIND_BINARY,
    KIND_DATE,
    KIND_TIME,
    KIND_TIMETZ,
    KIND_TIMESTAMP,
    KIND_TIMESTAMPTZ,
} kind;

// In the order of the enum, ending with NULL.
extern const char *const kind_names[];

static inline bool kind_is_numeric(kind k) {
    return k <= KIND_DECIMAL;
}

static inline bool kind_has_bytes(kind k) {
    return k >= KIND_DECIMAL && k <= KIND_BINARY;
}

static inline bool kind_is_temporal(kind k) {
    return k >= KIND_DATE;
}

static inline bool kind_has_date(kind k) {
    return k == KIND_DATE || k >= KIND_TIMESTAMP;
}

static inline bool kind_is_zoned(kind k) {
    return k == KIND_TIMETZ || k == KIND_TIMESTAMPTZ;
}
