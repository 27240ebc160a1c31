-- Parses an expression into nodes { op, ... }. Operands are the node's list items.
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local parse_type = require "teradata.sql.parse_type"

local parse = {}

local NILADIC = lists.words "DATABASE USER CURRENT_USER SESSION DATE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP"
local COMPARISONS = { ["^="] = "<>", EQ = "=", NE = "<>", LT = "<", LE = "<=", GT = ">", GE = ">=" }
for symbol in pairs(lists.words "= <> < <= > >=") do
  COMPARISONS[symbol] = symbol
end

-- Queries and expressions contain each other, so one of the two modules is loaded late.
local function subquery(tokens)
  return tokens:enclosed(require("teradata.sql.parse_query").nested)
end

function parse.at_subquery(tokens)
  return tokens:at("( SELECT")
    or tokens:at("( SEL")
    or tokens:at("( WITH")
    or tokens:at("( LOCKING")
    or tokens:at("( LOCK")
end

-- The phrases that can follow a type, or stand in parentheses after a value. Returns whether it found one.
function parse.attribute(tokens, into)
  if tokens:accept("TITLE") then
    into.title = tokens:take("string")
  elseif tokens:accept("FORMAT") then
    into.format = tokens:take("string")
  elseif tokens:accept("NOT CASESPECIFIC", "NOT CS") then
    into.case_specific = false
  elseif tokens:accept("CASESPECIFIC", "CS") then
    into.case_specific = true
  elseif tokens:accept("UPPERCASE", "UC") then
    into.uppercase = true
  else
    return false
  end
  return true
end

local function cast_target(tokens, operand)
  local node = { op = "cast", operand }
  local first = tokens.position
  repeat
    local type = parse_type.optional(tokens)
    node.type = type or node.type
  until not (type or parse.attribute(tokens, node) or (tokens.position > first and tokens:accept(",")))
  return tokens.position > first and node or nil
end

