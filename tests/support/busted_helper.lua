-- Loaded before any spec, so that all spec files share one support.process and it is cleaned up once.
local busted = require "busted"
local process = require "support.process"

busted.subscribe({ "exit" }, function()
  process.clean_up()
  return nil, true
end)
