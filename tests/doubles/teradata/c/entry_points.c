// The ODBC functions that Lua implements. Each one passes its arguments on unchanged.
#include "handle.h"

#include <sqlext.h>

#define ADDRESS(pointer) ((intptr_t)(pointer))
#define FORWARD(...)                                                                                         \
    handle_forward(__func__, handle, (intptr_t[]){__VA_ARGS__},                                              \
                   sizeof((intptr_t[]){__VA_ARGS__}) / sizeof(intptr_t))

SQLRETURN SQLDisconnect(SQLHANDLE handle) {
    return handle_forward(__func__, handle, NULL, 0);
}

SQLRETURN SQLEndTran(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT completion) {
    (void)type;
    return FORWARD(completion);
}

SQLRETURN SQLExecute(SQLHANDLE handle) {
    return handle_forward(__func__, handle, NULL, 0);
}

SQLRETURN SQLFetch(SQLHANDLE handle) {
    return handle_forward(__func__, handle, NULL, 0);
}

SQLRETURN SQLFetchScroll(SQLHANDLE handle, SQLSMALLINT orientation, SQLLEN offset) {
    return FORWARD(orientation, offset);
}

SQLRETURN SQLMoreResults(SQLHANDLE handle) {
    return handle_forward(__func__, handle, NULL, 0);
}

SQLRETURN SQLCloseCursor(SQLHANDLE handle) {
    return handle_forward(__func__, handle, NULL, 0);
}

SQLRETURN SQLFreeStmt(SQLHANDLE handle, SQLUSMALLINT option) {
    return FORWARD(option);
}

SQLRETURN SQLNumResultCols(SQLHANDLE handle, SQLSMALLINT *count) {
    return FORWARD(ADDRESS(count));
}

SQLRETURN SQLNumParams(SQLHANDLE handle, SQLSMALLINT *count) {
    return FORWARD(ADDRESS(count));
}

SQLRETURN SQLRowCount(SQLHANDLE handle, SQLLEN *count) {
    return FORWARD(ADDRESS(count));
}

SQLRETURN SQLBindCol(SQLHANDLE handle, SQLUSMALLINT column, SQLSMALLINT c_type, SQLPOINTER buffer,
                     SQLLEN size, SQLLEN *indicator) {
    return FORWARD(column, c_type, ADDRESS(buffer), size, ADDRESS(indicator));
}

SQLRETURN SQLGetData(SQLHANDLE handle, SQLUSMALLINT column, SQLSMALLINT c_type, SQLPOINTER buffer,
                     SQLLEN size, SQLLEN *indicator) {
    return FORWARD(column, c_type, ADDRESS(buffer), size, ADDRESS(indicator));
}

SQLRETURN SQLBindParameter(SQLHANDLE handle, SQLUSMALLINT number, SQLSMALLINT direction, SQLSMALLINT c_type,
                           SQLSMALLINT sql_type, SQLULEN column_size, SQLSMALLINT digits, SQLPOINTER buffer,
                           SQLLEN size, SQLLEN *indicator) {
    return FORWARD(number, direction, c_type, sql_type, column_size, digits, ADDRESS(buffer), size,
                   ADDRESS(indicator));
}

SQLRETURN SQLParamData(SQLHANDLE handle, SQLPOINTER *token) {
    return FORWARD(ADDRESS(token));
}

SQLRETURN SQLPutData(SQLHANDLE handle, SQLPOINTER data, SQLLEN length) {
    return FORWARD(ADDRESS(data), length);
}

SQLRETURN SQLDriverConnect(SQLHANDLE handle, SQLHWND window, SQLCHAR *text, SQLSMALLINT length,
                           SQLCHAR *output, SQLSMALLINT size, SQLSMALLINT *output_length,
                           SQLUSMALLINT completion) {
    return FORWARD(ADDRESS(window), ADDRESS(text), length, ADDRESS(output), size, ADDRESS(output_length),
                   completion);
}

SQLRETURN SQLDriverConnectW(SQLHANDLE handle, SQLHWND window, SQLWCHAR *text, SQLSMALLINT length,
                            SQLWCHAR *output, SQLSMALLINT size, SQLSMALLINT *output_length,
                            SQLUSMALLINT completion) {
    return FORWARD(ADDRESS(window), ADDRESS(text), length, ADDRESS(output), size, ADDRESS(output_length),
                   completion);
}

