local tablex = require "pl.tablex"
local teradata = require "support.teradata"
local treasure_data = require "support.treasure_data"

return function()
  local system, td = teradata.start(), treasure_data.start()
  system:sql(
    "CREATE TABLE orders (id INT, price DECIMAL(9,2), status VARCHAR(8), updated_at TIMESTAMP(0))",
    "INSERT INTO orders VALUES (1, 9.5, 'paid', TIMESTAMP '2024-01-31 10:00:00')",
    "INSERT INTO orders VALUES (2, 3, 'void', TIMESTAMP '2024-01-31 11:00:00')"
  )
  local logon = { DW_HOST = system.host, DW_PASSWORD = system.password }
  return {
    env = tablex.union(tablex.union(system.env, td.env), logon),
    check = function(result, assert)
      assert.equal("1\n", result.stdout)
      assert.equal(9.5, td:rows("sales.orders")[1].price)
    end,
  }
end
