// The shortest text of a double. Dragonbox settles every case, but its branches are hard to foresee; one
// product settles nearly all of them sooner.
extern "C" {
#include "core/byte_order.h"
#include "core/number.h"
}

#include <cmath>
#include <dragonbox/dragonbox.h>

namespace {

namespace dragonbox = jkj::dragonbox;
using uint128 = unsigned __int128;

// The number is 0.digits times ten to the power of `point`. Zeros fill the digits up to seventeen.
struct digits {
    uint64_t first_sixteen;
    unsigned last;
    int point;
};

__attribute__((noinline, flatten)) digits by_dragonbox(double magnitude) {
    auto shortest = dragonbox::to_decimal(magnitude, dragonbox::policy::sign::ignore);
    unsigned count = digits_count(shortest.significand);
    uint64_t all = shortest.significand * digits_power_of_ten(17 - count);
    return {all / 10, static_cast<unsigned>(all % 10), static_cast<int>(count) + shortest.exponent};
}

// Whether two fractions of 2^64 are too near to be told apart, given that each is off by a few units.
bool are_close(uint64_t a, uint64_t b) {
    return a - b + 256 < 512;
}

// Scales the number by a power of ten, so that the next double lies between 0.1 and 1 away. All that is
// within half of that reads back the same. So if a whole number is in reach, it is the only one, and the
// shortest; otherwise the nearest tenth is.
INLINED digits shortest_digits(double magnitude) {
    constexpr uint64_t HIDDEN_BIT = 1ULL << 52U;
    uint64_t bits = bits_of_double(magnitude), stored = bits % HIDDEN_BIT;
    int twos = static_cast<int>(bits / HIDDEN_BIT) - 1075;
    // Below a power of two the doubles are closer together, and the table of powers has its ends.
    if (stored == 0 || twos < -1000 || twos > 960) return by_dragonbox(magnitude);

    // NOLINTBEGIN(hicpp-signed-bitwise): these shifts round down
    int tens = -(twos * 315653 >> 20) - 1;      // log10(2) is 315653 / 2^20
    int shift = -twos - (tens * 1741647 >> 19); // log2(10) is 1741647 / 2^19; this is from 1 to 4
    // NOLINTEND(hicpp-signed-bitwise)
    auto power = dragonbox::policy::cache::full.get_cache<dragonbox::ieee754_binary64>(tens);
    uint128 significand = (stored | HIDDEN_BIT) << (5 - shift);
    uint128 scaled = significand * power.high() + (significand * power.low() >> 64U); // times 2^68
    auto whole = static_cast<uint64_t>(scaled >> 68U), fraction = static_cast<uint64_t>(scaled >> 4U);
    uint64_t reach = power.high() >> shift;
    uint128 tenths = static_cast<uint128>(fraction) * 10 + (1ULL << 63U);
    if (are_close(fraction, reach) || are_close(-fraction, reach) ||
        are_close(static_cast<uint64_t>(tenths), 0))
        return by_dragonbox(magnitude);

    // Sums and products in place of branches.
    uint64_t rounds_up = ~fraction < reach, rounds_down = fraction < reach;
    whole += rounds_up;
    uint64_t last = static_cast<uint64_t>(tenths >> 64U) * (1 - rounds_up - rounds_down);
    uint64_t is_short = whole < digits_power_of_ten(15);
    return {whole + (-is_short & (whole * 9 + last)), static_cast<unsigned>(last & (is_short - 1)),
            16 - tens - static_cast<int>(is_short)};
}

int count_without_zeros(sixteen_bytes text, unsigned last) {
    uint64_t halves[2];
    memcpy(halves, &text, sizeof halves);
    uint64_t front = le64toh(halves[0]) ^ DIGITS_ZEROS, back = le64toh(halves[1]) ^ DIGITS_ZEROS;
    int count = (back ? 16 : 8) - __builtin_clzll(back ? back : front) / 8;
    return count + (17 - count) * (last != 0);
}

// Puts the point after 1 to 15 digits. It works in a vector, as reading back what was just written is slow.
void put_with_point(char *out, sixteen_bytes text, unsigned last, int point) {
    constexpr sixteen_bytes PLACES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    sixteen_bytes moved =
        __builtin_shufflevector(text, sixteen_bytes{}, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
    sixteen_bytes front = PLACES < static_cast<signed char>(point) ? text : moved;
    memcpy(out + 1, &text, sizeof text);
    memcpy(out, &front, sizeof front);
    out[point] = '.';
    out[17] = static_cast<char>('0' + last);
}

char *put_exponent(char *out, int exponent) {
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    auto size = static_cast<unsigned>(std::abs(exponent));
    if (size > 99) *out++ = static_cast<char>('0' + size / 100);
    return digits_put_pair(out, size % 100);
}

INLINED char *put_digits(char *out, digits number) {
    sixteen_bytes text = digits_sixteen(number.first_sixteen);
    int count = count_without_zeros(text, number.last), point = number.point;
    if (point < -3 || point > 15) {
        put_with_point(out, text, number.last, 1);
        return put_exponent(out + count + (count > 1), point - 1);
    }
    if (point > 0) {
        put_with_point(out, text, number.last, point);
        return out + (count > point ? count + 1 : point);
    }
    out = static_cast<char *>(memcpy(out, "0.00000", 8)) + 2 - point;
    memcpy(out, &text, sizeof text);
    out[16] = static_cast<char>('0' + number.last);
    return out + count;
}

} // namespace

char *float_format(char *out, double value) {
    if (std::isnan(value)) return stpcpy(out, "NaN");
    *out = '-';
    out += std::signbit(value);
    if (std::isinf(value)) return stpcpy(out, "Infinity");
    if (value == 0) return stpcpy(out, "0");
    return put_digits(out, shortest_digits(std::fabs(value)));
}
