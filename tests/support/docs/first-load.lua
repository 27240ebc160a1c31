local process = require "support.process"
local tablex = require "pl.tablex"
local teradata = require "support.teradata"
local treasure_data = require "support.treasure_data"
local utils = require "pl.utils"

return function()
  local td, system = treasure_data.start(), teradata.start()
  system:sql(
    "CREATE TABLE orders (id INT, updated_at TIMESTAMP(0))",
    "INSERT INTO orders VALUES (7, TIMESTAMP '2025-03-01 09:00:00')"
  )
  return {
    commands = true,
    env = tablex.union(tablex.union(td.env, system.env), { DW_HOST = system.host, DW_PASSWORD = system.password }),
    check = function(result, assert)
      system:stop()
      for shown in utils.readfile(process.root .. "/docs/first-load.md"):gmatch "```text\n(.-)```" do
        assert.matches(shown, result.stdout, 1, true)
      end
      local ids = tablex.imap(function(row)
        return row.id
      end, td:rows "first_load.orders")
      assert.same({ 1, 2, 3, 4 }, ids)
      assert.same(
        { { id = 7, updated_at = "2025-03-01 09:00:00", time = 1740819600 } },
        td:rows "first_load.warehouse_orders"
      )
    end,
  }
end
