// An ODBC driver that takes no time: it fills the bound block once, with rows like the benchmark table's, and
// hands it out again and again. A query's last word is the number of rows. It shows what tdetl can do when
// the database is not the limit.
#include <sql.h>
#include <sqlext.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): ODBC fixes the signatures

static const struct {
    const char *name;
    SQLSMALLINT type, size, digits;
} columns[] = {{"id", SQL_BIGINT, 19, 0},           {"customer_id", SQL_INTEGER, 10, 0},
               {"quantity", SQL_SMALLINT, 5, 0},    {"price", SQL_DECIMAL, 15, 2},
               {"score", SQL_DOUBLE, 15, 0},        {"status", SQL_VARCHAR, 10, 0},
               {"ship_date", SQL_TYPE_DATE, 10, 0}, {"created_at", SQL_TYPE_TIMESTAMP, 26, 6},
               {"email", SQL_VARCHAR, 60, 0},       {"note", SQL_VARCHAR, 200, 0}};
enum { COLUMN_COUNT = sizeof columns / sizeof columns[0] };

typedef struct {
    SQLSMALLINT c_type;
    char *data;
    SQLLEN width, *lengths;
} binding;

typedef struct {
    binding bound[COLUMN_COUNT];
    SQLULEN block_rows, rows_left, *fetched;
    bool filled;
} handle;

static int write_text(int column, unsigned row, unsigned mixed, char text[128]) {
    static const char *const statuses[] = {"open", "paid", "shipped", "returned"};
    if (column == 3) return snprintf(text, 128, "%u.%02u", mixed % 100000, row % 100);
    if (column == 5) return snprintf(text, 128, "%s", statuses[mixed / 7 % 4]);
    if (column == 8) return snprintf(text, 128, "user%u@example.com", mixed % 150000);
    return snprintf(text, 128, "%08x%08x%08x order note", mixed, mixed * 40503U, mixed * mixed);
}

static void fill(const binding *to, int column, unsigned row) {
    unsigned mixed = (row * 2654435761U ^ row >> 3U) * (2U * (unsigned)column + 1);
    char *place = to->data + row * to->width, text[128];
    SQLBIGINT whole = column == 0 ? row : mixed % (column == 1 ? 150000 : 50);
    double real = mixed % 1000000 / 7919.0;
    if (to->c_type == SQL_C_SBIGINT || to->c_type == SQL_C_DOUBLE) {
        memcpy(place, to->c_type == SQL_C_DOUBLE ? (void *)&real : (void *)&whole, 8);
        to->lengths[row] = 8;
        return;
    }
    if (to->c_type == SQL_C_TYPE_TIMESTAMP) {
        SQL_TIMESTAMP_STRUCT date = {
            (SQLSMALLINT)(2020 + mixed % 5), 1 + mixed % 12, 1 + mixed % 28, 0, 0, 0, 0};
        SQL_TIMESTAMP_STRUCT time = {
            2024, 1, 1, row / 3600 % 24, row / 60 % 60, row % 60, row * 321 % 1000000 * 1000};
        memcpy(place, column == 6 ? &date : &time, sizeof time);
        to->lengths[row] = sizeof time;
        return;
    }
    int length = write_text(column, row, mixed, text), unit = to->c_type == SQL_C_WCHAR ? 2 : 1;
    memset(place, 0, (size_t)to->width);
    for (int i = 0; i < length; i++) place[(ptrdiff_t)i * unit] = text[i];
    to->lengths[row] = (SQLLEN)length * unit;
}

SQLRETURN SQLFetch(SQLHSTMT statement) {
    handle *h = statement;
    for (unsigned row = 0; !h->filled && row < h->block_rows; row++)
        for (int column = 0; column < COLUMN_COUNT; column++) fill(&h->bound[column], column, row);
    h->filled = true;
    *h->fetched = h->rows_left < h->block_rows ? h->rows_left : h->block_rows;
    h->rows_left -= *h->fetched;
    return *h->fetched ? SQL_SUCCESS : SQL_NO_DATA;
}

SQLRETURN SQLPrepare(SQLHSTMT statement, SQLCHAR *sql, SQLINTEGER size) {
    ((handle *)statement)->rows_left = strtoul(strrchr((char *)sql, ' '), NULL, 10);
    return SQL_SUCCESS;
}

SQLRETURN SQLNumResultCols(SQLHSTMT statement, SQLSMALLINT *count) {
    *count = COLUMN_COUNT;
    return SQL_SUCCESS;
}

SQLRETURN SQLDescribeCol(SQLHSTMT statement, SQLUSMALLINT number, SQLCHAR *name, SQLSMALLINT room,
                         SQLSMALLINT *length, SQLSMALLINT *type, SQLULEN *size, SQLSMALLINT *digits,
                         SQLSMALLINT *nullable) {
    *length = (SQLSMALLINT)snprintf((char *)name, (size_t)room, "%s", columns[number - 1].name);
    *type = columns[number - 1].type;
    *size = (SQLULEN)columns[number - 1].size;
    *digits = columns[number - 1].digits;
    *nullable = SQL_NULLABLE;
    return SQL_SUCCESS;
}

SQLRETURN SQLSetStmtAttr(SQLHSTMT statement, SQLINTEGER attribute, SQLPOINTER value, SQLINTEGER size) {
    if (attribute == SQL_ATTR_ROW_ARRAY_SIZE) ((handle *)statement)->block_rows = (SQLULEN)value;
    if (attribute == SQL_ATTR_ROWS_FETCHED_PTR) ((handle *)statement)->fetched = value;
    return SQL_SUCCESS;
}

SQLRETURN SQLBindCol(SQLHSTMT statement, SQLUSMALLINT number, SQLSMALLINT c_type, SQLPOINTER data,
                     SQLLEN width, SQLLEN *lengths) {
    ((handle *)statement)->bound[number - 1] = (binding){c_type, data, width, lengths};
    ((handle *)statement)->filled = false;
    return SQL_SUCCESS;
}

SQLRETURN SQLAllocHandle(SQLSMALLINT type, SQLHANDLE parent, SQLHANDLE *out) {
    *out = calloc(1, sizeof(handle));
    return SQL_SUCCESS;
}

SQLRETURN SQLFreeHandle(SQLSMALLINT type, SQLHANDLE h) {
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

SQLRETURN SQLExecute(SQLHSTMT h) {
    return SQL_SUCCESS;
}

SQLRETURN SQLMoreResults(SQLHSTMT h) {
    return SQL_NO_DATA;
}
// NOLINTEND(misc-unused-parameters)
