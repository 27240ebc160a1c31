return function()
  return {
    commands = true,
    check = function(result, assert)
      for _, line in ipairs {
        "west\t2025-03-01T00:00:00Z\t2025-03-01",
        "east\t2025-03-01T15:10:00Z\t2025-03-02",
        "south\t2025-03-03T11:06:40Z\t2025-03-03",
      } do
        assert.matches(line, result.stdout, 1, true)
      end
    end,
  }
end
