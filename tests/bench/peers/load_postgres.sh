#!/usr/bin/env bash
# The loads of recipes/load_postgres.lua, by psql and by pgloader.
set -euo pipefail

run_pgloader() {
    cat >job.load
    pgloader --root-dir "$PWD" --on-error-stop job.load
}

case $1 in
psql-pipe)
    psql -Xq -c 'COPY orders TO STDOUT (FORMAT binary)' "$BENCH_SOURCE" |
        psql -Xq -c 'COPY orders FROM STDIN (FORMAT binary)' "$BENCH_TARGET"
    ;;
psql-csv)
    psql -Xq -c "\\copy orders FROM '$BENCH_CSV' (FORMAT csv, HEADER)" "$BENCH_TARGET"
    ;;
pgloader-csv)
    run_pgloader <<END
LOAD CSV FROM '$BENCH_CSV' WITH ENCODING utf8 INTO $BENCH_TARGET TARGET TABLE orders
WITH skip header = 1, fields terminated by ',', fields optionally enclosed by '"', keep unquoted blanks;
END
    ;;
pgloader-mariadb)
    run_pgloader <<END
LOAD DATABASE FROM $BENCH_MARIADB INTO $BENCH_TARGET
CAST type datetime to timestamp
ALTER SCHEMA '${BENCH_MARIADB##*/}' RENAME TO 'public';
END
    ;;
esac
