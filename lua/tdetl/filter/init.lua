-- tdetl.filters.
local names = require "tdetl.names"
local rewrite = require "tdetl.filter.rewrite"
local script = require "tdetl.filter.script"
local shape = require "tdetl.filter.shape"

---@class tdetl.Filters
local filters = {
  select = shape.select,
  drop = shape.drop,
  rename = shape.rename,
  cast = require("tdetl.filter.cast").new,
  constant = rewrite.constant,
  fill_null = rewrite.fill_null,
  trim = rewrite.trim,
  hash = rewrite.hash,
  check = require("tdetl.filter.check").new,
  add_time = require("tdetl.filter.add_time").new,
  where = script.where,
  map = script.map,
}

-- A task on a cluster checks that its filters were made from the same values as the caller's.
for name, make in pairs(filters) do
  filters[name] = function(...)
    local filter = make(...)
    filter.made_from = { name, ... }
    return filter
  end
end

return names.guard(filters, "tdetl.filters")
