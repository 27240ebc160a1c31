-- The tables in BENCH_TABLES, each into a file or into Treasure Data.
local tdetl = require "tdetl"

local params = tdetl.params {
  from = { choices = { "libpq", "odbc", "utf16" } },
  to = { choices = { "csv.gz", "msgpack.gz", "jsonl.gz", "treasure_data" } },
  partitions = { type = "integer", default = 2 },
  jobs = { type = "integer", default = 1 },
}

local source = params.from == "libpq" and tdetl.postgres(os.getenv "BENCH_URL")
  or tdetl.odbc(os.getenv "BENCH_ODBC", { dialect = params.from == "utf16" and "generic" or nil })

local names = {}
for name in os.getenv("BENCH_TABLES"):gmatch "%S+" do
  table.insert(names, name)
end

tdetl.each(names, { jobs = params.jobs }, function(name)
  tdetl.transfer {
    from = source:table(name),
    partitions = params.partitions,
    to = params.to == "treasure_data" and tdetl.treasure_data({}):table("bench.orders", { time_column = "created_at" })
      or tdetl.file(name .. "." .. params.to),
  }
end)
