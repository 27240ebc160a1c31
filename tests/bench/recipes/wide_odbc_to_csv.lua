-- The generic dialect reads text as UTF-16 and has the server convert nothing, as on Teradata.
local tdetl = require "tdetl"

local source = tdetl.odbc {
  connection_string = os.getenv "BENCH_ODBC",
  options = { UseDeclareFetch = 1, Fetch = 10000 },
  dialect = "generic",
}

tdetl.transfer {
  from = source:query(os.getenv "BENCH_QUERY"),
  to = tdetl.file "orders.csv.gz",
}
