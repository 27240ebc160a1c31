"""The other sources and sinks, on a quarter of the benchmark table; incremental loads, configs and cluster tasks."""

import functools
import os
import shutil
import subprocess
import tempfile

import outputs
from comparisons import FETCH_LOOP, Job, Target
from harness import HERE, PASSWORD
from load_comparisons import COLUMNS, fill_mariadb, in_mariadb
from outputs import query, same_as

TDETL = "{build}/tdetl {bench}/recipes/one_transfer.lua "
CLIENT = "bash {bench}/peers/clients.sh "
NATIVE_LOOP = "{build}/tests/bench/native_loop "
PYARROW = "{conda_python} {bench}/peers/pyarrow_convert.py "
TOTALS = "SELECT count(*), sum(id), sum(quantity), sum(length(email)), count(nullif(note, '')) FROM {}"


def in_sqlite(path, sql):
    return outputs.output_of(["sqlite3", path, sql])


def ends(bench):
    return {"BENCH_LIBPQ": bench.psql()[-1], "BENCH_ODBC": bench.odbc(bench.database)}


@functools.cache
def quarter(bench):
    """The same rows in each database and in each format."""
    files, last = bench.enter_context(tempfile.TemporaryDirectory(prefix="tdetl-bench.")) + "/", bench.rows // 4
    query(bench, f"CREATE TABLE quarter AS SELECT * FROM orders WHERE id <= {last}")
    query(bench, "VACUUM (FREEZE, ANALYZE) quarter")
    query(bench, f"\\copy quarter TO {files}quarter.txt")
    variables = ends(bench) | {
        "BENCH_FILES": files, "BENCH_SQLITE": files + "quarter.db", "BENCH_MARIADB": fill_mariadb(bench)["BENCH_ODBC"],
        "BENCH_PASSWORD": PASSWORD, "BENCH_DATABASE": bench.database, "BENCH_QUERY": "SELECT * FROM quarter",
        "BENCH_MARIADB_PORT": os.environ["TDETL_TEST_MARIADB_PORT"],
    }
    in_mariadb(f"USE {bench.database}; CREATE TABLE quarter (PRIMARY KEY (id)) SELECT * FROM orders WHERE id <= {last}")
    in_mariadb(f"USE {bench.database}; CREATE TABLE keyless SELECT * FROM quarter")
    for target in ("quarter.csv", "quarter.jsonl", "quarter.msgpack", "sqlite:quarter"):
        command = (TDETL + f"from=libpq:quarter to={target}").format(**bench.paths).split()
        subprocess.run(command, cwd=files, env=variables | {"HOME": files}, check=True, capture_output=True)
    return variables


def querying_mariadb(bench):
    return quarter(bench) | {"BENCH_ODBC": quarter(bench)["BENCH_MARIADB"]}


def in_halves(bench):
    return quarter(bench) | {"BENCH_URL": ends(bench)["BENCH_LIBPQ"], "BENCH_TABLES": "quarter",
                             "BENCH_MIDDLE_PAGE": query(bench, "SELECT pg_relation_size('quarter') / 16384")}


