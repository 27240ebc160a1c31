#include "core/moment.h"

#include "core/number.h"

#include <stdlib.h>

// The calendar repeats every 400 years. Counting years from March puts the leap day last.
enum { DAYS_PER_ERA = 146097, DAYS_BEFORE_1970 = 719468 };
static const int64_t ERAS_ADDED = 1 << 30; // so that no count is negative, which makes dividing quick

INLINED bool days_of(civil_date date, int64_t *days) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    static const int since_march[] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
    if (date.month < 1 || date.month > 12 || date.day < 1) return false;
    if (date.day > lengths[date.month - 1]) {
        bool leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
        if (!leap || date.month != 2 || date.day != 29) return false;
    }
    uint64_t year = (uint64_t)(date.year - (date.month <= 2) + ERAS_ADDED * 400), century = year / 100;
    *days = (int64_t)(year * 365 + year / 4 - century + century / 4) + since_march[date.month - 1] +
            date.day - 1 - ERAS_ADDED * DAYS_PER_ERA - DAYS_BEFORE_1970;
    return true;
}

bool civil_to_days(civil_date date, int64_t *days) {
    return days_of(date, days);
}

static inline civil_date date_of(int64_t days) {
    uint64_t quarter_days = 4 * (uint64_t)(days + DAYS_BEFORE_1970 + ERAS_ADDED * DAYS_PER_ERA) + 3;
    unsigned in_century = (unsigned)(quarter_days % DAYS_PER_ERA) | 3U, day_of_year = in_century % 1461 / 4;
    int64_t year = (int64_t)(quarter_days / DAYS_PER_ERA * 100 + in_century / 1461) - ERAS_ADDED * 400;
    unsigned months = 2141 * day_of_year + 197913; // in 65536ths; a day is 2141, and March starts at 3
    int is_next_year = day_of_year >= 306;
    return (civil_date){year + is_next_year, (int)(months >> 16U) - 12 * is_next_year,
                        (int)((months & 0xFFFFU) / 2141) + 1};
}

civil_date civil_from_days(int64_t days) {
    return date_of(days);
}

typedef struct {
    const char *at, *end;
} scanner;

static inline bool skip(scanner *s, char expected) {
    if (s->at == s->end || *s->at != expected) return false;
    s->at++;
    return true;
}

static inline bool at_digit(const scanner *s) {
    return s->at < s->end && *s->at >= '0' && *s->at <= '9';
}

INLINED bool number(scanner *s, int least, int most, int *value) {
    int count = 0, sum = 0;
#pragma GCC unroll 9
    for (; count < most; count++) {
        if (!at_digit(s)) break;
        sum = sum * 10 + (*s->at++ - '0');
    }
    *value = sum;
    return count >= least;
}

INLINED bool parse_date(scanner *s, bool before_christ, int64_t *seconds) {
    bool negative = !before_christ && skip(s, '-');
    int year, month, day;
    if (!number(s, 4, 7, &year) || !skip(s, '-') || !number(s, 1, 2, &month) || !skip(s, '-') ||
        !number(s, 1, 2, &day))
        return false;
    if (negative) year = -year;
    int64_t days;
    if (!days_of((civil_date){before_christ ? 1 - year : year, month, day}, &days)) return false;
    *seconds = days * SECONDS_PER_DAY;
    return true;
}

