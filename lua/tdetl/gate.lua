-- Every effect of a recipe passes here as a step, to be run or previewed, logged and recorded.
local display = require "tdetl.display"
local errors = require "tdetl.errors"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local native = require "tdetl.native"
local secret = require "tdetl.secret"

local gate = {}

---@type "run"|"preview"|"replay"
gate.mode = "run"

---The first failure that no tdetl.try accepted. It fails the run even if a pcall caught it.
---@type tdetl.Error?
gate.failure = nil

---Each is called with a step when it starts, and again when it ends.
---@type fun(step: tdetl.Step)[]
gate.listeners = {}

---When set, a run adds each step's results here, and a replay takes them from here.
---@type table<string, table>?
gate.journal = nil

---Why the preview ended early, if it did.
---@type string?
gate.preview_end = nil

---@class tdetl.Step
---@field kind string
---@field label string
---@field writes? boolean
---@field preview? fun(): any stands in for a step that writes; without it, a preview ends here
---@field quiet? boolean logs only under --verbose
---@field where? string
---@field status? "running"|"ok"|"failed"|"skipped"
---@field seconds? number
---@field error? tdetl.Error
---@field details? table counts and the like, for the record

local skipped_a_write = false
local top_lane = { name = "", steps = 0 }

---Notes that a preview passed over a write, and prints it.
---@param step tdetl.Step
function gate.announce_skip(step)
  skipped_a_write = true
  log.result("%s: would %s %s", step.where or "recipe", step.kind, step.label)
end

local function end_preview(step, reason)
  gate.preview_end = gate.preview_end or ("The preview stops at %s, as %s."):format(step.where or step.kind, reason)
  local stop = errors.new(0, gate.preview_end)
  stop.interrupted = true
  error(stop)
end

---Stands in for the result of a skipped write. The preview ends if the recipe reads more than the known fields.
---@param known table
---@return any
function gate.unknown_result(known)
  return setmetatable(known, {
    __index = function()
      end_preview({ kind = "a skipped step", where = errors.where() }, "the recipe needs the result of a skipped write")
    end,
  })
end

local function preview(step, body)
  if gate.preview_end then end_preview(step) end
  local after_a_skip = skipped_a_write
  if step.writes then
    gate.announce_skip(step)
    if not step.preview then end_preview(step, "the recipe needs the result of this write") end
  end
  local results = table.pack(pcall(step.writes and step.preview or body))
  if results[1] then return table.unpack(results, 2, results.n) end
  local err = errors.from(results[2])
  if after_a_skip and err.missing_object then
    end_preview(step, "this step needs something that a skipped step would have made (" .. err.message .. ")")
  end
  error(err)
end

---Names the next step the same way in every run, however the items of tdetl.each interleave.
---@return string
function gate.next_position()
  local lane = loop.context().lane or top_lane
  lane.steps = lane.steps + 1
  return lane.name .. lane.steps
end

local function replay(position)
  local results = gate.journal[position]
  if not results then errors.fail("the recipe takes a step that the recorded run did not") end
  if not results[1] then error(results[2]) end
  return table.unpack(results, 2, results.n)
end

local function notify(step)
  for _, listener in ipairs(gate.listeners) do
    listener(step)
  end
end

---Charges a failure to the innermost tdetl.try, or else to the run.
---@param err tdetl.Error
function gate.charge(err)
  if err.interrupted then return end
  local scope = loop.context().attempt or gate
  scope.failure = scope.failure or err
end

---Checks a step's arguments. A step that cannot even start has failed too.
---@generic T
---@param check fun(...): T
---@return T
function gate.check(check, ...)
  local ok, result = pcall(check, ...)
  if ok then return result end
  gate.charge(errors.from(result))
  error(result, 0)
end

---@param step tdetl.Step
---@param body function
---@return any ...
function gate.step(step, body)
  local position, started = gate.next_position(), native.now()
  step.where, step.status = errors.where() or loop.context().where, "running"
  notify(step)
  if gate.mode == "run" then
    local label = secret.mask(step.label):gsub("%s+", " ")
    log[step.quiet and "debug" or "info"]("%s %s", step.kind, display.excerpt(label, 160))
  end

  local inside = { lane = { name = position .. ".", steps = 0 }, where = step.where }
  local results = table.pack(pcall(loop.within, inside, function()
    if gate.mode == "replay" then return replay(position) end
    if gate.mode == "preview" then return preview(step, body) end
    return body()
  end))
  step.seconds = native.now() - started
  if not results[1] then
    results[2] = errors.from(results[2])
    results[2].where = results[2].where or step.where
    step.status, step.error = "failed", results[2]
    gate.charge(step.error)
  elseif step.status == "running" then
    step.status = "ok"
  end
  if gate.journal then gate.journal[position] = results end
  notify(step)
  if step.error then error(step.error) end
  return table.unpack(results, 2, results.n)
end

return gate
