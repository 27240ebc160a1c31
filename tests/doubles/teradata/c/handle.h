// ODBC handles. A connection owns a Lua state, which also serves its statements, one call at a time.
#ifndef TERADATA_HANDLE_H
#define TERADATA_HANDLE_H

#include <sql.h>
#include <stddef.h>
#include <stdint.h>

// Calls odbc/dispatch.lua with the function's name, the handle's address and the arguments as integers.
SQLRETURN handle_forward(const char *function, SQLHANDLE handle, const intptr_t *arguments, size_t count);

#endif
