-- Reads a table or a query into a transfer, on the recipe's own connection.
local Session = require "tdetl.db.session"
local catalog = require "tdetl.db.catalog"
local errors = require "tdetl.errors"
local executor = require "tdetl.executor"
local lists = require "tdetl.lists"
local names = require "tdetl.names"
local native = require "tdetl.native"
local partitions = require "tdetl.source.partitions"
local resources = require "tdetl.resources"
local sessions = require "tdetl.db.sessions"
local statement = require "tdetl.sql.statement"

---@class tdetl.DatabaseReader: tdetl.Reader
---@field session tdetl.Session
---@field select tdetl.Select
---@field job tdetl.Job
---@field partitions? tdetl.Partitions
---@field own_conditions tdetl.Sql[] those that the recipe wrote
---@field interior? tdetl.Sql the rows of an incremental window that tasks may read
local DatabaseReader = {}
DatabaseReader.__index = DatabaseReader

---@param self tdetl.DatabaseReader
local function allow_dirty_reads(self)
  local session, dialect = self.session, self.session.dialect
  if dialect.access_lock then return end
  if not dialect.dirty_read then
    errors.usage('lock = "access" is not known to work on %s; leave it out', dialect.title)
  end
  if #dialect.dirty_read == 0 then return end
  session:exec(dialect.dirty_read[1])
  self.job.cleanup:add(function()
    if not session.broken then session:exec(dialect.dirty_read[2]) end
  end)
end

