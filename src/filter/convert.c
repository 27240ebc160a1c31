#include "filter/convert.h"

#include "core/decimal.h"
#include "core/memory.h"
#include "core/number.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>

// Each function below returns NULL, or the reason why the value cannot go.
typedef const char *objection;

typedef struct {
    stage stage;
    conversion conversion;
} convert_stage;

typedef struct {
    const conversion *rule;
    const column *from;
    column *to;
    buffer text, decimal; // scratch
} converter;

static slice decimal_text_of(converter *c, size_t row) {
    const column *from = c->from;
    if (from->kind == KIND_DECIMAL) return column_bytes(from, row);
    c->text.size = c->decimal.size = 0;
    if (from->kind == KIND_BOOLEAN) return slice_of(from->cells[row].integer ? "1" : "0");
    column_format(from, row, STYLE_ISO, &c->text);
    if (!decimal_parse(slice_trim(buffer_from(&c->text, 0)), 0, &c->decimal)) return (slice){NULL, 0};
    return buffer_from(&c->decimal, 0);
}

// Every number reaches every other kind of number through its exact decimal text.
static objection to_number(converter *c, size_t row) {
    column *to = c->to;
    if (c->from->kind == KIND_TEXT && to->kind != KIND_FLOAT && !c->rule->round &&
        column_parse(to, row, column_bytes(c->from, row)))
        return NULL;
    slice decimal = decimal_text_of(c, row);
    if (!decimal.data && to->kind == KIND_BOOLEAN)
        return column_parse(to, row, column_bytes(c->from, row)) ? NULL : "is not a boolean";
    if (!decimal.data) return "is not a number";
    if (to->kind == KIND_FLOAT) {
        to->nulls[row] = false;
        double *real = &to->cells[row].real;
        bool fits = c->rule->round ? float_parse(decimal, real) : decimal_to_double(decimal, real);
        if (fits && c->rule->round && c->rule->single) *real = float_widen((float)*real);
        return fits ? NULL : "would lose digits";
    }
    int digits = to->kind == KIND_DECIMAL ? c->rule->fraction_digits : 0;
    if (decimal_is_finite(decimal) && digits >= 0) {
        if (!c->rule->round && decimal_split(decimal).fraction.size > (size_t)digits)
            return "would be rounded";
        c->text.size = 0;
        decimal_round(decimal, digits, &c->text);
        decimal = buffer_from(&c->text, 0);
    }
    return column_parse(to, row, decimal) ? NULL : "is out of range";
}

static objection to_bytes(converter *c, size_t row) {
    const column *from = c->from;
    buffer *out = &c->to->bytes;
    size_t start = out->size;
    if (from->kind == KIND_TEXT && c->to->kind == KIND_BINARY && c->rule->base64) {
        if (!base64_decode(column_bytes(from, row), out)) return "is not base64";
    } else if (from->kind == KIND_BINARY && (c->to->kind == KIND_BINARY || !c->rule->base64)) {
        slice bytes = column_bytes(from, row);
        if (c->to->kind == KIND_TEXT && !utf8_is_valid(bytes)) return "is not UTF-8";
        buffer_append(out, bytes.data, bytes.size);
    } else if (kind_is_temporal(from->kind) && c->rule->use_pattern &&
               moment_is_finite(from->cells[row].moment)) {
        moment m = from->cells[row].moment;
        time_format_write(c->rule->format,
                          kind_is_zoned(from->kind) ? m : time_format_from_local(c->rule->format, m), out);
    } else {
        column_format(from, row, c->rule->style, out);
    }
    column_seal(c->to, row, start);
    return NULL;
}

static uint32_t nanos_per_digit(int digits) {
    uint32_t nanos = NANOS_PER_SECOND;
    while (digits-- > 0 && nanos > 1) nanos /= 10;
    return nanos;
}

static bool has_offset(slice text) {
    const char *clock = memchr(text.data, ':', text.size);
    for (const char *at = clock; at && at < text.data + text.size; at++)
        if (*at == '+' || *at == '-' || *at >= 'A') return true;
    return false;
}

// Reads the row as a time. *instant tells a point in UTC from a reading of some wall clock.
static objection moment_of(const converter *c, size_t row, moment *m, bool *instant) {
    if (c->from->kind != KIND_TEXT) {
        *m = c->from->cells[row].moment;
        *instant = kind_is_zoned(c->from->kind);
        return NULL;
    }
    slice text = slice_trim(column_bytes(c->from, row));
    *instant = c->rule->use_pattern || has_offset(text);
    if (c->rule->use_pattern)
        return time_format_parse(c->rule->format, text, m) ? NULL : "does not match the format";
    kind parsed = kind_has_date(c->to->kind) ? KIND_TIMESTAMPTZ : c->to->kind;
    return moment_parse(text, parsed, m) ? NULL : "is not an ISO 8601 date or time";
}

static objection to_moment(converter *c, size_t row) {
    const conversion *rule = c->rule;
    kind target = c->to->kind;
    moment m;
    bool instant;
    objection refusal = moment_of(c, row, &m, &instant);
    if (refusal) return refusal;
    if (moment_is_finite(m)) {
        if (rule->format && instant && !kind_is_zoned(target)) m = time_format_to_local(rule->format, m);
        if (rule->format && !instant && kind_is_zoned(target)) m = time_format_from_local(rule->format, m);
        if (!kind_is_zoned(target)) m.offset = 0;
        int64_t midnight = floor_divide(m.seconds, SECONDS_PER_DAY) * SECONDS_PER_DAY;
        if (target == KIND_TIME && instant) m.seconds -= midnight;
        if (target == KIND_DATE && !rule->round && (m.seconds != midnight || m.nanos))
            return "has a time of day";
        if (target == KIND_DATE) m = (moment){.seconds = midnight};
        if (rule->round && rule->fraction_digits >= 0)
            m.nanos -= m.nanos % nanos_per_digit(rule->fraction_digits);
    }
    column_set(c->to, row, (cell){.moment = m});
    return NULL;
}

