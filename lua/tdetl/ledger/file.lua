-- A checkpoint in the folder .tdetl beside the files.
--
-- The finished file first goes into that folder. Replacing the checkpoint is then the commit, and moving the file
-- to its name comes last; if a run dies before that, the next one does it.
local errors = require "tdetl.errors"
local file_name = require "tdetl.sink.file_name"
local lists = require "tdetl.lists"
local locks = require "tdetl.state.locks"
local log = require "tdetl.log"
local loop = require "tdetl.loop"
local native = require "tdetl.native"
local record = require "tdetl.incremental.record"
local uv = require "luv"

---@class tdetl.FileLedger: tdetl.Ledger
---@field job tdetl.Job
---@field id string
---@field base string the folder that the files are in or under, ending in a slash, or ""
---@field folder string
---@field draft string where the writer leaves its file
local Ledger = {}
Ledger.__index = Ledger

---@param job tdetl.Job
---@param id string
---@return tdetl.FileLedger
function Ledger.new(job, id)
  local base = file_name.fixed_folder(job.to.label)
  local folder = base .. ".tdetl/"
  return setmetatable({
    job = job,
    id = id,
    base = base,
    folder = folder,
    place = folder .. id .. ".checkpoint",
    draft = folder .. id .. ".rows",
  }, Ledger)
end

local function sync_folder(path)
  local fd = uv.fs_open(path:match("^(.*/)") or ".", "r", 0)
  if not fd then return end
  uv.fs_fsync(fd)
  uv.fs_close(fd)
end

local function move(from, to)
  local moved, problem = uv.fs_rename(from, to)
  if not moved then errors.fail("cannot write to %s: %s", to, problem) end
  sync_folder(to)
end

---@param self tdetl.FileLedger
---@param stored tdetl.Record
local function held_path(self, stored)
  return ("%s.%s"):format(self.draft, stored.revision)
end

---Does what is left of a commit. Doing it again changes nothing.
---@param self tdetl.FileLedger
---@param stored tdetl.Record
local function finish(self, stored)
  local pending = stored.pending or {}
  for _, name in ipairs(pending.obsolete or {}) do
    if name ~= pending.file then uv.fs_unlink(self.base .. name) end
  end
  if not (pending.file and uv.fs_stat(held_path(self, stored))) then return end
  file_name.make_folders(self.base, pending.file)
  move(held_path(self, stored), self.base .. pending.file)
end

---@param self tdetl.FileLedger
local function take_lock(self)
  file_name.check_folder(self.job.to.label)
  uv.fs_mkdir(self.folder, tonumber("777", 8))
  local file, problem = native.open_locks(self.folder .. "lock", tonumber("666", 8))
  if not file then errors.fail("cannot keep a checkpoint beside %s: %s", self.job.to.label, problem) end
  ---@cast file tdetl.native.Locks
  self.job.cleanup:add(function()
    file:close()
  end)
  locks.await(file, self.id, self.job.name)
end

function Ledger:read(may_write)
  if may_write then take_lock(self) end
  local file <close>, problem, code = io.open(self.place, "rb")
  if not file and code ~= 2 then errors.fail("cannot read the checkpoint %s", problem) end
  local stored = file and record.decode(file:read "a", self.place) or nil
  if not may_write then return stored end
  if stored and uv.fs_stat(held_path(self, stored)) then
    log.info("%s: finishing the commit of run %s", self.job.name, stored.run)
  end
  if stored then finish(self, stored) end
  for name in uv.fs_scandir_next, assert(uv.fs_scandir(self.folder)) do
    if name:find(self.id .. ".rows", 1, true) then uv.fs_unlink(self.folder .. name) end
  end
  return stored
end

---@param self tdetl.FileLedger
---@param stored tdetl.Record
local function write_checkpoint(self, stored)
  local marker = loop.run(native.open_file { path = self.place, preamble = record.encode(stored) })
  local cleanup <close> = loop.cleanup()
  cleanup:add(function()
    marker:close()
  end)
  loop.run(native.finish_file(marker))
  loop.run(native.publish_file(marker))
end

---@param writer? tdetl.FileWriter
function Ledger:commit(before, after, writer)
  local earlier = before and before.files or {}
  local is_new_file = self.job.to.adds_files
  -- A run with nothing new writes no file.
  local has_file = writer and (not is_new_file or native.written(writer.stage) > 0)
  if self.job.refreshing and not has_file and #earlier > 0 and not self.job.allow_empty then
    errors.data("the source gave no rows, so the earlier files stay; set allow_empty = true to remove them")
  end
  local name = has_file and file_name.expand(self.job.to.label):sub(#self.base + 1) or nil
  after.pending = { file = name, obsolete = self.job.refreshing and earlier or nil }
  after.files = is_new_file and lists.join(not self.job.refreshing and earlier or nil, { name }) or nil
  loop.shield(function()
    if writer and has_file then
      writer:commit()
      move(self.draft, held_path(self, after))
    end
    write_checkpoint(self, after)
    finish(self, after)
  end)
  if name then log.info("%s: wrote %s", self.job.name, self.base .. name) end
end

function Ledger:remove()
  uv.fs_unlink(self.place)
end

return Ledger
