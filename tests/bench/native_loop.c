// The limit for the readers without ODBC: steps through $BENCH_QUERY with libmariadb or libsqlite3, and
// prints only the row count.
#include <mysql.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *name) {
    const char *value = getenv(name);
    if (value) return value;
    fprintf(stderr, "native_loop: %s is not set\n", name);
    exit(2);
}

// Each gives a negative count when it fails.
static long count_mariadb(const char *query) {
    MYSQL *server = mysql_init(NULL);
    unsigned port = (unsigned)strtoul(variable("BENCH_MARIADB_PORT"), NULL, 10);
    if (!mysql_real_connect(server, "127.0.0.1", "tdetl", variable("BENCH_PASSWORD"),
                            variable("BENCH_DATABASE"), port, NULL, 0))
        return -1;
    MYSQL_STMT *statement = mysql_stmt_init(server);
    if (mysql_stmt_prepare(statement, query, strlen(query)) || mysql_stmt_execute(statement)) return -1;
    long rows = 0;
    while (mysql_stmt_fetch(statement) == 0) rows++;
    return rows;
}

static long count_sqlite(const char *query) {
    sqlite3 *file;
    sqlite3_stmt *statement;
    if (sqlite3_open_v2(variable("BENCH_SQLITE"), &file, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_prepare_v2(file, query, -1, &statement, NULL))
        return -1;
    long rows = 0;
    while (sqlite3_step(statement) == SQLITE_ROW) rows++;
    return rows;
}

int main(int count, char **arguments) {
    const char *query = variable("BENCH_QUERY");
    long rows =
        count == 2 && strcmp(arguments[1], "sqlite") == 0 ? count_sqlite(query) : count_mariadb(query);
    printf("%ld\n", rows);
    return rows < 0;
}
