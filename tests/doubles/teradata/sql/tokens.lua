-- Splits a request into tokens, and gives the parsers a cursor over them.
local errors = require "teradata.errors"
local lists = require "teradata.lists"

local Tokens = {}
Tokens.__index = Tokens

-- Words that are names only in quotes. Teradata reserves more than these.
Tokens.RESERVED = lists.words [[
  ABORT ABS ACCOUNT ADD ALL ALTER AMP AND ANY AS ASC AT AVG BEGIN BETWEEN BIGINT BINARY BLOB BOTH BT BY BYTE BYTEINT
  BYTES CALL CASE CASESPECIFIC CAST CD CHAR CHARACTER CHARACTERS CHECK CHECKPOINT CLASS CLOB CM COALESCE COLLECT COLUMN
  COMMENT COMMIT COMPRESS CONSTRAINT COUNT CREATE CROSS CS CT CURRENT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP
  CURRENT_USER CURSOR CV DATABASE DATE DAY DEC DECIMAL DEFAULT DEL DELETE DESC DISTINCT DOUBLE DROP ELSE END EQ ERROR
  ESCAPE ET EXCEPT EXEC EXISTS EXTRACT FALLBACK FIRST FLOAT FOR FOREIGN FORMAT FROM FULL FUNCTION GE GENERATED GRANT
  GROUP GT HASH HASHAMP HASHBUCKET HASHROW HAVING HELP HOUR IDENTITY IF IN INDEX INNER INS INSERT INT INTEGER INTERSECT
  INTERVAL INTO IS JOIN JOURNAL KEY LE LEADING LEFT LIKE LIMIT LOCK LOCKING LOG LONG LOWER LT MAP MAX MERGE MIN MINUS
  MINUTE MOD MODE MONTH MULTISET NAMED NE NEW NO NOT NOWAIT NULL NULLIF NUMBER NUMERIC OF OFF OLD ON OR ORDER OUTER OVER
  PASSWORD PERCENT PERM POSITION PRECISION PRIMARY QUALIFY RANK REAL REFERENCES RENAME REPLACE RESULT RIGHT ROLE
  ROLLBACK ROW ROWS ROW_NUMBER SAMPLE SECOND SEL SELECT SESSION SET SHOW SMALLINT SOME START STATISTICS SUBSTR SUBSTRING
  SUM SUMMARY TABLE THEN TIME TIMESTAMP TITLE TO TOP TRAILING TRANSACTION TRANSLATE TRIM TYPE UC UNION UNIQUE UPD UPDATE
  UPPER UPPERCASE USER USING VALUE VALUES VARBYTE VARCHAR VIEW VOLATILE WHEN WHERE WITH WORK YEAR ZONE
]]

local PAIRS = lists.words "<> <= >= ^= || **"

local function scan_quoted(source, start, quote)
  local position = start
  repeat
    position = source:find(quote, position + 1, true) or errors.raise(3706, "a quoted string or name is not closed")
    position = position + 1
  until source:sub(position, position) ~= quote
  return source:sub(start + 1, position - 2):gsub(quote .. quote, quote), position
end

-- Returns a token, or nil for blanks and comments, and the position after it.
local function scan(source, start)
  local after = source:match("^%s+()", start)
    or source:match("^%-%-[^\r\n]*()", start)
    or source:match("^/%*.-%*/()", start)
  if after then return nil, after end
  local first = source:sub(start, start)
  if first == '"' or first == "'" then
    local value, stop = scan_quoted(source, start, first)
    local bytes_end = first == "'" and source:match("^[xX][bB][vVfF]?()", stop)
    return { kind = first == '"' and "name" or bytes_end and "bytes" or "string", text = value }, bytes_end or stop
  end
  after = source:match("^%d+%.?%d*()", start) or source:match("^%.%d+()", start)
  if after then
    after = source:match("^[eE][-+]?%d+()", after) or after
    return { kind = "number", text = source:sub(start, after - 1) }, after
  end
  local word = source:match("^[A-Za-z_$#\128-\255][A-Za-z0-9_$#\128-\255]*", start)
  if word then return { kind = "word", text = word, key = word:upper() }, start + #word end
  local symbol = PAIRS[source:sub(start, start + 1)] and source:sub(start, start + 1) or first
  return { kind = "symbol", text = symbol, key = symbol }, start + #symbol
