"""ODBC to gzipped CSV where turbodbc cannot be used: with MariaDB's driver, it repeats the last block for ever."""

import csv
import os
import subprocess

import pyodbc

cursor = pyodbc.connect(os.environ["BENCH_ODBC"]).execute(os.environ["BENCH_QUERY"])
with subprocess.Popen("pigz -1 >quarter.csv.gz", shell=True, stdin=subprocess.PIPE, encoding="utf-8") as pigz:
    writer = csv.writer(pigz.stdin)
    writer.writerow(column[0] for column in cursor.description)
    writer.writerows(cursor)
