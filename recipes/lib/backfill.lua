-- Works through a range of days in windows, so that each transfer is small and a failure loses little.
local tdetl = require "tdetl"

---@class Backfill
---@field first tdetl.Time|string
---@field last tdetl.Time|string included
---@field days? integer in a window; 1 by default
---@field jobs? integer windows at once; 1 by default
---@field keep_going? boolean goes on after a window has failed, and fails at the end

---Calls `load(start, stop)` for each window, which takes in `start` but not `stop`. Returns what the calls did.
---@generic R
---@param range Backfill
---@param load fun(start: tdetl.Time, stop: tdetl.Time): R
---@return R[]
return function(range, load)
  local days, after_last = range.days or 1, tdetl.date(range.last) + 1
  local starts = tdetl.date.range(range.first, range.last, days)
  if #starts == 0 then error(("backfill: %s is after %s"):format(range.first, range.last), 2) end
  return tdetl.each(starts, { jobs = range.jobs, keep_going = range.keep_going }, function(start)
    local stop = start + days
    return load(start, stop < after_last and stop or after_last)
  end)
end
