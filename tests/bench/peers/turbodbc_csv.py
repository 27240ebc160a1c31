"""The fastest Python stack for ODBC: turbodbc fetches in the background while pyarrow writes gzipped CSV."""

import itertools
import os
import sys

import pyarrow
import pyarrow.csv
import turbodbc

options = turbodbc.make_options(read_buffer_size=turbodbc.Rows(10000), use_async_io=True,
                                prefer_unicode="--wide" in sys.argv, force_extra_capacity_for_unicode=True)
cursor = turbodbc.connect(connection_string=os.environ["BENCH_ODBC"], turbodbc_options=options).cursor()
batches = cursor.execute(os.environ["BENCH_QUERY"]).fetcharrowbatches()
first = next(batches)
with pyarrow.CompressedOutputStream("orders.csv.gz", "gzip") as file:
    with pyarrow.csv.CSVWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            writer.write(batch)
