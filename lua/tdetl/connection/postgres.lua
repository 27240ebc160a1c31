-- tdetl.postgres: PostgreSQL through libpq.
local Database = require "tdetl.connection.database"
local dialect = require "tdetl.dialect.postgresql.libpq"
local errors = require "tdetl.errors"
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

---Masks the password in a URL, as written and as meant, and returns the rest without scheme and query.
---@param url string
---@return string
local function protect_url(url)
  local credentials, rest = url:match("^%a+://([^@/]*)@(.*)")
  rest = rest or url:match("://(.*)")
  -- libpq would take a piece of such a password for the host, and look it up.
  if rest:find("@") and not rest:find("^[^@?]*%?[%w_]+=") then
    errors.usage("in a PostgreSQL URL, write a password's @ as %40 and its / as %2F, or use the option password")
  end
  for _, password in pairs { (credentials or ""):match(":(.*)"), rest:match("[?&]password=([^&]*)") } do
    secret.protect(password)
    secret.protect((password:gsub("%%(%x%x)", function(hex)
      return string.char(tonumber(hex, 16))
    end)))
  end
  return (rest:gsub("%?.*", ""))
end

---Masks the password in a URL or in key=value settings, and returns a label without it.
---@param url string
---@return string
local function protect(url)
  if url:find("^%a+://") then return protect_url(url) end
  local unescaped = url:gsub("\\.", "__")
  local first, after = unescaped:match("password%s*=%s*'()[^']*()")
  if not first then
    first, after = unescaped:match("password%s*=%s*()%S*()")
  end
  local password = first and url:sub(first, after - 1)
  secret.protect(password)
  secret.protect(password and (password:gsub("\\(.)", "%1")))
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
