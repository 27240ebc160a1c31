-- A small ODBC client for specs. It goes through unixODBC, so it works with the real driver too.
local SQL = require "teradata.odbc.constants"
local lists = require "teradata.lists"
local memory = require "teradata.odbc.memory"
local native = require "teradata.native"
local text = require "teradata.text"

local client = {}

local ATTR_ODBC_VERSION, DESC_TYPE_NAME, DIAG_ROW_NUMBER = 200, 14, -1248
local PIECE_BYTES = 16384

local Failure = {
  __tostring = function(failure)
    return ("%s (SQLSTATE %s)"):format(failure.message, failure.state)
  end,
}

local function number_in(buffer, layout, index)
  return memory.get(native.address(buffer) + (index or 0) * layout:packsize(), layout)
end

local function wide_text_in(buffer)
  return text.from_utf16(native.read_terminated(native.address(buffer), 2))
end

local Handle = {}
Handle.__index = Handle

local function allocate(kind, parent, class)
  local output = native.buffer(8)
  assert(native.call("SQLAllocHandle", kind, parent, output) == SQL.SUCCESS, "SQLAllocHandle failed")
  return setmetatable({ kind = kind, address = number_in(output, memory.LENGTH), buffers = {} }, class)
end

-- The first diagnostic record: { state, native, message, row }.
function Handle:diagnostic()
  local state, code, message, row = native.buffer(12), native.buffer(4), native.buffer(4096), native.buffer(8)
  native.call("SQLGetDiagFieldW", self.kind, self.address, 1, DIAG_ROW_NUMBER, row, 0, 0)
  native.call("SQLGetDiagRecW", self.kind, self.address, 1, state, code, message, 2048, native.buffer(2))
  local record =
    { state = wide_text_in(state), native = number_in(code, memory.INTEGER), message = wide_text_in(message) }
  record.row = number_in(row, memory.LENGTH)
  return setmetatable(record, Failure)
end

function Handle:check(code)
  if code < 0 then error(self:diagnostic(), 0) end
  return code
end

-- Calls an ODBC function on this handle, and raises its diagnostic record if it fails.
function Handle:call(name, ...)
  return self:check(native.call(name, self.address, ...))
end

function Handle:number(name, layout)
  local output = native.buffer(8)
  self:call(name, output)
  return number_in(output, layout)
end

local Statement = setmetatable({}, Handle)
Statement.__index = Statement

function Statement:__close()
  native.call("SQLFreeHandle", self.kind, self.address)
end

