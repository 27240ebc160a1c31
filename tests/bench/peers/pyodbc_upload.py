"""The usual Python job: pyodbc, msgpack and gzip, into a bulk import."""

import datetime
import gzip
import io
import json
import os
import urllib.request

import msgpack
import pyodbc

PART_BYTES = 16 << 20
EPOCH, SECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(seconds=1)


def call(method, path, body=b""):
    headers = {"Authorization": "TD1 " + os.environ["TD_API_KEY"], "Content-Type": "application/octet-stream"}
    request = urllib.request.Request(f"{os.environ['TD_API_SERVER']}/v3/{path}", body, headers, method=method)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def advance(verb, status):
    call("POST", f"bulk_import/{verb}/peer")
    reached = call("GET", "bulk_import/show/peer")["status"]
    if reached != status:
        raise SystemExit(f"{verb} left the bulk import {reached}")


def parts(cursor):
    names = [column[0] for column in cursor.description]
    pack = msgpack.Packer(default=str).pack
    while True:
        buffer = io.BytesIO()
        with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6) as part:
            while buffer.tell() < PART_BYTES and (rows := cursor.fetchmany(10000)):
                part.write(b"".join([
                    pack(dict(zip(names, row), price=float(row.price), time=(row.created_at - EPOCH) // SECOND))
                    for row in rows
                ]))
        yield buffer.getvalue()
        if not rows:
            return


connection = pyodbc.connect(os.environ["BENCH_ODBC"])
connection.setdecoding(pyodbc.SQL_WCHAR, encoding="utf-8", ctype=pyodbc.SQL_CHAR)
for path in ("database/create/bench", "table/create/bench/orders/log", "bulk_import/create/peer/bench/orders"):
    call("POST", path)
for number, body in enumerate(parts(connection.execute(os.environ["BENCH_QUERY"]))):
    call("PUT", f"bulk_import/upload_part/peer/part_{number}", body)
advance("perform", "ready")
advance("commit", "committed")
call("POST", "bulk_import/delete/peer")
