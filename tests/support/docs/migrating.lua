local with_orders = require "support.docs.with_orders"

return function(folder)
  return with_orders(function(_, assert)
    assert.matches('tdetl.secret "TARGET_PASSWORD".*tdetl.copy', folder:read "job.lua")
  end)
end
