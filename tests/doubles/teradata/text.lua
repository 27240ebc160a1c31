-- Encodings. Inside the double all text is UTF-8.
local text = {}

local NON_ASCII = "[\194-\244][\128-\191]*"
text.BEYOND_BMP = "[\240-\244][\128-\191]*"
text.SURROGATE = "\237[\160-\191][\128-\191]"
text.REPLACEMENT = "\u{FFFD}"

local function memoised(compute)
  return setmetatable({}, {
    __index = function(known, key)
      known[key] = compute(key)
      return known[key]
    end,
  })
end

local utf16_of = memoised(function(character)
  local point = utf8.codepoint(character, 1, 1, true)
  if point < 0x10000 then return string.pack("=I2", point) end
  return string.pack("=I2I2", 0xD800 + ((point - 0x10000) >> 10), 0xDC00 + (point & 0x3FF))
end)

local utf8_of = memoised(function(unit)
  return utf8.char((string.unpack("=I2", unit)))
end)

function text.to_utf16(value)
  return (value:gsub(utf8.charpattern, utf16_of))
end

local function join_surrogates(high, low)
  local upper, lower = utf8.codepoint(high, 1, 1, true), utf8.codepoint(low, 1, 1, true)
  return utf8.char(0x10000 + ((upper - 0xD800) << 10) + lower - 0xDC00)
end

-- A lone surrogate is kept, for the server to refuse.
function text.from_utf16(bytes)
  local value = bytes:gsub("..", utf8_of)
  if not value:find("\237", 1, true) then return value end
  return (value:gsub("(\237[\160-\175].)(\237[\176-\191].)", join_surrogates))
end

-- The application code page, in which narrow calls and SQL_C_CHAR travel, is ISO 8859-1.
function text.to_code_page(value)
  return (
    value:gsub(NON_ASCII, function(character)
      local point = utf8.codepoint(character, 1, 1, true)
      return point < 256 and string.char(point) or "?"
    end)
  )
end

function text.from_code_page(bytes)
  return (bytes:gsub("[\128-\255]", function(byte)
    return utf8.char(byte:byte())
  end))
end

function text.to_ascii(value, substitute)
  return (value:gsub(NON_ASCII, substitute))
end

local hex_of = memoised(function(byte)
  return ("%02X"):format(byte:byte())
end)

local byte_of = memoised(function(digits)
  return string.char(tonumber(digits, 16))
end)

function text.to_hex(bytes)
  return (bytes:gsub(".", hex_of))
end

function text.from_hex(digits)
  return (digits:gsub("%x%x", byte_of))
end

function text.quote(value)
  return "'" .. value:gsub("'", "''") .. "'"
end

return text
