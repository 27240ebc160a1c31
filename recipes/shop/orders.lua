-- Sends one day of orders to Treasure Data, with their totals and without personal data.
local audit_columns = require "audit_columns"
local tdetl = require "tdetl"
local filters = tdetl.filters

local params = tdetl.params {
  day = { type = "date", default = "yesterday", help = "The day on which the orders were placed" },
}

local orders = tdetl.connection("shop"):table "orders"

tdetl.transfer {
  from = orders:where("placed_at >= ? AND placed_at < ? AND status <> 'void'", params.day, params.day + 1),
  filters = {
    filters.check { not_null = { "id", "price", "quantity" }, range = { quantity = { min = 1 } } },
    filters.trim "email",
    filters.hash { "email", key = tdetl.secret "HASH_KEY" },
    filters.map(function(row)
      row.total = row.price * row.quantity
    end, { total = "decimal(15,2)" }),
    audit_columns "shop",
  },
  to = tdetl.connection("analytics"):table("sales.orders", { time_column = "placed_at" }),
}
