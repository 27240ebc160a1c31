---@meta
-- The types of what src/bind/state.c exports.

---@class tdetl.native
local native = {}

---See src/filter/watermark.h. `after`, `floor` and `last` are lists of { kind, text }.
---@param settings table
---@return tdetl.native.Stage
function native.watermark(settings) end

---@param watermark tdetl.native.Stage
---@return any[] last, string seen, integer null_rows
function native.finish_watermark(watermark) end

---@class tdetl.native.Locks
---@field take fun(self, key: integer): boolean
---@field release fun(self, key: integer)
---@field is_taken fun(self, key: integer): boolean by another handle
---@field close fun(self)

---@param path string
---@param mode integer of a new file
---@return tdetl.native.Locks?, string? problem
function native.open_locks(path, mode) end

return native
