-- Reads an object or a query into a transfer, through the API that suits it.
local Bulk = require "tdetl.salesforce.bulk"
local FileReader = require "tdetl.source.file"
local Rest = require "tdetl.salesforce.rest"
local Schema = require "tdetl.salesforce.schema"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local literals = require "tdetl.salesforce.literals"
local log = require "tdetl.log"
local pages = require "tdetl.salesforce.pages"
local time = require "tdetl.value.time"
local values = require "tdetl.value"

---@class tdetl.SalesforceRead what either API is asked for
---@field label string
---@field soql tdetl.Soql
---@field operation "query"|"queryAll"
---@field columns tdetl.SalesforceColumn[] with their slots
---@field has_ordered_ids boolean
---@field page_rows integer

---@class tdetl.SalesforceReader: tdetl.Reader
---@field columns tdetl.SalesforceColumn[]
---@field api tdetl.SalesforceApi
---@field source tdetl.SalesforceSource
---@field soql tdetl.Soql
---@field schema tdetl.SalesforceSchema
---@field checks tdetl.native.Stage[]
---@field job tdetl.Job
---@field pager? tdetl.SalesforcePager
---@field most_rows? integer a limit that tdetl keeps itself, as Bulk takes none
local Reader = {}
Reader.__index = Reader

-- Up to one REST page, a job costs more time and calls than it saves.
local MOST_REST_ROWS = 2000
local NEVER_NULL = lists.set { "SystemModstamp", "LastModifiedDate", "CreatedDate" }

---Why Bulk cannot run the query, if it cannot.
---@param self tdetl.SalesforceReader
---@return string?
local function bulk_obstacle(self)
  local soql = self.soql
  local clause = soql.group and "GROUP BY" or soql.order and "ORDER BY" or soql.offset and "OFFSET"
  return lists.pluck(self.columns, "rest_only")[1] or clause and "the query has " .. clause or nil
end

---@param self tdetl.SalesforceReader
local function check_route(self)
  local wanted = self.source.settings.api
  local obstacle = bulk_obstacle(self)
  if wanted == "bulk" and obstacle then errors.usage('api = "bulk" cannot be used, as %s', obstacle) end
  if (wanted == "rest" or obstacle) and not Rest.fits(self.soql) then
    errors.usage(
      "the query is too long for a URL, and Bulk cannot take it, as %s; select fewer fields",
      obstacle or 'api is "rest"'
    )
  end
end

---@param source tdetl.SalesforceSource
---@param job tdetl.Job
---@return tdetl.SalesforceReader
function Reader.open(source, job)
  local schema = Schema.new(source.api, source.settings.decimals == "declared")
  local self = setmetatable({ api = source.api, source = source, schema = schema, job = job }, Reader)
  errors.at(source.declared_at, function()
    self.columns = schema:columns(source.soql)
    self.soql = source.soql:changed { list = lists.pluck(self.columns, "expression") }
    check_route(self)
  end)
  self.spare_slots = #self.columns
  self.checks = lists.map(FileReader.with_slots(self.columns), function(column)
    return column.precision and values.enforcer(column) or nil
  end)
  return self
end

---@param self tdetl.SalesforceReader
local function operation(self)
  return self.source.settings.deleted and "queryAll" or "query"
end

---@param self tdetl.SalesforceReader
---@return "rest"|"bulk"
local function choose_route(self)
  local wanted, soql = self.source.settings.api, self.soql
  if not Rest.fits(soql) then return "bulk" end
  if bulk_obstacle(self) or (soql.limit and (wanted == "auto" or soql.limit <= MOST_REST_ROWS)) then return "rest" end
  if wanted ~= "auto" then return wanted == "bulk" and "bulk" or "rest" end
  local counted = self.api:call(operation(self), {
    params = { q = soql:changed({ list = { "COUNT()" } }):text() },
    fine = lists.set { "QUERY_TIMEOUT", "OPERATION_TOO_LARGE" },
  })
  self.estimate = counted and counted.totalSize
  return self.estimate and self.estimate <= MOST_REST_ROWS and "rest" or "bulk"
end

---@param count integer
function Reader:limit(count)
  self.soql = self.soql:changed { limit = math.min(count, self.soql.limit or count) }
end

---Asks only for the records that an incremental load may want.
---@param window tdetl.Window
function Reader:narrow(window)
  local soql, first = self.soql, window.columns[1] --[[@as tdetl.SalesforceColumn]]
  if soql.limit or soql.offset or Schema.aggregates(soql) then
    errors.usage "incremental cannot be used with a limit, an offset or aggregates, as it would pass over records"
  end
  if not (first.field and first.field.filterable) then return end
  local range, bound = {}, window.bound
  if bound then
    local as_time = first.kind == "date" and time.date or first.kind == "timestamptz" and time.timestamp
    range[1] = first.expression .. " >= " .. literals.of(as_time and as_time(bound.text) or bound, ">=")
  end
  -- A read is no snapshot. A change that it met late would move the checkpoint past one that it missed early.
  if first.kind == "timestamptz" then
    range[#range + 1] = first.expression .. " <= " .. literals.of(time.timestamp(self.api.org_time or os.time()))
  end
  if #range == 0 then return end
  local nulls = lists.map(window.columns --[[@as tdetl.SalesforceColumn[] ]], function(column)
    return not NEVER_NULL[column.expression] and column.expression .. " = null" or nil
  end)
  local inside = table.concat(range, " AND ")
  self.soql = soql:where(nulls[1] and ("(%s) OR %s"):format(inside, table.concat(nulls, " OR ")) or inside)
end

function Reader:explain(show)
  show(self.soql:text())
end

function Reader:key()
  return lists.set(self.soql.list).Id and { "Id" } or nil
end

---@param self tdetl.SalesforceReader
---@return tdetl.SalesforceRead
local function read_of(self)
  local id = lists.find(self.schema:describe(self.soql.object).fields, function(field)
    return field.name == "Id"
  end)
  return {
    label = self.source.label,
    soql = self.soql,
    operation = operation(self),
    columns = lists.map(FileReader.with_slots(self.columns), function(column, index)
      return lists.merge(column, { scale = self.columns[index].padding })
    end),
    has_ordered_ids = id and id.sortable and id.filterable and not Schema.aggregates(self.soql) or false,
    page_rows = self.source.settings.page_rows,
  }
end

---@param self tdetl.SalesforceReader
---@return tdetl.SalesforcePager
local function open_pager(self)
  local read = read_of(self)
  if choose_route(self) == "bulk" then
    local bulk, refusal = Bulk.run(self.api, read, self.job.cleanup)
    if bulk then
      self.estimate, self.most_rows = self.soql.limit or bulk.job.numberRecordsProcessed, self.soql.limit
      return bulk
    end
    if self.source.settings.api == "bulk" or not Rest.fits(self.soql) then error(refusal) end
    log.info("%s: Bulk API 2.0 does not serve this object, so it is read through REST", read.label)
  end
  return Rest.new(self.api, read)
end

---A Bulk job may take hours, so it is waited for before the target's transaction begins.
function Reader:prepare()
  self.pager = errors.at(self.source.declared_at, function()
    return open_pager(self)
  end)
end

function Reader:read(stream)
  if not self.pager then self:prepare() end
  pages.feed(stream, self.pager, { label = self.source.label, most_rows = self.most_rows, checks = self.checks })
end

return Reader
