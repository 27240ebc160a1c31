// Decimal digits without a loop or a branch per digit. A function may write past its end, but at most 20
// bytes from its start.
#pragma once

#include "core/buffer.h"

#include <endian.h>
#include <stdint.h>

#define DIGITS_ZEROS 0x3030303030303030U
enum { EIGHT_DIGITS = 100000000 };

// "0000" to "9999". Looking them up is quicker than dividing.
extern const char digits_fours[];

// The four digits of a value below 10000, as they lie in memory.
static inline uint32_t digits_four(uint32_t value) {
    uint32_t text;
    memcpy(&text, digits_fours + (size_t)value * 4, sizeof text);
    return text;
}

// The eight digits of a value below 10^8, one to a byte, the first in the lowest.
static inline uint64_t digits_spread(uint32_t value) {
    return (le32toh(digits_four(value / 10000)) | (uint64_t)le32toh(digits_four(value % 10000)) << 32U) ^
           DIGITS_ZEROS;
}

// Writes the last `count` of eight spread digits.
static inline char *digits_put_spread(char *out, uint64_t spread, unsigned count) {
    uint64_t text = htole64((spread ^ DIGITS_ZEROS) >> (64 - 8 * count));
    memcpy(out, &text, sizeof text);
    return out + count;
}

static inline char *digits_put_pair(char *out, unsigned value) {
    memcpy(out, digits_fours + (size_t)value * 4 + 2, 2);
    return out + 2;
}

static inline uint64_t digits_power_of_ten(unsigned exponent) {
    static const uint64_t powers[] = {1U,
                                      10U,
                                      100U,
                                      1000U,
                                      10000U,
                                      100000U,
                                      1000000U,
                                      10000000U,
                                      100000000U,
                                      1000000000U,
                                      10000000000U,
                                      100000000000U,
                                      1000000000000U,
                                      10000000000000U,
                                      100000000000000U,
                                      1000000000000000U,
                                      10000000000000000U,
                                      100000000000000000U,
                                      1000000000000000000U,
                                      10000000000000000000U};
    return powers[exponent];
}

typedef signed char sixteen_bytes __attribute__((vector_size(16)));

// The sixteen digits of a value below 10^16.
INLINED sixteen_bytes digits_sixteen(uint64_t value) {
    typedef uint32_t fours_vector __attribute__((vector_size(16)));
    uint32_t high = (uint32_t)(value / EIGHT_DIGITS), low = (uint32_t)(value % EIGHT_DIGITS);
    return (sixteen_bytes)(fours_vector){digits_four(high / 10000), digits_four(high % 10000),
                                         digits_four(low / 10000), digits_four(low % 10000)};
}

INLINED void digits_put_sixteen(char *out, uint64_t value) {
    sixteen_bytes text = digits_sixteen(value);
    memcpy(out, &text, sizeof text);
}

// Of a value above zero. 1233 / 4096 is close to the logarithm of 2.
static inline unsigned digits_count(uint64_t value) {
    unsigned guess = (unsigned)(64 - __builtin_clzll(value)) * 1233 >> 12U;
    return guess + (value >= digits_power_of_ten(guess));
}

INLINED char *digits_put_short(char *out, uint32_t value) {
    uint64_t spread = digits_spread(value);
    return digits_put_spread(out, spread, 8 - (unsigned)__builtin_ctzll(spread | 1ULL << 56U) / 8);
}

static inline char *digits_put_long(char *out, uint64_t value) {
    uint64_t sixteen_digits = digits_power_of_ten(16);
    if (value >= sixteen_digits) {
        out = digits_put_short(out, (uint32_t)(value / sixteen_digits));
        digits_put_sixteen(out, value % sixteen_digits);
        return out + 16;
    }
    unsigned count = digits_count(value);
    digits_put_sixteen(out, value * digits_power_of_ten(16 - count));
    return out + count;
}

INLINED char *digits_put(char *out, uint64_t value) {
    return value < EIGHT_DIGITS ? digits_put_short(out, (uint32_t)value) : digits_put_long(out, value);
}
