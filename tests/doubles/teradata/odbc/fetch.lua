-- SQLBindCol, SQLFetch and SQLGetData.
local SQL = require "teradata.odbc.constants"
local c_types = require "teradata.odbc.c_types"
local cells = require "teradata.odbc.cells"
local errors = require "teradata.errors"
local faults = require "teradata.server.faults"
local memory = require "teradata.odbc.memory"
local native = require "teradata.native"
local types = require "teradata.types"

local calls = {}

local FETCH_NEXT = 1

function calls.SQLBindCol(statement, number, c_type, buffer, size, indicator)
  local is_bound = buffer ~= 0 or indicator ~= 0
  statement.bound_columns[number] = is_bound
      and { c_type = c_type, buffer = buffer, size = size, indicator = indicator }
    or nil
end

-- What is needed to deliver values of one column to one place.
local function target_for(statement, number, binding)
  local column = statement.columns[number] or errors.raise_driver("07009", "Invalid column number.")
  local family, fixed = types.family(column.type), c_types[binding.c_type]
  return {
    encode = cells.encoder(column.type, binding.c_type, statement.connection.session),
    terminator = cells.TERMINATORS[binding.c_type] or 0,
    size = fixed and fixed.size or binding.size,
    can_be_cut = family == "text" or family == "byte",
  }
end

local function deliver_null(indicator)
  if indicator == 0 then errors.raise_driver("22002", "Indicator variable required but not supplied.") end
  memory.put(indicator, memory.LENGTH, SQL.NULL_DATA)
end

-- Returns how many bytes fitted, and a warning if that was not all or digits were lost.
local function deliver(target, bytes, lost_digits, buffer, indicator)
  memory.put(indicator, memory.LENGTH, #bytes)
  local written = memory.put_bytes(buffer, target.size, bytes, target.terminator)
  if written == #bytes then return written, lost_digits and errors.driver("01S07", "Fractional truncation.") end
  if not target.can_be_cut and not bytes:sub(1, written + 1):find(".", 1, true) then
    errors.raise_driver("22003", "The buffer is too small for the value.")
  end
  return written, errors.driver("01004", "String data, right truncated.")
end

local function open_cursor(statement)
  statement.connection.session:check_connected()
  return statement.cursor or errors.raise_driver("24000", "Invalid cursor state.")
end

local function next_row(statement, cursor)
  local fault, most = statement.results.fault, statement.attributes[SQL.ATTR_MAX_ROWS]
  if fault and fault.after_rows == cursor.delivered then
    local session = statement.connection.session
    statement.results.fault = nil
    session:guarded(function()
      faults.strike(session, fault, "fetch")
    end)
  end
  return (most == 0 or cursor.delivered < most) and cursor:next() or nil
end

local function store_row(statement, row, index, targets)
  local row_size, status = statement.attributes[SQL.ATTR_ROW_BIND_TYPE], SQL.ROW_SUCCESS
  for number, target in pairs(targets) do
    local binding, value = statement.bound_columns[number], row[number]
    local indicator = binding.indicator ~= 0 and binding.indicator + index * (row_size > 0 and row_size or 8) or 0
    if value then
      local bytes, lost_digits = target.encode(value)
      local buffer = binding.buffer ~= 0 and binding.buffer + index * (row_size > 0 and row_size or target.size) or 0
      local _, warning = deliver(target, bytes, lost_digits, buffer, indicator)
      if warning then
        warning.row, warning.column, status = index + 1, number, SQL.ROW_SUCCESS_WITH_INFO
        table.insert(statement.diagnostics, warning)
      end
    else
      deliver_null(indicator)
    end
  end
  return status
end

function calls.SQLFetch(statement)
  local cursor, attributes, targets = open_cursor(statement), statement.attributes, {}
  for number, binding in pairs(statement.bound_columns) do
    targets[number] = target_for(statement, number, binding)
  end
  local wanted, statuses = attributes[SQL.ATTR_ROW_ARRAY_SIZE], {}
  statement.row, statement.pieces, statement.is_block = nil, {}, wanted > 1
  memory.put(attributes[SQL.ATTR_ROWS_FETCHED_PTR], memory.LENGTH, 0)
  while #statuses < wanted do
    local row = next_row(statement, cursor)
    if not row then break end
    statement.row = row
    statuses[#statuses + 1] = memory.SHORT:pack(store_row(statement, row, #statuses, targets))
  end
  memory.put(attributes[SQL.ATTR_ROWS_FETCHED_PTR], memory.LENGTH, #statuses)
  if attributes[SQL.ATTR_ROW_STATUS_PTR] ~= 0 then
    local unused = memory.SHORT:pack(SQL.ROW_NOROW):rep(wanted - #statuses)
    native.write(attributes[SQL.ATTR_ROW_STATUS_PTR], table.concat(statuses) .. unused)
  end
  return #statuses == 0 and SQL.NO_DATA or nil
end

function calls.SQLFetchScroll(statement, orientation)
  if orientation ~= FETCH_NEXT then errors.raise_driver("HY106", "The cursor is forward-only.") end
  return calls.SQLFetch(statement)
end

function calls.SQLGetData(statement, number, c_type, buffer, size, indicator)
  open_cursor(statement)
  if not statement.row then errors.raise_driver("24000", "Invalid cursor state.") end
  if statement.is_block then errors.raise_driver("HY109", "SQLGetData cannot be used with a block cursor.") end
  local target = target_for(statement, number, { c_type = c_type, size = size })
  -- Reading another column starts this one afresh.
  local piece, lost_digits = statement.pieces[number], false
  if not piece then
    piece = { offset = 0 }
    statement.pieces = { [number] = piece }
    if statement.row[number] then
      piece.bytes, lost_digits = target.encode(statement.row[number])
    end
  end
  if piece.finished then return SQL.NO_DATA end
  piece.finished = true
  if not piece.bytes then return deliver_null(indicator) end
  -- One byte more than fits is enough to tell that the value goes on, and saves copying the rest.
  local part = piece.bytes:sub(piece.offset + 1, piece.offset + target.size + 1)
  local written, warning = deliver(target, part, lost_digits, buffer, indicator)
  memory.put(indicator, memory.LENGTH, #piece.bytes - piece.offset)
  piece.offset = piece.offset + written
  piece.finished = piece.offset == #piece.bytes
  if warning then table.insert(statement.diagnostics, warning) end
end

return calls
