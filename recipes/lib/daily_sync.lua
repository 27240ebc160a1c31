-- Copies one day of a table into another database. Running it again replaces that day, and no other.
local tdetl = require "tdetl"

---@class DailySync
---@field from tdetl.Table
---@field to tdetl.Table
---@field column string the date or timestamp that gives a row's day, in both tables
---@field day? tdetl.Time|string yesterday by default
---@field stop? tdetl.Time|string the first day to leave out, for more days than one
---@field filters? tdetl.Filter[]
---@field allow_empty? boolean lets a day without rows remove the target's

---@param sync DailySync
---@return tdetl.TransferResult
return function(sync)
  local start = tdetl.date(sync.day or "yesterday")
  local stop = tdetl.date(sync.stop or start + 1)
  local function within(table)
    local column = table.database:quote { sync.column }
    return ("%s >= ? AND %s < ?"):format(column, column), start, stop
  end
  return tdetl.transfer {
    name = ("%s of %s"):format(sync.from.label, start),
    from = sync.from:where(within(sync.from)),
    filters = sync.filters,
    to = sync.to,
    mode = "replace",
    replace_where = { within(sync.to) },
    allow_empty = sync.allow_empty,
  }
end
