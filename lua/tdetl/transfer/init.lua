-- The life cycle of every transfer: describe, plan, open, stream, verify, and commit or abort.
local Plan = require "tdetl.transfer.plan"
local Rejects = require "tdetl.transfer.rejects"
local Stream = require "tdetl.transfer.stream"
local display = require "tdetl.display"
local errors = require "tdetl.errors"
local gate = require "tdetl.gate"
local lists = require "tdetl.lists"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local native = require "tdetl.native"
local options = require "tdetl.options"
local preview = require "tdetl.transfer.preview"

local transfer = {}

---When set, it may change the options of each transfer. Tests of recipes replace the sink with it.
---@type (fun(given: any): any)?
transfer.rewrite = nil

---@class tdetl.Source
---@field label string
---@field declared_at? string
---@field open_reader fun(self, job: tdetl.Job): tdetl.Reader

---@class tdetl.Reader
---@field columns tdetl.Column[]
---@field spare_slots? integer
---@field estimate? integer of the rows
---@field session? tdetl.Session
---@field prepare? fun(self) makes what it needs, before the sink starts
---@field read fun(self, stream: tdetl.Stream)
---@field limit fun(self, count: integer) makes `read` stop early
---@field repeatable? boolean false when it cannot be read a second time
---@field explain? fun(self, show: fun(text: string, values: any[]?))
---@field definition? fun(self): tdetl.Definition?
---@field key? fun(self): string[]?

---@class tdetl.Sink
---@field label string
---@field modes string[] the first is the default
---@field open_writer fun(self, job: tdetl.Job, plan: tdetl.Plan, reader: tdetl.Reader): tdetl.Writer changes nothing
---@field features? table<string, true> which of the options that only some sinks have

---@class tdetl.Writer Whatever must be undone on failure goes into the job's cleanup.
---@field mapping { from: tdetl.Column, to: tdetl.Column }[]
---@field stage? tdetl.native.Stage the one that counts what is written
---@field session? tdetl.Session the one that the stage writes through
---@field batch_bytes? integer
---@field batches? integer
---@field open fun(self, plan: tdetl.Plan) starts writing, and adds its stages
---@field helpers? fun(self, stream: tdetl.Stream): function[] run beside the stream
---@field flush? fun(self) is called after the last row
---@field atomic? boolean false when a failed attempt may leave rows behind
---@field refuses_late? boolean it may still refuse rows in `confirm`
---@field confirm fun(self, counts: tdetl.native.Counts): integer how many rows the target says it has been given
---@field has_rows fun(self): boolean whether a replace would remove any
---@field commit fun(self)
---@field explain? fun(self, show: fun(text: string, values: any[]?))

---@class tdetl.Filter
---@field where? string
---@field plan fun(self, plan: tdetl.Plan)

---@class tdetl.TransferOptions
---@field from tdetl.Source
---@field to tdetl.Sink
---@field mode? "append"|"replace"|"upsert"
---@field key? string|string[] the columns that identify a row
---@field filters? tdetl.Filter[]
---@field rejects? { file: string, max?: integer } sets bad rows aside
---@field replace_where? string|any[] a predicate, or a list of one and its values: only these rows are replaced
---@field backup? string|string[] a table that keeps the target's earlier rows
---@field new_columns? "error"|"add"
---@field allow_empty? boolean lets no rows replace a filled target
---@field name? string the label in logs
---@field fetch_rows? integer the most rows in one fetch; 10000 by default

---@class tdetl.Job: tdetl.TransferOptions
---@field name string
---@field key? string[]
---@field replace_where? any[]
---@field cleanup tdetl.Cleanup
---@field rejected tdetl.Rejects
---@field repeatable? boolean a failed attempt may be made again
---@field stuck? boolean a thread may still be using the stages

---@class tdetl.TransferResult
---@field rows_read integer
---@field rows_written integer
---@field rows_filtered integer
---@field rows_rejected integer
---@field bytes integer
---@field seconds number

local check = options.define("tdetl.transfer", {
  from = { "table", required = true },
  to = { "table", required = true },
  mode = { choices = { "append", "replace", "upsert" } },
  key = { "names" },
  filters = { "list", default = {} },
  rejects = { "table" },
  replace_where = { "string|list" },
  backup = { "string|list" },
  new_columns = { choices = { "error", "add" } },
  allow_empty = { "boolean", default = false },
  name = { "string" },
  fetch_rows = { "integer", default = 10000, min = 1, max = 1000000 },
})

---@return tdetl.Job
local function make_job(given)
  local job = check(given)
  if not job.from.open_reader then
    errors.usage('from must be a source, such as db:table "name" or db:query "SELECT ..."')
  end
  if not job.to.open_writer then
    errors.usage('to must be a sink, such as td:table "db.name" or tdetl.file "out.csv"')
  end
  for index, filter in ipairs(job.filters) do
    if type(filter) ~= "table" or not filter.plan then errors.usage("filter %d is not from tdetl.filters", index) end
  end
  job.mode = job.mode or job.to.modes[1]
  if not lists.set(job.to.modes)[job.mode] then
    errors.usage(
      '%s cannot be written with mode = "%s"; it takes %s',
      job.to.label,
      job.mode,
      table.concat(job.to.modes, " or ")
    )
  end
  for _, option in ipairs { "replace_where", "backup", "new_columns" } do
    if job[option] and not (job.to.features or {})[option] then
      errors.usage("%s is for database tables, and %s is none", option, job.to.label)
    end
  end
  if job.replace_where and job.mode ~= "replace" then errors.usage('replace_where needs mode = "replace"') end
  job.name, job.replace_where, job.rejected =
    job.name or job.from.label, lists.of(job.replace_where), Rejects.new(job.rejects)
  return job
