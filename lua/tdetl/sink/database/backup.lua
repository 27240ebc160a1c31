-- A table that keeps a target's earlier rows.
local Select = require "tdetl.sql.select"
local catalog = require "tdetl.db.catalog"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local mapping = require "tdetl.sink.database.mapping"
local name = require "tdetl.sql.name"

local backup = {}

---@param session tdetl.Session
---@param written string|string[] without a schema, it is beside the target
---@param target tdetl.TableInfo
---@param definition tdetl.Definition the target's
---@return (string|tdetl.Sql)[] ddl, string[] statements that refill it
function backup.plan(session, written, target, definition)
  local dialect, parts = session.dialect, name.parts(written)
  local info = catalog.find(session, #parts == 1 and lists.join({ target.schema }, parts) or parts)
  if info.sql == target.sql or info.view then
    errors.usage("backup must name another table than %s, and not a view", target.label)
  end
  local ddl = { dialect:create_like(info.sql, Select.new { dialect = dialect, table = target }, false) }
  if dialect.create_like_loses_types then
    ddl = dialect:create_sql(info, { columns = definition.columns, indexes = {} })
  end
  if info.exists then
    ddl = lists.map(mapping.new_columns(definition.columns, dialect:definition(session, info)), function(column)
      return dialect:add_column_sql(info, column)
    end)
  end
  local list = dialect:quote_all(lists.pluck(definition.columns, "name"))
  return ddl,
    {
      "DELETE FROM " .. info.sql,
      ("%s %s (%s) SELECT %s FROM %s"):format(dialect.insert, info.sql, list, list, target.sql),
    }
end

return backup
