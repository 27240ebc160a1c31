// An ODBC driver that misbehaves to order. A query is its own script, and gives one column named v:
//     SELECT '<SQL type>,<size>,<digits>,<SQLSTATE of a warning on fetch, or 00000>|<value>|<value>...'
// Values are ASCII, and are handed over as they stand, whatever type was declared.
#include <sql.h>
#include <sqlext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): ODBC fixes the signatures

typedef struct {
    char *script, *next; // `next` is at the | before the next value
    char warning[6];
    long type, size, digits;
    SQLULEN block_rows, *fetched;
    SQLSMALLINT c_type;
    char *data;
    SQLLEN width, *lengths;
    const char *unread; // of the current value, for SQLGetData
} handle;

SQLRETURN SQLAllocHandle(SQLSMALLINT type, SQLHANDLE parent, SQLHANDLE *out) {
    *out = calloc(1, sizeof(handle));
    return SQL_SUCCESS;
}

SQLRETURN SQLFreeHandle(SQLSMALLINT type, SQLHANDLE h) {
    free(((handle *)h)->script);
    free(h);
    return SQL_SUCCESS;
}

SQLRETURN SQLDriverConnect(SQLHDBC h, SQLHWND window, SQLCHAR *in, SQLSMALLINT size, SQLCHAR *out,
                           SQLSMALLINT room, SQLSMALLINT *length, SQLUSMALLINT prompt) {
    return SQL_SUCCESS;
}

SQLRETURN SQLDisconnect(SQLHDBC h) {
    return SQL_SUCCESS;
}

SQLRETURN SQLPrepare(SQLHSTMT statement, SQLCHAR *sql, SQLINTEGER size) {
    handle *h = statement;
    h->script = strdup(strchr((char *)sql, '\''));
    h->type = strtol(h->script + 1, &h->next, 10);
    h->size = strtol(h->next + 1, &h->next, 10);
    h->digits = strtol(h->next + 1, &h->next, 10);
    memcpy(h->warning, h->next + 1, 5);
    h->next += 6;
    return SQL_SUCCESS;
}

SQLRETURN SQLExecute(SQLHSTMT h) {
    return SQL_SUCCESS;
}

SQLRETURN SQLMoreResults(SQLHSTMT h) {
    return SQL_NO_DATA;
}

SQLRETURN SQLNumResultCols(SQLHSTMT h, SQLSMALLINT *count) {
    *count = 1;
    return SQL_SUCCESS;
}

SQLRETURN SQLDescribeCol(SQLHSTMT statement, SQLUSMALLINT number, SQLCHAR *name, SQLSMALLINT room,
                         SQLSMALLINT *length, SQLSMALLINT *type, SQLULEN *size, SQLSMALLINT *digits,
                         SQLSMALLINT *nullable) {
    const handle *h = statement;
    *length = (SQLSMALLINT)snprintf((char *)name, (size_t)room, "v");
    *type = (SQLSMALLINT)h->type;
    *size = (SQLULEN)h->size;
    *digits = (SQLSMALLINT)h->digits;
    return SQL_SUCCESS;
}

SQLRETURN SQLSetStmtAttr(SQLHSTMT statement, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size) {
    if (attribute == SQL_ATTR_ROW_ARRAY_SIZE) ((handle *)statement)->block_rows = (SQLULEN)value;
    if (attribute == SQL_ATTR_ROWS_FETCHED_PTR) ((handle *)statement)->fetched = value;
    return SQL_SUCCESS;
}

SQLRETURN SQLBindCol(SQLHSTMT statement, SQLUSMALLINT number, SQLSMALLINT c_type, SQLPOINTER data,
                     SQLLEN width, SQLLEN *lengths) {
    handle *h = statement;
    h->c_type = c_type;
    h->data = data;
    h->width = width;
    h->lengths = lengths;
    return SQL_SUCCESS;
}

// The fraction must be written with nine digits.
static SQLLEN hand_over_timestamp(handle *h, char *out) {
    long parts[7];
    char *end = (char *)h->unread - 1;
    for (int i = 0; i < 7; i++) parts[i] = strtol(end + 1, &end, 10);
    SQL_TIMESTAMP_STRUCT t = {(SQLSMALLINT)parts[0],  (SQLUSMALLINT)parts[1], (SQLUSMALLINT)parts[2],
                              (SQLUSMALLINT)parts[3], (SQLUSMALLINT)parts[4], (SQLUSMALLINT)parts[5],
                              (SQLUINTEGER)parts[6]};
    memcpy(out, &t, sizeof t);
    h->unread = h->next;
    return sizeof t;
}

// Hands over as much of the current value as fits, and returns the bytes that were left before.
static SQLLEN hand_over(handle *h, SQLSMALLINT c_type, char *out, SQLLEN room) {
    if (c_type == SQL_C_TYPE_TIMESTAMP) return hand_over_timestamp(h, out);
    SQLLEN unit = c_type == SQL_C_WCHAR ? 2 : 1, left = (h->next - h->unread) * unit;
    memset(out, 0, (size_t)room);
    for (SQLLEN at = 0; at < left && at + unit < room; at += unit) out[at] = *h->unread++;
    return left;
}

SQLRETURN SQLFetch(SQLHSTMT statement) {
    handle *h = statement;
    for (*h->fetched = 0; *h->fetched < h->block_rows && *h->next == '|'; ++*h->fetched) {
        h->unread = h->next + 1;
        h->next = strpbrk(h->unread, "|'");
        if (h->data)
            h->lengths[*h->fetched] = hand_over(h, h->c_type, h->data + *h->fetched * h->width, h->width);
    }
    if (*h->fetched == 0) return SQL_NO_DATA;
    return strcmp(h->warning, "00000") != 0 ? SQL_SUCCESS_WITH_INFO : SQL_SUCCESS;
}

// Does not tell a long value's length until its last piece.
SQLRETURN SQLGetData(SQLHSTMT statement, SQLUSMALLINT number, SQLSMALLINT c_type, SQLPOINTER out, SQLLEN room,
                     SQLLEN *length) {
    handle *h = statement;
    *length = hand_over(h, c_type, out, room);
    if (h->unread == h->next) return SQL_SUCCESS;
    *length = SQL_NO_TOTAL;
    return SQL_SUCCESS_WITH_INFO;
}

SQLRETURN SQLError(SQLHENV environment, SQLHDBC connection, SQLHSTMT statement, SQLCHAR *state,
                   SQLINTEGER *code, SQLCHAR *text, SQLSMALLINT room, SQLSMALLINT *length) {
    handle *h = statement;
    if (!h || !h->fetched || strcmp(h->warning, "00000") == 0) return SQL_NO_DATA;
    memcpy(state, h->warning, sizeof h->warning);
    *code = 0;
    *length = (SQLSMALLINT)snprintf((char *)text, (size_t)room, "scripted warning %s", h->warning);
    memcpy(h->warning, "00000", sizeof h->warning);
    return SQL_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
