-- A checkpoint as the description of a control table in the target's database.
--
-- Once the service has accepted every row, a run creates an intent: a table whose name follows from the checkpoint
-- that the run started from, so that only one run can. It names the bulk import. The run then commits that, and
-- renames the intent to the checkpoint. A run that finds an intent does whatever is left of these steps.
local BulkImport = require "tdetl.treasure_data.bulk_import"
local Rows = require "tdetl.source.rows"
local attempt = require "tdetl.transfer.attempt"
local errors = require "tdetl.errors"
local json = require "tdetl.json"
local lists = require "tdetl.lists"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local record = require "tdetl.incremental.record"
local run = require "tdetl.run"

-- A longer record goes into the rows of a table of its own.
local LONGEST_DESCRIPTION, PIECE = 2000, 1 << 20
-- After this, the service may have dropped a bulk import that was committed.
local IMPORT_LIFETIME = 29 * 86400

---@class tdetl.TreasureDataLedger: tdetl.Ledger
---@field job tdetl.Job
---@field target tdetl.TreasureDataTable
---@field api tdetl.TreasureDataApi
---@field target_id string
---@field listed string[] the tables of the database, as of `read`
---@field name string of the control table
local Ledger = {}
Ledger.__index = Ledger

local PREFIX = "tdetl_state_"

---@param job tdetl.Job
---@param id string
---@return tdetl.TreasureDataLedger
local function with_id(job, id)
  local target = job.to --[[@as tdetl.TreasureDataTable]]
  return setmetatable({
    job = job,
    id = id,
    target = target,
    target_id = record.target_id(job, target.name),
    api = target.connection:get_api(),
    name = PREFIX .. id,
    place = target.database .. "." .. PREFIX .. id,
  }, Ledger)
end

---@param job tdetl.Job
---@param owner string
---@return tdetl.TreasureDataLedger
function Ledger.new(job, owner)
  local target = job.to --[[@as tdetl.TreasureDataTable]]
  return with_id(job, record.target_id(job, target.name) .. owner)
end

---@class tdetl.ControlTable what a description says
---@field revision string
---@field follows? string the revision before it
---@field time integer
---@field run string
---@field record? string
---@field rows? string the table that holds the record instead
---@field pieces? integer
---@field bulk_import? string
---@field staging? string

---@param self tdetl.TreasureDataLedger
---@return tdetl.ControlTable?
local function show(self, name)
  local shown = self.api:show_table(self.target.database, name)
  local control = shown and json.try_decode(shown.description or "")
  if shown and not (type(control) == "table" and control.revision) then
    record.refuse_damage(self.target.database .. "." .. name)
  end
  return control
end

---@param self tdetl.TreasureDataLedger
---@return string?
local function revision_of(self, name)
  return (show(self, name) or {}).revision
end

---Whether an intent has become the checkpoint, perhaps by the hand of another run, which may have gone on from it.
---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
local function is_promoted(self, intent)
  local current = show(self, self.name) or {}
  return current.revision == intent.revision or current.follows == intent.revision
end

---@param self tdetl.TreasureDataLedger
---@return string[]
local function table_names(self)
  local listing = self.api:call("GET", "table/list", { self.target.database }, { fine = 404 }) or {}
  return lists.pluck(listing.tables or {}, "name")
end

---@param self tdetl.TreasureDataLedger
---@param before? { revision: string }
local function intent_name(self, before)
  return ("%s_after_%s"):format(self.name, before and before.revision or "none")
end

---@param self tdetl.TreasureDataLedger
---@param control tdetl.ControlTable
---@return string? text nil while some rows cannot be read
local function stored_text(self, control)
  if not control.rows then return control.record end
  local pieces, rows =
    {},
    self.api:call(
      "GET",
      "table/tail",
      { self.target.database, control.rows },
      { params = { count = control.pieces, format = "json" }, fine = 404 }
    )
  for _, row in ipairs(rows or {}) do
    pieces[row.piece] = row.content
  end
  return #lists.sorted_keys(pieces) == control.pieces and table.concat(pieces) or nil
