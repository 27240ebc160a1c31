-- Parses SELECT. A query is a select { items, from, ... } or a set operation { operator, left, right }.
local errors = require "teradata.errors"
local expressions = require "teradata.sql.parse_expression"

local parse = {}

local function table_primary(tokens)
  if not tokens:at("(") then return { table = tokens:object_name(), alias = tokens:alias() } end
  if not expressions.at_subquery(tokens) and not tokens:at("( ( SELECT") then
    return tokens:enclosed(parse.table_reference)
  end
  local derived = { query = tokens:enclosed(parse.nested) }
  derived.alias = tokens:alias() or errors.raise(3707, "a name for the derived table")
  derived.names = tokens:at("(") and tokens:names()
  return derived
end

local JOINS = { "JOIN", "INNER JOIN", "CROSS JOIN" }
for _, side in ipairs { "LEFT", "RIGHT", "FULL" } do
  JOINS[#JOINS + 1] = side .. " JOIN"
  JOINS[#JOINS + 1] = side .. " OUTER JOIN"
end

function parse.table_reference(tokens)
  local node = table_primary(tokens)
  while true do
    local join = tokens:accept(table.unpack(JOINS))
    if not join then return node end
    node = { join = join, left = node, right = table_primary(tokens) }
    node.on = join ~= "CROSS JOIN" and tokens:expect("ON") and expressions.expression(tokens)
  end
end

local function select_item(tokens)
  if tokens:accept("*") then return { expression = { op = "star" } } end
  local source, expression = tokens:captured(expressions.expression)
  return { expression = expression, source = source, alias = tokens:alias() }
end

local function list_of(parse_item)
  return function(tokens)
    return tokens:list(parse_item)
  end
end

local function count(tokens)
  return tonumber(tokens:take("number"))
end

-- Teradata takes these in any order.
local CLAUSES = {
  ["WHERE"] = { "where", expressions.expression },
  ["GROUP BY"] = { "group", list_of(expressions.expression) },
  ["HAVING"] = { "having", expressions.expression },
  ["QUALIFY"] = { "qualify", expressions.expression },
  ["SAMPLE"] = { "sample", count },
  ["ORDER BY"] = { "order", list_of(expressions.order_item) },
}

local function select(tokens)
  if tokens:at("(") then return tokens:enclosed(parse.nested) end
  tokens:expect("SELECT", "SEL")
  local node = { distinct = tokens:accept("DISTINCT", "ALL") == "DISTINCT" }
  node.top = tokens:accept("TOP") and tokens:integer()
  if node.top and tokens:accept("PERCENT", "WITH TIES") then errors.raise_unimplemented("TOP with PERCENT or TIES") end
  node.distinct = node.distinct or tokens:accept("DISTINCT")
  node.items = tokens:list(select_item)
  node.from = tokens:accept("FROM") and tokens:list(parse.table_reference) or {}
  while true do
    local clause = CLAUSES[tokens:accept("WHERE", "GROUP BY", "HAVING", "QUALIFY", "SAMPLE", "ORDER BY")]
    if not clause then break end
    if node[clause[1]] then errors.raise(3706, "a clause is repeated") end
    node[clause[1]] = clause[2](tokens)
  end
  if node.top and (node.distinct or node.qualify or node.sample) then
    errors.raise(6916, "with DISTINCT, QUALIFY or SAMPLE")
  end
  return node
end

local function set_operations(operand, ...)
  local operators = { ... }
  return function(tokens)
    local node = operand(tokens)
    while true do
      local operator = tokens:accept(table.unpack(operators))
      if not operator then return node end
      if node.order then errors.raise(3706, "ORDER BY must follow the last SELECT") end
      node = { operator = operator == "MINUS" and "EXCEPT" or operator, left = node, all = tokens:accept("ALL") }
      node.right = operand(tokens)
      node.order = node.right.order or tokens:accept("ORDER BY") and tokens:list(expressions.order_item)
      node.right.order = nil
      if node.left.top or node.right.top then errors.raise(6916, "in a query connected by set operators") end
      if node.left.sample or node.right.sample then errors.raise(5475) end
    end
  end
end

local query_body = set_operations(set_operations(select, "INTERSECT"), "UNION", "EXCEPT", "MINUS")

local function common_table(tokens)
  if tokens:at("RECURSIVE") then errors.raise_unimplemented("WITH RECURSIVE") end
  local node = { name = tokens:name(), names = tokens:at("(") and tokens:names() }
  tokens:expect("AS")
  node.query = tokens:enclosed(parse.nested)
  return node
end

function parse.query(tokens)
  local with = tokens:accept("WITH") and tokens:list(common_table)
  local node = query_body(tokens)
  node.with = with or node.with
  return node
end

-- A query inside another statement.
function parse.nested(tokens)
  local node = parse.query(tokens)
  if node.order and not node.top then errors.raise(3706, "ORDER BY is not allowed in subqueries") end
  return node
end

function parse.locks(tokens)
  local locks = {}
  while tokens:accept("LOCKING", "LOCK") do
    local scope = tokens:accept("ROW", "TABLE", "VIEW", "DATABASE")
    local lock = { row = scope == "ROW" }
    if scope == "DATABASE" then
      lock.database = tokens:name()
    elseif not lock.row then
      lock.table = tokens:object_name()
    end
    tokens:accept("FOR", "IN")
    lock.level = tokens:expect("ACCESS", "READ", "SHARE", "WRITE", "EXCLUSIVE")
    tokens:accept("MODE")
    lock.nowait = tokens:accept("NOWAIT")
    locks[#locks + 1] = lock
  end
  return locks
end

return parse
