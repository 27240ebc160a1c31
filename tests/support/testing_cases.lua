-- Specs of tdetl.testing, which only `tdetl test` can run.
-- luacheck: std +busted
local tdetl = require "tdetl"
local testing = require "tdetl.testing"

it("answers tables, queries and exec from fixtures, and records each sink", function()
  local long = tdetl.decimal "12345678901234567890.12"
  local result = testing.run(function()
    local dw, mart = tdetl.connection "dw", tdetl.connection "mart"
    local changed = dw:exec("DELETE FROM log WHERE day = ?", 5)
    local latest = dw:value("SEL MAX(id)\n FROM orders SAMPLE ?", 1)
    local orders = dw:table "sales.orders"
    tdetl.transfer { from = orders:where("id > ?", latest), to = mart:table "orders", mode = "upsert" }
    tdetl.transfer { from = dw:query "SEL * FROM dbc.users", to = tdetl.file "users.csv" }
    return { changed, dw:value "SELECT count(*) FROM sales.orders" }
  end, {
    connections = {
      dw = {
        tables = {
          ["sales.orders"] = {
            { id = 1 },
            { id = 2, sum = long, day = tdetl.date "2024-01-31", paid = false, raw = "\255" },
          },
        },
        queries = { ["max(id) from"] = { { latest = 1 } }, ["dbc.users"] = { { name = "007" } } },
        exec = { ["delete from log"] = 7 },
      },
      mart = {},
    },
  })
  assert.same({ 7, 2 }, result.returned)
  assert.same({
    orders = { { id = 2, sum = long, day = "2024-01-31", paid = false, raw = "\255" } },
    ["users.csv"] = { { name = "007" } },
  }, result.sinks)
  assert.same(
    { "upsert", { name = "day", type = "date" } },
    { result.transfers[1].mode, result.transfers[1].columns[1] }
  )
  assert.same(
    { connection = "dw", method = "exec", sql = "DELETE FROM log WHERE day = ?", values = { 5 } },
    result.statements[1]
  )
end)

it("records what tdetl.copy would load", function()
  local result = testing.run(function()
    tdetl.copy { from = tdetl.connection "old", to = tdetl.connection "new", tables = "orders" }
  end, { connections = { old = { tables = { orders = { { id = 1 } } } }, new = {} } })
  assert.same({ { id = 1 } }, result.transfers[1].rows)
end)

it("holds rows to the rules of Treasure Data", function()
  local function load(columns)
    return testing.try(function()
      local from = tdetl.rows { columns = columns, rows = { { "2024-01-31 00:00:01" } } }
      tdetl.transfer { from = from, to = tdetl.connection("td"):table "sales.orders" }
    end, { connections = { td = tdetl.treasure_data {} } })
  end
  assert.equal(1706659201, load({ { "Placed At", "timestamp" } }).sinks["sales.orders"][1].time)
  assert.matches("Treasure Data needs a time for each row", load({ { "note", "text" } }).error)
end)

it("fixes the clock, the parameters and the variables, and puts them back", function()
  local result = testing.run(function()
    local params = tdetl.params { day = { type = "date", default = "yesterday" }, n = "integer" }
    print(params.day, params.n + 1, tdetl.timestamp.now(), tdetl.run.start_time.unix == os.time(), os.getenv "X")
  end, { now = "2020-05-05T10:00:00Z", scheduled_time = "2020-05-01", params = { n = 1 }, env = { X = "x" } })
  assert.equal("2020-04-30\t2\t2020-05-05T10:00:00Z\ttrue\tx\n", result.output)
  assert.is_true(tdetl.timestamp.now().year > 2020)
  assert.is_nil(os.getenv "X")
  assert.equal(2, testing.try(function() end, { params = { stray = 1 } }).exit_code)
end)

it("stands in for HTTP and programs, and runs a recipe's own sink", function()
  local result = testing.run(function()
    local rows = tdetl.http.get("http://127.0.0.1:1/list"):json()
    local function post(batch)
      tdetl.http.post("http://127.0.0.1:1/" .. tdetl.shell({ "hostname" }).stdout, { json = batch })
    end
    tdetl.transfer { from = tdetl.rows { columns = { a = "bigint" }, rows = rows }, to = tdetl.sink { write = post } }
  end, {
    http = function()
      return { json = { { a = 1 } } }
    end,
    shell = function()
      return { stdout = "box" }
    end,
  })
  assert.same({ "http://127.0.0.1:1/box", '[{"a":1}]' }, { result.requests[2].url, result.requests[2].body })
  assert.same({ { { "hostname" } }, { { a = 1 } } }, { result.commands, result.sinks.sink })
end)

it("reaches no server and runs no program", function()
  local function refusal(body, argument)
    return testing.try(function()
      body(argument)
    end).error
  end
  local database = tdetl.odbc "Driver=none;Server=127.0.0.1;Port=1"
  assert.matches("a test does not send GET", refusal(tdetl.http, "http://127.0.0.1:1/"))
  assert.matches("a test does not run true", refusal(tdetl.shell, { "true" }))
  local function execute(command)
    os.execute(command)
  end
  assert.matches("a test does not run true", refusal(execute, "true"))
  assert.matches("a test does not connect to", refusal(database.get_dialect, database))
end)

it("fails on a step that a pcall caught, and starts the next run afresh", function()
  local function count()
    return select(2, pcall(require("shared").value, require "shared", "SELECT n FROM t"))
  end
  assert.equal(1, testing.try(count, { connections = { db = {} } }).exit_code)
  assert.equal(4, testing.run(count, { connections = { db = { tables = { t = { { n = 4 } } } } } }).returned)
end)
