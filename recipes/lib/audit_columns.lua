-- A filter that stamps each row with the run that loaded it.
local tdetl = require "tdetl"

---Adds loaded_at, loaded_by_run and, if it is given, loaded_from.
---@param source? string where the rows came from
---@return tdetl.Filter
return function(source)
  return tdetl.filters.constant {
    loaded_at = tdetl.run.start_time,
    loaded_by_run = tdetl.run.id,
    loaded_from = source,
  }
end
