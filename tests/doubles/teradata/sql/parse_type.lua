-- Parses a data type. A character type's `unicode` stays nil unless the text names a character set.
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local types = require "teradata.types"

local parse_type = {}

local MAX_LOB_BYTES = 2097088000
local TRANSFORM_LENGTH = 2000
local MAX_BYTES =
  { CF = 64000, CV = 64000, BF = 64000, BV = 64000, JN = 16776192, CO = MAX_LOB_BYTES, BO = MAX_LOB_BYTES }
local MULTIPLIERS = { K = 1024, M = 1024 * 1024, G = 1024 * 1024 * 1024 }

local function bounded(tokens, least, most)
  local value = tokens:integer()
  if value < least or value > most then
    errors.raise(3706, ("%d is not between %d and %d"):format(value, least, most))
  end
  return value
end

local function optional_size(tokens, least, most, default)
  if not tokens:accept("(") then return default end
  local value = bounded(tokens, least, most)
  tokens:expect(")")
  return value
end

local function plain(code)
  return function()
    return { code = code }
  end
end

function parse_type.character_set(tokens)
  if not tokens:accept("CHARACTER SET") then return nil end
  return tokens:expect("LATIN", "UNICODE") == "UNICODE"
end

local function sized(code, default)
  return function(tokens)
    local type = { code = code, length = default }
    if tokens:accept("(") then
      type.length = bounded(tokens, 1, MAX_LOB_BYTES) * (MULTIPLIERS[tokens:accept("K", "M", "G")] or 1)
      tokens:expect(")")
    elseif not default and (code == "CV" or code == "BV") then
      tokens:fail("a length")
    end
    if types.family(type) == "text" then type.unicode = parse_type.character_set(tokens) end
    return type
  end
end

local function decimal(tokens)
  if not tokens:accept("(") then return { code = "D", precision = 5, scale = 0 } end
  local precision = bounded(tokens, 1, 38)
  local scale = tokens:accept(",") and bounded(tokens, 0, precision) or 0
  tokens:expect(")")
  return { code = "D", precision = precision, scale = scale }
end

local function number(tokens)
  if tokens:accept("( * )") or not tokens:at("(") then return { code = "N" } end
  if not tokens:accept("( * ,") then return lists.with(decimal(tokens), { code = "N" }) end
  local scale = bounded(tokens, 0, 38)
  tokens:expect(")")
  return { code = "N", scale = scale }
end

local function clock(code, zoned_code)
  return function(tokens)
    local scale = optional_size(tokens, 0, 6, 6)
    return { code = tokens:accept("WITH TIME ZONE") and zoned_code or code, scale = scale }
  end
end

function parse_type.interval(tokens)
  local name = "INTERVAL " .. tokens:expect("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
  local type = { precision = 2 }
  if tokens:accept("(") then
    type.precision = bounded(tokens, 1, 4)
    if name == "INTERVAL SECOND" and tokens:accept(",") then type.scale = bounded(tokens, 0, 6) end
    tokens:expect(")")
  end
  if tokens:accept("TO") then name = name .. " TO " .. tokens:next().text:upper() end
  if name:find("SECOND") then type.scale = type.scale or optional_size(tokens, 0, 6, 6) end
  for code, info in pairs(types.info) do
    if info.name == name then type.code = code end
  end
  return type.code and type or tokens:fail("an interval type")
end

local function period(tokens)
  local element = tokens:enclosed(parse_type.type)
  return { code = types.of(element).period or tokens:fail("a date or time type"), scale = element.scale }
end

-- Longer phrases come before their prefixes.
local FORMS = {
  { "BYTEINT", plain "I1" },
  { "SMALLINT", plain "I2" },
  { "INTEGER", plain "I" },
  { "INT", plain "I" },
  { "BIGINT", plain "I8" },
  { "DECIMAL", decimal },
  { "DEC", decimal },
  { "NUMERIC", decimal },
  { "NUMBER", number },
  { "FLOAT", plain "F" },
  { "REAL", plain "F" },
  { "DOUBLE PRECISION", plain "F" },
  { "CHARACTER LARGE OBJECT", sized "CO" },
  { "CHARACTER VARYING", sized "CV" },
  { "CHAR VARYING", sized "CV" },
  { "CHARACTER", sized("CF", 1) },
  { "CHAR", sized("CF", 1) },
  { "VARCHAR", sized "CV" },
  { "LONG VARCHAR", sized("CV", "most") },
  { "CLOB", sized "CO" },
  { "JSON", sized "JN" },
  { "XML", plain "XM" },
  { "SYSUDTLIB . PHONE_LIST", plain "A1" },
  { "SYSUDTLIB . GRID", plain "AN" },
  { "SYSUDTLIB . ADDRESS", plain "UT" },
  { "BYTE", sized("BF", 1) },
  { "VARBYTE", sized "BV" },
  { "BINARY LARGE OBJECT", sized "BO" },
  { "BLOB", sized "BO" },
  { "DATE", plain "DA" },
  { "TIME", clock("AT", "TZ") },
  { "TIMESTAMP", clock("TS", "SZ") },
  { "INTERVAL", parse_type.interval },
  { "PERIOD", period },
}

function parse_type.optional(tokens)
  for _, form in ipairs(FORMS) do
    if tokens:accept(form[1]) then return form[2](tokens) end
  end
  return nil
end

function parse_type.type(tokens)
  return parse_type.optional(tokens) or tokens:fail("a data type")
end

-- Fills in what a parsed type left to the defaults, and checks its length.
function parse_type.complete(parsed, unicode, case_specific)
  if parsed.code == "XM" then return { code = "XM", length = MAX_LOB_BYTES, unicode = true } end
  if types.of(parsed).defined then return { code = parsed.code, length = TRANSFORM_LENGTH, unicode = true } end
  local type = parsed
  if types.family(type) == "text" then
    type = lists.with({ unicode = unicode, case_specific = case_specific }, parsed)
  end
  if not MAX_BYTES[type.code] then return type end
  local most = MAX_BYTES[type.code] // (type.unicode and 2 or 1)
  type = lists.with(type, { length = tonumber(type.length) or most })
  if type.length > most then
    errors.raise(3706, ("the length of a %s is at most %d"):format(types.of(type).name, most))
  end
  return type
end

return parse_type
