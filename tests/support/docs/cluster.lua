local process = require "support.process"

return function(folder)
  local fixture = dofile(process.root .. "/tests/support/docs/partitions.lua")(folder)
  fixture.env.PATH = process.root .. "/tests/doubles/slurm:" .. os.getenv "PATH"
  fixture.args = { "--executor", "slurm" }
  function fixture.check(_, assert)
    assert.equal(5008, select(2, process.output({ "sh", "-c", "zcat orders/*" }, { cwd = folder.folder }):gsub("\n", "")))
  end
  return fixture
end
