-- Parses INSERT, UPDATE, DELETE and MERGE, after their first word.
local expressions = require "teradata.sql.parse_expression"
local queries = require "teradata.sql.parse_query"

local parse = {}

local function inserted_value(tokens)
  return tokens:accept("DEFAULT") and { op = "default" } or expressions.expression(tokens)
end

local function at_query(tokens)
  return tokens:at("SELECT") or tokens:at("SEL") or tokens:at("WITH") or expressions.at_subquery(tokens)
end

-- A first list is the values, unless VALUES or a query follows it.
local function insertion(tokens, node)
  if tokens:at("(") and not at_query(tokens) then
    local start = tokens.position
    tokens:skip_group()
    local is_names = tokens:at("VALUES") or at_query(tokens)
    tokens.position = start
    node.names = is_names and tokens:names()
  end
  if at_query(tokens) then
    node.query = queries.nested(tokens)
  else
    tokens:accept("VALUES")
    node.values = tokens:enclosed_list(inserted_value)
  end
  return node
end

function parse.insert(tokens)
  tokens:accept("INTO")
  return insertion(tokens, { kind = "insert", table = tokens:object_name() })
end

local function assignment(tokens)
  local name = tokens:name()
  tokens:expect("=")
  return { name = name, value = inserted_value(tokens) }
end

local function where(tokens)
  if tokens:accept("WHERE") then return expressions.expression(tokens) end
  tokens:accept("ALL")
  return nil
end

function parse.update(tokens)
  local node = { kind = "update", table = tokens:object_name(), alias = tokens:alias() }
  node.from = tokens:accept("FROM") and tokens:list(queries.table_reference) or {}
  tokens:expect("SET")
  node.assignments = tokens:list(assignment)
  node.where = where(tokens)
  node.else_insert = tokens:accept("ELSE INSERT", "ELSE INS") and parse.insert(tokens)
  return node
end

function parse.delete(tokens)
  tokens:accept("FROM")
  local node = { kind = "delete", table = tokens:object_name(), alias = tokens:alias() }
  node.from = tokens:accept("FROM", ",") and tokens:list(queries.table_reference) or {}
  node.where = where(tokens)
  return node
end

local function merge_source(tokens)
  if not tokens:accept("VALUES") then return queries.table_reference(tokens) end
  local items = tokens:enclosed_list(function()
    return { expression = expressions.expression(tokens) }
  end)
  return {
    query = { items = items, from = {} },
    alias = tokens:alias() or tokens:fail("a name"),
    names = tokens:names(),
  }
end

function parse.merge(tokens)
  tokens:accept("INTO")
  local node = { kind = "merge", table = tokens:object_name(), alias = tokens:alias() }
  tokens:expect("USING")
  node.source = merge_source(tokens)
  tokens:expect("ON")
  node.on = expressions.expression(tokens)
  repeat
    if tokens:expect("WHEN MATCHED THEN", "WHEN NOT MATCHED THEN") == "WHEN NOT MATCHED THEN" then
      tokens:expect("INSERT", "INS")
      node.insert = insertion(tokens, {})
      if node.insert.query then tokens:fail("VALUES") end
    elseif tokens:expect("UPDATE SET", "UPD SET", "DELETE") == "DELETE" then
      node.delete = true
    else
      node.assignments = tokens:list(assignment)
    end
  until not tokens:at("WHEN")
  return node
end

return parse
