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

char *put_scientific(char *out, uint64_t digits, int exponent) {
    char *end = digits_put(out + 1, digits);
    exponent += static_cast<int>(end - out) - 2;
    out[0] = out[1];
    out[1] = '.';
    end -= digits < 10;
    *end++ = 'e';
    *end++ = exponent < 0 ? '-' : '+';
    auto size = static_cast<unsigned>(std::abs(exponent));
    if (size > 99) *end++ = static_cast<char>('0' + size / 100);
    return digits_put_pair(end, size % 100);
}

// `whole` is the part of digits / 10^places that stands before the point.
char *put_with_point(char *out, uint64_t whole, uint64_t digits, unsigned places) {
    out = digits_put(out, whole);
    *out++ = '.';
    if (places == 20) { // the most, for 17 digits after 0.000
        *out++ = '0';
        places--;
    }
    return digits_put_padded(out, digits - whole * digits_power_of_ten(places), places);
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
    if (magnitude < 1e-4 || magnitude >= 1e15)
        return put_scientific(out, shortest.significand, shortest.exponent);
    auto whole = static_cast<uint64_t>(static_cast<int64_t>(magnitude));
    if (shortest.exponent >= 0) return digits_put(out, whole);
    return put_with_point(out, whole, shortest.significand, static_cast<unsigned>(-shortest.exponent));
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
