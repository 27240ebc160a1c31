-- What a load will do, decided before anything is written: the table's shape, the key, the method and any staging.
local Staging = require "tdetl.sink.database.staging"
local backup = require "tdetl.sink.database.backup"
local design = require "tdetl.sink.database.design"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local mapping = require "tdetl.sink.database.mapping"
local names = require "tdetl.names"
local statement = require "tdetl.sql.statement"

local planning = {}

---@param self tdetl.DatabaseWriter
---@param columns tdetl.Column[]
---@return string[]?
local function choose_key(self, columns, indexes, reader)
  if self.job.mode ~= "upsert" then return nil end
  local own = lists.find(indexes, function(index)
    return index.unique
      and not lists.find(index.columns, function(name)
        return not names.find(columns, name)
      end)
  end)
  local key = self.job.key or own and own.columns or reader.key and reader:key()
  return key
    or errors.usage(
      "an upsert needs to know which columns identify a row, and %s has no primary key or unique index; "
        .. 'add key = { "id" }',
      self.target.label
    )
end

---@param self tdetl.DatabaseWriter
---@param plan tdetl.Plan
---@param reader tdetl.Reader
local function plan_new_table(self, plan, reader)
  design.check_name(self.session, self.target.name)
  self.key = design.spelt_as(plan.columns, choose_key(self, plan.columns, {}, reader))
  local source = reader.definition and reader:definition()
  self.definition =
    design.table(self.session, plan.columns, { source = source, whole = self.tuning.whole, key = self.key })
  self.definition.map = self.tuning.map
  self.create, self.create_later = self.session.dialect:create_sql(self.target, self.definition)
  -- An index that is built last cannot name a row that it refuses, and outside a transaction may never be built.
  if self.key or self.job.rejects or not self.session.dialect.transactional_ddl then
    self.create, self.create_later = lists.join(self.create, self.create_later), {}
  end
end

---@param self tdetl.DatabaseWriter
---@param plan tdetl.Plan
---@param reader tdetl.Reader
local function plan_existing_table(self, plan, reader, add_columns)
  local session, dialect, target = self.session, self.session.dialect, self.target
  if target.view then errors.usage("%s is a view; load the table under it", target.label) end
  if dialect.check_target then dialect:check_target(session, target) end
  local deletes = self.job.mode == "replace" or self.tuning.delete
  local dependent = deletes and dialect.cascades and dialect:cascades(session, target)
  if dependent then
    errors.usage(
      'deleting the rows of %s would also delete or change rows of %s, through its foreign key; use mode = "upsert"',
      target.label,
      dependent
    )
  end

  local definition = dialect:definition(session, target) --[[@as tdetl.Definition]]
  local missing = mapping.new_columns(plan.columns, definition)
  local added = #missing > 0
      and design.table(session, missing, { source = reader.definition and reader:definition() }).columns
    or {}
  for _, column in ipairs(added) do
    local sql = dialect:add_column_sql(target, column)
    if not add_columns then
      errors.usage(
        '%s has no column "%s"%s\nTo add it, set new_columns = "add", or run: %s',
        target.label,
        column.name,
        names.suggest(column.name, lists.pluck(definition.columns, "name")),
        sql
      )
    end
    table.insert(self.ddl, sql)
    table.insert(definition.columns, column)
  end
  if self.job.backup then
    local ddl
    ddl, self.refill_backup = backup.plan(session, self.job.backup, target, definition)
    self.ddl = lists.join(self.ddl, ddl)
  end
  self.definition = definition
  self.key = design.spelt_as(definition.columns, choose_key(self, plan.columns, definition.indexes, reader))
end

---@param self tdetl.DatabaseWriter
local function choose_method(self)
  local dialect = self.session.dialect
  if not self.key or self.tuning.delete == "matching" then return "insert" end
  if not (self.tuning.merge or (dialect.prefers_merge and dialect:prefers_merge(self.session, self.target))) then
    return "upsert"
  end
  local obstacle = not dialect.why_not_merge and dialect.title .. " has none"
    or dialect:why_not_merge(self.session, self.definition, self.key)
  if obstacle and self.tuning.merge then errors.usage("MERGE cannot be used on %s: %s", self.target.label, obstacle) end
  return obstacle and "upsert" or "merge"
end

---@param self tdetl.DatabaseWriter
---@param reader tdetl.Reader
local function plan_staging(self, reader)
  local session, tuning = self.session, self.tuning
  -- SQLite cannot write much to a file while another connection reads it.
  local shares_file = session.file and reader.session and reader.session.file == session.file
  local is_forced = self.job.spread or (tuning.force_staging and self.target.exists)
  if not (self.key or shares_file or not session.dialect.savepoints or is_forced) then return end
  local column_names = lists.pluck(lists.pluck(self.mapping, "to"), "name")
  local database = tuning.staging_database or session.database.settings.staging_database
  self.staging = Staging.new(session, self.target, column_names, self.key, database)
  self.staging.key_columns = self.key
    and lists.map(self.key, function(name)
      return names.find(self.definition.columns, name)
    end)
  local unique = lists.find(self.definition.indexes, function(index)
    return index.unique
  end)
  self.staging.shown = lists.filter(self.key or unique and unique.columns or {}, function(name)
    return lists.set(column_names)[name]
  end)
  self.staging.on_refusal = function(row, reason)
    self.job.rejected:refuse_late(row, reason)
  end
  self.refuses_late = true
end

---Fills in a writer that has its job, session and target.
---@param self tdetl.DatabaseWriter
---@param table_ tdetl.Table
---@param plan tdetl.Plan
---@param reader tdetl.Reader
function planning.plan(self, table_, plan, reader)
  local job, session = self.job, self.session
  self.creates_target = not self.target.exists
  if self.target.exists then
    plan_existing_table(self, plan, reader, (job.new_columns or table_.settings.new_columns) == "add")
  else
    plan_new_table(self, plan, reader)
  end
  local where = job.replace_where or self.tuning.range
  self.range = where and statement.listed_predicate(where, session.dialect)
  self.mapping = mapping.plan(plan, self.definition, self.key)
  self.method = choose_method(self)
  plan_staging(self, reader)
end

return planning
