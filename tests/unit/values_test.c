// The text forms of values, held against the C library's.
#include "property.h"

#include "core/byte_order.h"
#include "core/decimal.h"
#include "core/moment.h"
#include "core/number.h"
#include "core/text.h"

#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void integers_match_printf(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char ours[NUMBER_TEXT_MAX + 1], theirs[NUMBER_TEXT_MAX];
        int64_t value = random_integer(), back;
        *integer_format(ours, value) = '\0';
        snprintf(theirs, sizeof theirs, "%" PRId64, value);
        assert_string_equal(ours, theirs);
        assert_true(integer_parse(slice_of(ours), &back) && back == value);
    }
    assert_false(integer_parse(slice_of("9223372036854775808"), &(int64_t){0}));
}

static void floats_read_back_the_same(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char text[NUMBER_TEXT_MAX + 1];
        double value = round % 2 ? double_of_bits(random_bits()) : (double)random_integer() / 1000, back;
        float single = float_of_bits((uint32_t)random_bits());
        if (isnan(value) || isnan(single)) continue;
        *float_format(text, value) = '\0';
        assert_true(strtod(text, NULL) == value);
        assert_true(float_parse(slice_of(text), &back) && back == value);
        assert_true((float)float_widen(single) == single);
    }
}

static size_t significant_digits(const char *text) {
    buffer canonical = {0};
    assert_true(decimal_parse(slice_of(text), 0, &canonical));
    size_t count = decimal_significant_digits(decimal_split(buffer_from(&canonical, 0)));
    buffer_free(&canonical);
    return count;
}

static bool same_digits(const char *a, const char *b) {
    buffer first = {0}, second = {0};
    assert_true(decimal_parse(slice_of(a), 0, &first) && decimal_parse(slice_of(b), 0, &second));
    bool same = decimal_compare(buffer_from(&first, 0), buffer_from(&second, 0)) == 0;
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

// Round numbers, their neighbours, and those with few bits lie on the edges of the quick path.
static double awkward_float(int round) {
    double round_number = (double)random_between(1, 999) * pow(10, (double)random_between(-320, 305));
    switch (round % 5) {
    case 0:
        return nextafter(round_number, round % 2 ? 0 : INFINITY);
    case 1:
        return round_number;
    case 2:
        return ldexp((double)(random_bits() >> random_between(11, 40)), (int)random_between(-70, 20));
    case 3:
        return (double)random_integer() * pow(10, (double)random_between(-25, 3));
    default:
        return double_of_bits(random_bits() >> 1U);
    }
}

static void floats_have_the_nearest_of_the_shortest_digits(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char ours[NUMBER_TEXT_MAX + 1], nearest[64];
        double value = awkward_float(round);
        if (!isnormal(value)) continue;
        *float_format(ours, value) = '\0';
        assert_true(strtod(ours, NULL) == value);
        int digits = (int)significant_digits(ours);
        snprintf(nearest, sizeof nearest, "%.*e", digits - 2, value);
        assert_true(digits < 2 || strtod(nearest, NULL) != value);
        snprintf(nearest, sizeof nearest, "%.*e", digits - 1, value);
        assert_true(strtod(nearest, NULL) != value || same_digits(ours, nearest));
    }
}

static void floats_keep_their_spelling(void **state) {
    (void)state;
    static const char *const spellings[] = {"0",
                                            "-0",
                                            "100000",
                                            "0.0001",
                                            "-0.00012345678901234567",
                                            "9.9e-05",
                                            "1e+15",
                                            "999999999999999.9",
                                            "5e-324",
                                            "-1.7976931348623157e+308",
                                            "1e+100",
                                            "NaN",
                                            "-Infinity",
                                            "Infinity"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        char text[NUMBER_TEXT_MAX + 1];
        *float_format(text, strtod(spellings[i], NULL)) = '\0';
        assert_string_equal(text, spellings[i]);
    }
}

// The canonical text of units / 10^scale, worked out with integers.
static slice scaled(char text[64], int64_t units, int scale) {
    int64_t one = (int64_t)pow(10, scale);
    int size = snprintf(text, 64, "%s%lld", units < 0 ? "-" : "", llabs(units) / one);
    if (scale) snprintf(text + size, (size_t)(64 - size), ".%0*lld", scale, llabs(units) % one);
    return slice_of(text);
}

static void decimals_agree_with_integers(void **state) {
    (void)state;
    buffer out = {0};
    for (int round = 0; round < ROUNDS; round++) {
        char text[64], other_text[64], spelled[64];
        int64_t units = random_integer() / 16, other = round % 8 ? random_integer() / 16 : units;
        int scale = (int)random_between(0, 15), kept = (int)random_between(0, scale);
        slice value = scaled(text, units, scale);

        out.size = 0;
        snprintf(spelled, sizeof spelled, "%+021" PRId64 "e-%d", units, scale);
        assert_true(decimal_parse(slice_of(spelled), scale, &out));
        assert_slice_equal(buffer_from(&out, 0), value);

        out.size = 0;
        assert_true(decimal_parse(value, (int)random_between(0, scale), &out));
        assert_slice_equal(buffer_from(&out, 0), value);

        int order = decimal_compare(value, scaled(other_text, other, scale));
        assert_int_equal((order > 0) - (order < 0), (units > other) - (units < other));

        out.size = 0;
        int64_t step = (int64_t)pow(10, scale - kept), rounded = (llabs(units) + step / 2) / step;
        decimal_round(value, kept, &out);
        assert_slice_equal(buffer_from(&out, 0), scaled(other_text, units < 0 ? -rounded : rounded, kept));

        double real;
        bool fits = decimal_to_double(value, &real);
        assert_true(fits ? real == strtod(text, NULL) : llabs(units) >= 1000000000000000);
    }
    assert_false(decimal_to_double(slice_of("9007199254740993"), &(double){0}));
    assert_false(decimal_parse(slice_of("4,75"), 2, &out));
    buffer_free(&out);
}

