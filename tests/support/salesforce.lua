-- Starts the Salesforce double and steers it. tests/doubles/salesforce/README.md describes the control routes.
local http_double = require "support.http_double"
local process = require "support.process"
local tablex = require "pl.tablex"

local salesforce = {
  client_id = "3MVG9.test-consumer-key",
  client_secret = "salesforce-test-secret",
  username = "etl@example.com",
}
local Double = http_double.class "define token jobs"

-- The source text of a connection that logs in by the variables in `env`, with more fields if they are given.
function salesforce.connection(fields)
  return (
    [[tdetl.salesforce { login_url = os.getenv "SF_LOGIN_URL", client_id = os.getenv "SF_CLIENT_ID", ]]
    .. [[client_secret = tdetl.secret "SF_CLIENT_SECRET", retry_wait = 0.001, %s }]]
  ):format(fields or "")
end

local function environment(login_url, client_id, client_secret)
  return { SF_LOGIN_URL = login_url, SF_CLIENT_ID = client_id, SF_CLIENT_SECRET = client_secret }
end

function salesforce.start()
  local double = http_double.start("salesforce", Double)
  double.env = environment(double.endpoint, salesforce.client_id, salesforce.client_secret)
  return double
end

-- For specs tagged #live: the double, or under `make test-live` a real org, which has no control routes.
function salesforce.start_or_live()
  if os.getenv "TDETL_TEST_LIVE" ~= "1" then return salesforce.start() end
  local function variable(name)
    name = "TDETL_LIVE_SALESFORCE_" .. name
    return os.getenv(name) or error(name .. " is not set", 3)
  end
  local env = environment(variable "LOGIN_URL", variable "CLIENT_ID", variable "CLIENT_SECRET")
  return setmetatable({ live = true, env = env }, Double)
end

-- Requests take the option `token`.
function Double.authorization(_, options)
  return "Bearer " .. (options.token or "none")
end

-- Adds so many generated records to Product2, each with `values` if they are given.
function Double:products(count, values)
  self:control("products", tablex.union({ count = count }, values or {}))
end

-- Inserts records, or updates those with an Id, and gives their Ids. Numbers and times are text.
function Double:put(name, records)
  return self:control("put", { name = name, records = records })
end

-- Makes an RSA key that the org accepts for JWT logins, and gives the path of its private half.
function Double:trusted_key()
  local folder = process.temporary_folder()
  local command = "openssl genrsa -out private.pem 2048 && openssl rsa -in private.pem -pubout -out public.pem"
  process.output({ "sh", "-c", command }, { cwd = folder })
  self:control("trust", { public_key = folder .. "/public.pem" })
  return folder .. "/private.pem"
end

return salesforce
