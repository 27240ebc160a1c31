// Decimals of any length. They travel as canonical text: an optional minus, digits without leading zeros
// and an optional fraction, or one of NaN, Infinity and -Infinity.
#pragma once

#include "core/buffer.h"

typedef struct {
    bool negative;
    slice whole;    // empty for a value below one
    slice fraction; // without trailing zeros
} decimal_parts;

// Appends the canonical form of text, with at least `scale` fraction digits. Takes ".5", "+5." and "5E-1".
bool decimal_parse(slice text, int scale, buffer *out);

static inline bool decimal_is_finite(slice decimal) {
    return decimal.data[decimal.size - 1] <= '9';
}

decimal_parts decimal_split(slice finite);
// From the first digit that is not zero to the last.
size_t decimal_significant_digits(decimal_parts parts);
// Orders -Infinity, the numbers, Infinity, NaN.
int decimal_compare(slice a, slice b);
// False unless the double's shortest text is the same number.
bool decimal_to_double(slice decimal, double *value);
// Appends the value rounded to exactly `scale` fraction digits, halves away from zero.
void decimal_round(slice finite, int scale, buffer *out);
