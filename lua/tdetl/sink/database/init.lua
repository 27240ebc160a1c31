-- Loads a database table in one transaction: directly where a refused row can be undone there, and otherwise,
-- and for an upsert, through a staging table.
local Select = require "tdetl.sql.select"
local catalog = require "tdetl.db.catalog"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local native = require "tdetl.native"
local planning = require "tdetl.sink.database.planning"
local scratch = require "tdetl.db.scratch"
local sessions = require "tdetl.db.sessions"
local shares = require "tdetl.sink.database.shares"
local statement = require "tdetl.sql.statement"

---@class tdetl.LoadTuning what tdetl.copy asks for beyond a transfer's options
---@field whole? boolean a created table keeps the source's constraints and indexes
---@field map? string
---@field staging_database? string
---@field force_staging? boolean
---@field range? any[] with delete = "matching": a predicate for more rows to delete, and its values
---@field merge? boolean an upsert must use MERGE
---@field delete? "others"|"matching" the rows whose key is not staged; or, before a plain insert, those whose key is

---@class tdetl.DatabaseWriter: tdetl.SpreadWriter
---@field job tdetl.Job
---@field session tdetl.Session
---@field target tdetl.TableInfo
---@field definition tdetl.Definition
---@field tuning tdetl.LoadTuning
---@field key? string[]
---@field range? tdetl.Sql the rows that a replace deletes; all when absent
---@field ddl (string|tdetl.Sql)[] changes to tables that exist, each harmless alone
---@field create string[]
---@field create_later string[]
---@field refill_backup string[]
---@field staging? tdetl.Staging
---@field shares? tdetl.Shares
---@field method "insert"|"upsert"|"merge"
---@field deleted? integer
---@field committed? boolean
---@field before_commit { run: fun(session: tdetl.Session), explain?: tdetl.Sql[] }[] in the transaction
local Writer = { batch_bytes = 2 << 20, footprint = 1.5 } -- each batch costs two round trips
Writer.__index = Writer

---@param table_ tdetl.Table
---@param job tdetl.Job
---@param plan tdetl.Plan
---@param reader tdetl.Reader
---@return tdetl.DatabaseWriter
function Writer.new(table_, job, plan, reader)
  if sessions.in_transaction(table_.database) then
    errors.usage(
      "a transfer into %s cannot run inside its :transaction, as it commits on a connection of its own; move it out",
      table_.database.label
    )
  end
  local self ---@type tdetl.DatabaseWriter?
  local session = sessions.for_writing(table_.database, job.cleanup, function()
    return self and self.committed
  end)
  if job.spread and session.file then
    errors.usage(
      "%s is a file, so it cannot be written by several machines; leave out --executor",
      table_.database.label
    )
  end
  self = setmetatable({
    job = job,
    session = session,
    target = catalog.find(session, table_.parts, table_.found and not table_.found.exists),
    tuning = table_.tuning or {},
    ddl = {},
    create = {},
    create_later = {},
    refill_backup = {},
    before_commit = {},
  }, Writer)
  planning.plan(self, table_, plan, reader)
  return self
end

---@param self tdetl.DatabaseWriter
---@return tdetl.Select
local function replaced_rows(self, list)
  return Select.new { dialect = self.session.dialect, table = self.target, list = list, conditions = { self.range } }
end

---The statements that take the old rows out. Joined by OR, their conditions could use no index.
---@param self tdetl.DatabaseWriter
---@return tdetl.Sql[]
local function deletions(self)
  local conditions, delete = { self.range }, self.tuning.delete
  if delete then
    table.insert(conditions, { text = (delete == "others" and "NOT " or "") .. self.staging:has_staged_key() })
  end
  if not self.target.exists or (self.job.mode ~= "replace" and not delete) then return {} end
  local head = "DELETE FROM " .. self.target.sql
  return #conditions == 0 and { { text = head } }
    or lists.map(conditions, function(condition)
      return statement.join(head, " WHERE ", condition)
    end)
end

---@param self tdetl.DatabaseWriter
---@return string?
local function lock_sql(self)
  local lock = self.session.dialect.lock_table
  return lock and self.target.exists and (self.job.mode ~= "append" or self.job.backup) and lock:format(self.target.sql)
    or nil
end

---@param select tdetl.Select
local function has_any(session, select)
  return session:rows(select:with({ list = "1 AS one", limit = 1 }):sql(), { most_rows = 1 })[1] ~= nil
end

---Makes room in the target, inside the transaction.
---@param self tdetl.DatabaseWriter
local function clear_target(self)
  local session, lock = self.session, lock_sql(self)
  if lock then session:exec(lock) end
  -- An empty target has nothing to keep, and the backup may be all that is left of its rows.
  if #self.refill_backup > 0 and has_any(session, replaced_rows(self):with { conditions = {} }) then
    for _, sql in ipairs(self.refill_backup) do
      session:exec(sql)
    end
  end
  self.deleted = 0
  for _, delete in ipairs(deletions(self)) do
    self.deleted = self.deleted + session:exec(delete)
  end
end