local function case(tokens)
  local subject = not tokens:at("WHEN") and parse.expression(tokens)
  local node = { op = "case", conditions = {} }
  tokens:expect("WHEN")
  repeat
    local condition = parse.expression(tokens)
    node.conditions[#node + 1] = subject and { op = "compare", symbol = "=", subject, condition } or condition
    tokens:expect("THEN")
    node[#node + 1] = parse.expression(tokens)
  until not tokens:accept("WHEN")
  node[#node + 1] = tokens:accept("ELSE") and parse.expression(tokens) or { op = "null" }
  tokens:expect("END")
  return node
end

function parse.order_item(tokens)
  local item = { expression = parse.expression(tokens), descending = tokens:accept("ASC", "DESC") == "DESC" }
  item.nulls = tokens:accept("NULLS FIRST", "NULLS LAST")
  return item
end

local function window(tokens)
  local over = {
    partition = tokens:accept("PARTITION BY") and tokens:list(parse.expression) or {},
    order = tokens:accept("ORDER BY") and tokens:list(parse.order_item) or {},
  }
  over.frame = tokens:at("ROWS")
    and tokens:captured(function()
      while tokens:accept("ROWS", "BETWEEN", "AND", "UNBOUNDED", "PRECEDING", "FOLLOWING", "CURRENT ROW") do
        if tokens:peek().kind == "number" then tokens:next() end
      end
    end)
  return over
end

-- Functions whose arguments are not a plain list.
local SPECIAL_ARGUMENTS = {
  CAST = function(tokens)
    local operand = parse.expression(tokens)
    tokens:expect("AS")
    return cast_target(tokens, operand) or tokens:fail("a data type")
  end,
  EXTRACT = function(tokens)
    local field = tokens:expect("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
    tokens:expect("FROM")
    return { op = "call", name = "EXTRACT", field = field, parse.expression(tokens) }
  end,
  POSITION = function(tokens)
    local needle = parse.value(tokens)
    tokens:expect("IN")
    return { op = "call", name = "INDEX", parse.value(tokens), needle }
  end,
  SUBSTRING = function(tokens)
    local node = { op = "call", name = "SUBSTR", parse.value(tokens) }
    while tokens:accept("FROM", "FOR", ",") do
      node[#node + 1] = parse.value(tokens)
    end
    return node
  end,
  TRANSLATE = function(tokens)
    local node = { op = "call", name = "TRANSLATE", parse.value(tokens) }
    tokens:expect("USING")
    node.to_latin = tokens:expect("UNICODE_TO_LATIN", "LATIN_TO_UNICODE") == "UNICODE_TO_LATIN"
    node.substitute = tokens:accept("WITH ERROR") ~= nil
    return node
  end,
  TRIM = function(tokens)
    local side = tokens:accept("LEADING", "TRAILING", "BOTH")
    local node = { op = "call", name = side == "LEADING" and "LTRIM" or side == "TRAILING" and "RTRIM" or "TRIM" }
    if not tokens:at("FROM") then node[1] = parse.value(tokens) end
    if tokens:accept("FROM") then table.insert(node, 1, parse.value(tokens)) end
    return node
  end,
}

local function call(tokens)
  local name = tokens:next().key
  if SPECIAL_ARGUMENTS[name] then return tokens:enclosed(SPECIAL_ARGUMENTS[name]) end
  tokens:expect("(")
  local node = { op = "call", name = name, distinct = tokens:accept("DISTINCT", "ALL") == "DISTINCT" }
  node.star = name == "COUNT" and tokens:accept("*")
  if not tokens:at(")") then lists.append(node, tokens:list(parse.expression)) end
  tokens:expect(")")
  node.over = tokens:accept("OVER") and tokens:enclosed(window)
  return node
end

local function typed_literal(tokens)
  local keyword = tokens:next().key
  local negative = tokens:accept("-")
  local node = { op = "typed_literal", keyword = keyword, text = (negative or "") .. tokens:take("string") }
  if keyword == "INTERVAL" then node.type = parse_type.interval(tokens) end
  return node
end

local function column(tokens)
  local parts = { tokens:name() }
  while tokens:accept(".") do
    if tokens:accept("*") then return { op = "star", table = parts[#parts], database = parts[#parts - 1] } end
    parts[#parts + 1] = tokens:name()
  end
  if #parts > 3 then errors.raise(3706, "a name has too many parts") end
  return { op = "column", name = parts[#parts], table = parts[#parts - 1], database = parts[#parts - 2] }
end

-- Tells `price (INTEGER)` from a function call.
local function at_converted_column(tokens)
  if not tokens:at_name() or tokens:peek(2).key == "PERIOD" then return false end
  local start = tokens.position
  tokens.position = start + 2
  local parsed, target = pcall(cast_target, tokens)
  local converted = parsed and target and tokens:at(")")
  tokens.position = start
  return converted
end

local TYPED_LITERALS = lists.words "DATE TIME TIMESTAMP INTERVAL PERIOD"

local function primary(tokens)
  local token, following = tokens:peek(), tokens:peek(1)
  if token.kind == "number" or token.kind == "string" or token.kind == "bytes" then
    return { op = token.kind, text = tokens:next().text }
  elseif tokens:accept("?") then
    tokens.parameters = tokens.parameters + 1
    return { op = "parameter", number = tokens.parameters }
  elseif tokens:accept("NULL") then
    return { op = "null" }
  elseif tokens:accept("CASE") then
    return case(tokens)
  elseif tokens:accept("NEW JSON") then
    return { op = "cast", type = { code = "JN" }, tokens:enclosed(parse.value) }
  elseif tokens:accept("CREATEXML") then
    return { op = "cast", type = { code = "XM" }, tokens:enclosed(parse.value) }
  elseif tokens:accept("EXISTS") then
    return { op = "exists", query = subquery(tokens) }
  elseif parse.at_subquery(tokens) then
    return { op = "scalar", query = subquery(tokens) }
  elseif tokens:at("(") then
    local items = tokens:enclosed_list(parse.expression)
    return #items == 1 and items[1] or lists.with(items, { op = "row" })
  elseif TYPED_LITERALS[token.key] and following.kind == "string" or tokens:at("INTERVAL -") then
    return typed_literal(tokens)
  elseif NILADIC[token.key] then
    local node = { op = "call", name = tokens:next().key }
    if following.key == "(" and tokens:peek(1).kind == "number" then node.digits = tokens:enclosed(tokens.integer) end
    return node
  elseif token.kind == "word" and following.key == "(" and not at_converted_column(tokens) then
    return call(tokens)
  end
  return column(tokens)
end

local function unary(tokens)
  local is_negative = tokens:accept("-", "+") == "-"
  if is_negative and tokens:peek().kind ~= "number" then return { op = "negate", unary(tokens) } end
  local node = primary(tokens)
  if is_negative then node = { op = "negate", node } end
  -- Teradata's own conversion syntax: value (INTEGER), value (NOT CASESPECIFIC), value (TITLE 'x')
  while tokens:accept("(") do
    node = cast_target(tokens, node) or tokens:fail("a data type or attribute")
    tokens:expect(")")
  end
  return node
end

local function left_associative(operand, op, ...)
  local symbols = { ... }
  return function(tokens)
    local node = operand(tokens)
    while true do
      local symbol = tokens:accept(table.unpack(symbols))
      if not symbol then return node end
      node = { op = op, symbol = symbol, node, operand(tokens) }
    end
  end
end

local power = left_associative(unary, "arithmetic", "**")
local product = left_associative(power, "arithmetic", "*", "/", "MOD")
parse.value = left_associative(left_associative(product, "arithmetic", "+", "-"), "concatenate", "||")

local function membership(tokens, left)
  if parse.at_subquery(tokens) then return { op = "in_query", query = subquery(tokens), left } end
  local node = { op = "logic", symbol = "OR" }
  for index, item in ipairs(tokens:enclosed_list(parse.value)) do
    node[index] = { op = "compare", symbol = "=", left, item }
  end
  return node
end

local function predicate(tokens)
  if tokens:accept("NOT") then return { op = "not", predicate(tokens) } end
  local left = parse.value(tokens)
  local symbol = COMPARISONS[tokens:peek().key]
  if symbol and tokens:next() then return { op = "compare", symbol = symbol, left, parse.value(tokens) } end
  local test = tokens:accept("IS NULL", "IS NOT NULL", "IN", "NOT IN", "BETWEEN", "NOT BETWEEN", "LIKE", "NOT LIKE")
  if not test then return left end
  local node
  if test:find("NULL") then
    node = { op = "is_null", left }
  elseif test:find("BETWEEN") then
    local low = { op = "compare", symbol = ">=", left, parse.value(tokens) }
    tokens:expect("AND")
    node = { op = "logic", symbol = "AND", low, { op = "compare", symbol = "<=", left, parse.value(tokens) } }
  elseif test:find("LIKE") then
    node = { op = "like", left, parse.value(tokens), tokens:accept("ESCAPE") and parse.value(tokens) }
  else
    node = membership(tokens, left)
  end
  return test:find("NOT") and { op = "not", node } or node
end

parse.expression = left_associative(left_associative(predicate, "logic", "AND"), "logic", "OR")

return parse
