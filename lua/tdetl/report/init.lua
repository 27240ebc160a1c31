-- Tells those who watch a job how its run ended.
local gate = require "tdetl.gate"
local github = require "tdetl.report.github"
local lists = require "tdetl.lists"
local loop = require "tdetl.loop"
local notify = require "tdetl.notify"
local run = require "tdetl.run"

local report = {}

---Checks the settings before the run starts, and gives the function to call at its end.
---@param arguments table the parsed command line
---@return fun(outcome: table)
function report.prepare(arguments)
  local url = notify.url(arguments.notify)
  return function(outcome)
    local result = lists.merge(outcome, {
      recipe = arguments.recipe or arguments.label or "-e",
      schedule = os.getenv "TDETL_SCHEDULE",
      scheduled = run.scheduled,
      preview = gate.mode == "preview" or nil,
    })
    github.publish(result)
    if url and result.error and gate.mode == "run" then loop.shield(notify.post, url, result) end
  end
end

return report