end

---@param self tdetl.TreasureDataLedger
local function rename(self, from, to, happened)
  self.api:call(
    "POST",
    "table/rename",
    { self.target.database, from, to },
    { params = { overwrite = true }, took_effect = happened }
  )
end

---Makes an intent the checkpoint.
---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
local function promote(self, name, intent)
  -- Once another run has promoted it, its name is free for the intent of a run that is about to lose.
  if is_promoted(self, intent) then return end
  rename(self, name, self.name, function()
    return is_promoted(self, intent)
  end)
end

---Commits the bulk import of a dead run's intent, if it can. Returns whether the rows are in the target.
---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
local function finish_rows(self, intent)
  local api, database = self.api, self.target.database
  local import = intent.bulk_import and BulkImport.named(api, intent.bulk_import)
  local state = import and api:call("GET", "bulk_import/show", { import.name }, { fine = 404 })
  if import and not state then
    if run.now() - intent.time < IMPORT_LIFETIME then return false end
    errors.fail(
      "%s: run %s ended during its commit too long ago to tell whether its rows are in %s; "
        .. "look, then use `tdetl state reset` and `tdetl state set`",
      self.job.name,
      intent.run,
      self.target.label
    )
  end
  if import and not import:await_commit() then
    local ok, err = pcall(import.commit, import)
    if not ok and not import.refused then error(err, 0) end
    if not ok then return false end
  end
  if intent.staging and api:show_table(database, intent.staging) then
    rename(self, intent.staging, self.target.name, function()
      return not api:show_table(database, intent.staging)
    end)
  end
  return true
end

---The bulk import goes first: while it could still be committed, the intent must stay.
---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
local function undo(self, name, intent)
  if intent.bulk_import then BulkImport.named(self.api, intent.bulk_import):delete() end
  if revision_of(self, name) ~= intent.revision then return end -- another run has dealt with it
  for _, table_name in ipairs(lists.join({ name }, { intent.staging }, { intent.rows })) do
    self.api:delete_table(self.target.database, table_name)
  end
end

---Removes the tables of earlier records and of runs that lost, but not those of a run that follows this record.
---@param self tdetl.TreasureDataLedger
---@param names string[] the database's tables, listed before `current` was read, so that none follows a later record
---@param current? tdetl.ControlTable
local function tidy(self, names, current)
  for _, name in ipairs(names) do
    local needed = name == (current or {}).rows or name:find(intent_name(self, current), 1, true)
    if name:find(self.name .. "_", 1, true) == 1 and not needed then
      self.api:delete_table(self.target.database, name)
    end
  end
end

---Finishes or undoes the commit of a run that has died, or is slow.
---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
local function settle(self, name, intent)
  local ok, result = pcall(finish_rows, self, intent)
  if not ok and not errors.from(result).interrupted and is_promoted(self, intent) then return end
  if not ok then error(result, 0) end
  if not result then
    log.info("%s: the commit of run %s did not happen, so its rows are loaded again", self.job.name, intent.run)
    return undo(self, name, intent)
  end
  promote(self, name, intent)
  if intent.bulk_import then BulkImport.named(self.api, intent.bulk_import):delete() end
  log.info("%s: finished the commit of run %s", self.job.name, intent.run)
end

function Ledger:read(may_write)
  while true do
    self.listed = table_names(self)
    local current = show(self, self.name)
    local name = intent_name(self, current)
    local intent = show(self, name)
    local latest = intent or current
    local text = not (intent and may_write) and latest and stored_text(self, latest)
    -- An intent counts only while the checkpoint that it follows stands.
    if revision_of(self, self.name) == (current or {}).revision then
      if intent and may_write then
        settle(self, name, intent)
      else
        if may_write then tidy(self, self.listed, current) end
        return latest and record.decode(text or "", self.place)
      end
    end
  end
end

