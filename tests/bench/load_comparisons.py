"""Loading PostgreSQL from MariaDB, through ODBC, from PostgreSQL and from CSV, each beside its peer or its limit."""

import functools
import os
import subprocess
import tempfile

import outputs
from comparisons import STREAM, Job, Target
from harness import PASSWORD
from outputs import query

ODBC_ROWS = 200_000  # turbodbc would take many minutes over the whole table.
COLUMNS = """id bigint NOT NULL, customer_id integer, quantity smallint, price decimal(15, 2), score double precision,
    status varchar(10), ship_date date, created_at {timestamp}(6), email varchar(60), note varchar(200)"""


def target_of(bench):
    return bench.database + "_target"


def drop_target(bench):
    query(bench, f"DROP DATABASE IF EXISTS {target_of(bench)} (FORCE)")


@functools.cache
def drop_target_at_end(bench):
    bench.callback(drop_target, bench)


def empty_database(bench):
    drop_target_at_end(bench)
    drop_target(bench)
    query(bench, f"CREATE DATABASE {target_of(bench)}")
    query(bench, "CHECKPOINT")  # So that no job pays for the writes of the one before.
    server = f"postgresql://tdetl:{PASSWORD}@127.0.0.1:{bench.port}/"
    return {"BENCH_SOURCE": server + bench.database, "BENCH_TARGET": server + target_of(bench)}


def empty_table(bench):
    variables = empty_database(bench)
    query(bench, f"CREATE TABLE orders ({COLUMNS.format(timestamp='timestamp')})", target_of(bench))
    return variables


def filled_table(bench):
    """With a key, and with every fourth row in an older version."""
    variables = empty_table(bench)
    older = "SELECT id, customer_id FROM orders WHERE id % 4 = 0"
    load = f"\\copy orders (id, customer_id) FROM PROGRAM 'psql -Xqc \"COPY ({older}) TO STDOUT\" $BENCH_SOURCE'"
    subprocess.run(bench.psql("-c", load, "-c", "ALTER TABLE orders ADD PRIMARY KEY (id)", database=target_of(bench)),
                   env=os.environ | variables, check=True)
    return variables


@functools.cache
def dump(bench, options, table="orders"):
    file = bench.enter_context(tempfile.NamedTemporaryFile(prefix="tdetl-bench.", suffix=".csv"))
    subprocess.run(bench.psql("-c", f"COPY {table} TO STDOUT ({options})"), stdout=file, check=True)
    return file.name


def in_mariadb(sql):
    port = os.environ["TDETL_TEST_MARIADB_PORT"]
    client = ["mariadb", "--no-defaults", "--local-infile", "-BN", "-h127.0.0.1", f"-P{port}", "-utdetl", "-e", sql]
    return subprocess.check_output(client, env={**os.environ, "MYSQL_PWD": PASSWORD}, text=True)


@functools.cache
def fill_mariadb(bench):
    port, name = os.environ["TDETL_TEST_MARIADB_PORT"], bench.database
    in_mariadb(f"CREATE DATABASE {name}")
    bench.callback(in_mariadb, f"DROP DATABASE {name}")
    in_mariadb(f"""CREATE TABLE {name}.orders ({COLUMNS.format(timestamp='datetime')}, PRIMARY KEY (id));
        LOAD DATA LOCAL INFILE '{dump(bench, "FORMAT text")}' INTO TABLE {name}.orders CHARACTER SET utf8mb4""")
    return {
        "BENCH_MARIADB": f"mysql://tdetl:{PASSWORD}@127.0.0.1:{port}/{name}",
        "BENCH_ODBC": f"Driver=MariaDB Unicode;Server=127.0.0.1;Port={port};Database={name};Uid=tdetl;Pwd={PASSWORD}",
    }


def from_mariadb(bench):
    return fill_mariadb(bench) | empty_database(bench)


def from_csv(bench):
    return empty_table(bench) | {"BENCH_CSV": dump(bench, "FORMAT csv, HEADER")}


def through_odbc(bench):
    return empty_table(bench) | {"BENCH_QUERY": f"SELECT * FROM orders WHERE id <= {ODBC_ROWS}",
                                 "BENCH_TARGET_ODBC": bench.odbc(target_of(bench))}


