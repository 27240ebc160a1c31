-- Calls to Treasure Data's REST API.
local account = require "tdetl.treasure_data.account"
local errors = require "tdetl.errors"
local http = require "tdetl.http"
local json = require "tdetl.json"
local lists = require "tdetl.lists"
local native = require "tdetl.native"

---@class tdetl.TreasureDataApi
---@field settings table
---@field endpoint string
---@field base table what every request has
local Api = {}
Api.__index = Api

---@param settings table the connection's options
---@return tdetl.TreasureDataApi
function Api.new(settings)
  local base = lists.merge(settings, { proxy = account.proxy(settings) })
  base.headers = lists.merge(settings.headers, { Authorization = "TD1 " .. account.key(settings) })
  return setmetatable({ settings = settings, endpoint = account.endpoint(settings), base = base }, Api)
end

local HINTS = {
  [401] = "; check the API key, and that the endpoint is that of the account's region",
  [403] = "; loading needs a master key, of a user with full access to the database",
}

---@param reply tdetl.HttpReply
local function refuse(route, reply)
  local body = json.try_decode(reply.body)
  local cause = type(body) == "table"
    and lists.find({ body.message or false, body.text or false, body.error }, function(text)
      return type(text) == "string"
    end)
  errors.fail(
    "Treasure Data answered %s with HTTP %d: %s%s",
    route,
    reply.status,
    cause and http.excerpt(cause) or http.plain_excerpt(reply.body),
    HINTS[reply.status] or ""
  )
end

local function without_nulls(record)
  for key, value in pairs(record) do
    if value == native.null then record[key] = nil end
  end
  return record
end

---@class tdetl.ApiCall
---@field params? table
---@field file? table the body of a PUT
---@field fine? integer a status that is no error here; the call then returns nil
---@field took_effect? fun(): boolean
---@field raw? boolean return the body as it is
---@field retries? integer

---@param method string
---@param route string such as "table/show"
---@param arguments string[] the rest of the path
---@param call? tdetl.ApiCall
---@return any
function Api:call(method, route, arguments, call)
  call = call or {}
  local path = table.concat(lists.join({ self.endpoint, "v3", route }, lists.map(arguments, http.escape)), "/")
  local form = http.form(call.params or {})
  local reply = http.request(lists.merge(self.base, {
    method = method,
    url = path .. (method == "GET" and form ~= "" and "?" .. form or ""),
    body = method == "POST" and form or nil,
    file = call.file,
    headers = lists.merge(self.base.headers, { ["Content-Type"] = call.file and "application/octet-stream" or nil }),
    took_effect = call.took_effect,
    retries = call.retries,
  }))
  if not reply or reply.status == call.fine then return nil end
  if reply.status ~= 200 then refuse(table.concat(lists.join({ route }, arguments), "/"), reply) end
  if call.raw then return reply.body end
  local body = json.try_decode(reply.body)
  if type(body) ~= "table" then
    errors.fail("%s answered %s with something other than JSON; is it Treasure Data's API host?", self.endpoint, route)
  end
  return without_nulls(body)
end

---@param database string
---@param name string
---@return table? table nil when there is none
function Api:show_table(database, name)
  return self:call("GET", "table/show", { database, name }, { fine = 404 })
end

---Creates a table unless it exists, and its database too.
---@param database string
---@param name string
---@param params? table
function Api:create_table(database, name, params)
  if not self:call("GET", "database/show", { database }, { fine = 404 }) then
    self:call("POST", "database/create", { database }, { fine = 409 })
  end
  self:call("POST", "table/create", { database, name, "log" }, { params = params, fine = 409 })
end

---@param database string
---@param name string
---@param retries? integer
function Api:delete_table(database, name, retries)
  self:call("POST", "table/delete", { database, name }, { fine = 404, retries = retries })
end

return Api
