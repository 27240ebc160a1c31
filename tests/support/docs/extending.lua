return function()
  local server = require("support.web").start(function()
    return 200, '[{"id":1,"balance":2.5}]'
  end)
  return {
    env = { API_URL = server.url },
    check = function(_, assert)
      server.stop()
      assert.equal('[{"balance":2.50,"id":1}]', server.requests[2].body)
    end,
  }
end
