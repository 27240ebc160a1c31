#include "native.h"

#include <lauxlib.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

void *native_address(lua_State *lua, int index) {
    intptr_t address = (intptr_t)luaL_checkinteger(lua, index);
    luaL_argcheck(lua, address != 0, index, "null pointer");
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

// read(address, size)
static int read_memory(lua_State *lua) {
    lua_Integer size = luaL_checkinteger(lua, 2);
    luaL_argcheck(lua, size >= 0, 2, "negative size");
    lua_pushlstring(lua, size > 0 ? native_address(lua, 1) : "", (size_t)size);
    return 1;
}

// read_terminated(address, width) reads up to the first character of `width` zero bytes.
static int read_terminated(lua_State *lua) {
    const char *start = native_address(lua, 1);
    size_t width = (size_t)luaL_checkinteger(lua, 2);
    size_t size = 0;
    while (start[size] != 0 || start[size + width - 1] != 0) size += width;
    lua_pushlstring(lua, start, size);
    return 1;
}

// write(address, bytes)
static int write_memory(lua_State *lua) {
    size_t size = 0;
    const char *bytes = luaL_checklstring(lua, 2, &size);
    memcpy(native_address(lua, 1), bytes, size);
    return 0;
}

static int monotonic_seconds(lua_State *lua) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    lua_pushnumber(lua, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return 1;
}

static int sleep_seconds(lua_State *lua) {
    poll(NULL, 0, (int)(luaL_checknumber(lua, 1) * 1000));
    return 0;
}

int native_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"read", read_memory},
        {"read_terminated", read_terminated},
        {"write", write_memory},
        {"now", monotonic_seconds},
        {"sleep", sleep_seconds},
        {"connect", native_connect},
        {NULL, NULL},
    };
    luaL_newlib(lua, functions);
    return 1;
}
