// What the Lua side cannot do for itself: raw memory, the clock and libpq.
#ifndef TERADATA_NATIVE_H
#define TERADATA_NATIVE_H

#include <lua.h>

// Pushes the table that Lua knows as the module "teradata.native".
int native_open(lua_State *lua);

// connect(conninfo) returns a PostgreSQL connection, or nil and the reason.
int native_connect(lua_State *lua);

// Addresses travel through Lua as integers.
void *native_address(lua_State *lua, int index);

#endif
