-- Backs the products up and empties their table with a BTEQ script, then loads Salesforce's.
-- The table is empty in between; refresh.lua does the same job without that gap.
local products = require "products"
local tdetl = require "tdetl"

local warehouse = tdetl.connection "warehouse"

local function restore()
  warehouse:transaction(function()
    warehouse:exec("DELETE FROM " .. products.target)
    warehouse:exec(("INSERT INTO %s SELECT * FROM %s"):format(products.target, products.backup))
  end)
end

local tables = { TARGET = products.target, BACKUP = products.backup }
local script = warehouse:bteq("back_up_and_empty.bteq", tables)
tdetl.log.info(("script's return code: %d"):format(script.code))

local loaded, outcome = pcall(products.load, { mode = "append" })
if not loaded then
  restore()
  tdetl.log.warn "records processed: 0; status: failed, and the backup is restored"
  error(outcome, 0)
end
tdetl.log.info(("records processed: %d; status: success"):format(outcome))
