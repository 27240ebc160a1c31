// Decimal digits without a loop or a branch per digit. Each function may write up to eight bytes past its
// end.
#pragma once

#include "core/buffer.h"

#include <endian.h>
#include <stdint.h>

#define DIGITS_ZEROS 0x3030303030303030U
enum { EIGHT_DIGITS = 100000000 };

// The eight digits of a value below 10^8, one to a byte, the first in the lowest. All lanes divide at once,
// by multiplying: 10486 / 2^20 is 1/100 and 103 / 2^10 is 1/10, closely enough for their ranges.
static inline uint64_t digits_spread(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32U;
    uint64_t hundreds = (fours * 10486 >> 20U) & 0x0000007F0000007FU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16U;
    uint64_t tens = (twos * 103 >> 10U) & 0x000F000F000F000FU;
    return tens | (twos - tens * 10) << 8U;
}

// Writes the last `count` of eight spread digits.
static inline char *digits_put_spread(char *out, uint64_t spread, unsigned count) {
    uint64_t text = htole64((spread | DIGITS_ZEROS) >> (64 - 8 * count));
    memcpy(out, &text, sizeof text);
    return out + count;
}

static inline char *digits_put_pair(char *out, unsigned value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    memcpy(out, pairs + (size_t)value * 2, 2);
    return out + 2;
}

// Writes a value that has at most `count` digits (1 to 24), with zeros in front of it.
static inline char *digits_put_padded(char *out, uint64_t value, unsigned count) {
    uint64_t above = value / EIGHT_DIGITS;
    if (count > 16) out = digits_put_spread(out, digits_spread((uint32_t)(above / EIGHT_DIGITS)), count - 16);
    if (count > 8)
        out = digits_put_spread(out, digits_spread((uint32_t)(above % EIGHT_DIGITS)),
                                count > 16 ? 8 : count - 8);
    return digits_put_spread(out, digits_spread((uint32_t)(value % EIGHT_DIGITS)), count > 8 ? 8 : count);
}

INLINED char *digits_put_short(char *out, uint32_t value) {
    uint64_t spread = digits_spread(value);
    return digits_put_spread(out, spread, 8 - (unsigned)__builtin_ctzll(spread | 1ULL << 56U) / 8);
}

static inline char *digits_put_long(char *out, uint64_t value) {
    static const uint64_t sixteen_digits = (uint64_t)EIGHT_DIGITS * EIGHT_DIGITS;
    if (value < sixteen_digits)
        return digits_put_padded(digits_put_short(out, (uint32_t)(value / EIGHT_DIGITS)),
                                 value % EIGHT_DIGITS, 8);
    return digits_put_padded(digits_put_short(out, (uint32_t)(value / sixteen_digits)),
                             value % sixteen_digits, 16);
}

INLINED char *digits_put(char *out, uint64_t value) {
    return value < EIGHT_DIGITS ? digits_put_short(out, (uint32_t)value) : digits_put_long(out, value);
}
