"""Checks of what a job left behind. Each takes the Run, and may return its output's size relative to gzip -6."""

import csv
import datetime
import gzip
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


def count_from(pipeline, path):
    return int(subprocess.check_output(["bash", "-o", "pipefail", "-c", pipeline, "bash", path]))


def printed_count(run):
    expect("rows fetched", int(run.stdout), run.rows)


def csv_count(run):
    expect("lines", count_from('gzip -dc "$1" | wc -l', run.folder / "orders.csv.gz"), run.rows + 1)


def csv_rows(run):
    path = run.folder / "orders.csv.gz"
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        expect("header", next(rows), list(COLUMNS))
        compare(rows, run)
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


def uploaded_rows(run):
    path = run.folder / "orders.msgpack"
    uploaded_bytes = run.bench.control("verify", database="bench", table="orders", output=str(path))["uploaded_bytes"]
    with path.open("rb") as file:
        compare((list(texts_of(record)) for record in msgpack.Unpacker(file)), run)
    return uploaded_bytes / count_from('gzip -6 <"$1" | wc -c', path)
