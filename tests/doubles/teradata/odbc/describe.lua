-- Result metadata: SQLNumResultCols, SQLDescribeCol and SQLColAttribute.
local cells = require "teradata.odbc.cells"
local errors = require "teradata.errors"
local memory = require "teradata.odbc.memory"
local types = require "teradata.types"

local calls = {}

local SQL_UNKNOWN_TYPE, SQL_CHAR, SQL_DOUBLE = 0, 1, 8

local function sql_type(type, session)
  local info, switches = types.of(type), session.switches
  if type.code == "F" then return switches.float_type end
  if type.code == "N" and not type.precision then return SQL_DOUBLE end
  if info.zoned and switches.zoned_types == "character" then return SQL_CHAR end
  if info.units and switches.interval_types == "character" then return SQL_CHAR end
  if info.defined and switches.defined_types == "unknown" then return SQL_UNKNOWN_TYPE end
  if info.vendor_code and switches.vendor_type_codes == "other" then return info.odbc - 500 end
  local is_wide = (type.unicode or type.code == "JN")
    and session.character_set ~= "ASCII"
    and switches.wide_character_types
  return is_wide and info.wide or info.odbc
end

local function column_size(type, session)
  local info = types.of(type)
  if info.family == "number" then return info.digits or type.precision or 15 end
  if info.family == "text" and not info.lob and session.switches.described_length == "bytes" then
    return math.min(64000, type.length * cells.export_width(type, session))
  end
  return types.width(type)
end

local function describe(statement, number)
  local column = statement.columns and statement.columns[number]
    or errors.raise_driver("07009", "Invalid column number.")
  local session, type = statement.connection.session, column.type
  local titles = session.switches.titles
  local uses_title = titles == "always" or (titles == "unless_disabled" and statement.connection.uses_titles)
  local is_floating = type.code == "N" and not type.precision
  return {
    name = session:export(uses_title and column.title or column.heading),
    base_name = session:export(column.name or ""),
    sql_type = sql_type(type, session),
    type_name = types.of(type).name,
    size = column_size(type, session),
    digits = not is_floating and type.scale or 0,
    -- The driver reports every LOB as not nullable.
    nullable = (column.not_null or (types.of(type).lob and type.code ~= "JN")) and 0 or 1,
    display_size = types.family(type) == "byte" and 2 * type.length or types.width(type),
    octet_length = types.family(type) == "text" and type.length * cells.export_width(type, session)
      or types.bytes(type),
    unsigned = types.family(type) == "number" and 0 or 1,
    case_sensitive = type.case_specific and 1 or 0,
    auto_unique = 0,
    unknown_name = "",
  }
end

function calls.SQLNumResultCols(statement, count)
  memory.put(count, memory.SHORT, #(statement.columns or {}))
end

function calls.SQLDescribeCol(statement, number, name, name_size, name_length, type, size, digits, nullable)
  local column = describe(statement, number)
  memory.put(type, memory.SHORT, column.sql_type)
  memory.put(size, memory.LENGTH, column.size)
  memory.put(digits, memory.SHORT, column.digits)
  memory.put(nullable, memory.SHORT, column.nullable)
  return memory.put_text(statement, column.name, { name, name_size, name_length })
end

-- SQL_DESC_* and SQL_COLUMN_* numbers.
local FIELDS = {
  [1] = "name",
  [2] = "sql_type",
  [3] = "size",
  [4] = "size",
  [5] = "digits",
  [6] = "display_size",
  [7] = "nullable",
  [8] = "unsigned",
  [11] = "auto_unique",
  [12] = "case_sensitive",
  [14] = "type_name",
  [15] = "unknown_name", -- table
  [16] = "unknown_name", -- schema
  [17] = "unknown_name", -- catalog
  [18] = "name", -- label
  [22] = "base_name",
  [23] = "unknown_name", -- base table
  [1002] = "sql_type",
  [1003] = "size",
  [1005] = "size",
  [1006] = "digits",
  [1008] = "nullable",
  [1011] = "name",
  [1013] = "octet_length",
}
local DESC_COUNT = 1001

function calls.SQLColAttribute(statement, number, field, text, size, length, numeric)
  if field == DESC_COUNT then return memory.put(numeric, memory.LENGTH, #(statement.columns or {})) end
  local value = describe(statement, number)[FIELDS[field]] or errors.raise_driver("HY091", "Invalid descriptor field.")
  if type(value) == "string" then return memory.put_text(statement, value, { text, size, length, in_bytes = true }) end
  return memory.put(numeric, memory.LENGTH, value)
end

return calls
