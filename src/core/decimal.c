#include "core/decimal.h"

#include "core/memory.h"
#include "core/number.h"

#include <stdint.h>

// Beyond PostgreSQL's largest numeric, and small enough that "1e999999999" cannot fill memory.
enum { EXPONENT_MAX = 140000 };

static inline slice take_digits(const char **at, const char *end) {
    const char *start = *at, *next = start;
    while (next < end && *next >= '0' && *next <= '9') next++;
    *at = next;
    return (slice){start, (size_t)(next - start)};
}

static bool parse_special(slice text, buffer *out) {
    static const char *const spellings[][2] = {{"NaN", "NaN"},
                                               {"Infinity", "Infinity"},
                                               {"Inf", "Infinity"},
                                               {"-Infinity", "-Infinity"},
                                               {"-Inf", "-Infinity"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (!slice_is(text, spellings[i][0])) continue;
        buffer_append_text(out, spellings[i][1]);
        return true;
    }
    return false;
}

// The digit at an index into the two runs of digits laid end to end; zero outside them.
static inline char digit_at(slice whole, slice fraction, int64_t index) {
    if (index < 0) return '0';
    size_t i = (size_t)index;
    if (i < whole.size) return whole.data[i];
    i -= whole.size;
    return (char)(i < fraction.size ? fraction.data[i] : '0');
}

bool decimal_parse(slice text, int scale, buffer *out) {
    const char *at = text.data, *end = at + text.size;
    bool negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+')) at++;
    slice whole = take_digits(&at, end), fraction = {at, 0};
    if (at < end && *at == '.') {
        at++;
        fraction = take_digits(&at, end);
    }
    int64_t digits = (int64_t)(whole.size + fraction.size), exponent = 0;
    if (digits == 0) return parse_special(text, out);
    bool is_canonical = at == end && whole.size && whole.data[0] != '0' && text.data[0] != '+' &&
                        fraction.size >= (size_t)scale && end[-1] != '.';
    if (is_canonical) {
        buffer_append(out, text.data, text.size);
        return true;
    }
    if (at < end) {
        if (*at != 'e' && *at != 'E') return false;
        if (!integer_parse((slice){at + 1, (size_t)(end - at - 1)}, &exponent)) return false;
        if (exponent > EXPONENT_MAX || exponent < -EXPONENT_MAX) return false;
    }

    int64_t point = (int64_t)whole.size + exponent, first = 0;
    while (first < digits && digit_at(whole, fraction, first) == '0') first++;
    bool zero = first == digits;
    int64_t last = MAX(digits, point + scale);
    char *put = buffer_reserve(out, (size_t)(last - MIN(point, 0)) + 3);
    if (negative && !zero) *put++ = '-';
    if (zero || first >= point) *put++ = '0';
    for (int64_t i = first; !zero && i < point; i++) *put++ = digit_at(whole, fraction, i);
    if (last > point) *put++ = '.';
    for (int64_t i = point; i < last; i++) *put++ = digit_at(whole, fraction, i);
    buffer_end_at(out, put);
    return true;
}

decimal_parts decimal_split(slice finite) {
    const char *at = finite.data, *end = at + finite.size;
    decimal_parts parts = {.negative = *at == '-'};
    at += parts.negative;
    at += *at == '0';
    parts.whole = take_digits(&at, end);
    at += at < end;
    while (end > at && end[-1] == '0') end--;
    parts.fraction = (slice){at, (size_t)(end - at)};
    return parts;
}

size_t decimal_significant_digits(decimal_parts parts) {
    slice whole = parts.whole, fraction = parts.fraction;
    while (!fraction.size && whole.size && whole.data[whole.size - 1] == '0') whole.size--;
    while (!whole.size && fraction.size && fraction.data[0] == '0') fraction.data++, fraction.size--;
    return whole.size + fraction.size;
}

static int rank(slice decimal) {
    if (decimal_is_finite(decimal)) return decimal.data[0] == '-' ? -1 : 1;
    if (decimal.data[0] == 'N') return 3;
    return decimal.data[0] == '-' ? -2 : 2;
}

int decimal_compare(slice a, slice b) {
    if (rank(a) != rank(b) || !decimal_is_finite(a)) return rank(a) - rank(b);
    decimal_parts x = decimal_split(a), y = decimal_split(b);
    int order = (x.whole.size > y.whole.size) - (x.whole.size < y.whole.size);
    if (!order) order = slice_compare(x.whole, y.whole);
    if (!order) order = slice_compare(x.fraction, y.fraction);
    return x.negative ? -order : order;
}

// Up to 15 digits and their power of ten are both exact as doubles, so one division rounds correctly.
static bool short_to_double(slice decimal, double *value) {
    if (decimal.size > 15 || !decimal_is_finite(decimal)) return false;
    bool negative = decimal.data[0] == '-';
    int64_t digits = 0;
    size_t places = 0;
    for (size_t i = negative; i < decimal.size; i++) {
        if (decimal.data[i] == '.')
            places = decimal.size - i - 1;
        else
            digits = digits * 10 + (decimal.data[i] - '0');
    }
    *value = (double)(negative ? -digits : digits) / (double)digits_power_of_ten((unsigned)places);
    return true;
}

bool decimal_to_double(slice decimal, double *value) {
    if (short_to_double(decimal, value)) return true;
    if (!float_parse(decimal, value)) return false;
    if (!decimal_is_finite(decimal) || (decimal.size == 16 && memchr(decimal.data, '.', decimal.size)))
        return true; // a double holds any 15 digits
    char text[NUMBER_TEXT_MAX];
    buffer back = {0};
    bool same = decimal_parse((slice){text, (size_t)(float_format(text, *value) - text)}, 0, &back) &&
                decimal_compare(decimal, buffer_from(&back, 0)) == 0;
    buffer_free(&back);
    return same;
}

void decimal_round(slice finite, int scale, buffer *out) {
    decimal_parts parts = decimal_split(finite);
    size_t kept = MIN(parts.fraction.size, (size_t)scale);
    buffer text = {0};
    buffer_append_text(&text, parts.negative ? "-0" : "0"); // the zero takes a carry
    buffer_append(&text, parts.whole.data, parts.whole.size);
    buffer_append_byte(&text, '.');
    buffer_append(&text, parts.fraction.data, kept);
    bool carry = kept < parts.fraction.size && parts.fraction.data[kept] >= '5';
    for (char *digit = text.data + text.size - 1; carry; digit--) {
        if (*digit == '.') continue;
        carry = *digit == '9';
        *digit = (char)(carry ? '0' : *digit + 1);
    }
    decimal_parse(buffer_from(&text, 0), scale, out);
    buffer_free(&text);
}
