-- Turns a stored value into the bytes that a client receives.
local SQL = require "teradata.odbc.constants"
local c_types = require "teradata.odbc.c_types"
local errors = require "teradata.errors"
local text = require "teradata.text"
local types = require "teradata.types"

local cells = {}

local MAX_EXPORT_BYTES = 64000

-- How many bytes the server reserves for each character of a column.
function cells.export_width(type, session)
  if session.character_set == "UTF8" then return type.unicode and 3 or 2 end
  return session.character_set == "UTF16" and 2 or 1
end

local function with_exponent(value)
  local sign, whole, fraction = value:match("^(-?)(%d+)%.?(%d*)$")
  local zeros, digits = (whole .. fraction):match("^(0*)(.-)0*$")
  return ("%s%s%s%sE%+d"):format(sign, digits:sub(1, 1), #digits > 1 and "." or "", digits:sub(2), #whole - #zeros - 1)
end

local function decimal_form(type, switches)
  local may_use_exponent = not type.precision and switches.number_exponent
  return function(value)
    if may_use_exponent and (#value > 42 or value:find("^-?0%.0000000")) then return with_exponent(value) end
    return switches.leading_zero and value or (value:gsub("^(-?)0%.", "%1."))
  end
end

local function string_form(type, session)
  local is_padded = type.code == "CF" and session.character_set == "UTF8"
  local padded_bytes = is_padded and math.min(MAX_EXPORT_BYTES, type.length * cells.export_width(type, session))
  local too_long = not types.of(type).lob and session.character_set == "UTF8" and session.switches.long_export
  return function(value)
    value = session:export(value)
    if padded_bytes then value = value .. (" "):rep(padded_bytes - #value) end
    if #value <= MAX_EXPORT_BYTES or not too_long or too_long == "whole" then return value end
    if too_long == "error" then errors.raise(9804) end
    return value:sub(1, utf8.offset(value, 0, MAX_EXPORT_BYTES + 1) - 1)
  end
end

local function unchanged(value)
  return value
end

-- A function from PostgreSQL's text to Teradata's. Bytes are in hexadecimal.
local function text_form(type, session)
  local family = types.family(type)
  if type.code == "D" or type.code == "N" then return decimal_form(type, session.switches) end
  if family == "text" then return string_form(type, session) end
  if family == "byte" then
    return function(value)
      return value:sub(3):upper()
    end
  elseif family == "interval" and session.switches.padded_intervals then
    return function(value)
      return (" "):rep(types.width(type) - #value) .. value
    end
  end
  return unchanged
end

-- The size of the terminator of each variable-length C type.
cells.TERMINATORS = { [SQL.C_CHAR] = 1, [SQL.C_WCHAR] = 2, [SQL.C_BINARY] = 0 }

-- Returns a function from a stored value to its bytes in a C type, and whether digits were lost.
function cells.encoder(type, c_type, session)
  local form, family = text_form(type, session), types.family(type)
  local encode
  if c_type == SQL.C_WCHAR then
    encode = text.to_utf16
  elseif c_type == SQL.C_CHAR then
    if family ~= "text" then return form end
    encode = text.to_code_page
  elseif c_type == SQL.C_BINARY and (family == "byte" or family == "text") then
    encode = family == "byte" and text.from_hex or unchanged
  elseif c_types[c_type] and family ~= "byte" and family ~= "period" then
    encode = c_types[c_type].pack
  else
    errors.raise_driver("07006", ("A %s cannot be read as C type %d."):format(types.of(type).name, c_type))
  end
  return function(value)
    return encode(form(value), type)
  end
end

return cells
