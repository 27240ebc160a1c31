#include "filter/check.h"

#include "core/memory.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    stage stage;
    check_settings settings;
    size_t *ascending; // the rows of the values
} check_stage;

static bool is_nan(const column *c, size_t row) {
    if (c->kind == KIND_DECIMAL) return column_bytes(c, row).data[0] == 'N';
    return c->kind == KIND_FLOAT && isnan(c->cells[row].real);
}

static bool is_allowed(const check_stage *self, const column *c, size_t row) {
    for (size_t low = 0, high = self->settings.value_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = column_compare(c, row, &self->settings.values, self->ascending[middle]);
        if (order == 0) return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static bool passes(const check_stage *self, const column *c, size_t row) {
    check_rule rule = self->settings.rule;
    if (rule == CHECK_NOT_NULL) return true;
    if (is_nan(c, row)) return false;
    if (rule == CHECK_ALLOWED) return is_allowed(self, c, row);
    int order = column_compare(c, row, &self->settings.values, 0);
    return rule == CHECK_MIN ? order >= 0 : order <= 0;
}

static bool check(stage *self, batch *b, failure *why) {
    (void)why;
    const check_settings *settings = &((check_stage *)self)->settings;
    const column *c = &b->columns[settings->field.slot];
    buffer text = {0};
    for (size_t row = 0; row < b->rows; row++) {
        if (!batch_has_value(b, c, row)) {
            if (settings->rule == CHECK_NOT_NULL)
                batch_reject(b, row, settings->field.name, "NULL %s", settings->complaint);
        } else if (!passes((check_stage *)self, c, row)) {
            text.size = 0;
            column_format(c, row, STYLE_ISO, &text);
            batch_reject(b, row, settings->field.name, "'%s' %s", text_excerpt(buffer_from(&text, 0)).text,
                         settings->complaint);
        }
    }
    buffer_free(&text);
    return true;
}

static void release(stage *self) {
    check_stage *rule = (check_stage *)self;
    free(rule->settings.field.name);
    free(rule->settings.complaint);
    column_free(&rule->settings.values);
    free(rule->ascending);
}

static int by_value(const void *a, const void *b, void *values) {
    return column_compare(values, *(const size_t *)a, values, *(const size_t *)b);
}

stage *check_stage_new(check_settings settings) {
    check_stage *self = memory_zeroed(1, sizeof *self);
    self->stage = (stage){.order = RUN_ANY_ORDER, .run = check, .release = release};
    self->settings = settings;
    self->ascending = memory_zeroed(settings.value_count, sizeof *self->ascending);
    for (size_t i = 0; i < settings.value_count; i++) self->ascending[i] = i;
    qsort_r(self->ascending, settings.value_count, sizeof *self->ascending, by_value, &self->settings.values);
    return &self->stage;
}
