-- A temporary folder in which tdetl runs, with a HOME of its own, so state lasts from one run to the next.
local dir = require "pl.dir"
local path = require "pl.path"
local process = require "support.process"
local tablex = require "pl.tablex"
local utils = require "pl.utils"

local workspace = {}
local Workspace = {}
Workspace.__index = Workspace

-- `env` holds variables for every run, such as a double's `env`.
function workspace.new(env)
  local home = process.temporary_folder()
  return setmetatable({
    folder = process.temporary_folder(),
    home = home,
    env = tablex.union({ HOME = home, XDG_STATE_HOME = home .. "/state" }, env or {}),
  }, Workspace)
end

function Workspace:path(name)
  return path.join(self.folder, name)
end

function Workspace:write(name, text)
  assert(dir.makepath(path.dirname(self:path(name))))
  assert(utils.writefile(self:path(name), text, true))
  return self:path(name)
end

function Workspace:read(name)
  return assert(utils.readfile(self:path(name), true))
end

function Workspace:read_gzip(name)
  return process.output { "gzip", "-dc", self:path(name) }
end

function Workspace:exists(name)
  return path.exists(self:path(name)) ~= false
end

-- Every file below the folder, hidden ones too, as sorted relative paths.
function Workspace:files()
  local names = {}
  for name, is_folder in dir.dirtree(self.folder) do
    if not is_folder then names[#names + 1] = name:sub(#self.folder + 2) end
  end
  table.sort(names)
  return names
end

-- Takes the options of process.start.
function Workspace:start(arguments, options)
  options = tablex.union({ cwd = self.folder }, options or {})
  options.env = tablex.union(self.env, options.env or {})
  return process.start(arguments, options)
end

function Workspace:run(arguments, options)
  return self:start(arguments, options):wait()
end

-- Runs `text` as recipe.lua. The options `before` and `args` list the arguments around the file's name.
function Workspace:start_recipe(text, options)
  options = options or {}
  self:write("recipe.lua", text)
  local arguments = tablex.copy(options.before or {})
  table.insert(arguments, "recipe.lua")
  return self:start(tablex.insertvalues(arguments, options.args or {}), options)
end

function Workspace:run_recipe(text, options)
  return self:start_recipe(text, options):wait()
end

return workspace