function Ledger:others(may_write)
  local ids = lists.set(lists.map(self.listed, function(name)
    return name:match("^" .. PREFIX .. "(" .. self.target_id .. "%x+)")
  end))
  ids[self.id] = nil
  return lists.map(lists.sorted_keys(ids), function(id)
    return with_id(self.job, id):read(may_write)
  end)
end

---Puts a long record into a table, and waits until it can be read back.
---@param self tdetl.TreasureDataLedger
---@param control tdetl.ControlTable
local function store_as_rows(self, control, text)
  local pieces = lists.map(record.pieces(text, PIECE), function(content, index)
    return { control.time, index, content }
  end)
  control.pieces = #pieces
  attempt.aside(
    Rows.new {
      columns = { { "time", "bigint" }, { "piece", "bigint" }, { "content", "text" } },
      rows = pieces,
      name = "checkpoint",
    },
    self.target.connection:table { self.target.database, control.rows }
  )
  local deadline = run.now() + math.min(self.api.settings.import_timeout, 600)
  while stored_text(self, control) ~= text and revision_of(self, self.name) == control.follows do
    if run.now() > deadline then
      errors.fail(
        "Treasure Data does not give back the checkpoint that was put in %s; nothing was committed",
        control.rows
      )
    end
    loop.sleep(1)
  end
end

---@param self tdetl.TreasureDataLedger
---@param intent tdetl.ControlTable
---@return boolean won
local function declare(self, name, intent)
  self.api:create_table(self.target.database, name, { description = json.encode(intent) })
  local shown = self.api:show_table(self.target.database, name)
  if
    shown
    and shown.description ~= json.encode(intent)
    and (shown.description or ""):find(intent.revision, 1, true)
  then
    self.api:delete_table(self.target.database, name)
    errors.fail("Treasure Data did not keep the whole description of %s; nothing was committed", name)
  end
  local is_ours = shown and shown.description == json.encode(intent)
  if is_ours and revision_of(self, self.name) == intent.follows then return true end
  if is_promoted(self, intent) then return true end
  if is_ours then self.api:delete_table(self.target.database, name) end
  return false
end

---@param writer? tdetl.TreasureDataWriter
function Ledger:commit(before, after, writer)
  local name, text = intent_name(self, before), record.encode(after)
  local intent = { revision = after.revision, time = after.time, run = after.run, record = text }
  intent.follows = before and before.revision
  if #text > LONGEST_DESCRIPTION or #json.encode(intent) > LONGEST_DESCRIPTION then
    intent.record, intent.rows = nil, ("%s_%s"):format(name, after.revision)
    local stored, problem = pcall(store_as_rows, self, intent, text)
    -- A run that has won meanwhile removes that table, and this one learns below that it has lost.
    if not stored and (errors.from(problem).interrupted or revision_of(self, self.name) == intent.follows) then
      error(problem, 0)
    end
  end
  if writer then
    writer:add_columns()
    intent.bulk_import, intent.staging = writer.import.parts > 0 and writer.import.name or nil, writer.staging
    writer.in_intent = true
  end
  if not declare(self, name, intent) then
    if writer then writer.in_intent = false end
    if intent.rows then self.api:delete_table(self.target.database, intent.rows) end
    record.refuse_conflict(after.name)
  end
  if writer then
    local ok, err = pcall(writer.commit, writer)
    if not ok and not errors.from(err).interrupted and select(2, pcall(is_promoted, self, intent)) == true then
      ok, writer.import.committing = true, false
    elseif not ok and writer.import.refused then
      undo(self, name, intent)
      writer.in_intent = false
    end
    if not ok then error(err, 0) end
  end
  promote(self, name, intent)
  if writer then writer.in_intent = false end
  local tidied, problem = pcall(function()
    local names = table_names(self)
    tidy(self, names, show(self, self.name))
  end)
  if not tidied then log.warn("could not remove earlier checkpoint tables: %s", errors.from(problem).message) end
end

function Ledger:remove(id)
  for _, name in ipairs(table_names(self)) do
    if name:find(PREFIX .. id, 1, true) == 1 then self.api:delete_table(self.target.database, name) end
  end
end

return Ledger
