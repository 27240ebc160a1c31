local process = require "support.process"

return function(folder)
  local function sql(file, text)
    return process.output { "sqlite3", folder:path(file), text }
  end
  sql("shop.db", "CREATE TABLE orders (placed_on DATE); INSERT INTO orders VALUES ('2024-01-14'), ('2024-01-15')")
  return {
    check = function(_, assert)
      assert.equal("2024-01-14|shop\n", sql("mart.db", "SELECT placed_on, loaded_from FROM orders"))
    end,
  }
end
