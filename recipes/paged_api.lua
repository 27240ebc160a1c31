-- Loads a JSON API that answers in pages of { "items": [...], "next_cursor": "..." }.
-- The token comes from API_TOKEN.
local tdetl = require "tdetl"

local params = tdetl.params {
  url = { help = "The address of the list" },
  out = { default = "customers.csv", help = "The file to write" },
}

local function items()
  local cursor
  repeat
    local page = tdetl.http
      .get(params.url, {
        query = { limit = 500, cursor = cursor },
        headers = { Authorization = "Bearer " .. tdetl.secret "API_TOKEN" },
      })
      :json()
    for _, item in ipairs(page.items) do
      coroutine.yield(item)
    end
    cursor = page.next_cursor
  until cursor == nil or cursor == tdetl.null
end

tdetl.transfer {
  from = tdetl.rows {
    columns = { { "id", "bigint" }, { "name", "text" }, { "balance", "decimal(18,2)" }, { "tags", "json" } },
    rows = coroutine.wrap(items),
  },
  to = tdetl.file(params.out),
}
