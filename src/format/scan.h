// Finds the bytes that CSV and JSON must escape, sixteen at a time. The compiler picks the instructions.
#pragma once

#include "core/buffer.h"

#include <endian.h>
#include <stdint.h>

typedef unsigned char byte_vector __attribute__((vector_size(16)));

// The index of the first control character, quote or `other`, or the size when there is none.
static inline size_t scan_special(slice text, char other) {
    size_t at = 0;
    for (; at + sizeof(byte_vector) <= text.size; at += sizeof(byte_vector)) {
        byte_vector bytes;
        uint64_t halves[2];
        memcpy(&bytes, text.data + at, sizeof bytes);
        bytes = (byte_vector)((bytes < ' ') | (bytes == '"') | (bytes == (unsigned char)other));
        memcpy(halves, &bytes, sizeof halves);
        if (halves[0]) return at + (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
        if (halves[1]) return at + 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8;
    }
    while (at < text.size && (unsigned char)text.data[at] >= ' ' && text.data[at] != '"' &&
           text.data[at] != other)
        at++;
    return at;
}
