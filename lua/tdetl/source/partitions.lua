-- Reads the slices of a table or query on several connections at once.
local Session = require "tdetl.db.session"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local options = require "tdetl.options"
local resources = require "tdetl.resources"
local slices = require "tdetl.source.slices"

local partitions = {}

local MOST_UNASKED = 4
local COUNT = { "integer", min = 1, max = 256 }
local check = options.define("partitions", { column = { "string" }, count = COUNT })

---@class tdetl.Partitions
---@field count integer how many connections read at once
---@field column? string
---@field unasked? boolean

---@param given integer|{ column?: string, count?: integer }
---@return tdetl.Partitions
function partitions.settings(given)
  if type(given) ~= "table" then return { count = options.check_value(given, COUNT, "partitions") } end
  local settings = check(given[1] and { column = given[1], count = given[2] } or given)
  return { column = settings.column, count = settings.count or math.max(2, resources.threads()) }
end

---What the recipe asks for; or, unasked, several readers where nothing but the speed can differ.
---@param reader tdetl.DatabaseReader
---@return tdetl.Partitions?
function partitions.choose(reader)
  local job, session, select = reader.job, reader.session, reader.select
  local asked = job.partitions
  if asked and asked.count > 1 then
    if select:is_ordered_or_limited() then
      errors.usage("partitions cannot keep an order or a row limit; leave out one or the other")
    end
    if session.in_transaction then
      errors.usage("partitions read on connections of their own, which cannot see into this transaction")
    end
    return asked
  end
  local count, dialect = math.min(resources.threads(), MOST_UNASKED), session.dialect
  local is_whole_table = select.table
    and select.table.exists
    and #select.conditions == 0
    and not select:is_ordered_or_limited()
  -- A statement that the recipe has run may have changed what this connection sees.
  local sees_alike = not (session.has_run_statements or session.in_transaction)
  local is_safe = not asked and is_whole_table and dialect.is_worth_slicing and sees_alike
  local order_matters = not job.to.ignores_order
    or job.mode == "upsert"
    or lists.find(job.filters, function(filter)
      return filter.needs_order
    end)
  return count > 1
      and is_safe
      and not order_matters
      and dialect:is_worth_slicing(session, select.table)
      and { count = count, unasked = true }
    or nil
end

---@param reader tdetl.DatabaseReader
---@param count integer
---@param cleanup tdetl.Cleanup
---@return tdetl.Session[]
local function connect(reader, count, cleanup)
  local opened, dialect = {}, reader.session.dialect
  cleanup:add(function()
    for _, session in ipairs(opened) do
      reader.stuck = reader.stuck or session.stuck
      session:close()
    end
  end)
  local function open_one()
    local session = Session.open(reader.session.database, "read")
    opened[#opened + 1] = session
    if reader.select.lock and dialect.dirty_read and dialect.dirty_read[1] then session:exec(dialect.dirty_read[1]) end
  end
  local openers = {}
  for index = 1, count do
    openers[index] = open_one
  end
  loop.together(openers)
  if dialect.share_snapshot then dialect:share_snapshot(opened) end
  return opened
end

---@param reader tdetl.DatabaseReader
---@param stream tdetl.Stream
function partitions.read(reader, stream)
  local chosen = reader.partitions --[[@as tdetl.Partitions]]
  local queue = slices.plan(reader, chosen.column, chosen.count)
  local cleanup <close> = loop.cleanup()
  local connected, opened = pcall(connect, reader, math.min(chosen.count, #queue), cleanup)
  if not connected then
    if not chosen.unasked or errors.from(opened).interrupted then error(opened, 0) end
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

return partitions
