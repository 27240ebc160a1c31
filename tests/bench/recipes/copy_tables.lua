-- The small tables, from one PostgreSQL database to another.
local tdetl = require "tdetl"

local source, target = tdetl.postgres(os.getenv "BENCH_SOURCE"), tdetl.postgres(os.getenv "BENCH_TARGET")

tdetl.copy { from = source, to = target, tables = "small_*", jobs = 4 }
