// Growable bytes, and a view of bytes that someone else owns. A zeroed buffer is empty and ready.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

// For the body of a loop over values, so that the compiler can fit it to the loop's constants.
#define INLINED __attribute__((always_inline)) static inline

typedef struct {
    const char *data;
    size_t size;
} slice;

typedef struct {
    char *data;
    size_t size, capacity;
} buffer;

// So many bytes past a buffer's capacity may be read and written too, so that short values move in fixed
// steps.
enum { BUFFER_STEP = 32 };

// By value, so that a buffer in a local variable can stay in registers.
buffer buffer_grown(buffer b, size_t extra);
void buffer_free(buffer *b);

// Returns room for `extra` more bytes. The caller fills some and then calls buffer_end_at or adds to size.
static inline char *buffer_reserve(buffer *b, size_t extra) {
    if (__builtin_expect(b->capacity - b->size <= extra, 0)) *b = buffer_grown(*b, extra);
    return b->data + b->size;
}

static inline void buffer_end_at(buffer *b, const char *end) {
    b->size = (size_t)(end - b->data);
}

static inline void buffer_append(buffer *b, const void *data, size_t size) {
    char *room = buffer_reserve(b, size);
    if (size) memcpy(room, data, size);
    b->size += size;
}

// Copies from one buffer into another, and returns the end. It may overwrite a step's bytes beyond that.
static inline char *copy_in_steps(char *to, slice from) {
    if (from.size > 4 * BUFFER_STEP) return (char *)mempcpy(to, from.data, from.size);
    memcpy(to, from.data, BUFFER_STEP);
    for (size_t at = BUFFER_STEP; at < from.size; at += BUFFER_STEP)
        memcpy(to + at, from.data + at, BUFFER_STEP);
    return to + from.size;
}

static inline void buffer_append_byte(buffer *b, int byte) {
    *buffer_reserve(b, 1) = (char)byte;
    b->size++;
}

static inline void buffer_append_text(buffer *b, const char *text) {
    buffer_append(b, text, strlen(text));
}

// The contents as a C string. The terminator does not count toward the size.
static inline char *buffer_text(buffer *b) {
    *buffer_reserve(b, 1) = '\0';
    return b->data;
}

static inline slice buffer_from(const buffer *b, size_t offset) {
    slice rest = {b->data ? b->data + offset : "", b->size - offset};
    return rest;
}

static inline slice slice_of(const char *text) {
    slice whole = {text, strlen(text)};
    return whole;
}

static inline slice slice_trim_end(slice text) {
    while (text.size && text.data[text.size - 1] == ' ') text.size--;
    return text;
}

static inline slice slice_trim(slice text) {
    while (text.size && text.data[0] == ' ') text.data++, text.size--;
    return slice_trim_end(text);
}

// Compares with an ASCII word, without regard to case.
bool slice_is(slice text, const char *word);
int slice_compare(slice a, slice b);
