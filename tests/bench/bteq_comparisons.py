"""BTEQ's .IMPORT with .REPEAT * beside a transfer of the same file, through libpq and through ODBC."""

from comparisons import Job, Target
from load_comparisons import dump, empty_table, same_rows, target_of


def from_records(bench):
    return empty_table(bench) | {"BENCH_RECORDS": dump(bench, "FORMAT csv, DELIMITER '|'"),
                                 "BENCH_TARGET_ODBC": bench.odbc(target_of(bench))}


def load(parameters, runs):
    return Job("{build}/tdetl {bench}/recipes/import_records.lua " + parameters, same_rows, runs, prepare=from_records)


JOBS = {
    "bteq-import": load("by=bteq driver=libpq", 3),
    "transfer-import": load("by=transfer driver=libpq", 3),
    "bteq-odbc-import": load("by=bteq driver=odbc", 1),
    "transfer-odbc": load("by=transfer driver=odbc", 1),
}

TARGETS = [
    Target("bteq", "seconds", "bteq-import", over="transfer-import", at_most=2, limit="psql-from-csv",
           title="BTEQ .IMPORT through libpq | a transfer"),
    Target("bteq", "peak_mb", "bteq-import", at_most=64),
    Target("bteq-odbc", "seconds", "bteq-odbc-import", over="transfer-odbc", at_most=2, limit="psql-from-csv",
           title="BTEQ .IMPORT through ODBC | a transfer"),
    Target("bteq-odbc", "peak_mb", "bteq-odbc-import", at_most=64),
]
