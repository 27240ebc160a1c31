-- luacheck: std +busted
local testing = require "tdetl.testing"

local COLUMNS = {
  { "id", "bigint" },
  { "email", "text" },
  { "price", "decimal(8,2)" },
  { "quantity", "integer" },
  { "status", "text" },
  { "placed_at", "timestamp" },
}

local function load_orders(rows, params)
  return testing.try("orders.lua", {
    now = "2024-03-02T04:00:00Z",
    params = params,
    env = { HASH_KEY = "a key for tests" },
    connections = { shop = { tables = { orders = { columns = COLUMNS, rows = rows } } } },
  })
end

describe("orders.lua", function()
  local rows = {
    { 1, "ann@example.com", "19.99", 3, "paid", "2024-03-01 10:00:00" },
    { 2, "bob@example.com", "5.00", 1, "void", "2024-03-01 11:00:00" },
    { 3, " ann@example.com ", "7.50", 2, "paid", "2024-02-29 23:59:59" },
  }

  it("sends yesterday's orders with their totals, and none that is void", function()
    local sent = load_orders(rows).sinks["sales.orders"]
    assert.equal(1, #sent)
    assert.same({ 1, 59.97, 1709287200 }, { sent[1].id, sent[1].total, sent[1].time })
  end)

  it("hides addresses, and the same one in the same way on every day", function()
    local first = load_orders(rows).sinks["sales.orders"][1]
    local second = load_orders(rows, { day = "2024-02-29" }).sinks["sales.orders"][1]
    assert.matches("^%x+$", first.email)
    assert.same({ 3, first.email }, { second.id, second.email })
  end)

  it("sends nothing when an order has no quantity", function()
    local result = load_orders { rows[1], { 4, "eve@example.com", "1.00", 0, "paid", "2024-03-01 12:00:00" } }
    assert.equal(3, result.exit_code)
    assert.is_nil(result.sinks["sales.orders"])
  end)
end)
