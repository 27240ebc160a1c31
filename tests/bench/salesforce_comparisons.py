"""One Bulk API 2.0 result from the Salesforce double: tdetl loads it into a gzipped file, and jsforce only reads it."""

import csv
import functools
import gzip
import json
import time
from http.client import HTTPConnection

import outputs
from comparisons import Job, Target

MOST_ROWS = 1_000_000
FIELDS = ["Id", "Name", "ProductCode", "Family", "Description", "StockKeepingUnit", "IsActive", "CreatedById",
          "CreatedDate", "SystemModstamp"]
SOQL = f"SELECT {', '.join(FIELDS)} FROM Product2"


def rows_of(bench):
    return min(bench.rows, MOST_ROWS)


@functools.cache
def org(bench):
    """The double renders the result ahead and sends it uncompressed, so that its own speed counts for little."""
    port = bench.start_double("salesforce")
    bench.control("switches", port, job_polls=0, compression="none")
    bench.control("products", port, count=rows_of(bench))
    token = bench.control("token", port)
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/services/data/v62.0/jobs/query", json.dumps({"operation": "query", "query": SOQL}),
                       {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
    outputs.expect("status of the first job", connection.getresponse().status, 200)
    connection.close()
    return {"BENCH_ORG": f"http://127.0.0.1:{port}", "BENCH_TOKEN": token, "BENCH_QUERY": SOQL,
            "NODE_PATH": bench.paths["node_modules"]}


def product(number):
    """What the double's generator gives, in tdetl's spelling."""
    return [f"01t{number:012d}AAA", f"Product {number}", f"P-{number:07d}",
            ("Hardware", "Software", "Services", "")[number % 4],
            f"Item number {number}" if number % 5 else f'Größe {number % 50}, "boxed"\nsecond line',
            f"SKU{number * 7}", "true" if number % 3 else "false", "005000000000001AAA", "2023-01-31T10:00:00.000Z",
            time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(1_700_000_000 + number))]


def loaded_products(run):
    with gzip.open(run.folder / "products.csv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        outputs.expect("header", next(rows), FIELDS)
        for number in range(rows_of(run.bench), 0, -1):  # The double sends the newest first.
            outputs.expect("row", next(rows, None), product(number))
        outputs.expect("a row too many", next(rows, None), None)


def counted_products(run):
    outputs.expect("records read", int(run.stdout), rows_of(run.bench))


JOBS = {
    "tdetl-bulk": Job("{build}/tdetl {bench}/recipes/salesforce_to_csv.lua", loaded_products, prepare=org),
    "jsforce-bulk": Job("node {bench}/peers/jsforce_bulk.js", counted_products, 1, prepare=org),
    "download-bulk": Job("{python} {bench}/peers/bulk_download.py", counted_products, prepare=org),
}

TARGETS = [
    Target("salesforce", "seconds", "jsforce-bulk", over="tdetl-bulk", at_least=3, limit="download-bulk",
           title="Salesforce Bulk to gzipped CSV | jsforce, only reading"),
    Target("salesforce", "peak_mb", "tdetl-bulk", at_most=64),
]
