-- SQLGetDiagRec and SQLGetDiagField.
local SQL = require "teradata.odbc.constants"
local memory = require "teradata.odbc.memory"

local calls = {}

-- The state and message as the switches would have them.
local function presented(handle, record)
  local session = handle.connection.session
  local state, message = record.state, record.message
  if record.code and session then
    if not session.switches.specific_sqlstates then state = "HY000" end
    if not session.switches.code_in_message then message = message:gsub("%(%-%d+%)", " ", 1) end
  end
  return state, message
end

function calls.SQLGetDiagRec(handle, number, state_address, native, message_address, size, length)
  local record = handle.diagnostics[number]
  if not record then return SQL.NO_DATA end
  local state, message = presented(handle, record)
  memory.put_text(handle, state, { state_address, 6, 0 })
  memory.put(native, memory.INTEGER, record.native)
  return memory.put_text(handle, message, { message_address, size, length })
end

local DIAG_NUMBER, DIAG_ROW_COUNT = 2, 3

function calls.SQLGetDiagField(handle, number, field, address, size, length)
  if field == DIAG_NUMBER then return memory.put(address, memory.INTEGER, #handle.diagnostics) end
  if field == DIAG_ROW_COUNT then return memory.put(address, memory.LENGTH, handle.count or -1) end
  local record = handle.diagnostics[number]
  if not record then return number > 0 and SQL.NO_DATA or SQL.ERROR end
  local state, message = presented(handle, record)
  local value = ({
    [4] = state,
    [5] = { memory.INTEGER, record.native },
    [6] = message,
    [8] = "ISO 9075", -- CLASS_ORIGIN
    [9] = "ISO 9075", -- SUBCLASS_ORIGIN
    [10] = "", -- CONNECTION_NAME
    [11] = "", -- SERVER_NAME
    [-1247] = { memory.INTEGER, record.column or -1 }, -- COLUMN_NUMBER
    [-1248] = { memory.LENGTH, record.row or -1 }, -- ROW_NUMBER
  })[field]
  if not value then return SQL.ERROR end
  if type(value) == "string" then return memory.put_text(handle, value, { address, size, length, in_bytes = true }) end
  return memory.put(address, value[1], value[2])
end

return calls
