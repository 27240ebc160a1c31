-- The dialects that an ODBC connection can turn out to need.
local generic = require "tdetl.dialect.generic"
local lists = require "tdetl.lists"

local dialects = {}

dialects.names = { "teradata", "postgresql", "mariadb", "sqlite", "generic" }

---@param name string
---@return tdetl.Dialect
function dialects.named(name)
  return (require("tdetl.dialect." .. name))
end

local function first(test)
  return lists.find(lists.map(dialects.names, dialects.named), test) or generic
end

---@param product string the DBMS name that the driver reports
---@return tdetl.Dialect
function dialects.for_product(product)
  return first(function(dialect)
    return dialect.product and product:find(dialect.product)
  end)
end

---A guess that saves connecting twice.
---@param driver string the driver's name and library
---@return tdetl.Dialect
function dialects.for_driver(driver)
  return first(function(dialect)
    return lists.find(dialect.driver_names or {}, function(name)
      return driver:lower():find(name, 1, true)
    end)
  end)
end

return dialects
