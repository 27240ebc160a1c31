// The limit for any ODBC reader: fetches $BENCH_QUERY from $BENCH_ODBC in blocks, and prints only the row
// count. With --wide, text is fetched as UTF-16.
#include <sql.h>
#include <sqlext.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 10000, MAX_COLUMNS = 64, MAX_UTF8_BYTES = 4 };

typedef struct {
    SQLSMALLINT c_type;
    SQLLEN width;
} Binding;

static void check(SQLRETURN result, SQLSMALLINT handle_type, SQLHANDLE handle) {
    if (SQL_SUCCEEDED(result)) return;
    SQLCHAR state[6] = "", message[1024] = "";
    SQLGetDiagRec(handle_type, handle, 1, state, NULL, message, sizeof message, NULL);
    fprintf(stderr, "fetch_loop: %s %s\n", state, message);
    exit(1);
}

static Binding binding_for(SQLSMALLINT sql_type, SQLLEN size, bool wide) {
    switch (sql_type) {
    case SQL_SMALLINT:
        return (Binding){SQL_C_SSHORT, sizeof(SQLSMALLINT)};
    case SQL_INTEGER:
        return (Binding){SQL_C_SLONG, sizeof(SQLINTEGER)};
    case SQL_BIGINT:
        return (Binding){SQL_C_SBIGINT, sizeof(SQLBIGINT)};
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return (Binding){SQL_C_DOUBLE, sizeof(SQLDOUBLE)};
    case SQL_TYPE_DATE:
        return (Binding){SQL_C_TYPE_DATE, sizeof(SQL_DATE_STRUCT)};
    case SQL_TYPE_TIMESTAMP:
        return (Binding){SQL_C_TYPE_TIMESTAMP, sizeof(SQL_TIMESTAMP_STRUCT)};
    case SQL_NUMERIC:
    case SQL_DECIMAL:
        return (Binding){SQL_C_CHAR, size + (SQLLEN)sizeof "-0."};
    default:
        if (wide) return (Binding){SQL_C_WCHAR, (2 * size + 1) * (SQLLEN)sizeof(SQLWCHAR)};
        return (Binding){SQL_C_CHAR, MAX_UTF8_BYTES * size + 1};
    }
}

static void bind_columns(SQLHSTMT statement, bool wide) {
    static void *values[MAX_COLUMNS];
    static SQLLEN lengths[MAX_COLUMNS][BLOCK_ROWS];
    SQLSMALLINT count = 0;
    check(SQLNumResultCols(statement, &count), SQL_HANDLE_STMT, statement);
    for (int index = 0; index < count; index++) {
        SQLUSMALLINT column = index + 1;
        SQLSMALLINT type = 0;
        SQLULEN size = 0;
        check(SQLDescribeCol(statement, column, NULL, 0, NULL, &type, &size, NULL, NULL), SQL_HANDLE_STMT,
              statement);
        Binding binding = binding_for(type, (SQLLEN)size, wide);
        void *buffer = index < MAX_COLUMNS ? calloc(BLOCK_ROWS, binding.width) : NULL;
        if (!buffer) {
            fputs("fetch_loop: the result is too wide\n", stderr);
            exit(1);
        }
        values[index] = buffer;
        check(SQLBindCol(statement, column, binding.c_type, values[index], binding.width, lengths[index]),
              SQL_HANDLE_STMT, statement);
    }
}

int main(int argc, char **argv) {
    char *connection_string = getenv("BENCH_ODBC"), *query = getenv("BENCH_QUERY");
    bool wide = argc == 2 && strcmp(argv[1], "--wide") == 0;
    if (!connection_string || !query || (argc > 1 && !wide)) {
        fputs("usage: BENCH_ODBC=... BENCH_QUERY=... fetch_loop [--wide]\n", stderr);
        return 2;
    }

    SQLHANDLE environment = NULL, connection = NULL, statement = NULL;
    check(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment), SQL_HANDLE_ENV, NULL);
    check(SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0), SQL_HANDLE_ENV,
          environment);
    check(SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection), SQL_HANDLE_ENV, environment);
    check(SQLDriverConnect(connection, NULL, (SQLCHAR *)connection_string, SQL_NTS, NULL, 0, NULL,
                           SQL_DRIVER_NOPROMPT),
          SQL_HANDLE_DBC, connection);
    check(SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement), SQL_HANDLE_DBC, connection);

    SQLULEN fetched = 0, total = 0;
    check(SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, (SQLPOINTER)BLOCK_ROWS, 0), SQL_HANDLE_STMT,
          statement);
    check(SQLSetStmtAttr(statement, SQL_ATTR_ROWS_FETCHED_PTR, &fetched, 0), SQL_HANDLE_STMT, statement);
    check(SQLExecDirect(statement, (SQLCHAR *)query, SQL_NTS), SQL_HANDLE_STMT, statement);
    bind_columns(statement, wide);
    for (SQLRETURN result = SQLFetch(statement); result != SQL_NO_DATA; result = SQLFetch(statement)) {
        check(result, SQL_HANDLE_STMT, statement);
        total += fetched;
    }
    printf("%lu\n", (unsigned long)total);

    SQLFreeHandle(SQL_HANDLE_STMT, statement);
    SQLDisconnect(connection);
    SQLFreeHandle(SQL_HANDLE_DBC, connection);
    SQLFreeHandle(SQL_HANDLE_ENV, environment);
    return 0;
}
