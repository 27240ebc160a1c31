"""connectorx fetches the table into memory on two connections, and writes nothing."""

import os

import connectorx

table = connectorx.read_sql(os.environ["BENCH_URL"] + "?sslmode=disable", os.environ["BENCH_QUERY"],
                            return_type="arrow", partition_on="id", partition_num=2)
print(table.num_rows)
