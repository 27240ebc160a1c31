local process = require "support.process"
local treasure_data = require "support.treasure_data"

return function(folder)
  process.output {
    "sqlite3",
    folder:path "shop.db",
    [[CREATE TABLE orders (id INT, placed_at TIMESTAMP); INSERT INTO orders VALUES (1, '2024-01-31 10:00:00');
      CREATE TABLE visits (seen TEXT); INSERT INTO visits VALUES ('31/01/2024 19:00')]],
  }
  local td = treasure_data.start()
  return {
    env = td.env,
    check = function(_, assert)
      assert.same({ 1706695200, 1706695200 }, { td:rows("sales.orders")[1].time, td:rows("sales.visits")[1].time })
    end,
  }
end
