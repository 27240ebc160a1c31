-- Column types: one description for every source and sink, and the limits that follow from it.
local lists = require "tdetl.lists"

local types = {}

---@alias tdetl.TemporalKind "date"|"time"|"timetz"|"timestamp"|"timestamptz"
---@alias tdetl.Kind "boolean"|"integer"|"float"|"decimal"|"text"|"binary"|tdetl.TemporalKind

---@class tdetl.Type
---@field kind tdetl.Kind
---@field bits? integer of an integer; 64 when absent
---@field unsigned? boolean
---@field single? boolean a 32-bit float
---@field precision? integer all the digits of a decimal; absent when there is no limit
---@field scale? integer the fraction digits of a decimal or time; absent when they vary
---@field length? integer the most characters or bytes
---@field padded? boolean CHAR, whose trailing blanks mean nothing
---@field flavor? "json"|"xml"|"uuid"|"interval"|"period" text with a type of its own in some databases
---@field limits? table further rules for a target's values; see native.convert
---@field native? string the type in its own database's words

---@class tdetl.Column: tdetl.Type
---@field name string
---@field slot? integer its place in a batch
---@field wire? table how the driver carries it
---@field cast? string a pattern that wraps the column in a SELECT, so that the driver gives it exactly
---@field not_null? boolean
---@field default? string SQL
---@field generated? boolean the database computes it
---@field unknown? boolean the driver could not name its type
---@field derived? boolean a filter made it, from values that are still in the row

local NUMERIC = lists.set { "boolean", "integer", "float", "decimal" }
local DATED = lists.set { "date", "timestamp", "timestamptz" }
local CLOCK = lists.set { "time", "timetz" }
local INTEGER_NAMES = { [8] = "tinyint", [16] = "smallint", [24] = "mediumint", [32] = "integer", [64] = "bigint" }

---@param t tdetl.Type
---@return boolean
function types.is_dated(t)
  return DATED[t.kind] or false
end

---@param t tdetl.Type
---@return boolean
function types.is_temporal(t)
  return DATED[t.kind] or CLOCK[t.kind] or false
end

---Whether every value is a whole number.
---@param t tdetl.Type
---@return boolean
function types.is_whole(t)
  return t.kind == "integer" or (t.kind == "decimal" and t.scale == 0)
end

---@param t tdetl.Type
---@return string
function types.label(t)
  if t.kind == "integer" then return INTEGER_NAMES[t.bits or 64] .. (t.unsigned and " unsigned" or "") end
  if t.kind == "float" then return t.single and "real" or "double" end
  if t.kind == "decimal" and t.precision then return ("decimal(%d,%d)"):format(t.precision, t.scale or 0) end
  if t.flavor then return t.flavor end
  if t.kind == "text" and t.length then return (t.padded and "char(%d)" or "varchar(%d)"):format(t.length) end
  local size = t.kind ~= "date" and t.kind ~= "decimal" and (t.length or t.scale)
  return size and ("%s(%d)"):format(t.kind, size) or t.kind
end

---Whether some values of one type could be values of the other.
---@param from tdetl.Type
---@param to tdetl.Type
---@return boolean
function types.convertible(from, to)
  if from.kind == to.kind or from.kind == "text" or to.kind == "text" then return true end
  for _, family in ipairs { NUMERIC, DATED, CLOCK } do
    if family[from.kind] then return family[to.kind] or false end
  end
  return false
end

---The rules that a value must meet to be of this type, as native.convert takes them.
---@param t tdetl.Type
---@return table
function types.limits(t)
  local limits = { single = t.single or nil, length = t.length }
  if t.kind == "integer" and (t.bits or 64) < 64 then
    limits.least = t.unsigned and 0 or -(1 << t.bits - 1)
    limits.most = (1 << (t.unsigned and t.bits or t.bits - 1)) - 1
  elseif t.kind == "decimal" then
    limits.least = t.unsigned and 0 or nil
    limits.whole_digits = t.precision and t.precision - (t.scale or 0)
    limits.fraction_digits = t.scale
  elseif types.is_temporal(t) then
    limits.fraction_digits = t.scale
  end
  return lists.merge(limits, t.limits)
end

return types
