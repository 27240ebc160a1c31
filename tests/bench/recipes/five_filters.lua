local tdetl = require "tdetl"
local filters = tdetl.filters

local source = tdetl.odbc(os.getenv "BENCH_ODBC")

tdetl.transfer {
  from = source:query(os.getenv "BENCH_QUERY"),
  filters = {
    filters.check { not_null = "id", range = { quantity = { min = 1, max = 50 } } },
    filters.trim "status",
    filters.fill_null { note = "none" },
    filters.cast { price = { type = "decimal(15,1)", round = true } },
    filters.hash "email",
  },
  to = tdetl.file "orders.csv.gz",
}
