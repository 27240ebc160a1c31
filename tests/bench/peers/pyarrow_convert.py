"""pyarrow reads the CSV or JSON Lines file that is named, and writes it as gzipped CSV."""

import os
import sys

import pyarrow
import pyarrow.csv
import pyarrow.json

path = os.environ["BENCH_FILES"] + sys.argv[1]
if path.endswith(".csv"):
    table = pyarrow.csv.read_csv(path, convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True))
else:
    table = pyarrow.json.read_json(path)
with pyarrow.CompressedOutputStream("quarter.csv.gz", "gzip") as file:
    pyarrow.csv.write_csv(table, file)