SQLRETURN SQLGetInfo(SQLHANDLE handle, SQLUSMALLINT info, SQLPOINTER value, SQLSMALLINT size,
                     SQLSMALLINT *length) {
    return FORWARD(info, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLGetInfoW(SQLHANDLE handle, SQLUSMALLINT info, SQLPOINTER value, SQLSMALLINT size,
                      SQLSMALLINT *length) {
    return FORWARD(info, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLSetConnectAttr(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER length) {
    return FORWARD(attribute, ADDRESS(value), length);
}

SQLRETURN SQLSetConnectAttrW(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER length) {
    return FORWARD(attribute, ADDRESS(value), length);
}

SQLRETURN SQLGetConnectAttr(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size,
                            SQLINTEGER *length) {
    return FORWARD(attribute, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLGetConnectAttrW(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size,
                             SQLINTEGER *length) {
    return FORWARD(attribute, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLSetStmtAttr(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER length) {
    return FORWARD(attribute, ADDRESS(value), length);
}

SQLRETURN SQLSetStmtAttrW(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER length) {
    return FORWARD(attribute, ADDRESS(value), length);
}

SQLRETURN SQLGetStmtAttr(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size,
                         SQLINTEGER *length) {
    return FORWARD(attribute, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLGetStmtAttrW(SQLHANDLE handle, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size,
                          SQLINTEGER *length) {
    return FORWARD(attribute, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLPrepare(SQLHANDLE handle, SQLCHAR *text, SQLINTEGER length) {
    return FORWARD(ADDRESS(text), length);
}

SQLRETURN SQLPrepareW(SQLHANDLE handle, SQLWCHAR *text, SQLINTEGER length) {
    return FORWARD(ADDRESS(text), length);
}

SQLRETURN SQLExecDirect(SQLHANDLE handle, SQLCHAR *text, SQLINTEGER length) {
    return FORWARD(ADDRESS(text), length);
}

SQLRETURN SQLExecDirectW(SQLHANDLE handle, SQLWCHAR *text, SQLINTEGER length) {
    return FORWARD(ADDRESS(text), length);
}

SQLRETURN SQLDescribeCol(SQLHANDLE handle, SQLUSMALLINT column, SQLCHAR *name, SQLSMALLINT size,
                         SQLSMALLINT *length, SQLSMALLINT *sql_type, SQLULEN *column_size,
                         SQLSMALLINT *digits, SQLSMALLINT *nullable) {
    return FORWARD(column, ADDRESS(name), size, ADDRESS(length), ADDRESS(sql_type), ADDRESS(column_size),
                   ADDRESS(digits), ADDRESS(nullable));
}

SQLRETURN SQLDescribeColW(SQLHANDLE handle, SQLUSMALLINT column, SQLWCHAR *name, SQLSMALLINT size,
                          SQLSMALLINT *length, SQLSMALLINT *sql_type, SQLULEN *column_size,
                          SQLSMALLINT *digits, SQLSMALLINT *nullable) {
    return FORWARD(column, ADDRESS(name), size, ADDRESS(length), ADDRESS(sql_type), ADDRESS(column_size),
                   ADDRESS(digits), ADDRESS(nullable));
}

SQLRETURN SQLColAttribute(SQLHANDLE handle, SQLUSMALLINT column, SQLUSMALLINT field, SQLPOINTER text,
                          SQLSMALLINT size, SQLSMALLINT *length, SQLLEN *number) {
    return FORWARD(column, field, ADDRESS(text), size, ADDRESS(length), ADDRESS(number));
}

SQLRETURN SQLColAttributeW(SQLHANDLE handle, SQLUSMALLINT column, SQLUSMALLINT field, SQLPOINTER text,
                           SQLSMALLINT size, SQLSMALLINT *length, SQLLEN *number) {
    return FORWARD(column, field, ADDRESS(text), size, ADDRESS(length), ADDRESS(number));
}

SQLRETURN SQLGetDiagRec(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT record, SQLCHAR *state,
                        SQLINTEGER *native, SQLCHAR *message, SQLSMALLINT size, SQLSMALLINT *length) {
    (void)type;
    return FORWARD(record, ADDRESS(state), ADDRESS(native), ADDRESS(message), size, ADDRESS(length));
}

SQLRETURN SQLGetDiagRecW(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT record, SQLWCHAR *state,
                         SQLINTEGER *native, SQLWCHAR *message, SQLSMALLINT size, SQLSMALLINT *length) {
    (void)type;
    return FORWARD(record, ADDRESS(state), ADDRESS(native), ADDRESS(message), size, ADDRESS(length));
}

SQLRETURN SQLGetDiagField(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT record, SQLSMALLINT field,
                          SQLPOINTER value, SQLSMALLINT size, SQLSMALLINT *length) {
    (void)type;
    return FORWARD(record, field, ADDRESS(value), size, ADDRESS(length));
}

SQLRETURN SQLGetDiagFieldW(SQLSMALLINT type, SQLHANDLE handle, SQLSMALLINT record, SQLSMALLINT field,
                           SQLPOINTER value, SQLSMALLINT size, SQLSMALLINT *length) {
    (void)type;
    return FORWARD(record, field, ADDRESS(value), size, ADDRESS(length));
}
