local tdetl = require "tdetl"

local function salesforce(usual_url)
  return tdetl.salesforce {
    login_url = os.getenv "SF_LOGIN_URL" or usual_url,
    client_id = tdetl.secret "SF_CLIENT_ID",
    client_secret = tdetl.secret "SF_CLIENT_SECRET",
  }
end

return {
  dev = {
    crm = salesforce "https://acme--dev.sandbox.my.salesforce.example",
    warehouse = tdetl.postgres(tdetl.secret "DW_URL"),
    database = "public",
  },
  prod = {
    crm = salesforce "https://acme.my.salesforce.example",
    warehouse = tdetl.teradata {
      host = os.getenv "DW_HOST" or "dw.example.com",
      user = "etl",
      password = tdetl.secret "DW_PASSWORD",
      options = { TMODE = "TERA" }, -- the BTEQ script has no COMMIT
    },
    database = "sales",
  },
}
