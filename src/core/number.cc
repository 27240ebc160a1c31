extern "C" {
#include "core/number.h"
}

#include <charconv>
#include <cmath>
#include <dragonbox/dragonbox.h>

namespace {

template <typename Number> bool parse_whole(slice text, Number *value) {
    const char *start = text.data;
    const char *end = start + text.size;
    if (text.size > 1 && start[0] == '+' && start[1] != '-') start++;
    auto result = std::from_chars(start, end, *value);
    return result.ec == std::errc() && result.ptr == end;
}

enum { MOST_DIGITS = 17 };

// Zeros follow the digits, up to the most that a double needs: a branch on their count is hard to foresee.
void put_significand(char *out, uint64_t digits, int count) {
    digits *= digits_power_of_ten(static_cast<unsigned>(MOST_DIGITS - count));
    *out = static_cast<char>('0' + digits / digits_power_of_ten(16));
    digits_put_sixteen(out + 1, digits % digits_power_of_ten(16));
}

char *put_exponent(char *out, int exponent) {
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    auto size = static_cast<unsigned>(std::abs(exponent));
    if (size > 99) *out++ = static_cast<char>('0' + size / 100);
    return digits_put_pair(out, size % 100);
}

// The number is 0.digits times ten to the power of `point`.
char *put_decimal(char *out, uint64_t digits, int count, int point) {
    if (point < -3 || point > 15) {
        put_significand(out + 1, digits, count);
        out[0] = out[1];
        out[1] = '.';
        return put_exponent(out + count + (count > 1), point - 1);
    }
    if (point <= 0) {
        out = stpcpy(out, "0.000") - 3 - point;
        put_significand(out, digits, count);
        return out + count;
    }
    char text[2 * MOST_DIGITS] = {};
    put_significand(text, digits, count);
    memcpy(out, text, 16);
    out[point] = '.';
    memcpy(out + point + 1, text + point, 16);
    return out + (count > point ? count + 1 : point);
}

} // namespace

__attribute__((flatten)) char *float_format(char *out, double value) {
    if (std::isnan(value)) return stpcpy(out, "NaN");
    *out = '-';
    out += std::signbit(value);
    double magnitude = std::fabs(value);
    if (std::isinf(value)) return stpcpy(out, "Infinity");
    if (magnitude == 0) return stpcpy(out, "0");
    auto shortest = jkj::dragonbox::to_decimal(magnitude, jkj::dragonbox::policy::sign::ignore);
    int count = static_cast<int>(digits_count(shortest.significand));
    return put_decimal(out, shortest.significand, count, count + shortest.exponent);
}

bool integer_parse(slice text, int64_t *value) {
    return parse_whole(text, value);
}

bool float_parse(slice text, double *value) {
    return parse_whole(text, value);
}

double float_widen(float value) {
    char text[NUMBER_TEXT_MAX];
    double wide = value;
    std::from_chars(text, std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr,
                    wide);
    // Rounding twice can land on the neighbouring float.
    return static_cast<float>(wide) == value ? wide : value;
}
