local teradata = require "support.teradata"
local tablex = require "pl.tablex"

return function(folder)
  local system = teradata.start()
  system:sql(
    "CREATE TABLE orders (id INT, price DECIMAL(9,2), status VARCHAR(8))",
    "INSERT INTO orders VALUES (1, 9.5, 'paid')",
    "INSERT INTO orders VALUES (2, 3, 'void')"
  )
  return {
    env = tablex.union(system.env, { DW_HOST = system.host, DW_PASSWORD = system.password }),
    check = function(result, assert)
      system:stop()
      assert.equal("id,price,status\n1,9.50,paid\n", folder:read "latest.csv")
      assert.equal("orders,total\n1,9.50\n", folder:read "totals.csv")
      assert.matches("Teradata error 3807: Object 'missing' does not exist (check", result.stdout, 1, true)
    end,
  }
end
