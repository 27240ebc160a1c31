-- Reads the slices of a table or query on several connections of this process.
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local slices = require "tdetl.sql.slices"

---@class tdetl.LocalExecutor: tdetl.Executor
local executor = {}

---@param reader tdetl.DatabaseReader
---@param count integer
---@param cleanup tdetl.Cleanup
---@return tdetl.Session[]
local function connect(reader, count, cleanup)
  local opened, openers, snapshot = {}, {}, nil
  for index = 1, count do
    openers[index] = function()
      table.insert(opened, reader:connect(cleanup))
    end
  end
  loop.together(openers)
  for _, session in ipairs(reader.session.dialect.share_snapshot and opened or {}) do
    snapshot = session.dialect:share_snapshot(session, snapshot)
  end
  return opened
end

function executor.read(reader, stream)
  local queue, cleanup <close> = slices.plan(reader), loop.cleanup()
  local connected, opened = pcall(connect, reader, math.min(reader.readers, #queue), cleanup)
  if not connected then
    if not reader.partitions.unasked or errors.from(opened).interrupted then error(opened, 0) end
    log.debug("reading on one connection: %s", errors.from(opened).message)
    cleanup:__close()
    return reader:read_whole(stream)
  end
  log.debug("reading %d slices on %d connections", #queue, #opened)
  loop.together(lists.map(opened, function(session)
    return function()
      while #queue > 0 do
        reader:slice(session, table.remove(queue, 1)):read_whole(stream)
      end
      -- Its locks could hold up a statement that the other readers have come to wait behind.
      session:close()
    end
  end))
end

function executor.explain(reader, show)
  local planned = slices.plan(reader)
  local last, connections = planned[#planned], math.min(#planned, reader.readers)
  show(("-- in %d slices on %d connections; the last is %s"):format(#planned, connections, last.text), last.values)
end

return executor
