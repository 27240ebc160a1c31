-- Reads and writes the caller's memory. An output whose address is 0 is one that the caller does not want.
local SQL = require "teradata.odbc.constants"
local native = require "teradata.native"
local text = require "teradata.text"

local memory = { SHORT = "=i2", INTEGER = "=i4", LENGTH = "=i8" }

function memory.put(address, layout, value)
  if address ~= 0 then native.write(address, layout:pack(value)) end
end

function memory.get(address, layout)
  return (layout:unpack(native.read(address, layout:packsize())))
end

-- A string argument of the running call. A W call counts its length in characters.
function memory.get_text(handle, address, length)
  local width = handle.wide and 2 or 1
  local bytes = length == SQL.NTS and native.read_terminated(address, width) or native.read(address, length * width)
  return handle.wide and text.from_utf16(bytes) or text.from_code_page(bytes)
end

-- Writes as much as fits before a terminator of `width` bytes, and returns how much that is.
function memory.put_bytes(address, size, bytes, width)
  if address == 0 or size < width then return 0 end
  local room = size - width - (width == 2 and size % 2 or 0)
  if #bytes > room then bytes = bytes:sub(1, room) end
  native.write(address, bytes .. ("\0"):rep(width))
  return #bytes
end

-- A string result of the running call. `output` is { address, size, length_address }, and may say `in_bytes`
-- where a W call counts bytes. Returns the call's return code.
function memory.put_text(handle, value, output)
  local address, size, length_address = table.unpack(output)
  local bytes = handle.wide and text.to_utf16(value) or text.to_code_page(value)
  local unit = handle.wide and not output.in_bytes and 2 or 1
  memory.put(length_address, memory.SHORT, math.min(math.floor(#bytes / unit), 32767))
  local written = memory.put_bytes(address, size * unit, bytes, handle.wide and 2 or 1)
  return address ~= 0 and written < #bytes and SQL.SUCCESS_WITH_INFO or SQL.SUCCESS
end

return memory
