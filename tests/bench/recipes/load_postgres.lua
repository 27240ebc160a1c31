local tdetl = require "tdetl"

local params =
  tdetl.params { from = { choices = { "mariadb", "odbc", "postgres", "csv" } }, mode = { default = "append" } }
local from = params.from
local target = tdetl.postgres(os.getenv "BENCH_TARGET")

if from == "mariadb" then
  tdetl.copy { from = tdetl.odbc(os.getenv "BENCH_ODBC"), to = target, tables = "orders" }
elseif from == "odbc" then
  tdetl.transfer {
    from = tdetl.odbc(os.getenv "BENCH_ODBC"):query(os.getenv "BENCH_QUERY"),
    to = tdetl.odbc(os.getenv "BENCH_TARGET_ODBC"):table "orders",
  }
elseif from == "postgres" then
  tdetl.transfer {
    from = tdetl.postgres(os.getenv "BENCH_SOURCE"):table "orders",
    to = target:table "orders",
    mode = params.mode,
  }
else
  tdetl.transfer { from = tdetl.file(os.getenv "BENCH_CSV"), to = target:table "orders" }
end
