-- What both ways of refreshing the products share: the tables, the field mapping and the check of the count.
local tdetl = require "tdetl"

local products = {}

local COLUMNS = {
  Id = "product_id",
  Name = "product_name",
  ProductCode = "product_code",
  Family = "family",
  IsActive = "is_active",
  SystemModstamp = "changed_at",
}

local warehouse, database = tdetl.connection "warehouse", tdetl.connection "database"

products.target, products.backup = database .. ".products", database .. ".products_backup"

-- Takes more options of tdetl.transfer, and gives the number of records.
function products.load(options)
  local fields = {}
  for field in pairs(COLUMNS) do
    table.insert(fields, field)
  end
  table.sort(fields)
  local result = tdetl.transfer {
    from = tdetl.connection("crm"):object("Product2"):select(fields),
    filters = { tdetl.filters.rename(COLUMNS), tdetl.filters.check { min_rows = 1 } },
    to = warehouse:table(products.target),
    mode = options.mode,
    backup = options.backup,
  }
  local count = warehouse:value("SELECT COUNT(*) FROM " .. products.target)
  if result.rows_written > 0 and count ~= result.rows_written then -- a preview writes none
    error(("%d records were loaded, but %s has %s rows"):format(result.rows_written, products.target, count))
  end
  return result.rows_written
end

return products
