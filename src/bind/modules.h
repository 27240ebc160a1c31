// The Lua library, which the build turns into this table. It ends with an entry that has no name.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *code;
    size_t size;
} embedded_module;

extern const embedded_module embedded_modules[];
