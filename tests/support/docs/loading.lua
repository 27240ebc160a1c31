-- A PostgreSQL database that libpq finds through its variables.
local databases = require "support.databases"

return function()
  local mart = databases.postgres()
  local env = { PGHOST = "127.0.0.1", PGPORT = tostring(mart.port), PGUSER = databases.user, PGDATABASE = mart.name }
  env.MART_PASSWORD = databases.password
  local function check(_, assert)
    assert.equal(
      "3\t3\t3",
      mart:sql [[SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM orders_before),
      (SELECT count(*) FROM small_orders)]]
    )
  end
  return { env = env, check = check }
end
