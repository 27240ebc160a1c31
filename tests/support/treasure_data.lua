-- Starts the Treasure Data double and steers it. tests/README.md describes the control routes.
local cjson = require "cjson"
local process = require "support.process"
local tablex = require "pl.tablex"
local utils = require "pl.utils"

local treasure_data = {
  apikey = "1/0123456789abcdef0123456789abcdef01234567",
  write_only_apikey = "1/fedcba9876543210fedcba9876543210fedcba98",
}
local Double = {}
Double.__index = Double

local function make_certificate()
  local folder = process.temporary_folder()
  local command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=127.0.0.1"
    .. " -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
  process.output({ "sh", "-c", command }, { cwd = folder })
  return folder .. "/cert.pem", folder .. "/key.pem"
end

-- The result has `endpoint`, `env` (the variables that lead tdetl to it) and, with `tls = true`, `certificate`.
function treasure_data.start(options)
  local double = setmetatable({ apikey = treasure_data.apikey }, Double)
  local arguments = { process.root .. "/tests/doubles/treasure_data", "--until-eof" }
  if options and options.tls then
    local certificate, key = make_certificate()
    double.certificate = certificate
    tablex.insertvalues(arguments, { "--cert", certificate, "--key", key })
  end
  double.child = process.start(arguments, { program = process.python, stdin = true })
  double.port = tonumber(process.wait_until(function()
    if double.child.code then error("the double did not start: " .. double.child:wait().stderr) end
    return double.child:stdout():match "^(%d+)\n"
  end))
  double.endpoint = (double.certificate and "https" or "http") .. "://127.0.0.1:" .. double.port
  double.env = { TD_API_SERVER = double.endpoint, TD_API_KEY = double.apikey }
  return double
end

-- For specs tagged #live: the double, or under `make test-live` the real service, which has no control routes.
function treasure_data.start_or_live()
  if os.getenv "TDETL_TEST_LIVE" ~= "1" then return treasure_data.start() end
  local apikey, server = assert(os.getenv "TD_API_KEY"), assert(os.getenv "TD_API_SERVER")
  local endpoint = (server:find "://" and server or "https://" .. server):gsub("/+$", "")
  local env = { TD_API_SERVER = endpoint, TD_API_KEY = apikey }
  return setmetatable({ live = true, apikey = apikey, endpoint = endpoint, env = env }, Double)
end

function Double:stop()
  if self.live then return end
  self.child:close_stdin()
  local stderr = self.child:wait().stderr
  if stderr ~= "" then error("the double itself failed:\n" .. stderr, 2) end
end

-- One plain request, with options `body`, `headers` (lines), `apikey` and `timeout`. Gives the status (0 for no reply),
-- the body and the header lines.
function Double:request(method, path, options)
  options = options or {}
  -- Headers go through a file, which keeps the key out of the process list.
  local header_file = process.temporary_folder() .. "/headers"
  local headers = { "Expect:", "Authorization: TD1 " .. (options.apikey or self.apikey) }
  assert(utils.writefile(header_file, table.concat(tablex.insertvalues(headers, options.headers or {}), "\n")))
  local arguments = { "-qsi", "--http1.1", "-X", method, "-H", "@" .. header_file, self.endpoint .. path }
  tablex.insertvalues(arguments, { "--max-time", tostring(options.timeout or 55) })
  if self.certificate then tablex.insertvalues(arguments, { "--cacert", self.certificate }) end
  if method ~= "GET" then tablex.insertvalues(arguments, { "--data-binary", "@-" }) end
  local reply = process.run(arguments, { program = "curl", stdin = options.body }).stdout
  local status, head, body = reply:match "^HTTP/1.1 (%d+)(.-\r\n)\r\n(.*)$"
  return tonumber(status or 0), body, head
end

function Double:control(route, parameters, null)
  assert(not self.live, "the real service has no control routes")
  local status, body = self:request("POST", "/_control/" .. route .. "?format=lua", {
    body = cjson.encode(parameters or {}),
  })
  if status ~= 200 then error(("/_control/%s: %s"):format(route, body or self.child:stderr()), 2) end
  return assert(load("return " .. body, route, "t", { null = null }))()
end

for route in ("reset switches fault clear_faults wait_until_held release settle requests state"):gmatch "%S+" do
  Double[route] = function(self, parameters)
    return self:control(route, parameters)
  end
end

local function with_table(name, parameters)
  local database, table_name = name:match "^(.-)%.(.*)$"
  return tablex.union({ database = database, table = table_name }, parameters or {})
end

-- Creates "database.table" from `rows` and the parameters of table/create.
function Double:seed(name, parameters)
  self:control("seed", with_table(name, parameters))
end

-- The rows of "database.table", exactly typed. A nil value becomes `null`, if that is given.
function Double:rows(name, null)
  return self:control("rows", with_table(name), null)
end

-- The newest rows as JSON gives them. Unlike `rows`, this works on the real service too.
function Double:tail(name, count)
  local status, body =
    self:request("GET", ("/v3/table/tail/%s?format=json&count=%d"):format(name:gsub("%.", "/"), count))
  assert(status == 200, body)
  return cjson.decode(body)
end

function Double:verify(name, output)
  return self:control("verify", with_table(name, { output = output }))
end

return treasure_data
