#include "core/buffer.h"

#include "core/memory.h"

#include <stdlib.h>
#include <strings.h>

void buffer_grow(buffer *b, size_t extra) {
    b->capacity = MAX(b->size + extra + 64, b->capacity * 2);
    b->data = memory_resize(b->data, b->capacity, 1);
}

void buffer_free(buffer *b) {
    free(b->data);
    *b = (buffer){0};
}

bool slice_is(slice text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

int slice_compare(slice a, slice b) {
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}
