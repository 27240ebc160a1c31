// Lets a spec call unixODBC from Lua: the functions of native.c, plus `call`, `buffer` and `address`.
#include "native.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { MAX_ARGUMENTS = 10 };

// Every ODBC argument is an integer or a pointer, and 64-bit Linux passes them all as machine words.
typedef short (*OdbcFunction)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                              intptr_t, intptr_t);

static OdbcFunction find_function(lua_State *lua, const char *name) {
    static void *manager;
    if (manager == NULL) manager = dlopen("libodbc.so.2", RTLD_NOW);
    void *symbol = manager == NULL ? NULL : dlsym(manager, name);
    if (symbol == NULL) luaL_error(lua, "%s", dlerror());
    OdbcFunction function = NULL;
    memcpy(&function, &symbol, sizeof function);
    return function;
}

static intptr_t word_at(lua_State *lua, int index) {
    if (lua_type(lua, index) == LUA_TSTRING) return (intptr_t)lua_tostring(lua, index);
    if (lua_type(lua, index) == LUA_TUSERDATA) return (intptr_t)lua_touserdata(lua, index);
    return (intptr_t)luaL_optinteger(lua, index, 0);
}

// call(name, ...) takes integers, strings and buffers, and returns the ODBC return code.
static int call(lua_State *lua) {
    OdbcFunction function = find_function(lua, luaL_checkstring(lua, 1));
    intptr_t words[MAX_ARGUMENTS];
    for (int i = 0; i < MAX_ARGUMENTS; i++) words[i] = word_at(lua, i + 2);
    lua_pushinteger(lua, function(words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                                  words[7], words[8], words[9]));
    return 1;
}

typedef struct {
    OdbcFunction cancel;
    intptr_t statement;
    int milliseconds;
} Cancellation;

static void *cancel_after_delay(void *argument) {
    const Cancellation *order = argument;
    poll(NULL, 0, order->milliseconds);
    order->cancel(order->statement, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    return NULL;
}

// cancel_during(statement, milliseconds, action) runs `action` while another thread calls SQLCancel.
static int cancel_during(lua_State *lua) {
    Cancellation order = {find_function(lua, "SQLCancel"), word_at(lua, 1), (int)luaL_checkinteger(lua, 2)};
    pthread_t thread;
    if (pthread_create(&thread, NULL, cancel_after_delay, &order) != 0) return luaL_error(lua, "no thread");
    int status = lua_pcall(lua, 0, 1, 0);
    pthread_join(thread, NULL);
    return status == LUA_OK ? 1 : lua_error(lua);
}

// buffer(size) returns zeroed memory that the collector owns.
static int buffer(lua_State *lua) {
    size_t size = (size_t)luaL_checkinteger(lua, 1);
    memset(lua_newuserdatauv(lua, size, 0), 0, size);
    return 1;
}

static int address(lua_State *lua) {
    lua_pushinteger(lua, word_at(lua, 1));
    return 1;
}

int luaopen_teradata_client(lua_State *lua);

int luaopen_teradata_client(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"call", call}, {"cancel_during", cancel_during}, {"buffer", buffer}, {"address", address},
        {NULL, NULL},
    };
    native_open(lua);
    luaL_setfuncs(lua, functions, 0);
    return 1;
}
