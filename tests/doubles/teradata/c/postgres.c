// libpq's asynchronous calls as Lua methods. The waiting loop is in server/postgres.lua.
#include "native.h"

#include <lauxlib.h>
#include <libpq-fe.h>
#include <poll.h>

#define CONNECTION_TYPE "teradata.postgres"
enum { TEXT_OID = 25, MAX_PARAMETERS = 4096, WAIT_MILLISECONDS = 20 };

static PGconn *connection_of(lua_State *lua) {
    PGconn **slot = luaL_checkudata(lua, 1, CONNECTION_TYPE);
    luaL_argcheck(lua, *slot != NULL, 1, "closed connection");
    return *slot;
}

static int check_sent(lua_State *lua, int sent) {
    return sent ? 0 : luaL_error(lua, "%s", PQerrorMessage(connection_of(lua)));
}

// send(sql) takes one or more statements without parameters.
static int send_script(lua_State *lua) {
    return check_sent(lua, PQsendQuery(connection_of(lua), luaL_checkstring(lua, 2)));
}

// prepare(sql, parameter_count) starts a pipeline. Every parameter is text.
static int prepare(lua_State *lua) {
    PGconn *connection = connection_of(lua);
    lua_Integer count = luaL_checkinteger(lua, 3);
    luaL_argcheck(lua, count <= MAX_PARAMETERS, 3, "too many parameters");
    Oid types[MAX_PARAMETERS];
    for (int i = 0; i < count; i++) types[i] = TEXT_OID;
    return check_sent(lua, PQenterPipelineMode(connection) &&
                               PQsendPrepare(connection, "", luaL_checkstring(lua, 2), (int)count, types));
}

// bind(values) runs the prepared statement with a list of strings, in which false is NULL.
static int bind_values(lua_State *lua) {
    lua_Integer count = luaL_len(lua, 2);
    luaL_argcheck(lua, count <= MAX_PARAMETERS, 2, "too many parameters");
    const char *values[MAX_PARAMETERS];
    for (int i = 0; i < count; i++) {
        values[i] = lua_rawgeti(lua, 2, i + 1) == LUA_TSTRING ? lua_tostring(lua, -1) : NULL;
        lua_pop(lua, 1);
    }
    return check_sent(lua, PQsendQueryPrepared(connection_of(lua), "", (int)count, values, NULL, NULL, 0));
}

static int sync_pipeline(lua_State *lua) {
    return check_sent(lua, PQpipelineSync(connection_of(lua)));
}

// ready() waits a moment, and tells whether result() would return at once.
static int ready(lua_State *lua) {
    PGconn *connection = connection_of(lua);
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    if (PQisBusy(connection) && poll(&socket, 1, WAIT_MILLISECONDS) > 0) PQconsumeInput(connection);
    lua_pushboolean(lua, !PQisBusy(connection));
    return 1;
}

static void set_string(lua_State *lua, const char *key, const char *value) {
    lua_pushstring(lua, value);
    lua_setfield(lua, -2, key);
}

static void push_rows(lua_State *lua, const PGresult *result) {
    lua_createtable(lua, PQntuples(result), 2);
    for (int row = 0; row < PQntuples(result); row++) {
        lua_createtable(lua, PQnfields(result), 0);
        for (int column = 0; column < PQnfields(result); column++) {
            if (PQgetisnull(result, row, column))
                lua_pushboolean(lua, 0);
            else
                lua_pushstring(lua, PQgetvalue(result, row, column));
            lua_rawseti(lua, -2, column + 1);
        }
        lua_rawseti(lua, -2, row + 1);
    }
}

// result() returns nil between statements, or a list of rows with `status`, and `count` or the error's
// fields.
static int next_result(lua_State *lua) {
    PGconn *connection = connection_of(lua);
    PGresult *result = PQgetResult(connection);
    if (PQstatus(connection) == CONNECTION_BAD) {
        PQclear(result);
        return check_sent(lua, 0);
    }
    if (result == NULL) return 0;
    push_rows(lua, result);
    set_string(lua, "status", PQresStatus(PQresultStatus(result)));
    set_string(lua, "count", PQcmdTuples(result));
    set_string(lua, "state", PQresultErrorField(result, PG_DIAG_SQLSTATE));
    set_string(lua, "message", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    set_string(lua, "constraint", PQresultErrorField(result, PG_DIAG_CONSTRAINT_NAME));
    if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) PQexitPipelineMode(connection);
    PQclear(result);
    return 1;
}

static int cancel(lua_State *lua) {
    char reason[256];
    PGcancel *request = PQgetCancel(connection_of(lua));
    PQcancel(request, reason, sizeof reason);
    PQfreeCancel(request);
    return 0;
}

static int close_connection(lua_State *lua) {
    PGconn **slot = luaL_checkudata(lua, 1, CONNECTION_TYPE);
    PQfinish(*slot);
    *slot = NULL;
    return 0;
}

int native_connect(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"send", send_script},      {"prepare", prepare},
        {"bind", bind_values},      {"sync", sync_pipeline},
        {"ready", ready},           {"result", next_result},
        {"cancel", cancel},         {"close", close_connection},
        {"__gc", close_connection}, {NULL, NULL},
    };
    const char *conninfo = luaL_checkstring(lua, 1);
    PGconn **slot = lua_newuserdatauv(lua, sizeof(PGconn *), 0);
    *slot = PQconnectdb(conninfo);
    if (luaL_newmetatable(lua, CONNECTION_TYPE)) {
        luaL_setfuncs(lua, methods, 0);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -2, "__index");
    }
    lua_setmetatable(lua, -2);
    if (PQstatus(*slot) == CONNECTION_OK) return 1;
    lua_pushnil(lua);
    lua_pushstring(lua, PQerrorMessage(*slot));
    return 2;
}
