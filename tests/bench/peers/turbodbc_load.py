"""turbodbc's fastest load: Arrow batches from one connection go to another as parameter arrays."""

import os

import turbodbc

options = turbodbc.make_options(read_buffer_size=turbodbc.Rows(10000), parameter_sets_to_buffer=10000,
                                use_async_io=True)
source = turbodbc.connect(connection_string=os.environ["BENCH_ODBC"], turbodbc_options=options)
target = turbodbc.connect(connection_string=os.environ["BENCH_TARGET_ODBC"], turbodbc_options=options)
inserter = target.cursor()
for batch in source.cursor().execute(os.environ["BENCH_QUERY"]).fetcharrowbatches():
    inserter.executemanycolumns(f"INSERT INTO orders VALUES ({', '.join('?' * batch.num_columns)})", batch)
target.commit()
