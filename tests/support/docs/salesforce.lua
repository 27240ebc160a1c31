local salesforce = require "support.salesforce"

return function(folder)
  local org = salesforce.start()
  org:put("User", { { Name = "Loader" } })
  org:products(4)
  return {
    env = org.env,
    check = function(_, assert)
      assert.equal(
        "Id,Name,CreatedBy.Name\n01t000000000001AAA,Product 1,Loader\n01t000000000004AAA,Product 4,Loader\n",
        folder:read "products.csv"
      )
      assert.matches("Software,1\n", folder:read "families.csv", 1, true)
      org:stop()
    end,
  }
end
