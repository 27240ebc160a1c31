// UTF-8, UTF-16 and base64.
#pragma once

#include "core/buffer.h"

#include <stdint.h>

bool text_is_ascii(slice text);
bool utf8_is_valid(slice text);
size_t utf8_length(slice text);

// Writes at most three bytes for each unit, and returns the end, or NULL on half a surrogate pair. Both sides
// need the spare step that a buffer has.
char *utf16_put_utf8(const uint16_t *units, size_t count, char *out);

static inline bool utf16_to_utf8(const uint16_t *units, size_t count, buffer *out) {
    char *end = utf16_put_utf8(units, count, buffer_reserve(out, count * 3));
    if (end) buffer_end_at(out, end);
    return end != NULL;
}

// The text must be valid. Writes at most text.size units and returns their count.
size_t utf8_to_utf16(slice text, uint16_t *units);

// Writes four bytes for every three or part of three, and a terminator. Returns the end.
char *base64_put(char *out, slice bytes);
void base64_encode(slice bytes, buffer *out);
bool base64_decode(slice text, buffer *out);

// The start of a value, made safe to show in a message.
typedef struct {
    char text[256];
} excerpt;
excerpt text_excerpt(slice text);
