-- Databases, tables and views. An object is { id, kind, database, name, ... }; a table also has `columns`,
-- `indexes` and `statistics`. Its rows are in the PostgreSQL table t<id>, and its columns are c1, c2, ...
local errors = require "teradata.errors"
local lists = require "teradata.lists"
local serial = require "teradata.server.serial"

local catalog = {}

local function key_of(database, name)
  return (name and database .. "\n" .. name or database):lower()
end

local function load_object(session, key, owner)
  local row =
    session.postgres:query("SELECT definition FROM td.objects WHERE key = $1 AND session = $2::bigint", key, owner)[1]
  return row and serial.decode(row[1])
end

function catalog.find_database(session, name)
  return load_object(session, key_of(name), 0)
end

-- The name as it was spelt when the database was created.
function catalog.database(session, name)
  return (catalog.find_database(session, name) or errors.raise(3802, name)).database
end

-- `reference` is { database, name, quoted }. A volatile table hides a permanent one.
function catalog.find(session, reference, default_database)
  local object = session.has_volatile_tables
      and load_object(session, key_of(reference.database or session.user, reference.name), session.id)
    or load_object(session, key_of(reference.database or default_database or session.database, reference.name), 0)
  if object and reference.quoted and session.switches.quoted_names_keep_case and object.name ~= reference.name then
    return nil
  end
  return object
end

function catalog.object(session, reference, default_database)
  local object = catalog.find(session, reference, default_database)
  if object then return object end
  if not reference.database then errors.raise(3807, reference.name) end
  errors.raise(3807, catalog.database(session, reference.database) .. "." .. reference.name)
end

function catalog.of_kind(session, reference, kind)
  local object = catalog.object(session, reference)
  if object.kind ~= kind then errors.raise(kind == "table" and 3853 or 3854, object.name) end
  return object
end

function catalog.table(session, reference)
  return catalog.of_kind(session, reference, "table")
end

function catalog.all(session)
  return lists.map(
    session.postgres:query("SELECT definition FROM td.objects WHERE session = 0 ORDER BY id"),
    function(row)
      return serial.decode(row[1])
    end
  )
end

function catalog.save(session, object)
  object.id = object.id or session.postgres:integer("SELECT nextval('td.ids')")
  local sql = "INSERT INTO td.objects VALUES ($1::bigint, $2, $3::bigint, $4)"
    .. " ON CONFLICT (id) DO UPDATE SET key = $2, definition = $4"
  local owner = object.volatile and session.id or 0
  local values = { tostring(object.id), key_of(object.database, object.name), tostring(owner), serial.encode(object) }
  session.postgres:each(sql, { values }, object.name)
end

function catalog.remove(session, object)
  session.postgres:query("DELETE FROM td.objects WHERE id = $1::bigint", object.id)
end

function catalog.storage(table_)
  return "t" .. table_.id
end

function catalog.full_name(object)
  return object.database .. "." .. object.name
end

function catalog.column(table_, name)
  local column, position = lists.named(table_.columns, name)
  if not column then errors.raise(5628, name) end
  return column, position
end

-- Nil for a NO PRIMARY INDEX table.
function catalog.primary_index(table_)
  return lists.find(table_.indexes, function(index)
    return index.primary
  end)
end

return catalog
