extern "C" {
#include "core/number.h"
}

#include <charconv>
#include <cmath>

namespace {

template <typename Number> bool parse_whole(slice text, Number *value) {
    const char *start = text.data;
    const char *end = start + text.size;
    if (text.size > 1 && start[0] == '+' && start[1] != '-') start++;
    auto result = std::from_chars(start, end, *value);
    return result.ec == std::errc() && result.ptr == end;
}

} // namespace

char *integer_format(char *out, int64_t value) {
    return std::to_chars(out, out + NUMBER_TEXT_MAX, value).ptr;
}

char *float_format(char *out, double value) {
    if (std::isnan(value)) return stpcpy(out, "NaN");
    if (std::isinf(value)) return stpcpy(out, value < 0 ? "-Infinity" : "Infinity");
    // Left to itself, to_chars writes 100000 as 1e+05, and pads long whole numbers with digits of noise.
    double magnitude = std::fabs(value);
    bool plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e15);
    auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(out, out + NUMBER_TEXT_MAX, value, format).ptr;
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
