local process = require "support.process"

return function(folder)
  local fixture = dofile(process.root .. "/tests/support/docs/partitions.lua")(folder)
  fixture.env.PATH = process.root .. "/tests/doubles/slurm:" .. os.getenv "PATH"
  fixture.args = { "--executor", "slurm" }
  function fixture.check(_, assert)
    local lines = process.output({ "sh", "-c", "zcat orders/* | wc -l" }, { cwd = folder.folder })
    assert.equal("5008\n", lines)
  end
  return fixture
end