---Runs DDL. If another run has just done the same, the transfer starts again and finds it done.
---@param self tdetl.DatabaseWriter
local function run_ddl(self, statements)
  for _, sql in ipairs(statements) do
    local ok, result = pcall(self.session.exec, self.session, sql)
    if not ok then
      local err = errors.from(result)
      err.passing = err.passing or err.exists_already
      error(err)
    end
  end
end

---@param self tdetl.DatabaseWriter
---@param plan? tdetl.Plan
local function load_plan(self, plan)
  local dialect, columns = self.session.dialect, lists.pluck(self.mapping, "to")
  if not self.staging then return dialect:load_plan(self.target, columns, self.session) end
  local number = { kind = "integer", base_type = "int8", name = "tdetl_row" }
  if plan then number = plan:new_column(number, number.name) end
  return dialect:load_plan(self.staging.info, lists.join(columns, { number }), self.session), number.slot
end

---@param self tdetl.DatabaseWriter
---@param plan tdetl.Plan
local function add_loader(self, plan)
  local session, dialect = self.session, self.session.dialect
  local loading, number_slot = load_plan(self, plan)
  if dialect.joins_statements then loading.sql = "RELEASE tdetl_rows; SAVEPOINT tdetl_rows; " .. loading.sql end
  local is_own_table = self.staging ~= nil or not self.target.exists
  -- A row that may be set aside has to be undone alone.
  local joins_batches = self.job.rejected.allowed == 0
    and dialect.tells_refused_line
    and (is_own_table or dialect:tells_refused_line(session, self.target))
  session.handle:plan(loading)
  self.stage = plan:add(native.loader(session.handle, {
    savepoints = dialect.savepoints,
    write_moves_savepoint = dialect.joins_statements,
    joins_batches = joins_batches,
    refusal_codes = dialect.refusal_codes,
    allowed = self.job.rejected.allowed,
    number_slot = number_slot,
  }))
end

function Writer:open(plan)
  local session, dialect, staging = self.session, self.session.dialect, self.staging
  if self.job.spread then self.shares = shares.plan(self) end
  self.job.cleanup:add(function()
    session:rollback()
  end)
  run_ddl(self, self.ddl)
  if dialect.transactional_ddl then
    if staging and not staging.info.temporary then scratch.remove_leftovers(session, staging.info.schema) end
    session:begin()
  end
  run_ddl(self, self.create)
  if staging then scratch.create(session, staging.info, staging:create_sql(), self.job.cleanup) end
  if dialect.savepoints and not session.in_transaction then session:begin() end
  if not staging then clear_target(self) end
  add_loader(self, plan)
end

function Writer:share()
  return self.shares
end

function Writer:open_share(plan, share, tag)
  shares.create(self, share, tag)
  if self.session.dialect.savepoints then self.session:begin() end
  add_loader(self, plan)
end

function Writer:close_share()
  if self.session.in_transaction then self.session:commit() end
end

function Writer:gather(reports, own)
  shares.gather(self, reports, own.read)
end

function Writer:flush()
  self.session:finish()
end

function Writer:has_rows()
  if self.deleted then return self.deleted > 0 end
  return self.target.exists and has_any(self.session, replaced_rows(self))
end

---@param self tdetl.DatabaseWriter
---@return integer
local function apply_staging(self, last_row)
  local session, staging = self.session, self.staging --[[@as tdetl.Staging]]
  staging:count_rows(self.job.rejected.allowed + 1)
  function staging.begin()
    if not session.in_transaction then session:begin() end
    clear_target(self)
  end
  staging:apply(self.method, last_row)
  return staging.rows
end

function Writer:confirm(counts)
  local session = self.session
  local written = self.staging and apply_staging(self, counts.read) or native.written(self.stage)
  -- A row outside the range would be loaded again by every repeat.
  local inside = self.range
    and self.job.mode == "replace"
    and session:value(replaced_rows(self, session.dialect.count):sql())
  if inside and inside < written then
    errors.data(
      "%d of the %d rows do not match replace_where; give the source the same condition",
      written - inside,
      written
    )
  end
  run_ddl(self, self.create_later)
  return written
end

function Writer:commit()
  for _, action in ipairs(self.before_commit) do
    action.run(self.session)
  end
  self.session:commit()
  self.committed = true
end

function Writer:explain(show)
  local dialect, staging, loading = self.session.dialect, self.staging, load_plan(self)
  local load = { loading.sql .. (loading.row_sql and loading.row_sql .. ", ..." or "") }
  local clear = lists.join({ lock_sql(self) }, self.refill_backup, deletions(self))
  local prepare = lists.join(self.create, { staging and staging:create_sql() })
  local work = staging
      and lists.join(load, not dialect.savepoints and { "BEGIN" } or nil, clear, staging:statements(self.method))
    or lists.join(clear, load)
  local begin = dialect.savepoints and { "BEGIN" } or nil
  local opening = dialect.transactional_ddl and lists.join(begin, prepare) or lists.join(prepare, begin)
  for _, sql in
    ipairs(
      lists.join(
        self.ddl,
        opening,
        work,
        self.create_later,
        lists.join(table.unpack(lists.pluck(self.before_commit, "explain"))),
        { "COMMIT" },
        { staging and "DROP TABLE " .. staging.info.sql }
      )
    )
  do
    show(sql.text or sql, sql.values)
  end
end

return Writer
