-- Carries out the faults that a test scripted.
local errors = require "teradata.errors"
local native = require "teradata.native"

local faults = {}

local POLL_SECONDS = 0.02

-- Waits for `seconds`, or until the test releases the fault. A cancel or a timeout ends the wait with an error.
local function pause(session, fault, seconds)
  local deadline = native.now() + seconds
  while native.now() < deadline and not session.control:is_released(fault.id) do
    local interruption = session.interruption()
    if interruption then error(interruption, 0) end
    native.sleep(POLL_SECONDS)
  end
end

-- `moment` is "before" or "after" the request's effect, or "fetch" once `after_rows` rows have been read.
function faults.strike(session, fault, moment)
  if not fault or (fault.after_rows and "fetch" or fault.when or "before") ~= moment then return end
  session.control:count_hit(fault.id)
  if fault.stall or fault.hold then pause(session, fault, fault.stall or math.huge) end
  if fault.lose then
    session:close()
    errors.raise_driver("08S01", "(104) WSA E ConnReset: Connection reset by peer", 104)
  end
  if fault.error then
    local problem = session.id and errors.database(fault.error, fault.detail) or session:refusal(fault.error)
    problem.row = fault.row
    error(problem, 0)
  end
end

return faults
