-- Loads the rows of a Teradata table that are new or changed since the last run into Treasure Data.
-- Needs DW_HOST and DW_PASSWORD, and TD_API_KEY or a ~/.td/td.conf.
local tdetl = require "tdetl"

local warehouse = tdetl.teradata {
  host = os.getenv "DW_HOST" or error "set DW_HOST to the Teradata system's name",
  user = "etl",
  password = tdetl.secret "DW_PASSWORD",
  database = "sales",
}
local td = tdetl.treasure_data {}

local result = tdetl.transfer {
  from = warehouse:table("orders"):select("id", "price", "updated_at"):where("status <> ?", "void"),
  incremental = { column = "updated_at" },
  filters = { tdetl.filters.add_time { from_value = { mode = "upload_time" }, to_column = { name = "time" } } },
  to = td:table "sales.orders",
}
print(result.rows_written)
