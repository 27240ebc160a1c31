local process = require "support.process"

return function(folder)
  process.output({ "sqlite3", folder:path "shop.db" }, {
    stdin = [[CREATE TABLE orders (id INTEGER PRIMARY KEY, price INTEGER, updated_at TIMESTAMP);
      INSERT INTO orders VALUES (1, 5, '2025-03-01 08:00:00'), (2, 7, '2025-03-01 09:00:00');]],
  })
  return {
    check = function(_, assert)
      assert.matches("orders_%d+T%d+Z%.csv", table.concat(folder:files(), " "))
    end,
  }
end
