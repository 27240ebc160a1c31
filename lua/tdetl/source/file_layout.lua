-- What the first rows of a CSV file show: its separator, where its header is, and its names. Where they can be
-- read in two ways, the message names the option that settles it.
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local log = require "tdetl.log"

local layout = {}

local SEPARATORS = { ",", ";", "\t", "|" }

---@param row tdetl.native.HeadRow
---@return integer
local function filled(row)
  return #lists.filter(row, function(value)
    return value ~= ""
  end)
end

local function spelt(separator)
  return separator == "\t" and '"\\t"' or ('"%s"'):format(separator)
end

---How many rows split into the same number of values, and whether the first is one of them.
---@param rows tdetl.native.HeadRow[]
---@return integer, boolean
local function agreement(rows)
  local by_width, most = {}, 0
  for _, row in ipairs(rows) do
    if #row > 1 and not row.fault then
      by_width[#row] = (by_width[#row] or 0) + 1
      most = math.max(most, by_width[#row])
    end
  end
  return most, most > 0 and not rows[1].fault and by_width[#rows[1]] == most
end

---@param input tdetl.FileInput
---@param usual string
---@return string
local function find_separator(input, usual)
  local best, best_score, rival = usual, 0, nil
  for _, separator in ipairs(SEPARATORS) do
    local rows = input:head(separator) or {}
    local agreeing, from_first = agreement(rows)
    -- One that splits the header too beats any that only splits values.
    local score = from_first and #rows + agreeing or (agreeing > 1 and agreeing * 3 >= #rows and agreeing or 0)
    if score > best_score then
      best, best_score, rival = separator, score, nil
    elseif score == best_score and from_first then
      rival = separator
    end
  end
  if rival then errors.data("%s can be split at %s or at %s; set separator", input.label, spelt(best), spelt(rival)) end
  return best
end

---@param input tdetl.FileInput
---@return tdetl.native.HeadRow[]
local function read_head(input)
  local settings = input.settings
  local function head()
    local rows, fault = input:head(settings.separator or settings.usual_separator)
    if fault then errors.fail(fault) end
    return rows --[=[@as tdetl.native.HeadRow[]]=]
  end
  local rows = head()
  local announced = settings.header and rows[1] and table.concat(rows[1], ","):match("^sep=([,;|\t])$")
  if announced and not settings.skip then
    settings.skip, settings.separator = rows[1].line, settings.separator or announced
  elseif not settings.separator and settings.header then
    settings.separator = find_separator(input, settings.usual_separator)
  end
  settings.separator = settings.separator or settings.usual_separator
  return head()
end

---The place of the header, when the rows above it hold far fewer values than those below.
---@param rows tdetl.native.HeadRow[]
---@return integer?
local function header_below_title(rows)
  local first = rows[1]
  if first[1] == "" and filled(first) == #first - 1 then return nil end -- a header with an unnamed index
  local counts = lists.map(rows, filled)
  table.sort(counts)
  local typical = counts[#counts * 3 // 4 + 1]
  local _, place = lists.find(rows, function(row)
    return filled(row) * 2 > typical
  end)
  return place ~= 1 and place or nil
end

---@param row tdetl.native.HeadRow
---@param known tdetl.Column[]
---@return boolean
local function is_known_header(row, known)
  local wanted = {}
  for _, column in ipairs(known) do
    wanted[column.name:lower()] = true
  end
  local matching = lists.filter(row, function(name)
    return wanted[name:lower()]
  end)
  return #matching * 2 > filled(row)
end

---@param input tdetl.FileInput
---@param header tdetl.native.HeadRow
---@param sample tdetl.native.HeadRow[]
---@return string[] names with "" for a separator too many
local function names_of(input, header, sample)
  local place, text = ("%s, line %d"):format(input.label, header.line), table.concat(header, ",")
  if not utf8.len(text) or text:find("\0") then
    if text:find("^PK\3\4") then errors.data("%s is a zip archive or a workbook; save it as CSV", input.label) end
    errors.data(
      '%s: the header is not UTF-8; set encoding to the one that the file was saved in, such as "%s"',
      place,
      (text:find("\0") or text:find("^[\254\255][\254\255]")) and "UTF-16" or "windows-1252"
    )
  end
  if header.fault then errors.data("%s: %s", place, header.fault) end
  if tonumber(header[1]) then
    log.warn("%s: the names look like values; set header = false if the file has no header", place)
  end
  local names, seen, in_use = {}, {}, false
  for index = #header, 1, -1 do
    local name = header[index]
    in_use = in_use
      or name ~= ""
      or lists.find(sample, function(row)
        return (row[index] or "") ~= ""
      end) ~= nil
    if name == "" and in_use then name = "column_" .. index end
    if input.settings.spreadsheet then name = name:gsub("^'('*[=+@\t\r%d-])", "%1") end
    if seen[name] and name ~= "" then
      errors.data(
        '%s: two columns are named "%s"; name them all in columns, with header = false and skip = %d',
        place,
        name,
        header.line
      )
    end
    names[index], seen[name] = name, true
  end
  return names
end

---Names a file without a header by `columns`, else by the target if it is as wide, else by place.
---@param width integer
---@param declared? tdetl.Column[]
---@param target tdetl.Column[]
---@return string[]
local function names_by_place(width, declared, target)
  if declared or #target == width then return lists.pluck(declared or target, "name") end
  local names = {}
  for index = 1, width do
    names[index] = "column_" .. index
  end
  return names
end

---Fills in the input's names, its sample and the rest of its settings. An empty file gets no names.
---@param input tdetl.FileInput
---@param declared? tdetl.Column[]
---@param target tdetl.Column[]
function layout.study(input, declared, target)
  local settings = input.settings
  local may_have_title = not settings.skip
  local rows = read_head(input)
  input:rest()
  if not settings.header then
    -- Empty lines alone are the NULL rows of one column.
    if rows[1] or declared then input.names = names_by_place(rows[1] and #rows[1], declared, target) end
    input.sample = rows
    return
  end
  rows = lists.filter(rows, function(row)
    return filled(row) > 0
  end)
  if #rows == 0 then return end
  local place = may_have_title and utf8.len(table.concat(rows[1])) and header_below_title(rows) or 1
  local header = rows[place]
  if place > 1 and not is_known_header(header, lists.join(declared, target)) then
    errors.data(
      "%s, line %d: there are fewer values than below; set skip = %d if the header is line %d, "
        .. "or skip = 0 and separator = %s if it is this one",
      input.label,
      rows[1].line,
      header.line - 1,
      header.line,
      spelt(settings.usual_separator)
    )
  end
  if place > 1 then log.info("%s: passing over the lines above the header at line %d", input.label, header.line) end
  input.sample = table.move(rows, place + 1, #rows, 1, {})
  input.names = names_of(input, header, input.sample)
  settings.skip = header.line - 1
  settings.quotes_all = header.quoted == #header
    and #header > 1
    and not lists.find(input.sample, function(row)
      return row.quoted < #row
    end)
  if settings.trim == nil then settings.trim = #header > 1 and header.padded >= #header - 1 end
end

return layout
