#include "handle.h"

#include "native.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <sqlext.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Handle {
    struct Handle *connection; // NULL for an environment; a connection points to itself
    atomic_bool cancelled;
    // For connections only:
    lua_State *lua; // the dispatch function stays at the bottom of its stack
    pthread_mutex_t lock;
    struct Handle *running;
} Handle;

static int was_cancelled(lua_State *lua) {
    const Handle *connection = lua_touserdata(lua, lua_upvalueindex(1));
    lua_pushboolean(lua, connection->running->cancelled);
    return 1;
}

static bool start_lua(Handle *connection) {
    lua_State *lua = luaL_newstate();
    if (lua == NULL) return false;
    luaL_openlibs(lua);
    luaL_requiref(lua, "teradata.native", native_open, 0);
    lua_pushlightuserdata(lua, connection);
    lua_pushcclosure(lua, was_cancelled, 1);
    lua_setfield(lua, -2, "cancelled");
    lua_getglobal(lua, "package");
    lua_pushliteral(lua, DOUBLES_FOLDER "/?.lua");
    lua_setfield(lua, -2, "path");
    lua_settop(lua, 0);
    if (luaL_dostring(lua, "return (require 'teradata.odbc.dispatch')")) {
        (void)fprintf(stderr, "Teradata double: %s\n", lua_tostring(lua, -1));
        lua_close(lua);
        return false;
    }
    connection->lua = lua;
    pthread_mutex_init(&connection->lock, NULL);
    return true;
}

SQLRETURN handle_forward(const char *function, SQLHANDLE handle, const intptr_t *arguments, size_t count) {
    Handle *target = handle;
    Handle *connection = target->connection;
    // An environment is only ever asked for its diagnostics, and has none.
    if (connection == NULL) return SQL_NO_DATA;
    lua_State *lua = connection->lua;
    pthread_mutex_lock(&connection->lock);
    connection->running = target;
    target->cancelled = false;
    lua_pushvalue(lua, 1);
    lua_pushstring(lua, function);
    lua_pushinteger(lua, (intptr_t)handle);
    for (size_t i = 0; i < count; i++) lua_pushinteger(lua, arguments[i]);
    SQLRETURN code = SQL_ERROR;
    if (lua_pcall(lua, (int)count + 2, 1, 0) == LUA_OK)
        code = (SQLRETURN)lua_tointeger(lua, -1);
    else
        (void)fprintf(stderr, "Teradata double: %s\n", lua_tostring(lua, -1));
    lua_settop(lua, 1);
    pthread_mutex_unlock(&connection->lock);
    return code;
}

SQLRETURN SQLAllocHandle(SQLSMALLINT type, SQLHANDLE parent, SQLHANDLE *output) {
    Handle *handle = type == SQL_HANDLE_DESC ? NULL : calloc(1, sizeof *handle);
    if (handle == NULL) return SQL_ERROR;
    if (type == SQL_HANDLE_DBC && !start_lua(handle)) {
        free(handle);
        return SQL_ERROR;
    }
    *output = handle;
    if (type == SQL_HANDLE_ENV) return SQL_SUCCESS;
    handle->connection = type == SQL_HANDLE_DBC ? handle : parent;
    return handle_forward(__func__, handle, (intptr_t[]){type}, 1);
}

SQLRETURN SQLFreeHandle(SQLSMALLINT type, SQLHANDLE handle) {
    Handle *target = handle;
    if (type == SQL_HANDLE_STMT) handle_forward(__func__, handle, NULL, 0);
    if (type == SQL_HANDLE_DBC) {
        lua_close(target->lua);
        pthread_mutex_destroy(&target->lock);
    }
    free(target);
    return SQL_SUCCESS;
}

// While another thread is inside the connection, only a flag is raised; Lua looks at it whenever it waits.
SQLRETURN SQLCancel(SQLHSTMT statement) {
    Handle *target = statement;
    if (pthread_mutex_trylock(&target->connection->lock) != 0) {
        target->cancelled = true;
        return SQL_SUCCESS;
    }
    pthread_mutex_unlock(&target->connection->lock);
    return handle_forward(__func__, statement, NULL, 0);
}

SQLRETURN SQLSetEnvAttr(SQLHENV environment, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER length) {
    (void)environment, (void)value, (void)length;
    return attribute == SQL_ATTR_ODBC_VERSION ? SQL_SUCCESS : SQL_ERROR;
}
