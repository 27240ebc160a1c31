-- A checkpoint in a table beside the target, committed in the same transaction as the rows.
local Session = require "tdetl.db.session"
local catalog = require "tdetl.db.catalog"
local checkpoint_table = require "tdetl.ledger.table"
local loop = require "tdetl.loop"

---@class tdetl.DatabaseLedger: tdetl.Ledger
---@field target tdetl.Table
---@field id string
---@field info tdetl.TableInfo
local Ledger = {}
Ledger.__index = Ledger

---@param job tdetl.Job
---@param id string
---@return tdetl.DatabaseLedger
function Ledger.new(job, id)
  return setmetatable({ target = job.to, id = id, place = checkpoint_table.NAME }, Ledger)
end

---@param self tdetl.DatabaseLedger
---@param body fun(session: tdetl.Session): any
local function on_own_connection(self, body)
  local cleanup <close> = loop.cleanup()
  local session = Session.open(self.target.database, "write")
  cleanup:add(function()
    session:close()
  end)
  return body(session)
end

function Ledger:read()
  return on_own_connection(self, function(session)
    local staging_database = session.database.settings.staging_database
    self.info = checkpoint_table.find(session, catalog.find(session, self.target.parts).schema)
    if staging_database and not self.info.exists then self.info = checkpoint_table.find(session, staging_database) end
    self.place = self.info.label
    return checkpoint_table.read(session, self.info, self.id)
  end)
end

function Ledger:prepare()
  if self.info.exists then return end
  on_own_connection(self, function(session)
    checkpoint_table.create(session, self.info)
  end)
end

---@param writer? tdetl.DatabaseWriter
function Ledger:commit(before, after, writer)
  local function swap(session)
    checkpoint_table.swap(session, self.info, self.id, before, after)
  end
  if writer then
    table.insert(writer.before_commit, { run = swap })
    return writer:commit()
  end
  on_own_connection(self, function(session)
    session:transaction(function()
      swap(session)
    end)
  end)
end

function Ledger:remove()
  on_own_connection(self, function(session)
    checkpoint_table.remove(session, self.info, self.id)
  end)
end

return Ledger