def same_rows(run, condition="true"):
    digest = "SELECT count(*), sum(hashtextextended(orders::text, 0)) FROM orders"
    outputs.expect("the count and digest of the rows", query(run.bench, digest, target_of(run.bench)),
                   query(run.bench, f"{digest} WHERE {condition}"))


def first_rows(run):
    same_rows(run, f"id <= {ODBC_ROWS}")


def same_rows_and_key(run):
    same_rows(run)
    key = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass AND contype = 'p'"
    outputs.expect("the key", query(run.bench, key, target_of(run.bench)), "PRIMARY KEY (id)")


TDETL = "{build}/tdetl {bench}/recipes/load_postgres.lua "
PEER = "bash {bench}/peers/load_postgres.sh "

JOBS = {
    "tdetl-mariadb": Job(TDETL + "from=mariadb", same_rows_and_key, prepare=from_mariadb),
    "pgloader-mariadb": Job(PEER + "pgloader-mariadb", same_rows_and_key, 1, prepare=from_mariadb),
    "psql-with-key": Job(PEER + "psql-with-key", same_rows_and_key, prepare=empty_table),
    "tdetl-replace": Job(TDETL + "from=postgres mode=replace", same_rows, 1, prepare=filled_table),
    "psql-replace": Job(PEER + "psql-replace", same_rows, 1, prepare=filled_table),
    "tdetl-upsert": Job(TDETL + "from=postgres mode=upsert", same_rows, prepare=filled_table),
    "psql-upsert": Job(PEER + "psql-upsert", same_rows, prepare=filled_table),
    "tdetl-odbc": Job(TDETL + "from=odbc", first_rows, prepare=through_odbc),
    "turbodbc-odbc": Job("{conda_python} {bench}/peers/turbodbc_load.py", first_rows, 1, odbc_options=STREAM,
                         prepare=through_odbc),
    "psql-first-rows": Job(PEER + "psql-query", first_rows, prepare=through_odbc),
    "tdetl-postgres": Job(TDETL + "from=postgres", same_rows, 5, prepare=empty_table),
    "psql-pipe": Job(PEER + "psql-pipe", same_rows, 5, prepare=empty_table),
    "tdetl-from-csv": Job(TDETL + "from=csv", same_rows, prepare=from_csv),
    "psql-from-csv": Job(PEER + "psql-csv", same_rows, prepare=from_csv),
    "pgloader-from-csv": Job(PEER + "pgloader-csv", same_rows, 1, prepare=from_csv),
}

TARGETS = [
    Target("load-mariadb", "seconds", "pgloader-mariadb", over="tdetl-mariadb", at_least=4, limit="psql-with-key",
           title="MariaDB to PostgreSQL, with its key | pgloader"),
    Target("load-mariadb", "peak_mb", "tdetl-mariadb", at_most=64),
    Target("load-odbc", "seconds", "turbodbc-odbc", over="tdetl-odbc", at_least=5, limit="psql-first-rows",
           title="ODBC to ODBC, 200,000 rows | turbodbc"),
    Target("load-odbc", "peak_mb", "tdetl-odbc", at_most=64),
    Target("load-postgres", "seconds", "tdetl-postgres", over="psql-pipe", at_most=1.15,
           title="PostgreSQL to PostgreSQL | two piped psql"),
    Target("load-postgres", "peak_mb", "tdetl-postgres", at_most=64),
    Target("load-modes", "seconds", "tdetl-replace", over="psql-replace", at_most=1.15,
           title="PostgreSQL to PostgreSQL, replace | two piped psql"),
    Target("load-modes", "seconds", "tdetl-upsert", over="psql-upsert", at_most=1.15,
           title="PostgreSQL to PostgreSQL, upsert | two piped psql"),
    Target("load-csv", "seconds", "pgloader-from-csv", over="tdetl-from-csv", at_least=3, limit="psql-from-csv",
           title="CSV to PostgreSQL | pgloader"),
    Target("load-csv", "seconds", "tdetl-from-csv", over="psql-from-csv", at_most=1.15,
           title="CSV to PostgreSQL | psql"),
    Target("load-csv", "peak_mb", "tdetl-from-csv", at_most=64),
]
