-- tdetl.file: a path, and the format that its name or options give.
local FileWriter = require "tdetl.sink.file"
local errors = require "tdetl.errors"
local options = require "tdetl.options"

---@class tdetl.FileOptions
---@field format? "csv"|"tsv"|"jsonl"|"msgpack" in place of what the name says
---@field gzip? boolean in place of what the name says
---@field level? integer zlib's, from 1 to 9, in place of the fastest compressor
---@field header? boolean whether CSV starts with the names; true by default
---@field separator? string

---@class tdetl.File: tdetl.Sink
---@field path string
---@field settings tdetl.FileOptions
local File = { modes = { "replace" } }
File.__index = File

local check = options.define("tdetl.file", {
  format = { choices = { "csv", "tsv", "jsonl", "msgpack" } },
  gzip = { "boolean" },
  level = { "integer", min = 1, max = 9 },
  header = { "boolean", default = true },
  separator = { "string" },
})

local EXTENSIONS = { csv = "csv", tsv = "tsv", tab = "tsv", jsonl = "jsonl", ndjson = "jsonl", msgpack = "msgpack" }

---@param path string "-" is standard output
---@param given? tdetl.FileOptions
---@return tdetl.File
function File.new(path, given)
  options.check_value(path, { "string" }, "the path of tdetl.file")
  local settings = check(given)
  local stem, compressed = path:lower():gsub("%.gz$", "")
  settings.format = settings.format or EXTENSIONS[stem:match("%.(%w+)$")] or (path == "-" and "csv" or nil)
  if not settings.format then
    errors.usage(
      'the name "%s" does not tell the format; end it in .csv, .tsv, .jsonl or .msgpack, '
        .. 'with or without .gz, or pass { format = "csv" }',
      path
    )
  end
  if settings.gzip == nil then settings.gzip = compressed == 1 end
  if settings.level and not settings.gzip then errors.usage("level needs a gzipped file; end the name in .gz") end
  if settings.format == "tsv" then
    settings.format, settings.separator = "csv", settings.separator or "\t"
  end
  if settings.separator and (settings.format ~= "csv" or not settings.separator:find("^[,;|\t~^\1-\8\28-\31]$")) then
    errors.usage("separator is for CSV, and must be one of , ; | ~ ^, a tab or a control character")
  end
  return setmetatable({ path = path, label = path == "-" and "standard output" or path, settings = settings }, File)
end

function File:open_writer(_, plan)
  return FileWriter.new(self, plan.columns)
end

return File
