-- A PostgreSQL connection whose errors are Teradata's.
local errors = require "teradata.errors"
local native = require "teradata.native"

local Postgres = {}
Postgres.__index = Postgres

-- Small enough that sending never blocks behind a statement that waits for a lock.
local PIPELINE_ROWS = 250

local CODE_OF_STATE = {
  ["22003"] = 2616,
  ["22007"] = 2666,
  ["22008"] = 2665,
  ["22012"] = 2618,
  ["22P02"] = 2620,
  ["2200N"] = 2620,
  ["23502"] = 3604,
  ["23514"] = 5317,
  ["40P01"] = 2631,
  ["42803"] = 3504,
  ["42P01"] = 3807,
  ["55P03"] = 7423,
  ["57014"] = 3110,
}

local function translate(result, subject)
  -- Unique indexes are named after the error that they stand for.
  local code = CODE_OF_STATE[result.state]
    or tonumber(result.state:match("^T(%d+)") or (result.constraint or ""):match("^e(%d+)_"))
  if result.state == "21000" then code = result.message:find("MERGE") and 7547 or 3669 end
  if code then return errors.database(code, subject) end
  return errors.driver("HY000", ("The test double's PostgreSQL said: %s (%s)"):format(result.message, result.state))
end

function Postgres.database_of(host, port)
  return ("teradata_%s_%s"):format(host:lower():gsub("%W", "_"), port)
end

-- Returns nil and the reason if there is no such database.
function Postgres.connect(conninfo, database)
  local options = "-c client_min_messages=error -c deadlock_timeout=200 -c client_connection_check_interval=200"
    .. " -c synchronous_commit=off -c jit=off -c cursor_tuple_fraction=1 -c DateStyle=ISO -c TimeZone=UTC"
  local raw, reason =
    native.connect(("%s dbname=%s client_encoding=UTF8 options='%s'"):format(conninfo, database, options))
  if not raw then return nil, reason end
  return setmetatable({ raw = raw }, Postgres)
end

-- `self.interruption`, if set, is asked while waiting; an error that it returns cancels the statement.
function Postgres:next_result()
  while not self.raw:ready() do
    self.interrupted = self.interrupted or (self.interruption and self.interruption())
    if self.interrupted then self.raw:cancel() end
  end
  return self.raw:result()
end

function Postgres:raise_if_failed(failed, subject, row)
  local interrupted = self.interrupted
  self.interrupted = nil
  if not failed then return end
  local problem = interrupted or translate(failed, subject)
  problem.row = row
  error(problem, 0)
end

-- Runs statements without parameters, and returns the rows of the last.
function Postgres:script(sql, subject)
  self.raw:send(sql)
  local last
  for result in self.next_result, self do
    last = result
  end
  self:raise_if_failed(last.state and last, subject)
  return last
end

-- Runs one statement for each list of values. Returns the results; an error has the position in `row`.
function Postgres:each(sql, value_lists, subject)
  local results = {}
  for first = 1, #value_lists, PIPELINE_ROWS do
    self.raw:prepare(sql, #value_lists[1])
    for row = first, math.min(first + PIPELINE_ROWS - 1, #value_lists) do
      self.raw:bind(value_lists[row])
    end
    self.raw:sync()
    local row, failed, failed_row = first - 1, nil, nil -- the first result answers `prepare`
    repeat
      local result = self:next_result()
      local finished = result and result.status == "PGRES_PIPELINE_SYNC"
      if result and not finished then
        if result.state and not failed then
          failed, failed_row = result, math.max(row, first)
        end
        if row >= first then results[row] = result end
        row = row + 1
      end
    until finished
    self:raise_if_failed(failed, subject, failed_row)
  end
  return results
end

function Postgres:query(sql, ...)
  local values = { ... }
  for index, value in ipairs(values) do
    values[index] = tostring(value)
  end
  return self:each(sql, { values })[1]
end

function Postgres:integer(sql, ...)
  return math.tointeger(self:query(sql, ...)[1][1])
end

function Postgres:close()
  self.raw:close()
end

return Postgres