end

function Tokens.new(source)
  local self = setmetatable({ source = source, position = 1, parameters = 0 }, Tokens)
  local start = 1
  while start <= #source do
    local token, after = scan(source, start)
    if token then
      token.start, token.stop = start, after - 1
      self[#self + 1] = token
    end
    start = after
  end
  self[#self + 1] = { kind = "end", key = "<end>", text = "the end of the request", start = start }
  return self
end

function Tokens:peek(ahead)
  return self[math.min(self.position + (ahead or 0), #self)]
end

function Tokens:next()
  local token = self:peek()
  if token.kind == "end" then self:fail("more") end
  self.position = self.position + 1
  return token
end

function Tokens:fail(expected)
  local previous = self[self.position - 1]
  errors.raise(
    3706,
    ("expected %s between '%s' and '%s'"):format(expected, previous and previous.text or "", self:peek().text)
  )
end

-- Whether these blank-separated keywords or symbols come next; if so, how many they are.
function Tokens:at(phrase)
  local count = 0
  for key in phrase:gmatch("%S+") do
    if self:peek(count).key ~= key then return nil end
    count = count + 1
  end
  return count
end

-- Consumes the first of the phrases that comes next, and returns it.
function Tokens:accept(...)
  for _, phrase in ipairs { ... } do
    local count = self:at(phrase)
    if count then
      self.position = self.position + count
      return phrase
    end
  end
  return nil
end

function Tokens:expect(...)
  return self:accept(...) or self:fail("'" .. table.concat({ ... }, "' or '") .. "'")
end

function Tokens:take(kind)
  if self:peek().kind ~= kind then self:fail("a " .. kind) end
  return self:next().text
end

function Tokens:integer()
  return math.tointeger(self:take("number")) or self:fail("an integer")
end

function Tokens:at_name()
  local token = self:peek()
  return token.kind == "name" or (token.kind == "word" and not Tokens.RESERVED[token.key])
end

function Tokens:name()
  if not self:at_name() or self:peek().text == "" then self:fail("a name") end
  local name = self:next().text
  -- The limit counts decomposed characters; of those, the accented Latin-1 letters are known here.
  local _, accented =
    name:gsub("\195[\128-\133\135-\143\145-\150\153-\157\160-\165\167-\175\177-\182\185-\189\191]", "")
  if utf8.len(name) + accented > 128 then errors.raise(3737) end
  return name
end

function Tokens:object_name()
  local reference = { name = self:name() }
  if self:accept(".") then reference = { database = reference.name, name = self:name() } end
  reference.quoted = self:peek(-1).kind == "name"
  return reference
end

function Tokens:alias()
  if self:accept("AS") or self:at_name() then return self:name() end
  return nil
end

function Tokens:list(parse_item)
  local items = {}
  repeat
    items[#items + 1] = parse_item(self)
  until not self:accept(",")
  return items
end

function Tokens:enclosed(parse)
  self:expect("(")
  local inner = parse(self)
  self:expect(")")
  return inner
end

function Tokens:enclosed_list(parse_item)
  return self:enclosed(function()
    return self:list(parse_item)
  end)
end

function Tokens:names()
  return self:enclosed_list(Tokens.name)
end

-- Passes over a parenthesised group, and returns the tokens inside.
function Tokens:skip_group()
  local first = self.position + 1
  self:expect("(")
  while not self:accept(")") do
    if self:at("(") then
      self:skip_group()
    else
      self:next()
    end
  end
  return table.move(self, first, self.position - 2, 1, {})
end

-- Runs a parser, and returns the source text that it consumed before its own result.
function Tokens:captured(parse)
  local start = self:peek().start
  local result = parse(self)
  return self.source:sub(start, self:peek(-1).stop), result
end

return Tokens
