-- What `require "tdetl"` gives a recipe.
local flow = require "tdetl.flow"
local json = require "tdetl.json"
local log = require "tdetl.log"
local names = require "tdetl.names"
local native = require "tdetl.native"
local run = require "tdetl.run"

---@class tdetl
local tdetl = {
  odbc = require("tdetl.db.odbc").new,
  sqlite = require("tdetl.db.sqlite").new,
  treasure_data = require("tdetl.treasure_data").new,
  file = require("tdetl.file").new,

  transfer = require("tdetl.transfer").run,
  each = flow.each,
  try = flow.try,
  filters = names.guard({
    add_time = require("tdetl.filter.add_time").new,
  }, "tdetl.filters"),

  secret = require("tdetl.secret").new,
  decimal = require("tdetl.value.decimal").new,
  null = native.null,
  json = { encode = json.encode, decode = json.decode, object = json.object },
  log = { debug = log.debug, info = log.info, warn = log.warn, error = log.error },
  run = { id = run.id },
  version = native.version,
}

return names.guard(tdetl, "tdetl")
