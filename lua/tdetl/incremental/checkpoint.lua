-- A transfer's checkpoint: whose it is, whether it still fits the recipe, and its commit with the rows.
local display = require "tdetl.display"
local errors = require "tdetl.errors"
local incremental = require "tdetl.incremental"
local json = require "tdetl.json"
local lists = require "tdetl.lists"
local log = require "tdetl.log"
local native = require "tdetl.native"
local run = require "tdetl.run"
local secret = require "tdetl.secret"

---@class tdetl.Ledger keeps one checkpoint, at the target where it can
---@field place string
---@field read fun(self, may_write: boolean): tdetl.Record? first finishes or undoes a commit that a run left half done
---@field commit fun(self, before: tdetl.Record?, after: tdetl.Record, writer: tdetl.Writer?) with the writer's rows
---@field remove fun(self)
---@field draft? string where a file is to be written, for the ledger to move
---@field prepare? fun(self) makes what a commit needs, before the writer starts

---@class tdetl.Checkpoint
---@field job tdetl.Job
---@field id string
---@field source string
---@field target string
---@field ledger tdetl.Ledger
---@field lock_name string
---@field before? tdetl.Record
---@field after? tdetl.Record
---@field advance? fun(): tdetl.Position
local Checkpoint = {}
Checkpoint.__index = Checkpoint

---@param job tdetl.Job
---@return tdetl.Checkpoint
function Checkpoint.new(job)
  local source, target =
    job.from.identity and job.from:identity() or job.from.label,
    job.to.label .. (job.to.identity and " in " .. job.to:identity() or "")
  -- A ledger at the target is that target's already, by whatever address it is reached.
  local owner = {
    job.name:lower(),
    source,
    job.to.ledger and job.to.label:lower() or target,
    not job.incremental and job.once or nil,
  }
  local id = run.hex(native.sha256(json.encode(owner)):sub(1, 8))
  local ledger = require("tdetl.ledger." .. (job.to.ledger or "store")).new(job, id)
  local lock_name = "checkpoint " .. id .. target
  return setmetatable(
    { job = job, id = id, source = source, target = target, ledger = ledger, lock_name = lock_name },
    Checkpoint
  )
end

---The user's predicate or query, whatever its spacing.
---@param self tdetl.Checkpoint
local function selection_of(self)
  if not self.job.from.selection then return { hash = "", text = "" } end
  local text, values = self.job.from:selection()
  text = text:gsub("%s+", " "):match("^ ?(.-)[ ;]*$")
  for index = 1, values.n or #values do
    local value = values[index]
    local is_bytes = type(value) == "string" and not utf8.len(value)
    text = text .. (index == 1 and " with " or ", ") .. json.encode(is_bytes and run.hex(value) or value)
  end
  text = secret.mask(text)
  return { hash = run.hex(native.sha256(text):sub(1, 8)), text = display.excerpt(text, 300) }
end

---Stops a run whose checkpoint no longer fits, with the ways to go on.
---@param reason string
---@param value? string for `tdetl state set`
function Checkpoint:refuse(reason, value)
  local name = self.job.name:find("[^%w_.%-]") and "'" .. self.job.name:gsub("'", "'\\''") .. "'" or self.job.name
  errors.usage(
    "%s: %s\nNothing was loaded. The choices are:\n%s",
    self.job.name,
    reason,
    display.table({
      { ("tdetl state set %s %s RECIPE"):format(name, value or "keep"), "go on from where the last run ended" },
      { ("tdetl RECIPE --full-refresh %s"):format(name), "replace the target, and start the cursor again" },
      { 'name = "..." in the transfer', "start a separate checkpoint" },
    }, "", 200)
  )
end

local function same_names(a, b)
  return table.concat(a, "\0"):lower() == table.concat(b, "\0"):lower()
end

---@param self tdetl.Checkpoint
local function check_fit(self)
  local before, columns =
    self.before, --[[@as tdetl.Record]]
    self.job.incremental.columns
  if before.columns and not same_names(before.columns, columns) then
    self:refuse(
      ("the checkpoint goes by %s, and the recipe now by %s"):format(
        table.concat(before.columns, ", "),
        table.concat(columns, ", ")
      ),
      "VALUE"
    )
  end
  local now = selection_of(self)
  if before.selection and before.selection.hash ~= now.hash then
    self:refuse(
      ("the checkpoint is for other rows, so going on could skip some or load them twice\nthen: %s\nnow:  %s"):format(
        before.selection.text,
        now.text
      )
    )
  end
end

---@param may_write boolean
function Checkpoint:load(may_write)
  self.before = self.ledger:read(may_write)
  if self.before and self.job.incremental and not self.job.refreshing then check_fit(self) end
end

---@return boolean
function Checkpoint:is_done()
  return self.job.once ~= nil
    and not self.job.refreshing
    and self.before ~= nil
    and lists.set(self.before.once or {})[self.job.once] == true
end

---@param plan tdetl.Plan
---@param reader tdetl.Reader
function Checkpoint:plan(plan, reader)
  if self.job.incremental then
    self.advance = incremental.plan(self.job, plan, reader, not self.job.refreshing and self.before or nil)
  end
end

---@param writer tdetl.Writer
function Checkpoint:check_target(writer)
  if not (writer.creates_target and self.before and self.before.last and not self.job.refreshing) then return end
  errors.usage(
    "%s: %s is gone, but its checkpoint is still there. To load all rows again, run with --full-refresh %s",
    self.job.name,
    self.job.to.label,
    self.job.name
  )
end

---A record of this transfer, as of now.
---@param fields table
---@return tdetl.Record
function Checkpoint:record(fields)
  return lists.merge(fields, {
    revision = run.random_hex(6),
    name = self.job.name,
    source = self.source,
    target = self.target,
    run = run.id,
    time = math.floor(run.now()),
  })
end

local function position_of(stored)
  return json.encode {
    stored.after or false,
    stored.floor or false,
    stored.last or false,
    stored.once or false,
    stored.selection or false,
  } .. (stored.seen or "")
end

---Works out the new record, once all rows have passed.
function Checkpoint:close_window()
  local job, before = self.job, not self.job.refreshing and self.before or {}
  self.after = self:record(self.advance and self.advance() or {})
  self.after.once = job.once and lists.join(before.once, { job.once }) or before.once
  if job.incremental then
    self.after.columns, self.after.selection = job.incremental.columns, selection_of(self)
  end
end

---@param writer tdetl.Writer
---@param counts tdetl.native.Counts
function Checkpoint:commit(writer, counts)
  local after = self.after --[[@as tdetl.Record]]
  local unchanged = self.before
    and counts.kept == 0
    and not self.job.refreshing
    and position_of(self.before) == position_of(after)
  if unchanged then return not self.job.to.adds_files and writer:commit() end
  self.ledger:commit(self.before, after, writer)
  if after.last then log.info("%s: the cursor is now at %s", self.job.name, table.concat(after.last, ", ")) end
end

---@param stored? tdetl.Record
---@return string?
function Checkpoint.summary(stored)
  local values = stored and (stored.last or stored.after)
  return values and table.concat(values, ",") or stored and stored.once and "once " .. stored.once[#stored.once] or nil
end

return Checkpoint
