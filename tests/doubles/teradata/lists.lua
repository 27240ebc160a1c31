-- Small helpers for lists and for names, which Teradata compares without case.
local lists = {}

function lists.map(list, transform)
  local result = {}
  for index, item in ipairs(list) do
    result[index] = transform(item, index)
  end
  return result
end

function lists.join(list, transform, separator)
  return table.concat(lists.map(list, transform), separator or ", ")
end

function lists.filter(list, keep)
  local result = {}
  for _, item in ipairs(list) do
    if keep(item) then result[#result + 1] = item end
  end
  return result
end

function lists.find(list, matches)
  for index, item in ipairs(list) do
    if matches(item) then return item, index end
  end
end

function lists.append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

-- The set of the words in a text.
function lists.words(text)
  local set = {}
  for word in text:gmatch("%S+") do
    set[word] = true
  end
  return set
end

-- A shallow copy of `base` with `changes` applied.
function lists.with(base, changes)
  local copy = {}
  for _, source in ipairs { base, changes } do
    for key, value in pairs(source) do
      copy[key] = value
    end
  end
  return copy
end

function lists.same_name(a, b)
  return a ~= nil and b ~= nil and a:lower() == b:lower()
end

function lists.named(list, name)
  return lists.find(list, function(item)
    return lists.same_name(item.name, name)
  end)
end

function lists.has_name(names, name)
  return lists.find(names, function(other)
    return lists.same_name(other, name)
  end) ~= nil
end

return lists
