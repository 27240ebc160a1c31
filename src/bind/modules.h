// The Lua library, which the build turns into this table. It ends with an entry that has no name.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name, *chunk_name;
    const unsigned char *text;
    size_t size;
} embedded_module;

extern const embedded_module embedded_modules[];
