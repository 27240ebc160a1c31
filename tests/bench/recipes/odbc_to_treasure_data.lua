local tdetl = require "tdetl"

local source = tdetl.odbc(os.getenv "BENCH_ODBC")
local td = tdetl.treasure_data {}

tdetl.transfer {
  from = source:query(os.getenv "BENCH_QUERY"),
  to = td:table("bench.orders", { time_column = "created_at" }),
}
