// Finds the bytes that CSV and JSON must escape, sixteen at a time. The compiler picks the instructions.
#pragma once

#include "core/buffer.h"

#include <endian.h>
#include <stdint.h>

typedef unsigned char byte_vector __attribute__((vector_size(16)));
typedef uint64_t half_vector __attribute__((vector_size(16)));

static inline byte_vector load_vector(const void *bytes) {
    byte_vector loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

static inline byte_vector mark_special(byte_vector bytes, char other) {
    return (byte_vector)((bytes < ' ') | (bytes == '"') | (bytes == (unsigned char)other));
}

// The index of the first control character, quote or `other`, or the size when there is none.
static inline size_t scan_special(slice text, char other) {
    size_t at = 0;
    for (; at + sizeof(byte_vector) <= text.size; at += sizeof(byte_vector)) {
        half_vector halves = (half_vector)mark_special(load_vector(text.data + at), other);
        if (halves[0]) return at + (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
        if (halves[1]) return at + 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8;
    }
    while (at < text.size && (unsigned char)text.data[at] >= ' ' && text.data[at] != '"' &&
           text.data[at] != other)
        at++;
    return at;
}

// Copies as copy_in_steps does, and tells whether the text is free of those bytes.
INLINED bool copy_if_plain(char *to, slice text, char other) {
    static const int64_t window[] = {-1, -1, -1, -1, 0, 0, 0, 0}; // a step's worth of each
    byte_vector found = {0};
    size_t at = 0;
    do {
        size_t left = text.size - at;
        const char *within = (const char *)window + BUFFER_STEP - (left < BUFFER_STEP ? left : BUFFER_STEP);
#pragma GCC unroll 2
        for (size_t half = 0; half < BUFFER_STEP; half += sizeof(byte_vector)) {
            byte_vector bytes = load_vector(text.data + at + half);
            memcpy(to + at + half, &bytes, sizeof bytes);
            found |= mark_special(bytes, other) & load_vector(within + half);
        }
        at += BUFFER_STEP;
    } while (at < text.size);
    return !(((half_vector)found)[0] | ((half_vector)found)[1]);
}
