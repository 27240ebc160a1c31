-- Starts a double of an HTTP service, and talks to it.
local cjson = require "cjson"
local process = require "support.process"
local tablex = require "pl.tablex"
local utils = require "pl.utils"
local uv = require "luv"

local http_double = {}
local Double = {}

-- Gives the paths of a new self-signed certificate for 127.0.0.1, and of its key.
function http_double.make_certificate()
  local folder = process.temporary_folder()
  local command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=127.0.0.1"
    .. " -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
  process.output({ "sh", "-c", command }, { cwd = folder })
  return folder .. "/cert.pem", folder .. "/key.pem"
end

-- Runs tests/doubles/NAME. The result has `endpoint` and, with `tls = true`, `certificate`.
function http_double.start(name, class, options)
  local double = setmetatable({}, class)
  local arguments = { process.root .. "/tests/doubles/" .. name, "--until-eof" }
  if options and options.tls then
    local certificate, key = http_double.make_certificate()
    double.certificate = certificate
    tablex.insertvalues(arguments, { "--cert", certificate, "--key", key })
  end
  double.child = process.start(arguments, { program = process.python, stdin = true })
  double.port = tonumber(process.wait_until(function()
    if double.child.code then error("the double did not start: " .. double.child:wait().stderr) end
    return double.child:stdout():match "^(%d+)\n"
  end))
  double.endpoint = (double.certificate and "https" or "http") .. "://127.0.0.1:" .. double.port
  return double
end

function Double:stop()
  if self.live then return end
  self.child:close_stdin()
  local stderr = self.child:wait().stderr
  if stderr ~= "" then error("the double itself failed:\n" .. stderr, 2) end
end

-- One plain request, with options `body`, `headers` (lines) and `timeout`. Gives the status (0 for no reply),
-- the body and the header lines.
function Double:request(method, path, options)
  options = options or {}
  -- Headers go through a file, which keeps the key out of the process list.
  local header_file = process.temporary_folder() .. "/headers"
  local headers = { "Expect:", "Authorization: " .. self:authorization(options) }
  assert(utils.writefile(header_file, table.concat(tablex.insertvalues(headers, options.headers or {}), "\n")))
  local arguments = { "-qsi", "--http1.1", "-X", method, "-H", "@" .. header_file, self.endpoint .. path }
  tablex.insertvalues(arguments, { "--max-time", tostring(options.timeout or 55) })
  if self.certificate then tablex.insertvalues(arguments, { "--cacert", self.certificate }) end
  if method ~= "GET" then tablex.insertvalues(arguments, { "--data-binary", "@-" }) end
  local reply = process.run(arguments, { program = "curl", stdin = options.body }).stdout
  local status, head, body = reply:match "^HTTP/1.1 (%d+)(.-\r\n)\r\n(.*)$"
  return tonumber(status or 0), body, head
end

-- A control call takes a millisecond this way, and ten or more through curl.
local function post(port, path, body)
  local socket, pieces, ended = uv.new_tcp(), {}, false
  local form = "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s"
  socket:connect("127.0.0.1", port, function(problem)
    ended = problem ~= nil
    socket:write(form:format(path, #body, body))
    socket:read_start(function(_, data)
      pieces[#pieces + 1], ended = data, not data
    end)
  end)
  process.wait_until(function()
    return ended
  end)
  socket:close()
  uv.run "nowait"
  local status, reply = table.concat(pieces):match "^HTTP/1.1 (%d+).-\r\n\r\n(.*)$"
  return tonumber(status), reply
end

function Double:control(route, parameters, null)
  assert(not self.live, "the real service has no control routes")
  local path, json = "/_control/" .. route .. "?format=lua", cjson.encode(parameters or {})
  local status, body
  if self.certificate then
    status, body = self:request("POST", path, { body = json })
  else
    status, body = post(self.port, path, json)
  end
  if status ~= 200 then error(("/_control/%s: %s"):format(route, body or self.child:stderr()), 2) end
  return assert(load("return " .. body, route, "t", { null = null }))()
end

-- A class with a method for each common control route and each of `routes`. It must add `authorization`.
function http_double.class(routes)
  local class = tablex.copy(Double)
  class.__index = class
  for route in ("reset switches fault faults clear_faults wait_until_held release requests " .. routes):gmatch "%S+" do
    class[route] = function(self, parameters)
      return self:control(route, parameters)
    end
  end
  return class
end

return http_double
