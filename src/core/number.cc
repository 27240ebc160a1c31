extern "C" {
#include "core/number.h"
}

#include <charconv>

namespace {

template <typename Number> bool parse_whole(slice text, Number *value) {
    const char *start = text.data;
    const char *end = start + text.size;
    if (text.size > 1 && start[0] == '+' && start[1] != '-') start++;
    auto result = std::from_chars(start, end, *value);
    return result.ec == std::errc() && result.ptr == end;
}

} // namespace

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
