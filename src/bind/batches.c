// A batch, value by value. Rows and slots count from 1.
#include "bind/bind.h"

#include <stdlib.h>

static batch *check_batch(lua_State *L) {
    return check_handle(L, 1, BATCH_CLASS);
}

static size_t check_index(lua_State *L, int argument, size_t count) {
    size_t index = (size_t)luaL_checkinteger(L, argument) - 1;
    luaL_argcheck(L, index < count, argument, "out of range");
    return index;
}

static int size(lua_State *L) {
    const batch *b = check_batch(L);
    lua_pushinteger(L, (lua_Integer)b->rows);
    lua_pushinteger(L, b->first_row);
    return 2;
}

static int is_kept(lua_State *L) {
    const batch *b = check_batch(L);
    lua_pushboolean(L, b->fates[check_index(L, 2, b->rows)] == ROW_KEPT);
    return 1;
}

static int get(lua_State *L) {
    const batch *b = check_batch(L);
    push_value(L, &b->columns[check_index(L, 3, b->column_count)], check_index(L, 2, b->rows));
    return 1;
}

void bind_batches(lua_State *L) {
    static const luaL_Reg methods[] = {{"size", size}, {"is_kept", is_kept}, {"get", get}, {NULL, NULL}};
    define_class(L, BATCH_CLASS, methods);
    bind_rows(L);
}
