-- Plain Lua values as source text, for keeping in PostgreSQL.
local serial = {}

function serial.encode(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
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
