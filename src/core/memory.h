// Allocation that never returns NULL. Running out of memory ends the process with exit 1, which every sink
// survives, as it does kill -9.
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

__attribute__((noreturn)) void memory_exhausted(void);
__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_text(const char *text);
// The same, but NULL stays NULL.
char *memory_copy_optional_text(const char *text);
// Makes C++'s `new` fail as the functions above do.
void memory_watch_new(void);
