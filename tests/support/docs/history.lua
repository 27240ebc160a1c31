return function(folder)
  return {
    check = function(result, assert)
      assert.equal(0, folder:run({ "logs", result.stdout:match "tdetl logs (%S+)" }).code)
    end,
  }
end
