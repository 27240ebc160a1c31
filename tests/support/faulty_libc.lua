-- The variables that make a run meet a fault in the C library (tests/doubles/faulty_libc.c).
local path = require "pl.path"
local process = require "support.process"
local uv = require "luv"

local faulty_libc = {}

local function preloaded(variables)
  variables.LD_PRELOAD = path.dirname(process.tdetl) .. "/libfaulty_libc.so"
  variables.ASAN_OPTIONS = "verify_asan_link_order=0:" .. (os.getenv "ASAN_OPTIONS" or "")
  return variables
end

-- kill -9 after the nth of these calls, such as "fsync,rename", which may first hang for some milliseconds.
function faulty_libc.killed_after(calls, nth, delay)
  return preloaded { FAULT_KILL_CALLS = calls, FAULT_KILL_AFTER = nth, FAULT_KILL_DELAY = delay }
end

-- A disk that holds `folder`, and is full after `room` more bytes.
function faulty_libc.full_disk(folder, room)
  return preloaded { FAULT_FULL_FOLDER = uv.fs_realpath(folder), FAULT_ROOM = room }
end

-- The nth allocation of at least so many bytes fails, with "[allocation refused]" on standard error. There is no such
-- fault under a sanitizer.
function faulty_libc.failed_allocation(nth, bytes)
  return preloaded { FAULT_ALLOCATION = nth, FAULT_BYTES = bytes }
end

return faulty_libc
