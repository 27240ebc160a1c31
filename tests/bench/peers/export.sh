#!/usr/bin/env bash
# The exports of recipes/export.lua by psql, and their limits: the rows fetched and thrown away.
set -euo pipefail

read -ra tables <<<"$BENCH_TABLES"

# The condition for each of two connections: the first or the second half of the table's pages.
half() {
    echo "ctid $1 '($BENCH_MIDDLE_PAGE,0)'"
}

# Prints the number of rows. They are compressed as they come, without being formatted.
copy_half() {
    psql -X -c "\\copy (SELECT * FROM ${tables[0]} WHERE $1) TO PROGRAM 'igzip -1 >/dev/null' (FORMAT binary)" \
        "$BENCH_URL" | cut -d ' ' -f 2
}

fetch() {
    BENCH_QUERY="SELECT * FROM ${tables[0]} WHERE $1" "$BENCH_FETCH_LOOP"
}

# Runs a function on both halves at once.
on_both_halves() {
    "$1" "$(half '<')" >first &
    "$1" "$(half '>=')" >second
    wait $!
    cat first second
}

case $1 in
psql-pigz)
    for table in "${tables[@]}"; do
        echo "\\copy $table TO PROGRAM 'pigz -1 >$table.csv.gz' (FORMAT csv, HEADER)"
    done | psql -Xq -v ON_ERROR_STOP=1 "$BENCH_URL"
    ;;
copy-each)
    for table in "${tables[@]}"; do
        echo "\\copy $table TO /dev/null (FORMAT binary)"
    done | psql -X -v ON_ERROR_STOP=1 "$BENCH_URL" | cut -d ' ' -f 2
    ;;
copy-2) on_both_halves copy_half ;;
fetch-2) on_both_halves fetch ;;
esac
