-- COLLECT, SHOW and DROP STATISTICS. A statistic is { columns, name, rows, distinct }; the summary has no columns.
local catalog = require "teradata.server.catalog"
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local show = require "teradata.server.show"
local storage = require "teradata.server.storage"
local types = require "teradata.types"
local values = require "teradata.sql.values"

local statistics = {}

local function key_of(statistic)
  return table.concat(statistic.columns, "\n"):lower()
end

local function same_columns(list, wanted)
  return lists.find(list, function(statistic)
    return key_of(statistic) == key_of(wanted)
  end)
end

local function columns_of(table_, statistic)
  local names = lists.filter(statistic.columns, function(name)
    return name ~= "PARTITION"
  end)
  return lists.map(names, function(name)
    local column = lists.named(storage.columns(table_), name) or errors.raise(5628, name)
    if types.of(column.type).lob or types.family(column.type) == "period" then errors.raise(5690) end
    return column
  end)
end

local function measure(session, table_, statistic)
  local sql = "SELECT count(*), count(DISTINCT %s) FROM %s"
  local counts =
    session.postgres:script(sql:format(values.digest(columns_of(table_, statistic)), catalog.storage(table_)))[1]
  return { rows = math.tointeger(counts[1]), distinct = math.tointeger(counts[2]) }
end

-- Reads back what show_statistics wrote: the last two numbers.
local function replayed(tokens)
  local numbers = lists.filter(tokens, function(token)
    return token.kind == "number"
  end)
  if #numbers < 2 then errors.raise(3706, "the statistics' VALUES are incomplete") end
  return { distinct = math.tointeger(numbers[#numbers - 1].text), rows = math.tointeger(numbers[#numbers].text) }
end

local function defined(table_)
  if #table_.statistics == 0 then errors.raise(3624) end
  return table_.statistics
end

function statistics.collect(session, node)
  local table_ = catalog.table(session, node.table)
  local source = node.source and catalog.table(session, node.source)
  if source and node.using then errors.raise(3706, "USING cannot be combined with FROM") end
  local targets = node.targets or node.summary and { { columns = {} } } or defined(source or table_)
  for _, target in ipairs(lists.with(targets, {})) do
    columns_of(table_, target)
    local numbers = node.values and replayed(node.values)
      or source and (same_columns(source.statistics, target) or errors.raise(3624))
      or measure(session, table_, target)
    local _, position = same_columns(table_.statistics, target)
    table_.statistics[position or #table_.statistics + 1] =
      lists.with(target, { rows = numbers.rows, distinct = numbers.distinct })
  end
  catalog.save(session, table_)
end

function statistics.drop_statistics(session, node)
  local table_ = catalog.table(session, node.table)
  defined(table_)
  catalog.save(session, lists.with(table_, { statistics = {} }))
end

local function target_text(statistic)
  local columns = lists.join(statistic.columns, function(name)
    return name == "PARTITION" and name or show.name(name)
  end, ",")
  return ("            COLUMN ( %s )%s"):format(columns, statistic.name and " AS " .. show.name(statistic.name) or "")
end

function statistics.show_statistics(session, node)
  local table_, lines = catalog.table(session, node.table), {}
  local on = ("                ON %s.%s"):format(show.quoted(table_.database), show.quoted(table_.name))
  for _, statistic in ipairs(defined(table_)) do
    local is_summary = #statistic.columns == 0
    lists.append(
      lines,
      is_summary and { "COLLECT SUMMARY STATISTICS" } or { "COLLECT STATISTICS", target_text(statistic) }
    )
    lists.append(lines, not node.values and { on .. ";" } or {
      on,
      "            VALUES",
      "(",
      " /** SummaryInfo **/",
      " /* TimeStamp             */ TIMESTAMP '2024-01-01 00:00:00-00:00',",
      " /* Version               */ 6,",
      (" /* DBSVersion            */ '%s',"):format(session.switches.version),
      (" /* NumOfDistinctVals     */ %d,"):format(statistic.distinct),
      (" /* NumOfRows             */ %d"):format(statistic.rows),
      ");",
    })
  end
  return show.result(session, lines)
end

return statistics