def printed_quarter(run):
    outputs.expect_fetched(run, run.rows // 4)


def empty_sqlite(bench):
    variables = quarter(bench)
    path = variables["BENCH_FILES"] + "loaded.db"
    in_sqlite(path, f"DROP TABLE IF EXISTS quarter; CREATE TABLE quarter ({COLUMNS.format(timestamp='timestamp')})")
    return variables | {"BENCH_SQLITE": path}


def empty_mariadb(bench):
    variables = quarter(bench)
    in_mariadb(f"CREATE OR REPLACE TABLE {bench.database}.loaded LIKE {bench.database}.quarter")
    return variables


def sqlite_totals(run):
    found = in_sqlite(quarter(run.bench)["BENCH_FILES"] + "loaded.db", TOTALS.format("quarter"))
    outputs.expect("the totals", found, query(run.bench, TOTALS.format("quarter")))


def mariadb_checksum(run):
    loaded, source = in_mariadb(f"USE {run.bench.database}; CHECKSUM TABLE loaded, quarter").split()[1::2]
    outputs.expect("the checksum", loaded, source)


def lines_in(name, header):
    def check(run):
        lines = outputs.count_from('gzip -dc "$1" | wc -l', run.folder / name)
        outputs.expect("lines", lines, run.rows // 4 + header)
    return check


def only_file(pattern, table="orders"):
    def check(run):
        (path,) = run.folder.glob(pattern)
        same_as(table, file=path)(run)
    return check


@functools.cache
def loaded_before(bench):
    folder = bench.enter_context(tempfile.TemporaryDirectory(prefix="tdetl-bench."))
    query(bench, "CREATE INDEX ON orders (created_at)")
    subprocess.run(INCREMENTAL.format(**bench.paths).split(), cwd=folder, env=ends(bench) | {"HOME": folder},
                   check=True, capture_output=True)
    return folder


def with_checkpoint(bench):
    shutil.copytree(loaded_before(bench) + "/.tdetl", bench.folder + "/.tdetl")
    return ends(bench)


def only_the_boundary(run):
    outputs.expect("rows read", int(run.stdout), 1)


def tasks_as_processes(bench):
    if query(bench, "SELECT to_regclass('few')") == "":
        query(bench, "CREATE TABLE few AS SELECT * FROM orders LIMIT 3200; ALTER TABLE few ADD PRIMARY KEY (id)")
    return ends(bench) | {"PATH": f"{HERE.parent}/doubles/slurm:{os.environ['PATH']}"}


def all_parts(run):
    outputs.expect("lines", outputs.count_from('cat "$1"/*.csv | grep -vc ^id', run.folder / "parts"), 3200)


INCREMENTAL = TDETL + "from=odbc:orders to=orders_{{run}}.csv.gz cursor=created_at"
QUARTER = same_as("quarter")
JOBS = {
    "tdetl-plain": Job(TDETL + "from=odbc:orders to=orders.csv.gz", outputs.csv_rows, prepare=ends),
    "tdetl-incremental": Job(INCREMENTAL, only_file("orders_*"), prepare=ends),
    "tdetl-nothing-new": Job(INCREMENTAL, only_the_boundary, prepare=with_checkpoint),
    "tdetl-config": Job("{build}/tdetl {bench}/recipes/orders.yml", outputs.committed_count, 5),
    "tdetl-32-tasks": Job(TDETL + "from=libpq:few to=parts/{{part}}.csv partitions=32 --executor slurm", all_parts,
                          prepare=tasks_as_processes),
    "tdetl-to-jsonl": Job(TDETL + "from=libpq:quarter to=out.jsonl.gz partitions=2", lines_in("out.jsonl.gz", 0),
                          prepare=quarter),
    "psql-to-jsonl": Job(CLIENT + "to-jsonl", lines_in("out.jsonl.gz", 0), prepare=quarter),
    "copy-quarter": Job("bash {bench}/peers/export.sh copy-2", printed_quarter, prepare=in_halves),
    "fetch-sqlite": Job(NATIVE_LOOP + "sqlite", printed_quarter, prepare=quarter),
    "sqlite3-copy": Job(CLIENT + "within-sqlite", sqlite_totals, prepare=empty_sqlite),
    "tdetl-from-sqlite": Job(TDETL + "from=sqlite:quarter to=quarter.csv.gz", QUARTER, prepare=quarter),
    "sqlite3-export": Job(CLIENT + "from-sqlite", lines_in("quarter.csv.gz", 1), prepare=quarter),
    "tdetl-to-sqlite": Job(TDETL + "from=@quarter.csv to=sqlite:quarter", sqlite_totals, prepare=empty_sqlite),
    "sqlite3-import": Job(CLIENT + "to-sqlite", sqlite_totals, prepare=empty_sqlite),
    "tdetl-libmariadb": Job(TDETL + "from=libmariadb:keyless to=quarter.csv.gz", QUARTER, prepare=quarter),
    "fetch-libmariadb": Job(NATIVE_LOOP + "mariadb", printed_quarter, prepare=quarter),
    "tdetl-from-mariadb": Job(TDETL + "from=mariadb:quarter to=quarter.csv.gz", QUARTER, prepare=quarter),
    "mariadb-export": Job(CLIENT + "from-mariadb", lines_in("quarter.tsv.gz", 1), prepare=quarter),
    "tdetl-from-keyless": Job(TDETL + "from=mariadb:keyless to=quarter.csv.gz", QUARTER, prepare=quarter),
    "pyodbc-mariadb": Job("{python} {bench}/peers/pyodbc_csv.py", QUARTER, 1, prepare=querying_mariadb),
    "fetch-mariadb": Job(FETCH_LOOP, printed_quarter, prepare=querying_mariadb),
    "tdetl-to-libmariadb": Job(TDETL + "from=@quarter.csv to=libmariadb:loaded", mariadb_checksum,
                               prepare=empty_mariadb),
    "tdetl-to-mariadb": Job(TDETL + "from=@quarter.csv to=mariadb:loaded", mariadb_checksum, prepare=empty_mariadb),
    "mariadb-import": Job(CLIENT + "to-mariadb", mariadb_checksum, prepare=empty_mariadb),
    "igzip-file": Job(CLIENT + "compress", QUARTER, prepare=quarter),
    "tdetl-csv-file": Job(TDETL + "from=@quarter.csv to=quarter.csv.gz", QUARTER, prepare=quarter),
    "pyarrow-csv-file": Job(PYARROW + "quarter.csv", QUARTER, 1, prepare=quarter),
    "tdetl-jsonl-file": Job(TDETL + "from=@quarter.jsonl to=quarter.csv.gz", QUARTER, prepare=quarter),
    "pyarrow-jsonl-file": Job(PYARROW + "quarter.jsonl", QUARTER, 1, prepare=quarter),
    "tdetl-msgpack-file": Job(TDETL + "from=@quarter.msgpack to=quarter.csv.gz", QUARTER, prepare=quarter),
}


def beside(peer, job, title, limit):
    return Target("paths", "seconds", peer, over=job, at_least=2, limit=limit, title=title)


TARGETS = [
    Target("incremental", "seconds", "tdetl-incremental", over="tdetl-plain", at_most=1.05,
           title="An incremental first load | a plain load"),
    Target("incremental", "seconds", "tdetl-nothing-new"),
    Target("config", "seconds", "tdetl-config", over="tdetl-upload", at_most=1.05, title="A config | its recipe"),
    Target("cluster", "cpu_seconds", "tdetl-32-tasks"),
    beside("psql-to-jsonl", "tdetl-to-jsonl", "libpq to gzipped JSON Lines, 2 partitions | psql, pigz -1",
           "copy-quarter"),
    beside("sqlite3-export", "tdetl-from-sqlite", "SQLite to gzipped CSV | sqlite3, pigz -1", "fetch-sqlite"),
    beside("sqlite3-import", "tdetl-to-sqlite", "CSV to SQLite | sqlite3 .import", "sqlite3-copy"),
    beside("mariadb-export", "tdetl-libmariadb", "libmariadb to gzipped CSV, without a key | mariadb, pigz -1",
           "fetch-libmariadb"),
    beside("pyodbc-mariadb", "tdetl-from-mariadb", "MariaDB through ODBC to gzipped CSV | pyodbc, pigz -1",
           "fetch-mariadb"),
    beside("pyodbc-mariadb", "tdetl-from-keyless", "The same without a key | pyodbc, pigz -1", "fetch-mariadb"),
    beside("pyarrow-csv-file", "tdetl-csv-file", "CSV to gzipped CSV | pyarrow", "igzip-file"),
    beside("pyarrow-jsonl-file", "tdetl-jsonl-file", "JSON Lines to gzipped CSV | pyarrow", "igzip-file"),
    Target("paths", "seconds", "tdetl-to-libmariadb", over="mariadb-import", at_most=1.15,
           title="CSV to MariaDB through libmariadb | LOAD DATA"),
    Target("paths", "seconds", "tdetl-to-mariadb", over="mariadb-import", at_most=1.15,
           title="CSV to MariaDB through ODBC | LOAD DATA"),
    Target("paths", "peak_mb", "tdetl-libmariadb", at_most=64),
    Target("paths", "seconds", "tdetl-msgpack-file"),
]
