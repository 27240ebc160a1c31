-- Where every ODBC call enters Lua. A call returns its code, or nothing for success, and raises on error.
local SQL = require "teradata.odbc.constants"
local diagnostic_calls = require "teradata.odbc.diagnostics"
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local native = require "teradata.native"

local calls = {}
for _, name in ipairs { "connection", "describe", "execute", "fetch" } do
  calls = lists.with(calls, require("teradata.odbc." .. name))
end

-- Each Lua state serves one connection.
local connection = { diagnostics = {}, attributes = { [SQL.ATTR_AUTOCOMMIT] = 1 } }
connection.connection = connection
local handles = {}

local ATTR_NOSCAN, ATTR_CURSOR_TYPE, ATTR_CONCURRENCY = 2, 6, 7
local FIRST_DESCRIPTOR, LAST_DESCRIPTOR = 10010, 10013

local function new_statement(address)
  local attributes = {
    [ATTR_NOSCAN] = 0,
    [ATTR_CURSOR_TYPE] = 0,
    [ATTR_CONCURRENCY] = 1,
    [SQL.ATTR_QUERY_TIMEOUT] = 0,
    [SQL.ATTR_MAX_ROWS] = 0,
    [SQL.ATTR_ROW_ARRAY_SIZE] = 1,
    [SQL.ATTR_ROW_BIND_TYPE] = 0,
    [SQL.ATTR_ROW_STATUS_PTR] = 0,
    [SQL.ATTR_ROWS_FETCHED_PTR] = 0,
    [SQL.ATTR_PARAMSET_SIZE] = 1,
    [SQL.ATTR_PARAM_BIND_TYPE] = 0,
    [SQL.ATTR_PARAM_OPERATION_PTR] = 0,
    [SQL.ATTR_PARAM_STATUS_PTR] = 0,
    [SQL.ATTR_PARAMS_PROCESSED_PTR] = 0,
  }
  -- The driver manager asks for descriptor handles, though this driver has no function that takes one.
  for descriptor = FIRST_DESCRIPTOR, LAST_DESCRIPTOR do
    attributes[descriptor] = address
  end
  return {
    connection = connection,
    attributes = attributes,
    diagnostics = {},
    bound_columns = {},
    bound_parameters = {},
    results = {},
    position = 1,
  }
end

return function(name, address, ...)
  if name == "SQLAllocHandle" then
    handles[address] = ... == SQL.HANDLE_DBC and connection or new_statement(address)
    return SQL.SUCCESS
  end
  local handle = handles[address]
  handle.wide = name:sub(-1) == "W"
  if handle.wide then name = name:sub(1, -2) end
  if diagnostic_calls[name] then return diagnostic_calls[name](handle, ...) or SQL.SUCCESS end
  if name == "SQLFreeHandle" then handles[address] = nil end

  handle.diagnostics, connection.running, connection.call_started = {}, handle, native.now()
  local succeeded, result = xpcall(calls[name], errors.normalise, handle, ...)
  if not succeeded then
    table.insert(handle.diagnostics, 1, result)
    return SQL.ERROR
  end
  if result == SQL.SUCCESS_WITH_INFO then
    handle.diagnostics[1] = errors.driver("01004", "String data, right truncated.")
  end
  return result or (#handle.diagnostics > 0 and SQL.SUCCESS_WITH_INFO or SQL.SUCCESS)
end
