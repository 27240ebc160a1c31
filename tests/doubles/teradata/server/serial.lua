-- Plain Lua values as source text, for keeping in PostgreSQL.
local serial = {}

-- A logged request need not be valid UTF-8, which PostgreSQL insists on.
local function escaped(byte)
  return "\\" .. byte:byte()
end

function serial.encode(value)
  if type(value) ~= "table" then return (("%q"):format(value):gsub("[\128-\255]", escaped)) end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = ("[%q]=%s"):format(key, serial.encode(field))
  end
  return "{" .. table.concat(fields, ",") .. "}"
end

function serial.decode(source)
  return assert(load("return " .. source, "stored value", "t", {}))()
end

return serial
