-- A whole transfer that needs no server and no account: SQLite to a gzipped CSV file.
local tdetl = require "tdetl"

local shop = tdetl.sqlite "shop.db"

shop:exec [[
  DROP TABLE IF EXISTS orders;
  CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, price DECIMAL(8, 2), status TEXT, placed_at TIMESTAMP);
  WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
  INSERT INTO orders
  SELECT n, 'item ' || (n % 500), n * 37 % 10000 / 100.0, iif(n % 10 = 3, 'void', 'paid'),
         datetime('2024-01-01', n || ' minutes')
  FROM numbers
]]

tdetl.transfer {
  from = shop:table("orders"):select("id", "item", "price", "placed_at"):where("status <> ?", "void"),
  filters = {
    tdetl.filters.add_time { from_column = { name = "placed_at" }, to_column = { name = "time", type = "long" } },
  },
  to = tdetl.file "orders.csv.gz",
}
