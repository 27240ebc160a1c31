-- The rows of one result. Teradata computes a whole answer before it sends any, so errors come early and
-- the count is known; a large answer waits in a PostgreSQL cursor.
local errors = require "teradata.errors"

local Cursor = {}
Cursor.__index = Cursor

local CHUNK_ROWS = 1000

function Cursor.of_rows(rows)
  return setmetatable({ chunk = rows, position = 0, count = #rows, delivered = 0 }, Cursor)
end

function Cursor.open(session, sql, parameters)
  session.aliases = session.aliases + 1
  local name, postgres = "spool" .. session.aliases, session.postgres
  postgres:each(("DECLARE %s SCROLL CURSOR WITH HOLD FOR %s"):format(name, sql), { parameters })
  local cursor = Cursor.of_rows(postgres:script(("FETCH %d FROM %s"):format(CHUNK_ROWS, name)))
  if cursor.count < CHUNK_ROWS then
    postgres:script("CLOSE " .. name)
    return cursor
  end
  cursor.count = cursor.count + math.tointeger(postgres:script("MOVE ALL IN " .. name).count)
  postgres:script(("MOVE ABSOLUTE %d IN %s"):format(CHUNK_ROWS, name))
  cursor.session, cursor.name = session, name
  return cursor
end

-- A rollback discards the answers of its transaction.
function Cursor:is_spooled()
  return self.name
    and self.session.postgres
    and self.session.postgres:integer("SELECT count(*) FROM pg_cursors WHERE name = $1", self.name) == 1
end

-- A list of PostgreSQL texts, in which false is NULL; nil after the last row.
function Cursor:next()
  if self.delivered == self.count then return nil end
  if self.position == #self.chunk then
    if not self:is_spooled() then errors.raise_driver("24000", "The answer set was discarded by a rollback.") end
    self.chunk, self.position = self.session.postgres:script(("FETCH %d FROM %s"):format(CHUNK_ROWS, self.name)), 0
  end
  self.position, self.delivered = self.position + 1, self.delivered + 1
  return self.chunk[self.position]
end

function Cursor:close()
  if self:is_spooled() then self.session.postgres:script("CLOSE " .. self.name) end
  self.name = nil
end

return Cursor
