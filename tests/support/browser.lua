-- Steers a headless Chromium through ChromeDriver. It resolves no host, so a page has only what it holds.
local cjson = require "cjson"
local process = require "support.process"
local utils = require "pl.utils"
local uv = require "luv"

local browser = {}
local Browser = {}
Browser.__index = Browser

local FLAGS = {
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--disable-dev-shm-usage",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND",
  uv.getuid() == 0 and "--no-sandbox" or nil, -- as root, Chromium does not start with one
}

function Browser:call(method, route, body)
  local command = { "curl", "-sS", "--noproxy", "*", "-X", method, "--data-binary", "@-", self.url .. route }
  local text = type(body) == "table" and cjson.encode(body) or body or ""
  local value = cjson.decode(process.output(command, { stdin = text })).value
  if type(value) == "table" and value.error then error(value.message, 2) end
  return value
end

function browser.start()
  local self = setmetatable({ driver = process.start({ "--port=0" }, { program = "chromedriver" }) }, Browser)
  self.url = "http://127.0.0.1:"
    .. process.wait_until(function()
      return self.driver:stdout():match "successfully on port (%d+)"
    end)
  local wanted = { ["goog:chromeOptions"] = { args = FLAGS }, ["goog:loggingPrefs"] = { browser = "WARNING" } }
  self.url = self.url
    .. "/session/"
    .. self:call("POST", "/session", { capabilities = { alwaysMatch = wanted } }).sessionId
  return self
end

function Browser:stop()
  self:call("DELETE", "")
  self.driver:signal "sigterm"
  self.driver:wait()
end

function Browser:devtools(name, params)
  return self:call("POST", "/goog/cdp/execute", { cmd = name, params = params })
end

function Browser:open(path)
  self:call("POST", "/url", { url = "about:blank" })
  self:call("POST", "/url", { url = "file://" .. path })
end

-- The value of a JavaScript expression, or of the promise that it gives.
function Browser:evaluate(expression)
  return self:call("POST", "/execute/sync", ('{"args":[],"script":%s}'):format(cjson.encode("return " .. expression)))
end

-- The text of each element that matches, with single blanks.
function Browser:texts(selector)
  local code = [[ [...document.querySelectorAll(%s)].map((each) => each.innerText.replace(/\s+/g, " ").trim())]]
  return self:evaluate(code:format(cjson.encode(selector)))
end

function Browser:element(selector)
  return "/element/" .. select(2, next(self:call("POST", "/element", { using = "css selector", value = selector })))
end

-- Returns once the page has been drawn again.
function Browser:click(selector)
  self:call("POST", self:element(selector) .. "/click", {})
  self:evaluate "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
end

function Browser:type(selector, text)
  self:call("POST", self:element(selector) .. "/value", { text = text })
end

-- `scheme` is "light" or "dark".
function Browser:emulate(scheme, width)
  self:devtools("Emulation.setEmulatedMedia", { features = { { name = "prefers-color-scheme", value = scheme } } })
  local metrics = { width = width, height = 1500, deviceScaleFactor = 1, mobile = false }
  self:devtools("Emulation.setDeviceMetricsOverride", metrics)
end

function Browser:screenshot(path)
  assert(utils.writefile(path, process.output({ "base64", "-d" }, { stdin = self:call("GET", "/screenshot") }), true))
end

-- What the console has shown since the last call: exceptions, and whatever the page was not allowed to load.
function Browser:errors()
  return self:call("POST", "/se/log", { type = "browser" })
end

return browser
