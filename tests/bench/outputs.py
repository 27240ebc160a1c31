"""Checks of what a job left behind. Each takes the Run, and may return its output's size relative to gzip -6."""

import datetime
import functools
import subprocess
from decimal import Decimal

import msgpack

# For each column: the type it has in an upload, and how to read its text.
COLUMNS = {
    "id": (int, int), "customer_id": (int, int), "quantity": (int, int),
    "price": (float, lambda text: Decimal(text).normalize()), "score": (float, float), "status": (str, str),
    "ship_date": (str, datetime.date.fromisoformat), "created_at": (str, datetime.datetime.fromisoformat),
    "email": (str, str), "note": (str, str),
}
DIGEST = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {} AS t"
EPOCH, SECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(seconds=1)


class WrongOutput(Exception):
    pass


def expect(what, found, wanted):
    if found != wanted:
        raise WrongOutput(f"{what}: found {found!r}, wanted {wanted!r}")


def fingerprint(texts):
    """The id of a row and a hash of all its values. The table has no empty text, so that stands for NULL."""
    values = [text and parse(text) for text, (_, parse) in zip(texts, COLUMNS.values(), strict=True)]
    return values[0], hash(repr(values))


def compare(rows, run):
    unseen = dict(run.bench.source_fingerprints)
    for texts in rows:
        key, digest = fingerprint(texts)
        if unseen.pop(key, None) != digest:
            raise WrongOutput(f"this row is repeated or differs from the source: {texts}")
    expect("rows missing", len(unseen), 0)


def output_of(command):
    return subprocess.check_output(command, text=True).strip()


def query(bench, sql, database=None):
    return output_of(bench.psql("-At", "-c", sql, database=database))


@functools.cache
def digest_of(bench, table):
    return query(bench, DIGEST.format(table))


def count_from(pipeline, path):
    return int(subprocess.check_output(["bash", "-o", "pipefail", "-c", pipeline, "bash", path]))


def expect_fetched(run, rows):
    """The job has printed a count for each connection or table."""
    expect("rows fetched", sum(map(int, run.stdout.split())), rows)


def printed_count(run):
    expect("rows fetched", int(run.stdout), run.rows)


def csv_count(run):
    expect("lines", count_from('gzip -dc "$1" | wc -l', run.folder / "orders.csv.gz"), run.rows + 1)


def same_as(*tables, file=None):
    """PostgreSQL reads each file back, and compares a digest of all its values with the table's."""
    def check(run):
        for table in tables:
            path = run.folder / (file or f"{table}.csv.gz")
            load = ["-c", f"CREATE TEMPORARY TABLE back (LIKE {table})",
                    "-c", f"\\copy back FROM PROGRAM 'gzip -dc {path}' (FORMAT csv, HEADER)"]
            found = output_of(run.bench.psql("-At", *load, "-c", DIGEST.format("back")))
            expect(f"the count and digest of {table}", found, digest_of(run.bench, table))
    return check


csv_rows = same_as("orders")


def csv_rows_and_size(run):
    csv_rows(run)
    path = run.folder / "orders.csv.gz"
    return path.stat().st_size / count_from('gzip -dc "$1" | gzip -6 | wc -c', path)


def committed_count(run):
    """Opens no part: it relies on tdetl committing only when the promised count equals the rows that it sent."""
    expect("rows committed", run.bench.control("state")["databases"]["bench"]["orders"]["count"], run.rows)


def texts_of(record):
    expect("keys", record.keys(), COLUMNS.keys() | {"time"})
    expect("time", record["time"], (datetime.datetime.fromisoformat(record["created_at"]) - EPOCH) // SECOND)
    for name, (kind, _) in COLUMNS.items():
        value = record[name]
        if value is not None and (type(value) is not kind or value == ""):
            raise WrongOutput(f"{name} has the wrong type, or empty text for NULL, in {record}")
        yield "" if value is None else str(value)


def uploaded_rows(run, with_size=False):
    path = run.folder / "orders.msgpack"
    uploaded_bytes = run.bench.control("verify", database="bench", table="orders", output=str(path))["uploaded_bytes"]
    with path.open("rb") as file:
        compare((list(texts_of(record)) for record in msgpack.Unpacker(file)), run)
    return uploaded_bytes / count_from('gzip -6 <"$1" | wc -c', path) if with_size else None


def uploaded_rows_and_size(run):
    return uploaded_rows(run, with_size=True)
