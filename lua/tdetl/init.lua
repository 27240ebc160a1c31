-- What `require "tdetl"` gives a recipe.
local flow = require "tdetl.flow"
local json = require "tdetl.json"
local log = require "tdetl.log"
local names = require "tdetl.names"
local native = require "tdetl.native"
local run = require "tdetl.run"
local time = require "tdetl.value.time"

---@class tdetl.Run
---@field id string
---@field start_time tdetl.Time
---@field scheduled_time tdetl.Time the time for which a scheduler started the run, else its start
---@field environment? string of connections.lua
local this_run = setmetatable({}, {
  __index = function(_, key)
    local fields = {
      id = run.id,
      start_time = time.timestamp(run.started),
      scheduled_time = time.timestamp(run.scheduled),
      environment = run.environment or false,
    }
    return names.guard(fields, "tdetl.run")[key] or nil
  end,
})

---@class tdetl
local tdetl = {
  odbc = require("tdetl.connection.odbc").new,
  teradata = require("tdetl.connection.teradata").new,
  postgres = require("tdetl.connection.postgres").new,
  sqlite = require("tdetl.connection.sqlite").new,
  treasure_data = require("tdetl.connection.treasure_data").new,
  salesforce = require("tdetl.salesforce").new,
  connection = require("tdetl.connections").get,
  file = require("tdetl.file").new,
  rows = require("tdetl.source.rows").new,
  sink = require("tdetl.sink.callbacks").new,

  transfer = require("tdetl.transfer").run,
  copy = require("tdetl.copy").run,
  each = flow.each,
  try = flow.try,
  http = require "tdetl.request",
  shell = require("tdetl.shell").run,
  filters = require "tdetl.filter",

  params = require("tdetl.params").declare,
  secret = require("tdetl.secret").new,
  decimal = require("tdetl.value.decimal").new,
  date = time.date,
  timestamp = time.timestamp,
  null = native.null,
  json = { encode = json.encode, decode = json.decode, object = json.object },
  log = { debug = log.debug, info = log.info, warn = log.warn, error = log.error },
  run = this_run,
  version = native.version,
}

return names.guard(tdetl, "tdetl")
