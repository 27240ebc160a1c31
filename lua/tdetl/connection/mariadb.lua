-- tdetl.mariadb: MariaDB and MySQL through libmariadb.
local Database = require "tdetl.connection.database"
local dialect = require "tdetl.dialect.mariadb.libmariadb"
local errors = require "tdetl.errors"
local lists = require "tdetl.lists"
local logon = require "tdetl.connection.logon"
local options = require "tdetl.options"
local secret = require "tdetl.secret"

local mariadb = {}

---@class tdetl.MariadbOptions: tdetl.ConnectionOptions
---@field host? string
---@field port? integer 3306 by default
---@field socket? string the path of the server's socket, in place of host and port
---@field database? string
---@field user? string|tdetl.Secret
---@field password? string|tdetl.Secret
---@field verify? boolean encrypts, and checks the server's certificate and name

local check = options.define(
  "tdetl.mariadb",
  lists.merge(Database.OPTIONS, {
    host = { "string" },
    port = { "integer", min = 1, max = 65535, default = 3306 },
    socket = { "string" },
    database = { "string" },
    user = { "string|secret" },
    password = { "string|secret" },
    verify = { "boolean" },
  })
)

---@param given tdetl.MariadbOptions
---@return tdetl.Database
function mariadb.new(given)
  local settings = check(given)
  if (settings.host == nil) == (settings.socket == nil) then
    errors.usage 'tdetl.mariadb needs either a host or a socket, as in host = "db.example.com"'
  end
  if settings.verify and settings.encrypt == false then
    errors.usage "verify needs an encrypted connection; leave out encrypt = false"
  end
  local server = settings.socket or ("%s:%d"):format(settings.host, settings.port)
  return Database.new(table.concat({ server, settings.database }, "/"), settings, {
    dialect = dialect,
    connect = logon.guarded(function(session)
      session:connect("mariadb", dialect, {
        target = settings.socket or settings.host,
        port = settings.host and settings.port,
        database = settings.database,
        user = secret.reveal(settings.user),
        password = secret.protect(settings.password),
        encrypt = session.database.settings.encrypt or settings.verify,
        verify = settings.verify,
        counts_matches = session.purpose == "write",
      })
    end),
  })
end

return mariadb
