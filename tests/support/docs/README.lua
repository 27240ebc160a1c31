local treasure_data = require "support.treasure_data"
local tablex = require "pl.tablex"
local with_shop = require "support.docs.databases"

return function(folder)
  local td = treasure_data.start()
  return {
    env = tablex.union(with_shop(folder).env, td.env),
    check = function(result, assert)
      assert.equal("1\n", result.stdout)
      assert.equal(9.5, td:rows("sales.orders")[1].price)
    end,
  }
end
