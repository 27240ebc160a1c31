local tdetl = require "tdetl"

local source = tdetl.odbc(os.getenv "BENCH_ODBC")

tdetl.transfer {
  from = source:query(os.getenv "BENCH_QUERY"),
  to = tdetl.file "orders.csv.gz",
}
