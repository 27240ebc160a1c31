-- What `require "tdetl"` gives a recipe.
local flow = require "tdetl.flow"
local json = require "tdetl.json"
local lazy = require "tdetl.lazy"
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
  teradata = lazy(function()
    return require("tdetl.connection.teradata").new
  end),
  postgres = lazy(function()
    return require("tdetl.connection.postgres").new
  end),
  mariadb = lazy(function()
    return require("tdetl.connection.mariadb").new
  end),
  sqlite = lazy(function()
    return require("tdetl.connection.sqlite").new
  end),
  treasure_data = lazy(function()
    return require("tdetl.connection.treasure_data").new
  end),
  salesforce = lazy(function()
    return require("tdetl.salesforce").new
  end),
  connection = lazy(function()
    return require("tdetl.connections").get
  end),
  file = require("tdetl.file").new,
  rows = lazy(function()
    return require("tdetl.source.rows").new
  end),
  sink = lazy(function()
    return require("tdetl.sink.callbacks").new
  end),

  transfer = require("tdetl.transfer").run,
  copy = lazy(function()
    return require("tdetl.copy").run
  end),
  each = flow.each,
  try = flow.try,
  http = require "tdetl.request",
  shell = lazy(function()
    return require("tdetl.shell").run
  end),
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