static void moments_match_gmtime(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char ours[MOMENT_TEXT_MAX + 1], theirs[128];
        time_t seconds = random_between(-62135596800, 253402300799);
        moment m = {seconds, (uint32_t)random_between(0, NANOS_PER_SECOND - 1), 0};
        struct tm t;
        gmtime_r(&seconds, &t);
        snprintf(theirs, sizeof theirs, "%04d-%02d-%02dT%02d:%02d:%02d.%09uZ", t.tm_year + 1900, t.tm_mon + 1,
                 t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec, m.nanos);
        *moment_format(ours, m, KIND_TIMESTAMPTZ, 9, STYLE_ISO) = '\0';
        assert_string_equal(ours, theirs);
    }
}

static void moments_read_back_in_every_style(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char text[MOMENT_TEXT_MAX];
        kind k = (kind)random_between(KIND_DATE, KIND_TIMESTAMPTZ);
        moment_style style =
            k == KIND_TIMETZ ? STYLE_SQL : (moment_style)random_between(STYLE_ISO, STYLE_SQL);
        moment m = {random_between(-300000000000, 9000000000000), (uint32_t)(random_bits() % 1000000000), 0},
               back;
        if (kind_is_zoned(k) && style == STYLE_SQL) m.offset = (int32_t)random_between(-57599, 57599);
        if (k == KIND_DATE) m = (moment){m.seconds / SECONDS_PER_DAY * SECONDS_PER_DAY, 0, 0};
        if (k == KIND_TIME) m.seconds %= 3000000;
        if (k == KIND_TIMETZ) m.seconds = random_between(0, SECONDS_PER_DAY - 1) - m.offset;
        char *end = moment_format(text, m, k, (int)random_between(0, 9), style);
        assert_true(moment_parse((slice){text, (size_t)(end - text)}, k, &back));
        assert_true(moment_compare(m, back) == 0 && m.offset == back.offset);
    }
}

static void utf16_matches_iconv(void **state) {
    (void)state;
    iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
    buffer ours = {0};
    for (int round = 0; round < ROUNDS; round++) {
        static const int64_t ranges[][2] = {{0, 0x7F}, {0, 0x7F}, {0, 0x7FF}, {0, 0xFFFF}, {0xD800, 0xDBFF}};
        uint16_t units[24 + BUFFER_STEP] = {0}, back[96];
        size_t count = (size_t)random_between(0, 24);
        for (size_t i = 0; i < count; i++) {
            const int64_t *range = ranges[random_bits() % (round % 2 ? 5 : 2)];
            bool completes_pair = i && (units[i - 1] & 0xFC00U) == 0xD800 && random_bits() % 16;
            units[i] = (uint16_t)(completes_pair ? random_between(0xDC00, 0xDFFF)
                                                 : random_between(range[0], range[1]));
        }
        char theirs[96], *in = (char *)units, *out = theirs;
        bool valid = iconv(converter, &in, &(size_t){count * 2}, &out, &(size_t){sizeof theirs}) == 0;
        ours.size = 0;
        assert_int_equal(utf16_to_utf8(units, count, &ours), valid);
        if (!valid) continue;
        assert_slice_equal(buffer_from(&ours, 0), (slice){theirs, (size_t)(out - theirs)});
        size_t back_count = utf8_to_utf16(buffer_from(&ours, 0), back);
        assert_slice_equal((slice){(char *)back, back_count * 2}, (slice){(char *)units, count * 2});
    }
    iconv_close(converter);
    buffer_free(&ours);
}

static void one_high_byte_anywhere_is_not_ascii(void **state) {
    (void)state;
    char text[100];
    memset(text, 0x7F, sizeof text);
    for (size_t high = 0; high < sizeof text; high++) {
        text[high] = (char)0x80;
        for (size_t size = 0; size <= sizeof text; size++)
            assert_int_equal(text_is_ascii((slice){text, size}), size <= high);
        text[high] = 0x7F;
    }
}

static void base64_reads_back(void **state) {
    (void)state;
    buffer bytes = {0}, text = {0}, back = {0};
    for (int round = 0; round < ROUNDS; round++) {
        bytes.size = text.size = back.size = 0;
        random_text(&bytes, random_between(0, 70), NULL);
        base64_encode(buffer_from(&bytes, 0), &text);
        assert_int_equal(text.size, (bytes.size + 2) / 3 * 4);
        assert_true(base64_decode(buffer_from(&text, 0), &back));
        assert_slice_equal(buffer_from(&back, 0), buffer_from(&bytes, 0));
    }
    assert_false(base64_decode(slice_of("A=AA"), &back) || base64_decode(slice_of("AAA"), &back) ||
                 base64_decode(slice_of("A!AA"), &back));
    buffer_free(&bytes);
    buffer_free(&text);
    buffer_free(&back);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(integers_match_printf),
                                       cmocka_unit_test(floats_read_back_the_same),
                                       cmocka_unit_test(floats_have_the_nearest_of_the_shortest_digits),
                                       cmocka_unit_test(floats_keep_their_spelling),
                                       cmocka_unit_test(decimals_agree_with_integers),
                                       cmocka_unit_test(moments_match_gmtime),
                                       cmocka_unit_test(moments_read_back_in_every_style),
                                       cmocka_unit_test(utf16_matches_iconv),
                                       cmocka_unit_test(one_high_byte_anywhere_is_not_ascii),
                                       cmocka_unit_test(base64_reads_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
