-- Runs short recipes that share their first line, and checks how they end.
local assert = require "luassert"
local workspace = require "support.workspace"

local script = {}
local Script = {}
Script.__index = Script

local HELPERS = [[local tdetl = require "tdetl"; local function dump(from, filters)
  return tdetl.transfer { from = from, filters = filters, to = tdetl.file("-", { format = "jsonl" }) } end; ]]

-- A recipe has `tdetl`, `db` (from the Lua source `connection`) and `dump(source, filters)`, which prints JSON Lines.
function script.new(connection, env)
  local prelude = (HELPERS .. "local db = " .. (connection or 'tdetl.sqlite ":memory:"') .. "; "):gsub("\n", " ")
  return setmetatable({ prelude = prelude, folder = workspace.new(env) }, Script)
end

function Script:start(code, options)
  return self.folder:start_recipe(self.prelude .. code, options)
end

function Script:run(code, options)
  return self:start(code, options):wait()
end

-- Gives the standard output without its last newline, and the whole result.
function Script:ok(code, options)
  local result = self:run(code, options)
  assert.equal(0, result.code, result.stderr)
  return (result.stdout:gsub("\n$", "")), result
end

function Script:fails(exit_code, message, code, options)
  local result = self:run(code, options)
  assert.equal(exit_code, result.code, result.stderr)
  assert.matches(message, result.stderr, 1, true)
  return result
end

-- The values of a query's only column, as JSON with blanks between them.
function Script:values(sql, options)
  local lines = self:ok(("dump(db:query(%q))"):format(sql), options)
  return ((lines .. "\n"):gsub('{"[^"]*":(.-)}\n', "%1 "):sub(1, -2))
end

return script