end

---Describes the source and plans the stages. Nothing is written yet.
---@param job tdetl.Job
---@return tdetl.Plan, tdetl.Reader, tdetl.Writer
local function prepare(job)
  local plan ---@type tdetl.Plan?
  job.cleanup:add(function()
    for _, stage in ipairs(plan and not job.stuck and plan.stages or {}) do
      stage:close()
    end
  end)
  local reader = job.from:open_reader(job)
  plan = Plan.new(reader.columns, reader.spare_slots)
  for _, filter in ipairs(job.filters) do
    errors.at(filter.where, function()
      filter:plan(plan)
    end)
  end
  local writer = job.to:open_writer(job, plan, reader)
  job.rejected:guard(plan)
  job.repeatable = reader.repeatable ~= false and writer.atomic ~= false
  return plan, reader, writer
end

---@param job tdetl.Job
---@param counts tdetl.native.Counts
---@param writer tdetl.Writer
local function verify(job, counts, writer)
  if counts.kept == 0 and job.mode == "replace" and not job.allow_empty and writer:has_rows() then
    errors.data(
      "the source gave no rows, so %s keeps the ones it has; set allow_empty = true to empty it",
      job.to.label
    )
  end
  job.rejected.streamed = counts.rejected
  local written = writer:confirm(counts)
  job.rejected:finish(counts)
  if counts.read ~= written + counts.filtered + counts.rejected then
    errors.data(
      "%d rows were read, but %d written, %d filtered and %d rejected; nothing was committed",
      counts.read,
      written,
      counts.filtered,
      counts.rejected
    )
  end
end

---@param counts? tdetl.native.Counts
---@return tdetl.TransferResult
local function result_of(counts, bytes, seconds)
  counts = counts or { read = 0, kept = 0, filtered = 0, rejected = 0 }
  return {
    rows_read = counts.read,
    rows_written = counts.kept,
    rows_filtered = counts.filtered,
    rows_rejected = counts.rejected,
    bytes = bytes or 0,
    seconds = seconds or 0.0,
  }
end

---@param job tdetl.Job
---@return tdetl.native.Counts, integer bytes
local function move_rows(job)
  local cleanup <close> = loop.cleanup()
  job.cleanup = cleanup
  local plan, reader, writer = prepare(job)
  if reader.prepare then reader:prepare() end
  writer:open(plan)
  job.rejected:open(job, plan, writer.refuses_late)
  local counts = Stream.run(job, plan, reader, writer)
  for _, final_check in ipairs(plan.checks) do
    final_check(counts)
  end
  verify(job, counts, writer)
  if loop.interruption() then error(loop.interruption()) end
  job.rejected:publish(counts.rejected)
  writer:commit()
  return counts, writer.stage and select(2, native.written(writer.stage)) or 0
end

local MOST_ATTEMPTS = 5

---After a deadlock or the like, all that was written has been undone, so the transfer can start again.
---@param job tdetl.Job
---@return tdetl.native.Counts, integer bytes
local function move_rows_persistently(job)
  for attempt = 1, MOST_ATTEMPTS - 1 do
    local ok, result, bytes = pcall(move_rows, job)
    if ok then return result, bytes end
    local err = errors.from(result)
    if not err.passing or job.repeatable == false then error(err) end
    local pause = 0.1 * 3 ^ (attempt - 1) * (1 + math.random())
    log.warn("%s: %s; starting again in %s", job.name, err.message, display.duration(pause))
    loop.sleep(pause)
  end
  return move_rows(job)
end

---@param job tdetl.Job
---@param result tdetl.TransferResult
local function report(job, result)
  local parts = { display.plural(result.rows_written, "row") .. " written to " .. job.to.label }
  if result.rows_filtered > 0 then parts[#parts + 1] = display.count(result.rows_filtered) .. " filtered" end
  if result.rows_rejected > 0 then parts[#parts + 1] = display.count(result.rows_rejected) .. " rejected" end
  log.info(
    "%s: %s (%s, %s, %s rows/s)",
    job.name,
    table.concat(parts, ", "),
    display.bytes(result.bytes),
    display.duration(result.seconds),
    display.count(result.rows_read / result.seconds)
  )
end

---Moves rows from a source to a sink, all or nothing.
---@param given tdetl.TransferOptions
---@return tdetl.TransferResult
function transfer.run(given)
  local job = gate.check(make_job, transfer.rewrite and transfer.rewrite(given) or given)
  local step = { kind = "transfer", label = ("%s -> %s (%s)"):format(job.name, job.to.label, job.mode), writes = true }
  function step.preview()
    local cleanup <close> = loop.cleanup()
    job.cleanup = cleanup
    preview.show(job, prepare(job))
    return result_of()
  end
  return gate.step(step, function()
    if loop.interruption() then error(loop.interruption()) end
    local started = native.now()
    local counts, bytes = move_rows_persistently(job)
    local result = result_of(counts, bytes, native.now() - started)
    step.details = lists.merge(result, { name = job.name })
    report(job, result)
    return result
  end)
end

return transfer