INLINED bool parse_clock(scanner *s, int most_hours, moment *m) {
    static const int nanos_per_unit[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    int hour, minute, second = 0, fraction;
    if (!number(s, 1, 3, &hour) || !skip(s, ':') || !number(s, 2, 2, &minute)) return false;
    if (skip(s, ':')) {
        if (!number(s, 2, 2, &second)) return false;
        if (skip(s, '.') || skip(s, ',')) {
            const char *start = s->at;
            if (!number(s, 1, 9, &fraction)) return false;
            m->nanos = (uint32_t)(fraction * nanos_per_unit[s->at - start]);
            while (skip(s, '0')) continue; // any other tenth digit would be lost
        }
    }
    if (hour > most_hours || minute > 59 || second > 61) return false;
    if (second > 59) {
        m->nanos += (uint32_t)(second - 59) * NANOS_PER_SECOND;
        second = 59;
    }
    m->seconds += hour * 3600 + minute * 60 + second;
    return true;
}

INLINED bool parse_offset(scanner *s, int32_t *offset) {
    skip(s, ' ');
    slice rest = {s->at, (size_t)(s->end - s->at)};
    if (slice_is(rest, "Z") || slice_is(rest, "UTC") || slice_is(rest, "GMT")) return true;
    bool west = skip(s, '-');
    int hours, minutes = 0, seconds = 0;
    if ((!west && !skip(s, '+')) || !number(s, 2, 2, &hours)) return false;
    if ((skip(s, ':') || at_digit(s)) && !number(s, 2, 2, &minutes)) return false;
    if (skip(s, ':') && !number(s, 2, 2, &seconds)) return false;
    *offset = (west ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return s->at == s->end && hours < 24 && minutes < 60 && seconds < 60;
}

static moment negated(moment m) {
    return (moment){-m.seconds - (m.nanos != 0), m.nanos ? NANOS_PER_SECOND - m.nanos : 0, 0};
}

static bool parse_infinity(slice text, moment *m) {
    m->seconds = slice_is(text, "infinity") ? MOMENT_INFINITY : MOMENT_MINUS_INFINITY;
    return slice_is(text, "infinity") || slice_is(text, "-infinity");
}

bool moment_parse(slice text, kind k, moment *m) {
    scanner s = {text.data, text.data + text.size};
    *m = (moment){0};
    if (k == KIND_TIME) {
        bool negative = skip(&s, '-');
        if (!parse_clock(&s, 999, m) || s.at != s.end) return false;
        if (negative && m->nanos >= NANOS_PER_SECOND) return false;
        if (negative) *m = negated(*m);
        return true;
    }
    if (k == KIND_TIMETZ) {
        if (!parse_clock(&s, 24, m)) return false;
    } else {
        bool before_christ = text.size > 3 && memcmp(s.end - 3, " BC", 3) == 0;
        if (before_christ) s.end -= 3;
        if (!parse_date(&s, before_christ, &m->seconds)) return parse_infinity(text, m);
        if (s.at == s.end) return true;
        if (!(skip(&s, ' ') || skip(&s, 'T') || skip(&s, 't')) || !parse_clock(&s, 23, m)) return false;
    }
    int32_t offset = 0;
    if (s.at != s.end && !parse_offset(&s, &offset)) return false;
    m->seconds -= offset;
    if (kind_is_zoned(k)) m->offset = offset;
    return k != KIND_DATE || (m->seconds % SECONDS_PER_DAY == 0 && m->nanos == 0);
}

static inline char *put_field(char *out, char separator, unsigned value) {
    *out = separator;
    return digits_put_pair(out + 1, value);
}

static inline char *put_date(char *out, civil_date date) {
    if (date.year < 0) *out++ = '-';
    unsigned year = (unsigned)llabs(date.year);
    out = year > 9999 ? digits_put(out, year) : digits_put_pair(digits_put_pair(out, year / 100), year % 100);
    return put_field(put_field(out, '-', (unsigned)date.month), '-', (unsigned)date.day);
}

INLINED char *put_clock(char *out, unsigned seconds, uint32_t nanos, int scale) {
    unsigned hours = seconds / 3600;
    out = hours > 99 ? digits_put(out, hours) : digits_put_pair(out, hours);
    out = put_field(put_field(out, ':', seconds / 60 % 60), ':', seconds % 60 + nanos / NANOS_PER_SECOND);
    nanos %= NANOS_PER_SECOND;
    if (nanos == 0 && scale == 0) return out;
    uint64_t last_eight = digits_spread(nanos % EIGHT_DIGITS);
    out[0] = '.';
    out[1] = (char)('0' + nanos / EIGHT_DIGITS);
    digits_put_spread(out + 2, last_eight, 8);
    int needed = last_eight ? 9 - __builtin_clzll(last_eight) / 8 : 1;
    return out + 1 + (needed >= scale ? needed : scale < 9 ? scale : 9);
}

static char *put_offset(char *out, int32_t offset) {
    unsigned size = (unsigned)abs(offset);
    out = put_field(put_field(out, offset < 0 ? '-' : '+', size / 3600), ':', size / 60 % 60);
    return size % 60 ? put_field(out, ':', size % 60) : out;
}

char *moment_format(char *out, moment m, kind k, int scale, moment_style style) {
    if (!moment_is_finite(m)) return stpcpy(out, m.seconds < 0 ? "-infinity" : "infinity");
    if (k == KIND_TIME) {
        if (m.seconds < 0) {
            *out++ = '-';
            m = negated(m);
        }
        return put_clock(out, (unsigned)m.seconds, m.nanos, scale);
    }
    if (style == STYLE_SQL) m.seconds += m.offset;
    int64_t days = k == KIND_TIMETZ && style == STYLE_SQL ? 0 : floor_divide(m.seconds, SECONDS_PER_DAY);
    bool before_christ = false;
    if (k != KIND_TIMETZ) {
        civil_date date = date_of(days);
        before_christ = style == STYLE_SQL && date.year < 1;
        if (before_christ) date.year = 1 - date.year;
        out = put_date(out, date);
        if (k != KIND_DATE) *out++ = style == STYLE_ISO ? 'T' : ' ';
    }
    if (k != KIND_DATE) out = put_clock(out, (unsigned)(m.seconds - days * SECONDS_PER_DAY), m.nanos, scale);
    if (kind_is_zoned(k) && style == STYLE_ISO) *out++ = 'Z';
    if (kind_is_zoned(k) && style == STYLE_SQL) out = put_offset(out, m.offset);
    return before_christ ? stpcpy(out, " BC") : out;
}
