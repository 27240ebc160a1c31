-- Converts between Teradata's text forms and the fixed-size C types.
local SQL = require "teradata.odbc.constants"
local errors = require "teradata.errors"

-- C type = { size, pack, unpack }. `pack` returns the bytes, and true if digits were lost.
local c_types = {}

local function integer_type(layout)
  return {
    size = layout:packsize(),
    pack = function(value)
      local whole, fraction = value:match("^%s*([-+]?%d*)%.?(%d*)%s*$")
      local number = tonumber(whole and whole:gsub("^[-+]?$", "0") or value) or errors.raise_bad_cast()
      local integer = whole and math.type(number) == "integer" and number
        or not whole and math.tointeger(math.modf(number))
      local fits, bytes = pcall(string.pack, layout, integer)
      if not fits then errors.raise_driver("22003", "Numeric value out of range.") end
      return bytes, fraction and fraction:find("[1-9]") ~= nil
    end,
    unpack = function(bytes)
      return tostring((layout:unpack(bytes)))
    end,
  }
end

for layout, codes in pairs {
  ["=i1"] = { -6, -26 },
  ["=I1"] = { -28, SQL.C_BIT },
  ["=i2"] = { 5, -15 },
  ["=I2"] = { -17 },
  ["=i4"] = { 4, -16 },
  ["=I4"] = { -18 },
  ["=i8"] = { SQL.C_SBIGINT },
} do
  for _, code in ipairs(codes) do
    c_types[code] = integer_type(layout)
  end
end

local NON_FINITE = { NaN = 0 / 0, Infinity = math.huge, ["-Infinity"] = -math.huge }

local function float_type(layout)
  return {
    size = layout:packsize(),
    pack = function(value, type)
      local number = NON_FINITE[value] or tonumber(value) or errors.raise_bad_cast()
      local digits = type.code ~= "F" and value:gsub("[eE].*", ""):gsub("%D", ""):match("^0*(.-)0*$") or ""
      return layout:pack(number), #digits > 15
    end,
    unpack = function(bytes)
      local number = layout:unpack(bytes)
      if number ~= number then return "NaN" end
      if math.abs(number) == math.huge then return number > 0 and "Infinity" or "-Infinity" end
      local short = ("%.15g"):format(number)
      return tonumber(short) == number and short or ("%.17g"):format(number)
    end,
  }
end

c_types[SQL.C_DOUBLE], c_types[7] = float_type "=d", float_type "=f"

local DATE, TIME, TIMESTAMP = "=i2I2I2", "=I2I2I2", "=i2I2I2I2I2I2I4"

local function fields(value, pattern)
  local first, second, third, rest = value:match(pattern)
  if not first then errors.raise_bad_cast() end
  return tonumber(first), tonumber(second), tonumber(third), rest
end

c_types[SQL.C_TYPE_DATE] = {
  size = 6,
  pack = function(value)
    local year, month, day, rest = fields(value, "^(%d+)-(%d+)-(%d+)(.*)")
    return DATE:pack(year, month, day), rest:find("[1-9]") ~= nil
  end,
  unpack = function(bytes)
    return ("%04d-%02d-%02d"):format(DATE:unpack(bytes))
  end,
}

-- Neither structure has room for an offset, and the one for times has none for a fraction.
c_types[SQL.C_TYPE_TIME] = {
  size = 6,
  pack = function(value)
    local hour, minute, second, fraction = fields(value, "(%d+):(%d+):(%d+)%.?(%d*)")
    return TIME:pack(hour, minute, second), fraction:find("[1-9]") ~= nil
  end,
  unpack = function(bytes)
    return ("%02d:%02d:%02d"):format(TIME:unpack(bytes))
  end,
}

c_types[SQL.C_TYPE_TIMESTAMP] = {
  size = 16,
  pack = function(value)
    if value:find("^%d+:") then value = os.date("!%Y-%m-%d ") .. value end -- ODBC gives a time today's date
    local year, month, day, rest = fields(value, "^(%d+)-(%d+)-(%d+)(.*)")
    local hour, minute, second, fraction = fields(rest == "" and "0:0:0" or rest, "(%d+):(%d+):(%d+)%.?(%d*)")
    return TIMESTAMP:pack(year, month, day, hour, minute, second, tonumber((fraction .. "000000000"):sub(1, 9)))
  end,
  unpack = function(bytes)
    return (("%04d-%02d-%02d %02d:%02d:%02d.%09d"):format(TIMESTAMP:unpack(bytes)):gsub("0*$", ""):gsub("%.$", ""))
  end,
}

-- The ODBC 2 numbers for the same structures.
c_types[9], c_types[10], c_types[11] = c_types[SQL.C_TYPE_DATE], c_types[SQL.C_TYPE_TIME], c_types[SQL.C_TYPE_TIMESTAMP]

return c_types
