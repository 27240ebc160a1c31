return function(folder)
  return {
    commands = true,
    check = function(_, assert)
      assert.matches('"name":"load.lua"', folder:read "jobs.html", 1, true)
    end,
  }
end
