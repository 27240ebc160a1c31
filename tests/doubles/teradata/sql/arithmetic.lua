-- The operators + - * / MOD and **, with Teradata's result types.
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local types = require "teradata.types"
local values = require "teradata.sql.values"

local function on_numbers(left, symbol, right, session)
  local common = symbol == "**" and types.FLOAT or values.common_type(left.type, right.type)
  if common.code ~= "I8" and (types.of(common).digits or common.code == "NULL") then common = types.INTEGER end
  if common.code == "F" and symbol == "MOD" then common = types.NUMBER end
  local exact = common.code == "D" or common.code == "N"
  local function operand(value)
    return values.convert(value, exact and types.NUMBER or common, session).sql
  end
  local operator = ({ MOD = "%", ["**"] = "^" })[symbol] or symbol
  local widening = exact and symbol == "/" and "::numeric(200,60)" or "" -- PostgreSQL keeps the dividend's scale
  local result = { sql = ("((%s)%s %s %s)"):format(operand(left), widening, operator, operand(right)), type = common }
  if not exact then return result end
  result.type = lists.with(types.NUMBER, { unchecked = true })
  if common.code == "N" then return values.convert(result, common, session) end
  local scale = symbol == "*" and math.min(38, (left.type.scale or 0) + (right.type.scale or 0)) or common.scale
  return values.convert(
    result,
    { code = "D", precision = math.max(common.precision, scale) > 18 and 38 or 18, scale = scale },
    session
  )
end

local function shifted(moment, symbol, interval)
  local amount = values.interval_amount(interval)
  local unit = types.of(interval.type).months and "month" or "second"
  local step = ("(%s%s)::float8 * interval '1 %s'"):format(symbol, amount, unit)
  local forms = {
    date = "(%s + %s)::date",
    timestamp = "td.shift(%s, %s)",
    time = "substr(td.shift('2000-01-02 ' || %s, %s), 12)",
  }
  local form = forms[types.family(moment.type)] or errors.raise(5407)
  return { sql = form:format(moment.sql, step), type = moment.type }
end

local NUMERIC = lists.words "number text null"

return function(left, symbol, right, session)
  local first, second = types.family(left.type), types.family(right.type)
  if NUMERIC[first] and NUMERIC[second] then
    if first == "text" then left = values.convert(left, types.FLOAT, session) end
    return on_numbers(left, symbol, right, session)
  end
  local additive = symbol == "+" or symbol == "-"
  if first == "null" or second == "null" then
    return values.convert({ type = types.NULL }, first == "null" and right.type or left.type, session)
  elseif first == "date" and second == "date" and symbol == "-" then
    return { sql = ("(%s - %s)"):format(left.sql, right.sql), type = types.INTEGER }
  elseif first == "date" and second == "number" and additive then
    return { sql = ("(%s %s (%s)::int)"):format(left.sql, symbol, right.sql), type = types.DATE }
  elseif second == "interval" and first ~= "interval" and additive then
    return shifted(left, symbol, right)
  elseif
    symbol == "*"
    and (first == "number" or second == "number")
    and (first == "interval" or second == "interval")
  then
    local interval, factor = first == "interval" and left or right, first == "interval" and right or left
    local amount = ("%s * (%s)::numeric"):format(values.interval_amount(interval), factor.sql)
    return values.interval(amount, lists.with(interval.type, { precision = 4 }))
  end
  errors.raise((first == "byte" or second == "byte") and 3532 or 5407)
end
