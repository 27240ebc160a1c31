#!/usr/bin/env bash
# What recipes/one_transfer.lua does with the table "quarter", by each database's own client; and two limits.
set -euo pipefail

client() {
    MYSQL_PWD=$BENCH_PASSWORD mariadb --no-defaults --default-character-set=utf8mb4 --local-infile --quick -h127.0.0.1 \
        -P"$BENCH_MARIADB_PORT" -utdetl "$BENCH_DATABASE" "$@"
}

case $1 in
to-jsonl) psql -XAtq -v FETCH_COUNT=10000 -c 'SELECT row_to_json(quarter) FROM quarter' "$BENCH_LIBPQ" | pigz -1 >out.jsonl.gz ;;
from-sqlite) sqlite3 -csv -header "$BENCH_SQLITE" 'SELECT * FROM quarter' | pigz -1 >quarter.csv.gz ;;
to-sqlite) sqlite3 "$BENCH_SQLITE" ".import --csv --skip 1 ${BENCH_FILES}quarter.csv quarter" ;;
within-sqlite) sqlite3 "$BENCH_SQLITE" "ATTACH '${BENCH_FILES}quarter.db' AS ready" 'INSERT INTO quarter SELECT * FROM ready.quarter' ;;
compress) igzip -1 -T 2 <"${BENCH_FILES}quarter.csv" >quarter.csv.gz ;;
from-mariadb) client -B -e 'SELECT * FROM quarter' | pigz -1 >quarter.tsv.gz ;;
to-mariadb) client -e "LOAD DATA LOCAL INFILE '${BENCH_FILES}quarter.txt' INTO TABLE loaded CHARACTER SET utf8mb4" ;;
esac
