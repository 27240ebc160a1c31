-- A type is { code, length, precision, scale, unicode, case_specific }; `code` is DBC.ColumnsV.ColumnType.
-- Times and intervals keep their fraction digits in `scale`. A floating NUMBER has no precision.
local types = {}

local DAY, HOUR, MINUTE = 86400, 3600, 60

local function interval(fields, odbc, units)
  local months = fields == "YEAR" or fields:find("MONTH") ~= nil
  return { name = "INTERVAL " .. fields, family = "interval", odbc = odbc, units = units, months = months }
end

-- Times, intervals and periods are stored as their text, which keeps offsets and leap seconds.
types.info = {
  I1 = { name = "BYTEINT", family = "number", odbc = -6, storage = "smallint", digits = 3, bytes = 1 },
  I2 = { name = "SMALLINT", family = "number", odbc = 5, storage = "smallint", digits = 5, bytes = 2 },
  I = { name = "INTEGER", family = "number", odbc = 4, storage = "integer", digits = 10, bytes = 4 },
  I8 = { name = "BIGINT", family = "number", odbc = -5, storage = "bigint", digits = 19, bytes = 8 },
  D = { name = "DECIMAL", family = "number", odbc = 3, storage = "numeric" },
  N = { name = "NUMBER", family = "number", odbc = 3, storage = "numeric", bytes = 18 },
  F = { name = "FLOAT", family = "number", odbc = 6, storage = "float8", bytes = 8 },
  CF = { name = "CHAR", family = "text", odbc = 1, wide = -8 },
  CV = { name = "VARCHAR", family = "text", odbc = 12, wide = -9 },
  CO = { name = "CLOB", family = "text", odbc = -1, wide = -10, lob = true },
  JN = { name = "JSON", family = "text", odbc = -1, wide = -10, lob = true },
  XM = { name = "XML", family = "text", odbc = 18003, lob = true, vendor_code = true },
  -- The site's own types, of which a client sees only the text of their transforms.
  A1 = { name = "SYSUDTLIB.PHONE_LIST", family = "text", odbc = 12, wide = -9, defined = true },
  AN = { name = "SYSUDTLIB.GRID", family = "text", odbc = 12, wide = -9, defined = true },
  UT = { name = "SYSUDTLIB.ADDRESS", family = "text", odbc = 12, wide = -9, defined = true },
  BF = { name = "BYTE", family = "byte", odbc = -2, storage = "bytea" },
  BV = { name = "VARBYTE", family = "byte", odbc = -3, storage = "bytea" },
  BO = { name = "BLOB", family = "byte", odbc = -4, storage = "bytea", lob = true },
  DA = { name = "DATE", family = "date", odbc = 91, storage = "date", width = 10, bytes = 4 },
  AT = { name = "TIME", family = "time", odbc = 92, width = 8, bytes = 6 },
  TZ = { name = "TIME WITH TIME ZONE", family = "time", odbc = 92, width = 14, bytes = 8, zoned = true },
  TS = { name = "TIMESTAMP", family = "timestamp", odbc = 93, width = 19, bytes = 10 },
  SZ = { name = "TIMESTAMP WITH TIME ZONE", family = "timestamp", odbc = 93, width = 25, bytes = 12, zoned = true },
  YR = interval("YEAR", 101, { 12 }),
  MO = interval("MONTH", 102, { 1 }),
  YM = interval("YEAR TO MONTH", 107, { 12, 1 }),
  DY = interval("DAY", 103, { DAY }),
  HR = interval("HOUR", 104, { HOUR }),
  MI = interval("MINUTE", 105, { MINUTE }),
  SC = interval("SECOND", 106, { 1 }),
  DH = interval("DAY TO HOUR", 108, { DAY, HOUR }),
  DM = interval("DAY TO MINUTE", 109, { DAY, HOUR, MINUTE }),
  DS = interval("DAY TO SECOND", 110, { DAY, HOUR, MINUTE, 1 }),
  HM = interval("HOUR TO MINUTE", 111, { HOUR, MINUTE }),
  HS = interval("HOUR TO SECOND", 112, { HOUR, MINUTE, 1 }),
  MS = interval("MINUTE TO SECOND", 113, { MINUTE, 1 }),
  -- An untyped NULL or parameter, and a predicate. Neither can be the type of a column.
  NULL = { name = "NULL", family = "null" },
  BOOLEAN = { name = "BOOLEAN", family = "boolean" },
}

for code, period in pairs {
  PD = { "DA", -1049 },
  PT = { "AT", -1048 },
  PZ = { "TZ", -1047 },
  PS = { "TS", -1046 },
  PM = { "SZ", -1045 },
} do
  local element = types.info[period[1]]
  element.period = code
  types.info[code] = {
    name = ("PERIOD(%s)"):format(element.name),
    family = "period",
    odbc = period[2],
    vendor_code = true,
    element = period[1],
    bytes = 2 * element.bytes,
  }
end

types.NULL, types.BOOLEAN = { code = "NULL" }, { code = "BOOLEAN" }
types.INTEGER, types.BIGINT, types.FLOAT = { code = "I" }, { code = "I8" }, { code = "F" }
types.NUMBER, types.DATE = { code = "N" }, { code = "DA" }

function types.varchar(length, case_specific)
  return { code = "CV", length = length, unicode = true, case_specific = case_specific }
end

function types.of(type)
  return types.info[type.code]
end

function types.family(type)
  return types.info[type.code].family
end

function types.storage(type)
  return types.of(type).storage or "text"
end

function types.element(period)
  return { code = types.of(period).element, scale = period.scale }
end

-- The most characters in a value's text form.
function types.width(type)
  local info = types.of(type)
  local fraction = (type.scale or 0) > 0 and type.scale + 1 or 0
  if type.length then return type.length end
  if info.width then return info.width + fraction end
  if info.units then return 1 + type.precision + 3 * (#info.units - 1) + fraction end
  if info.element then return 2 * types.width(types.element(type)) + 8 end
  if info.digits then return info.digits + 1 end
  if type.precision then return type.precision + 2 end
  return type.code == "F" and 22 or 47
end

-- DBC.ColumnsV.ColumnLength
function types.bytes(type)
  if type.length then return type.length * (type.unicode and type.code ~= "XM" and 2 or 1) end
  if type.code == "D" then
    local digits = type.precision
    return digits <= 2 and 1 or digits <= 4 and 2 or digits <= 9 and 4 or digits <= 18 and 8 or 16
  end
  return types.of(type).bytes or 2 * #types.of(type).units
end

-- The type as DDL writes it, without a character set.
function types.ddl(type)
  local info = types.of(type)
  if info.element then return ("PERIOD(%s)"):format(types.ddl(types.element(type))) end
  if type.code == "SC" then return ("INTERVAL SECOND(%d,%d)"):format(type.precision, type.scale) end
  if info.units then
    local leading = info.name:gsub("^INTERVAL %a+", "%0(" .. type.precision .. ")")
    return leading .. (type.scale and ("(%d)"):format(type.scale) or "")
  end
  if info.width and type.scale then return (info.name:gsub("^%a+", "%0(" .. type.scale .. ")")) end
  if info.defined then return info.name end
  if type.length and type.code ~= "XM" then return ("%s(%d)"):format(info.name, type.length) end
  if type.scale then return ("%s(%s,%d)"):format(info.name, type.precision or "*", type.scale) end
  return info.name
end

return types
