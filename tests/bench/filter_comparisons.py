"""What filters cost: five built-in ones beside the same job without them, and one in Lua beside pyodbc."""

import csv
import gzip
import subprocess

import outputs
from comparisons import STREAM, Job, Target

# PostgreSQL computes what each job should have written.
FILTERED = """SELECT id, customer_id, quantity, round(price, 1), score, btrim(status), ship_date, created_at,
    encode(sha256(convert_to(email, 'UTF8')), 'hex'), coalesce(note, 'none') FROM orders"""
WITH_TOTAL = "SELECT *, price * quantity FROM orders"


def fingerprint(texts):
    """Columns beyond the table's own are compared as they are written."""
    return outputs.fingerprint(texts[:len(outputs.COLUMNS)]), *texts[len(outputs.COLUMNS):]


def same_rows_as(query):
    def check(run):
        command = run.bench.psql("-c", f"COPY ({query}) TO STDOUT (FORMAT csv)")
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as copy:
            unseen = {hash(fingerprint(texts)) for texts in csv.reader(copy.stdout)}
        outputs.expect("rows in the source", len(unseen), run.rows)
        with gzip.open(run.folder / "orders.csv.gz", "rt", encoding="utf-8", newline="") as file:
            rows = csv.reader(file)
            next(rows)
            for texts in rows:
                try:
                    unseen.remove(hash(fingerprint(texts)))
                except KeyError:
                    raise outputs.WrongOutput(f"this row is repeated or wrong: {texts}") from None
        outputs.expect("rows missing", len(unseen), 0)
    return check


JOBS = {
    "tdetl-five-filters": Job("{build}/tdetl {bench}/recipes/five_filters.lua", same_rows_as(FILTERED)),
    "tdetl-lua-filter": Job("{build}/tdetl {bench}/recipes/lua_filter.lua", same_rows_as(WITH_TOTAL)),
    "pyodbc-filter": Job("{python} {bench}/peers/pyodbc_filter.py", same_rows_as(WITH_TOTAL), 1, odbc_options=STREAM),
}

TARGETS = [
    Target("filters", "seconds", "tdetl-five-filters", over="tdetl-csv", at_most=1.10,
           title="Five built-in filters | no filters"),
    Target("filters", "seconds", "pyodbc-filter", over="tdetl-lua-filter", at_least=5, limit="fetch",
           title="A filter in Lua | pyodbc"),
    Target("filters", "peak_mb", "tdetl-five-filters", at_most=64),
    Target("filters", "peak_mb", "tdetl-lua-filter", at_most=64),
]
