-- Recipe source for the specs of database sinks, to follow that of support.routes.
-- load("t", "1,a 2,b", options) tries a transfer of those rows; "-" is NULL.
return [[
  local function declare(text)
    local columns = {}
    for name, type_name in text:gmatch "(%w+) ([^,]+)" do columns[#columns + 1] = { name, type_name } end
    return columns
  end
  local function rows(text, columns)
    local list = {}
    for row in text:gmatch "%S+" do
      list[#list + 1] = {}
      local index = 0
      for value in row:gmatch "[^,]+" do
        index = index + 1
        list[#list][index] = value ~= "-" and value or nil
      end
    end
    return tdetl.rows { columns = columns or declare "id integer, name varchar(20)", rows = list }
  end
  local function series(count, each)
    local id = 0
    return tdetl.rows { columns = declare "id integer, name text", rows = function()
      id = id + 1
      if id <= count then return { id, each and each(id) or "n" .. id } end
    end }
  end
  local function load(name, from, options)
    options = options or {}
    options.from, options.to = type(from) == "string" and rows(from) or from, db:table(name)
    try(tdetl.transfer, options)
  end
]]