static objection check_special(const conversion *rule, bool nan) {
    return (nan ? rule->no_nan : rule->no_infinity) ? "cannot be stored" : NULL;
}

static objection check_float(const conversion *rule, double value) {
    if (!isfinite(value)) return check_special(rule, isnan(value));
    if (!rule->single || (float)value == value || float_widen((float)value) == value) return NULL;
    return "would lose digits";
}

static objection check_decimal(const conversion *rule, slice value) {
    if (!decimal_is_finite(value)) return check_special(rule, value.data[0] == 'N');
    decimal_parts parts = decimal_split(value);
    if (rule->whole_digits >= 0 && parts.whole.size > (size_t)rule->whole_digits) return "is out of range";
    if (rule->least == 0 && parts.negative) return "is out of range";
    return rule->fraction_digits >= 0 && parts.fraction.size > (size_t)rule->fraction_digits
               ? "would be rounded"
               : NULL;
}

static bool exceeds(slice text, uint32_t highest_character) {
    // The first byte of a character tells its size class: above U+00FF, or above U+FFFF.
    unsigned char first_refused = highest_character <= 0xFF ? 0xC4 : 0xF0;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] >= first_refused) return true;
    return false;
}

static objection check_text(const conversion *rule, slice value) {
    if (rule->length >= 0 && value.size > (size_t)rule->length && utf8_length(value) > (size_t)rule->length)
        return "is too long";
    if (rule->byte_length >= 0 && value.size > (size_t)rule->byte_length) return "is too long";
    if (rule->no_nul && memchr(value.data, '\0', value.size))
        return "holds a NUL character, which cannot be stored";
    if (rule->highest_character && exceeds(value, rule->highest_character))
        return "holds a character that cannot be stored";
    return NULL;
}

static objection check_moment(const conversion *rule, moment value) {
    if (!moment_is_finite(value)) return check_special(rule, false);
    int64_t seconds = value.seconds + value.offset;
    if (seconds < rule->least || seconds > rule->most) return "is out of range";
    if (rule->no_leap_second && value.nanos >= NANOS_PER_SECOND)
        return "is a leap second, which cannot be stored";
    if (rule->fraction_digits >= 0 && value.nanos % nanos_per_digit(rule->fraction_digits))
        return "would lose part of its fraction";
    return NULL;
}

static objection check(const conversion *rule, const column *c, size_t row) {
    const cell *value = &c->cells[row];
    switch (c->kind) {
    case KIND_BOOLEAN:
        return NULL;
    case KIND_INTEGER:
        return value->integer < rule->least || value->integer > rule->most ? "is out of range" : NULL;
    case KIND_FLOAT:
        return check_float(rule, value->real);
    case KIND_DECIMAL:
        return check_decimal(rule, column_bytes(c, row));
    case KIND_TEXT:
        return check_text(rule, column_bytes(c, row));
    case KIND_BINARY:
        return rule->length >= 0 && value->span.size > (size_t)rule->length ? "is too long" : NULL;
    default:
        return check_moment(rule, value->moment);
    }
}

static objection convert_value(converter *c, size_t row) {
    if (c->to == c->from) return check(c->rule, c->to, row);
    objection refusal;
    if (kind_is_numeric(c->to->kind))
        refusal = to_number(c, row);
    else
        refusal = kind_is_temporal(c->to->kind) ? to_moment(c, row) : to_bytes(c, row);
    return refusal ? refusal : check(c->rule, c->to, row);
}

static bool convert(stage *self, batch *b, failure *why) {
    (void)why;
    const conversion *rule = &((convert_stage *)self)->conversion;
    converter c = {.rule = rule, .from = &b->columns[rule->from.slot], .to = &b->columns[rule->to.slot]};
    if (c.to != c.from) memset(batch_start_column(b, &rule->to)->nulls, true, b->rows);
    for (size_t row = 0; row < b->rows; row++) {
        if (!batch_has_value(b, c.from, row)) {
            if (rule->not_null)
                batch_reject(b, row, rule->from.name, "NULL is not allowed in %s", rule->label);
            continue;
        }
        objection refusal = convert_value(&c, row);
        if (!refusal) continue;
        c.text.size = 0;
        column_format(c.from, row, STYLE_ISO, &c.text);
        batch_reject(b, row, rule->from.name, "'%s' %s (the target is %s)",
                     text_excerpt(buffer_from(&c.text, 0)).text, refusal, rule->label);
    }
    buffer_free(&c.text);
    buffer_free(&c.decimal);
    return true;
}

static void release(stage *self) {
    conversion *rule = &((convert_stage *)self)->conversion;
    free(rule->from.name);
    free(rule->to.name);
    free(rule->label);
    time_format_free(rule->format);
}

stage *convert_stage_new(conversion settings) {
    convert_stage *self = memory_zeroed(1, sizeof *self);
    self->stage = (stage){.order = RUN_ANY_ORDER, .run = convert, .release = release};
    self->conversion = settings;
    return &self->stage;
}