---@param relation tdetl.Table|tdetl.Query
---@param job tdetl.Job
---@return tdetl.DatabaseReader
function DatabaseReader.open(relation, job)
  local session = sessions.acquire(relation.database, job.cleanup)
  local spare_slots, repeatable = session.dialect.spare_slots, not session.in_transaction
  local self =
    setmetatable({ session = session, job = job, spare_slots = spare_slots, repeatable = repeatable }, DatabaseReader)
  errors.at(relation.declared_at, function()
    local select = relation:compile(session)
    self.select, self.own_conditions = select, select.conditions
    if select.lock then allow_dirty_reads(self) end
    self.columns = session.dialect:describe(session, select)
    if #self.columns == 0 then errors.usage("the query gives no columns") end
    select.names = names.distinct(self.columns)
    self.partitions = partitions.choose(self)
    self.readers = self.partitions and not job.spread and self.partitions.count or 1
    self.estimate = select.limit or (select.table and #select.conditions == 0 and select.table.rows or nil)
  end)
  return self
end

---@param count integer
function DatabaseReader:limit(count)
  self.partitions = nil
  self.select = self.select:with { limit = math.min(count, self.select.limit or count) }
end

function DatabaseReader:explain(show)
  local sql = self.select:sql()
  show(sql.text, sql.values)
  if self.partitions then executor.of(self.job).explain(self, show) end
end

function DatabaseReader:definition()
  return self.select.table and catalog.definition(self.session, self.select.table)
end

function DatabaseReader:is_unique(column)
  local info = self.select.table
  return info ~= nil
    and not info.view
    and lists.find(self.session.dialect:indexes(self.session, info), function(index)
        return index.unique and #index.columns == 1 and index.columns[1] == column.name
      end)
      ~= nil
end

---@param self tdetl.DatabaseReader
local function refuse_unsteady(self)
  local select, shape = self.select, self.select.shape
  if select.limit or (shape and shape.limited) then
    errors.usage(
      "an incremental source cannot have a row limit, as the cursor would pass the rows that it leaves out; remove it"
    )
  end
  if shape and shape.ordered then
    errors.usage(
      "an incremental query cannot end in ORDER BY, as it is read as a derived table; remove it, tdetl needs no order"
    )
  end
  if shape and shape.volatile and self.job.mode ~= "upsert" then
    errors.usage(
      "the query selects %s, which differs in every run, so a row that was loaded could not be recognised; "
        .. "add that column with a filter such as add_time or constant",
      shape.volatile
    )
  end
end

---@param self tdetl.DatabaseReader
---@param window tdetl.Window
---@return tdetl.Sql
local function interior_of(self, window, highest)
  local dialect, first = self.session.dialect, window.columns[1]
  local above, below = window.interior(highest)
  local condition = statement.join("NOT (", dialect:cursor_from(first, below), ")")
  if above then condition = statement.join(condition, " AND ", dialect:cursor_from(first, above, true)) end
  for _, column in ipairs(window.columns) do
    condition = statement.join(condition, (" AND %s IS NOT NULL"):format(dialect:quote(column.name)))
  end
  return statement.join("(", condition, ")")
end

function DatabaseReader:narrow(window)
  refuse_unsteady(self)
  local dialect, first = self.session.dialect, window.columns[1]
  local range = window.bound and dialect:cursor_from(first, window.bound, window.strict)
  if self.job.spread or self:lacks_snapshot() then
    -- Rows that come during the read may be met or missed, so the read stops where the cursor stands now.
    local highest = (range and self.select:where(range) or self.select):with {
      list = ("MAX(%s) AS tdetl_highest"):format(dialect:quote(first.name)),
      order = false,
    }
    local value = self.session:rows(highest:sql(), { typed = true })[1][1]
    local limit = value == native.null and { text = "1 = 0" } or dialect:cursor_until(first, value)
    range = range and statement.join(range, " AND ", limit) or limit
    if self.job.spread then
      self.interior = value == native.null and { text = "(1 = 0)" } or interior_of(self, window, value)
    end
  end
  if not range then return end
  if self.partitions and self.partitions.unasked then
    self.partitions, self.readers = nil, 1 -- each slice would search the cursor's index again
  end
  local definition = self:definition() or { columns = {} }
  for _, column in ipairs(window.columns) do
    if not (names.find(definition.columns, column.name) or {}).not_null then
      range = statement.join(range, (" OR %s IS NULL"):format(dialect:quote(column.name)))
    end
  end
  self.select, self.estimate = self.select:where(statement.join("(", range, ")")), nil
end

---Whether the rows may change while they are read.
---@return boolean
function DatabaseReader:lacks_snapshot()
  local select = self.select
  if self.partitions and not self.session.dialect.share_snapshot then return true end
  return (select.lock ~= nil or (select.shape ~= nil and select.shape.locking ~= ""))
    and not self.session.dialect.always_has_snapshot
end

---Streams the rows of one statement.
---@param stream tdetl.Stream
---@param select tdetl.Select
---@param columns? tdetl.Column[]
---@param remember? integer how many columns of the last row to return
---@return tdetl.native.Fed
function DatabaseReader:feed(stream, select, columns, remember)
  local session, dialect = self.session, self.session.dialect
  columns = columns or self.columns
  local sql = lists.merge(dialect:for_transfer(select, columns), { described = true })
  return session:with_statement(sql, true, function()
    session.handle:plan {
      columns = columns,
      most_rows = self.job.fetch_rows,
      most_bytes = resources.block_bytes(self.readers, dialect.block_is_round_trip),
      refetch = dialect.refetch,
    }
    -- With a reader for each CPU, none is left for a worker to use.
    local helps = dialect.sends_ahead and self.readers >= resources.threads()
    return stream:feed(session.handle, { most_rows = select.limit, remember = remember, helps = helps }, session)
  end)
end

---One more connection to the source, which lasts until `cleanup` closes.
---@param cleanup tdetl.Cleanup
---@return tdetl.Session
function DatabaseReader:connect(cleanup)
  local session, dirty_read = Session.open(self.session.database, "read"), self.session.dialect.dirty_read
  cleanup:add(function()
    self.stuck = self.stuck or session.stuck
    session:close()
  end)
  if self.select.lock and dirty_read and dirty_read[1] then session:exec(dirty_read[1]) end
  return session
end

---For a task: reads one slice on this connection, as of the caller's snapshot.
---@param conditions tdetl.Sql[]
---@param snapshot? string
function DatabaseReader:keep_to(conditions, snapshot)
  self.partitions, self.estimate = nil, nil
  self.select = self.select:with { conditions = lists.join(self.own_conditions, conditions) }
  if snapshot then self.session.dialect:share_snapshot(self.session, snapshot) end
end

---A reader of the rows that meet a condition, on another connection.
---@param session tdetl.Session
---@param condition tdetl.Sql
---@return tdetl.DatabaseReader
function DatabaseReader:slice(session, condition)
  return setmetatable({ session = session, select = self.select:where(condition) }, { __index = self })
end

function DatabaseReader:read(stream)
  if self.partitions then return executor.of(self.job).read(self, stream) end
  self:read_whole(stream)
end

---@param stream tdetl.Stream
function DatabaseReader:read_whole(stream)
  local dialect = self.session.dialect
  if dialect.read then return dialect:read(self, stream) end
  self:feed(stream, self.select)
end

function DatabaseReader:key()
  local info = self.select.table
  local key = info
    and not info.view
    and lists.find(self.session.dialect:indexes(self.session, info), function(index)
      return index.unique
    end)
  return key and key.columns or nil
end

return DatabaseReader
