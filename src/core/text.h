// UTF-8, UTF-16 and base64.
#pragma once

#include "core/buffer.h"

#include <stdint.h>

bool utf8_is_valid(slice text);
size_t utf8_length(slice text);

// False on half a surrogate pair.
bool utf16_to_utf8(const uint16_t *units, size_t count, buffer *out);
// The text must be valid. Writes at most text.size units and returns their count.
size_t utf8_to_utf16(slice text, uint16_t *units);

void base64_encode(slice bytes, buffer *out);
bool base64_decode(slice text, buffer *out);

// The start of a value, made safe to show in a message.
typedef struct {
    char text[256];
} excerpt;
excerpt text_excerpt(slice text);
