#include "core/buffer.h"

#include "core/memory.h"

#include <stdlib.h>
#include <strings.h>

buffer buffer_grown(buffer b, size_t extra) {
    size_t capacity = MAX(b.size + extra + 64, b.capacity * 2);
    return (buffer){memory_resize(b.data, capacity + BUFFER_STEP, 1), b.size, capacity};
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
