"""The usual Python job: pyodbc, a computed column, csv and gzip."""

import csv
import gzip
import os

import pyodbc

connection = pyodbc.connect(os.environ["BENCH_ODBC"])
connection.setdecoding(pyodbc.SQL_WCHAR, encoding="utf-8", ctype=pyodbc.SQL_CHAR)
cursor = connection.execute(os.environ["BENCH_QUERY"])
with gzip.open("orders.csv.gz", "wt", compresslevel=6, encoding="utf-8", newline="") as file:
    writer = csv.writer(file)
    writer.writerow([column[0] for column in cursor.description] + ["total"])
    while rows := cursor.fetchmany(10000):
        writer.writerows([(*row, row.price * row.quantity) for row in rows])
