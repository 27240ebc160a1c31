-- Replaces the products with Salesforce's, and keeps the earlier ones in a backup table.
-- It is one transaction, so the table is never empty and there is nothing to restore.
local products = require "products"
local tdetl = require "tdetl"

local records = products.load { mode = "replace", backup = products.backup }
tdetl.log.info(("records processed: %d; status: success"):format(records))
