#include "core/stage.h"

#include <stdlib.h>

void stage_free(stage *s) {
    if (s && s->release) s->release(s);
    free(s);
}

void field_list_free(field_list *fields) {
    for (size_t i = 0; i < fields->count; i++) free(fields->items[i].name);
    free(fields->items);
    *fields = (field_list){0};
}
