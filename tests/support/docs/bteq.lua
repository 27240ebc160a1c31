-- The page's own script, and the records that it imports.
local process = require "support.process"
local utils = require "pl.utils"

return function(folder)
  local page = assert(utils.readfile(process.root .. "/docs/bteq.md"))
  folder:write("refresh.bteq", assert(page:match "```sql\n(.-)```"))
  folder:write("products.txt", "1|Anvil\n2|Rope\n")
  return {
    check = function(result, assert)
      assert.equal("0\t3807\t2\n", result.stdout)
    end,
  }
end
