in:
  type: odbc
  connection_string: "{{ env.BENCH_ODBC }}"
  query: SELECT * FROM orders
out:
  type: td
  database: bench
  table: orders
  time_column: created_at
