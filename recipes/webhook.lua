-- Posts the rows of a query to a webhook as JSON, and then says whether they were all of them.
-- The address comes from WEBHOOK_URL, as it often holds a token.
local tdetl = require "tdetl"

local params = tdetl.params {
  database = { default = "shop.db", help = "The SQLite file to read" },
  query = { default = "SELECT * FROM orders", help = "The rows to send" },
}

local sent = 0

local function post(event, rows)
  sent = sent + 1
  tdetl.http.post(tdetl.secret "WEBHOOK_URL", {
    json = { run = tdetl.run.id, event = event, rows = rows },
    -- By this key the receiver knows a request that it has seen, so one may be sent again.
    headers = { ["Idempotency-Key"] = tdetl.run.id .. "-" .. sent },
    idempotent = true,
  })
end

tdetl.transfer {
  from = tdetl.sqlite(params.database):query(params.query),
  to = tdetl.sink {
    name = "the webhook",
    batch_rows = 500,
    write = function(rows)
      post("rows", rows)
    end,
    commit = function()
      post "complete"
    end,
    abort = function()
      post "aborted"
    end,
  },
}
