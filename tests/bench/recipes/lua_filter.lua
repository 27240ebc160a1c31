local tdetl = require "tdetl"

local source = tdetl.odbc(os.getenv "BENCH_ODBC")

tdetl.transfer {
  from = source:query(os.getenv "BENCH_QUERY"),
  filters = {
    tdetl.filters.map(function(row)
      row.total = row.price * row.quantity
    end, { total = "decimal(18,2)" }),
  },
  to = tdetl.file "orders.csv.gz",
}