-- Memory that lives as long as the statement.
function Statement:buffer(size)
  self.buffers[#self.buffers + 1] = native.buffer(size)
  return native.address(self.buffers[#self.buffers])
end

function Statement:set(attribute, value)
  self:call("SQLSetStmtAttrW", attribute, value, 0)
  return value
end

function Statement:send(name, sql)
  local wide = text.to_utf16(sql)
  return self:call(name, wide .. "\0\0", #wide // 2)
end

function Statement:execute(sql)
  return self:send("SQLExecDirectW", sql)
end

function Statement:columns()
  local columns = {}
  for number = 1, self:number("SQLNumResultCols", memory.SHORT) do
    local name, type_name = native.buffer(1024), native.buffer(256)
    local type, size, digits, nullable = native.buffer(2), native.buffer(8), native.buffer(2), native.buffer(2)
    self:call("SQLDescribeColW", number, name, 512, native.buffer(2), type, size, digits, nullable)
    self:call("SQLColAttributeW", number, DESC_TYPE_NAME, type_name, 256, native.buffer(2), 0)
    columns[number] = {
      name = wide_text_in(name),
      type_name = wide_text_in(type_name),
      type = number_in(type, memory.SHORT),
      size = number_in(size, memory.LENGTH),
      digits = number_in(digits, memory.SHORT),
      nullable = number_in(nullable, memory.SHORT) == 1,
    }
  end
  return columns
end

-- A column of the current row as UTF-8 text, read in pieces; false for NULL.
function Statement:text(number)
  self.piece = self.piece or self:buffer(PIECE_BYTES + 8)
  local indicator, pieces = self.piece + PIECE_BYTES, {}
  repeat
    local code = self:call("SQLGetData", number, SQL.C_WCHAR, self.piece, PIECE_BYTES, indicator)
    local length = memory.get(indicator, memory.LENGTH)
    if length == SQL.NULL_DATA then return false end
    pieces[#pieces + 1] = native.read(self.piece, code == SQL.SUCCESS and length or PIECE_BYTES - 2)
  until code == SQL.SUCCESS
  return text.from_utf16(table.concat(pieces))
end

function Statement:rows()
  local rows, width = {}, self:number("SQLNumResultCols", memory.SHORT)
  while width > 0 and self:call("SQLFetch") ~= SQL.NO_DATA do
    rows[#rows + 1] = {}
    for number = 1, width do
      rows[#rows][number] = self:text(number)
    end
  end
  return rows
end

-- Binds an array of values (bytes, or false for NULL). `binding` is { c_type, sql_type, size, digits }.
function Statement:bind(number, binding, values)
  local width = 1
  for _, value in ipairs(values) do
    width = math.max(width, value and #value or 0)
  end
  local buffer, lengths = self:buffer(width * #values), self:buffer(8 * #values)
  for index, value in ipairs(values) do
    native.write(buffer + (index - 1) * width, value or "")
    memory.put(lengths + (index - 1) * 8, memory.LENGTH, value and #value or SQL.NULL_DATA)
  end
  local c_type, sql_type, size, digits = table.unpack(binding)
  self:call("SQLBindParameter", number, 1, c_type, sql_type, size or width, digits or 0, buffer, width, lengths)
  self:set(SQL.ATTR_PARAMSET_SIZE, #values)
  self.statuses = self:set(SQL.ATTR_PARAM_STATUS_PTR, self:buffer(2 * #values))
  return buffer, lengths
end

local Connection = setmetatable({}, Handle)
Connection.__index = Connection

function Connection:statement()
  local statement = allocate(SQL.HANDLE_STMT, self.address, Statement)
  statement:set(SQL.ATTR_QUERY_TIMEOUT, self.timeout or 0)
  return statement
end

-- Runs a request, and returns the rows of all its results.
function Connection:rows(sql)
  local statement <close> = self:statement()
  local rows = {}
  if statement:execute(sql) == SQL.NO_DATA then return rows end
  repeat
    lists.append(rows, statement:rows())
  until statement:call("SQLMoreResults") == SQL.NO_DATA
  return rows
end

-- One line per row, with tabs between values, NULL for a null and no final newline.
function Connection:sql(sql)
  return lists.join(self:rows(sql), function(row)
    local fields = {}
    for index = 1, #row do
      fields[index] = row[index] or "NULL"
    end
    return table.concat(fields, "\t")
  end, "\n")
end

function Connection:autocommit(on)
  self:call("SQLSetConnectAttrW", SQL.ATTR_AUTOCOMMIT, on and 1 or 0, 0)
end

function Connection:commit()
  self:check(native.call("SQLEndTran", self.kind, self.address, 0))
end

function Connection:rollback()
  self:check(native.call("SQLEndTran", self.kind, self.address, 1))
end

function Connection:close()
  if not self.address then return end
  native.call("SQLEndTran", self.kind, self.address, 1)
  native.call("SQLDisconnect", self.address)
  native.call("SQLFreeHandle", self.kind, self.address)
  self.address = nil
end

local environment

-- `narrow` connects with SQLDriverConnect instead of its W form.
function client.connect(connection_string, narrow)
  if not environment then
    environment = allocate(SQL.HANDLE_ENV, 0, Handle)
    environment:call("SQLSetEnvAttr", ATTR_ODBC_VERSION, 3, 0)
  end
  local connection = allocate(SQL.HANDLE_DBC, environment.address, Connection)
  local source = narrow and connection_string or text.to_utf16(connection_string) .. "\0\0"
  if native.call(narrow and "SQLDriverConnect" or "SQLDriverConnectW", connection.address, 0, source, SQL.NTS) < 0 then
    local failure = connection:diagnostic()
    connection:close()
    error(failure, 0)
  end
  return connection
end

return client
