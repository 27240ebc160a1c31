local databases = require "support.databases"

return function(folder)
  local shop = databases.postgres()
  shop:sql "CREATE TABLE orders AS SELECT id, id - 10 AS price FROM generate_series(1, 5000) id"
  return {
    env = { SHOP_URL = shop.url },
    check = function(_, assert)
      assert.equal(5001, select(2, folder:read_gzip("orders.csv.gz"):gsub("\n", "")))
      assert.equal(4991, select(2, folder:read_gzip("priced.csv.gz"):gsub("\n", "")))
    end,
  }
end
