-- One transfer between any two of the benchmark's ends.
local tdetl = require "tdetl"

local params = tdetl.params {
  from = "string",
  to = "string",
  cursor = { required = false },
  partitions = { type = "integer", default = 1 },
}

local function end_named(name)
  local kind, place = name:match "^(%a+):(.*)$"
  if not kind then return tdetl.file(name) end
  if kind == "libmariadb" then
    return tdetl
      .mariadb({
        host = "127.0.0.1",
        port = tonumber(os.getenv "BENCH_MARIADB_PORT"),
        database = os.getenv "BENCH_DATABASE",
        user = "tdetl",
        password = tdetl.secret "BENCH_PASSWORD",
      })
      :table(place)
  end
  local databases = { libpq = tdetl.postgres, odbc = tdetl.odbc, mariadb = tdetl.odbc, sqlite = tdetl.sqlite }
  return databases[kind](os.getenv("BENCH_" .. kind:upper())):table(place)
end

local result = tdetl.transfer {
  from = end_named((params.from:gsub("^@", os.getenv "BENCH_FILES" or ""))),
  to = end_named(params.to),
  incremental = params.cursor and { column = params.cursor },
  partitions = params.from:find ":" and params.partitions or nil,
}
print(result.rows_read)
