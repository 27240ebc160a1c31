-- Teradata's table locks as PostgreSQL's, so that readers and writers wait for each other until the transaction ends.
local catalog = require "teradata.server.catalog"
local errors = require "teradata.errors"
local lists = require "teradata.lists"

local locks = {}

local MODES = { READ = "SHARE", SHARE = "SHARE", WRITE = "SHARE ROW EXCLUSIVE", EXCLUSIVE = "ACCESS EXCLUSIVE" }
local CONSTANTS = lists.words "number string bytes parameter typed_literal"

-- The equalities that a condition ANDs together, each as both (a, b) and (b, a).
function locks.equalities(node, found)
  found = found or {}
  if node and node.op == "logic" and (node.symbol == "AND" or #node == 1) then
    for _, operand in ipairs(node) do
      locks.equalities(operand, found)
    end
  elseif node and node.op == "compare" and node.symbol == "=" then
    lists.append(found, { { node[1], node[2] }, { node[2], node[1] } })
  end
  return found
end

-- Whether a condition gives every primary index column a constant, so that a row-hash lock is enough.
function locks.is_single_hash(table_, condition)
  local index, equalities = catalog.primary_index(table_), locks.equalities(condition)
  return index
    and not lists.find(index.columns, function(name)
      return not lists.find(equalities, function(pair)
        local other = pair[2].op == "cast" and pair[2][1] or pair[2]
        return pair[1].op == "column" and lists.same_name(pair[1].name, name) and CONSTANTS[other.op]
      end)
    end)
end

-- The LOCK statements for a statement's prefixes and for `needs`, its list of { table, level }.
function locks.script(session, statement, needs)
  local wanted, dirty, nowait = {}, {}, ""
  for _, lock in ipairs(statement.locks) do
    if lock.row and statement.kind ~= "select" then errors.raise(3778) end
    local object = lock.table
      and not lists.same_name(lock.table.database, "DBC")
      and catalog.object(session, lock.table)
    local is_table = object and object.kind == "table"
    if lock.level == "ACCESS" then dirty[is_table and object.id or "all"] = true end
    if is_table then wanted[#wanted + 1] = { table = object, level = lock.level } end
    if lock.nowait then nowait = " NOWAIT" end
  end
  wanted = lists.filter(lists.append(wanted, needs), function(need)
    return MODES[need.level] and not (need.level == "READ" and (dirty.all or dirty[need.table.id]))
  end)
  -- One order for everyone, strongest lock first, so that taking them cannot deadlock.
  table.sort(wanted, function(a, b)
    return a.table.id < b.table.id or (a.table.id == b.table.id and a.level ~= "READ" and b.level == "READ")
  end)
  if not session.switches.table_locks then return "" end
  return lists.join(wanted, function(need)
    return ("LOCK TABLE %s IN %s MODE%s;"):format(catalog.storage(need.table), MODES[need.level], nowait)
  end, "")
end

return locks
