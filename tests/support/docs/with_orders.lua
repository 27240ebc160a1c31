-- The fixture of a page whose commands load sales.orders into mart.orders, from its second row on.
local tablex = require "pl.tablex"
local teradata = require "support.teradata"
local treasure_data = require "support.treasure_data"

return function(check)
  local system, td = teradata.start(), treasure_data.start()
  td:switches { perform_polls = 0, commit_polls = 0 }
  system:sql(
    "CREATE TABLE orders (id INT, created_at TIMESTAMP(6))",
    "INSERT INTO orders VALUES (1, TIMESTAMP '2025-08-26 12:10:42.010000')",
    "INSERT INTO orders VALUES (2, TIMESTAMP '2025-08-27 00:00:00.000000')"
  )
  return {
    commands = true,
    env = tablex.union(tablex.union(system.env, td.env), { DW_HOST = system.host, DW_PASSWORD = system.password }),
    check = function(result, assert)
      local rows = td:rows "mart.orders"
      system:stop()
      td:stop()
      assert.same({ 1, 2 }, { #rows, rows[1].id })
      check(result, assert)
    end,
  }
end
