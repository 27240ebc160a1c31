"""The limit for Salesforce: downloads a Bulk API 2.0 result without parsing it, and prints its stated row count."""

import json
import os
from urllib.request import Request, urlopen

JOBS = os.environ["BENCH_ORG"] + "/services/data/v62.0/jobs/query"
HEADERS = {"Authorization": "Bearer " + os.environ["BENCH_TOKEN"], "Content-Type": "application/json"}


def call(path, body=None):
    accept = {"Accept": "text/csv" if "/results" in path else "application/json"}
    return urlopen(Request(JOBS + path, body and json.dumps(body).encode(), HEADERS | accept))


job = json.load(call("", {"operation": "query", "query": os.environ["BENCH_QUERY"]}))
while job["state"] != "JobComplete":
    job = json.load(call("/" + job["id"]))
rows, locator, room = 0, None, bytearray(1 << 18)
while locator != "null":
    page = call(f"/{job['id']}/results" + (f"?locator={locator}" if locator else ""))
    while page.readinto(room):
        pass
    rows, locator = rows + int(page.headers["Sforce-NumberOfRecords"]), page.headers["Sforce-Locator"]
print(rows)
