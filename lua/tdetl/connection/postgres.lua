-- tdetl.postgres: PostgreSQL through libpq.
local Database = require "tdetl.connection.database"
local dialect = require "tdetl.dialect.postgresql.libpq"
local lists = require "tdetl.lists"
local options = require "tdetl.options"
local secret = require "tdetl.secret"

local postgres = {}

---@class tdetl.PostgresOptions: tdetl.ConnectionOptions
---@field url? string|tdetl.Secret a postgresql:// URL or libpq's key=value form; PGHOST and the like fill its gaps
---@field password? string|tdetl.Secret

local check = options.define(
  "tdetl.postgres",
  lists.merge(Database.OPTIONS, { url = { "string|secret", default = "" }, password = { "string|secret" } })
)

---Masks the password in a URL, and returns a label without it.
---@param url string
---@return string
local function protect(url)
  local password = url:match("^%a+://[^:@/]*:(.*)@")
    or url:match("password%s*=%s*'(.-[^\\])'")
    or url:match("password%s*=%s*([^%s&]+)")
  secret.protect(password)
  secret.protect(password and password:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end))
  if url:find("^%a+://") then return (url:gsub("^%a+://", ""):gsub("^.*@", ""):gsub("%?.*", "")) end
  local function setting(key, variable)
    return url:match("%f[%w]" .. key .. "%s*=%s*'?([^%s']+)") or os.getenv(variable)
  end
  local port = setting("port", "PGPORT")
  return ("%s%s/%s"):format(
    setting("host", "PGHOST") or "localhost",
    port and ":" .. port or "",
    setting("dbname", "PGDATABASE") or url:match("^[%w_]*$") or ""
  )
end

---@param url string|tdetl.Secret|tdetl.PostgresOptions
---@param more? tdetl.PostgresOptions
---@return tdetl.Database
function postgres.new(url, more)
  local settings = check(type(url) == "table" and not secret.is(url) and url or lists.merge(more, { url = url }))
  return Database.new(secret.is(settings.url) and "PostgreSQL" or protect(settings.url), settings, {
    dialect = dialect,
    connect = function(session)
      local target = secret.reveal(settings.url)
      session.database.label = protect(target)
      local asked = target:match("sslmode%s*=%s*'?([%w%-]+)") or os.getenv "PGSSLMODE"
      session:connect(
        "postgres",
        dialect,
        { target = target, password = secret.protect(settings.password), ssl_mode = dialect:ssl_mode(session, asked) }
      )
    end,
  })
end

return postgres
