-- A Teradata system with three tables.
local tablex = require "pl.tablex"
local teradata = require "support.teradata"

return function()
  local system = teradata.start()
  for _, name in ipairs { "orders", "customers", "customers_old" } do
    system:sql(("CREATE TABLE %s (id INT NOT NULL) UNIQUE PRIMARY INDEX (id)"):format(name))
    system:sql(("INSERT INTO %s VALUES (1)"):format(name), ("INSERT INTO %s VALUES (2)"):format(name))
  end
  local function check(result, assert)
    system:stop()
    assert.equal("customers\tcustomers\t2\norders\tlate_orders\t1\n", result.stdout)
  end
  return { env = tablex.union(system.env, { DW_HOST = system.host, DW_PASSWORD = system.password }), check = check }
end
