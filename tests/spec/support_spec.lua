local databases = require "support.databases"
local process = require "support.process"
local workspace = require "support.workspace"

local function shell(script, options)
  options = options or {}
  options.program = "sh"
  return process.start({ "-c", script }, options)
end

describe("support.process", function()
  it("gives the code and both outputs", function()
    local input = ("x"):rep(1000000)
    local result = shell("cat; echo oops >/dev/stderr; exit 3", { stdin = input }):wait()
    assert.same({ 3, true, "oops\n" }, { result.code, result.stdout == input, result.stderr })
  end)

  it("hides the caller's environment and points Treasure Data at loopback", function()
    local script = 'echo "$TD_API_SERVER ${TDETL_TEST_PG_PORT-unset} ${LANG-unset} $EXTRA"'
    local result = shell(script, { env = { LANG = false, EXTRA = "given" } }):wait()
    assert.equal("http://127.0.0.1:1 unset unset given\n", result.stdout)
  end)

  it("signals a child, and ends one that takes too long", function()
    local child = shell "exec sleep 30"
    child:signal "sigkill"
    assert.equal(137, child:wait().code)
    assert.error_matches(function()
      shell("sleep 30", { timeout = 0.1 }):wait()
    end, "did not end in time")
  end)

  it("measures peak memory", function()
    local result = process.run({ "-c", "b'x' * (100 << 20)" }, { program = process.python, measure_memory = true })
    assert.near(110, result.peak_rss_mb, 10)
  end)
end)

describe("support.workspace", function()
  it("runs a recipe in its folder", function()
    local folder = workspace.new { GREETING = "hello" }
    folder:write("in/name", "world")
    local recipe = 'print(_VERSION, os.getenv "GREETING", io.open("in/name"):read "a", ...)'
    local result = folder:run_recipe(recipe, { program = "lua5.4", before = { "-E" }, args = { "a=1" } })
    assert.equal("Lua 5.4\thello\tworld\ta=1\n", result.stdout)
    assert.same({ "in/name", "recipe.lua" }, folder:files())
  end)
end)

describe("support.databases", function()
  for _, kind in ipairs { "postgres", "mariadb", "sqlite" } do
    it("gives a fresh " .. kind .. " database each time", function()
      local database = databases[kind]()
      database:sql "CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'é🙂'), (2, NULL);"
      assert.equal("1\té🙂\n2\tNULL", database:sql "SELECT * FROM t ORDER BY a")
      assert.error_matches(function()
        databases[kind]():sql "SELECT * FROM t"
      end, "exited with")
    end)
  end
end)
