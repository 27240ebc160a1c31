local tdetl = require "tdetl"

return {
  dev = {
    shop = tdetl.sqlite "shop.db",
    analytics = tdetl.treasure_data { apikey = tdetl.secret "TD_DEV_API_KEY" },
  },
  prod = {
    shop = tdetl.odbc(tdetl.secret "SHOP_ODBC"),
    analytics = tdetl.treasure_data { apikey = tdetl.secret "TD_API_KEY" },
  },
}
