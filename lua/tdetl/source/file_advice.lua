-- Warns when a column of CSV looks like numbers or dates, and is read as text all the same.
local lists = require "tdetl.lists"
local log = require "tdetl.log"

local SPELLINGS = {
  { "^[-+]?[%d.' \u{A0}\u{202F}]*%d,%d+$", 'decimal_mark = "," or thousands = "," to read numbers' },
  { "^[-+]?%d[%d,]*,%d%d%d%.%d+$", 'thousands = "," to read numbers' },
  { "^%d+[-./ ]%w+[-./ ]%d+$", 'date_format, as in "%d/%m/%Y", to read dates' },
  { "^%a+ %d%d?, %d%d%d%d$", 'date_format, as in "%b %d, %Y", to read dates' },
  { "^%d+[-./ ]%w+[-./ ]%d+[ T]%d+:%d%d", 'timestamp_format, as in "%d/%m/%Y %H:%M", to read timestamps' },
}

local function looks_typed(value)
  return tonumber(value) or value:find("^%d%d%d%d%-%d%d%-%d%d")
end

---@param value string
---@return string? option that would read it
local function option_for(value)
  local spelling = not looks_typed(value)
    and lists.find(SPELLINGS, function(entry)
      return value:find(entry[1])
    end)
  return spelling and spelling[2] or nil
end

---@param input tdetl.FileInput
---@param place integer
---@param odd_value string the first that ruled out every other type
return function(input, place, odd_value)
  local values = lists.filter(lists.pluck(input.sample, place), function(value)
    return value ~= ""
  end)
  local typed, spelt = lists.filter(values, looks_typed), lists.filter(values, option_for)
  local subject = ('%s: column "%s" stays text'):format(input.label, input.names[place])
  if #spelt > 0 and #spelt + #typed == #values then
    log.warn("%s, with values such as %s; set %s", subject, spelt[1], option_for(spelt[1]))
  elseif #typed * 2 > #values and not odd_value:find("^[+0]%d") then -- codes and phone numbers are text by nature
    log.warn("%s because of '%s'; set null if that means no value, or give a type in columns", subject, odd_value)
  end
end
