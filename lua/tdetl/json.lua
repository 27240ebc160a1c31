-- JSON with exact numbers. lua-cjson would write 14 digits and read every number as a float.
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local lpeg = require "lpeg"
local cjson = require "cjson"
local decimal = require "tdetl.value.decimal"
local native = require "tdetl.native"
local secret = require "tdetl.secret"

local json = {}

local DEEPEST = 200

---Marks a table as an object, so that an empty one is not written as [].
local OBJECT = { __name = "object" }

---@param record? table
---@return table
function json.object(record)
  return setmetatable(record or {}, OBJECT)
end

local function encode_string(text)
  local valid, bad = utf8.len(text)
  if not valid then errors.fail("JSON cannot hold the byte 0x%02X, which is not UTF-8", text:byte(bad)) end
  return (cjson.encode(text):gsub("\\.", { ["\\/"] = "/" }))
end

local function encode(value, depth, reveals)
  if reveals then value = secret.reveal(value) end
  if depth > DEEPEST then
    errors.fail("cannot write JSON that is nested more than %d deep, or holds itself", DEEPEST)
  end
  if value == nil or value == native.null then return "null" end
  if type(value) == "boolean" then return tostring(value) end
  if type(value) == "number" or decimal.is(value) then
    local text = native.canonical(math.type(value) == "float" and "float" or "decimal", value) --[[@as string]]
    return text:find("%d") and text or '"' .. text .. '"'
  end
  local class = getmetatable(value)
  if type(value) == "string" or (class and class.__tostring) then return encode_string(tostring(value)) end
  if type(value) ~= "table" and class ~= "row" then errors.fail("JSON cannot hold a %s", type(value)) end
  local keys, parts = lists.sorted_keys(value), {}
  local is_list = class ~= OBJECT and class ~= "row" and #keys == #value
  for index, key in ipairs(keys) do
    parts[index] = is_list and encode(value[index], depth + 1, reveals)
      or encode_string(tostring(key)) .. ":" .. encode(value[key], depth + 1, reveals)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ","))
end

---Writes keys in sorted order, and integers and decimals with every digit.
---@param value any
---@return string
function json.encode(value)
  return encode(value, 1)
end

---The same with the text of secrets in place of stars, for the body of a request.
---@param value any
---@return string
function json.encode_revealing(value)
  return encode(value, 1, true)
end

-- Numbers and empty objects are passed through lua-cjson as strings behind a mark, and restored afterwards.
-- Real strings that start with a NUL get one more, so that none is taken for a mark.
local P, R, S, Cs = lpeg.P, lpeg.R, lpeg.S, lpeg.Cs
local digits = R "09" ^ 1
local number = P "-" ^ -1 * (P "0" + digits) * ("." * digits) ^ -1 * (S "eE" * S "+-" ^ -1 * digits) ^ -1
local quoted = '"' * (P "\\u0000" / "%0%0") ^ -1 * ((1 - S '"\\') ^ 1 + "\\" * P(1)) ^ 0 * '"'
local empty_object = "{" * S " \t\r\n" ^ 0 * "}"
local mark_numbers = Cs((quoted + empty_object / '"\\u0000{}"' + number / '"\\u0000%0"' + 1) ^ 0)

local function restore_number(text)
  local value = tonumber(text)
  if math.type(value) == "integer" then return value end
  local exact = native.canonical("decimal", text)
  local fits = text:find("[.eE]")
    and (
      not exact or native.compare_decimals(exact, native.canonical("decimal", value) --[[@as string]]) == 0
    )
  return fits and value or decimal.new(text)
end

---@return any
local function restore(value)
  if value == "\0{}" then return json.object() end
  if type(value) == "string" and value:byte() == 0 then
    return value:byte(2) == 0 and value:sub(2) or restore_number(value:sub(2))
  end
  if type(value) ~= "table" then return value end
  local restored = {}
  for key, item in pairs(value) do
    restored[type(key) == "string" and restore(key) or key] = restore(item)
  end
  return restored
end

---A number becomes an integer, a float if one holds it exactly, or else a decimal. null is tdetl.null.
---@param text string
---@return any value, string? problem
function json.try_decode(text)
  local ok, value = pcall(cjson.decode, mark_numbers:match(text))
  if ok then return (restore(value)) end
  return nil, tostring(select(2, pcall(cjson.decode, text)))
end

---@param text string
---@return any
function json.decode(text)
  local value, problem = json.try_decode(text)
  if value == nil then errors.fail("this is not JSON: %s", problem) end
  return value
end

return json
