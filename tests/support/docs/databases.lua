-- The data source "shop", with a user "etl".
local databases = require "support.databases"

local PASSWORD = "manual-password"

return function(folder)
  local shop = databases.postgres()
  shop:sql(([[
    DO $$ BEGIN CREATE USER etl PASSWORD '%s'; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
    CREATE TABLE orders (id int, price numeric(8, 2), status text);
    INSERT INTO orders VALUES (1, 9.5, 'paid'), (2, 3, 'void');
    GRANT SELECT ON orders TO etl]]):format(PASSWORD))
  local source = "[shop]\nDriver = PostgreSQL Unicode\nServername = 127.0.0.1\nPort = %d\nDatabase = %s\n"
  return { env = { ODBCINI = folder:write("odbc.ini", source:format(shop.port, shop.name)), SHOP_PASSWORD = PASSWORD } }
end
