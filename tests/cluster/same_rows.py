"""Usage: same_rows.py CSV MSGPACK. Prints how many rows of the benchmark table both hold, if they hold the same."""

import csv
import sys
from pathlib import Path
from types import SimpleNamespace

import msgpack

sys.path.insert(0, str(Path(__file__).parent.parent / "bench"))
import outputs  # noqa: E402

with open(sys.argv[1], encoding="utf-8", newline="") as source, open(sys.argv[2], "rb") as uploaded:
    fingerprints = dict(map(outputs.fingerprint, csv.reader(source)))
    rows = (list(outputs.texts_of(record)) for record in msgpack.Unpacker(uploaded))
    outputs.compare(rows, SimpleNamespace(bench=SimpleNamespace(source_fingerprints=fingerprints)))
    print(len(fingerprints))
