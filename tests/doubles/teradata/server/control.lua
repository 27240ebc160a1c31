-- What a test and the driver share: switches, users, scripted faults and the log. It has a connection of its
-- own, so that no Teradata transaction can undo any of it.
local Postgres = require "teradata.server.postgres"
local lists = require "teradata.lists"
local serial = require "teradata.server.serial"
local switches = require "teradata.switches"

local Control = {}
Control.__index = Control

function Control.open(conninfo, database)
  local postgres = Postgres.connect(conninfo, database)
  return postgres and setmetatable({ postgres = postgres }, Control)
end

function Control:set(name, value)
  local sql = "INSERT INTO td.settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2"
  self.postgres:query(sql, name, serial.encode(value))
end

-- The switches, and `users`.
function Control:settings()
  local settings = switches.defaults()
  for _, row in ipairs(self.postgres:query("SELECT name, value FROM td.settings")) do
    settings[row[1]] = serial.decode(row[2])
  end
  return settings
end

function Control:record(kind, entry)
  self.postgres:query("INSERT INTO td.log (kind, entry) VALUES ($1, $2)", kind, serial.encode(entry))
end

function Control:recorded(kind)
  return lists.map(self.postgres:query("SELECT entry FROM td.log WHERE kind = $1 ORDER BY id", kind), function(row)
    return serial.decode(row[1])
  end)
end

-- Lua's find, without regard to case.
function Control.matches(request, pattern)
  local lowered = pattern:gsub("%%?.", function(item)
    return #item == 1 and item:lower() or item
  end)
  return request:lower():find(lowered) ~= nil
end

function Control:add_fault(fault)
  return self.postgres:integer("INSERT INTO td.faults (definition) VALUES ($1) RETURNING id", serial.encode(fault))
end

-- Counts the request against every fault that it matches, and returns the first whose turn it is.
function Control:due_fault(request)
  local due
  for _, row in ipairs(self.postgres:query("SELECT id, definition FROM td.faults WHERE NOT released ORDER BY id")) do
    local fault = lists.with(serial.decode(row[2]), { id = row[1] })
    if Control.matches(request, fault.match) then
      local sql = "UPDATE td.faults SET matches = matches + 1 WHERE id = $1::int RETURNING matches"
      local turn = self.postgres:integer(sql, fault.id) - (fault.nth or 1)
      if turn >= 0 and turn < (fault.times or 1) then due = due or fault end
    end
  end
  return due
end

function Control:count_hit(id)
  self.postgres:query("UPDATE td.faults SET hits = hits + 1 WHERE id = $1::int", id)
end

function Control:hits(id)
  return self.postgres:integer("SELECT hits FROM td.faults WHERE id = $1::int", id)
end

function Control:release(id)
  self.postgres:query("UPDATE td.faults SET released = true WHERE id = $1::int", id)
end

function Control:is_released(id)
  return self.postgres:integer("SELECT released::int FROM td.faults WHERE id = $1::int", id) == 1
end

return Control
