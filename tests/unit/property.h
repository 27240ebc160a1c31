// What the property tests share: cmocka, and random values from a fixed seed, so that a failure repeats.
#pragma once

#include "core/buffer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // core/failure.h has a function of that name

enum { ROUNDS = 20000 };

// SplitMix64.
static inline uint64_t random_bits(void) {
    static uint64_t state = 20240131;
    uint64_t mixed = state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30U) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27U) * 0x94D049BB133111EBU;
    return mixed ^ mixed >> 31U;
}

static inline int64_t random_between(int64_t least, int64_t most) {
    return least + (int64_t)(random_bits() % (uint64_t)(most - least + 1));
}

// Of any magnitude, and often next to a power of two.
static inline int64_t random_integer(void) {
    uint64_t shift = random_bits() % 64;
    uint64_t size =
        random_bits() % 2 ? random_bits() >> shift : (UINT64_C(1) << shift) + random_bits() % 3 - 1;
    return (int64_t)(random_bits() % 2 ? size : -size);
}

// Appends bytes from an alphabet, or any bytes when that is NULL.
static inline void random_text(buffer *out, int64_t size, const char *alphabet) {
    while (size-- > 0)
        buffer_append_byte(out, alphabet ? alphabet[random_bits() % strlen(alphabet)] : (char)random_bits());
}

static inline void assert_slice_equal(slice a, slice b) {
    assert_int_equal(a.size, b.size);
    if (a.size) assert_memory_equal(a.data, b.data, a.size);
}
