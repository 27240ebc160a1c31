-- Runs many short transfers in one tdetl process, and gives each one's outcome.
local assert = require "luassert"
local script = require "support.script"

local inside = {}

-- `column(type, values...)` is a source with the one column c. `F` is tdetl.filters.
local PRELUDE = ([[
local F, NULL = tdetl.filters, tdetl.null
local function column(type_name, ...)
  local rows = {}
  for index, value in ipairs { ... } do rows[index] = { value } end
  return tdetl.rows { columns = { { "c", type_name } }, rows = rows }
end
local function through(from, ...)
  tdetl.transfer { from = from, filters = { ... }, to = tdetl.file "out.csv", allow_empty = true }
  local file <close> = io.open "out.csv"
  return (file:read("a"):gsub("\n$", ""):gsub("\n", "|"))
end
local function case(body)
  local ok, result = tdetl.try(body)
  print(ok and tostring(result) or ("exit %d: %s"):format(result.exit_code, result.message:match "[^\n]*"))
end
]]):gsub("\n", " ")

-- Each case is an expression and what it must give. `through(source, filters...)` gives CSV with | between its lines.
-- For a failure, a case gives "exit N: " and the message, of which the expected text need only be the start.
function inside.check(cases, options)
  local lines = {}
  for index, case in ipairs(cases) do
    lines[index] = ("case(function() return %s end)"):format(case[1])
  end
  local output, index = script.new():ok(PRELUDE .. table.concat(lines, "\n"), options), 0
  local wrong = {}
  for line in (output .. "\n"):gmatch "(.-)\n" do
    index = index + 1
    local expected = assert(cases[index], output)[2]
    if (expected:find "^exit %d" and line:sub(1, #expected) or line) ~= expected then
      wrong[#wrong + 1] = ("%s\n  gave %s\n  not  %s"):format(cases[index][1], line, expected)
    end
  end
  assert(#wrong == 0, table.concat(wrong, "\n"))
  assert.equal(#cases, index)
end

return inside
