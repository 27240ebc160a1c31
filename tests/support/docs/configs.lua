local with_orders = require "support.docs.with_orders"

return function()
  return with_orders(function(result, assert)
    assert.matches("id:long +created_at:timestamp +time:timestamp", result.stdout)
    assert.matches("\n[%w_]+,success,0,mart,orders,0,", result.stdout)
  end)
end
