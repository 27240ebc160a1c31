-- Installs tdetl as a user would, and uses it once its sources are gone. `make test-install` runs this file.
-- Building is what takes time, so two builds cover both origins, both compilers and both compressors.
local cjson = require "cjson"
local databases = require "support.databases"
local path = require "pl.path"
local process = require "support.process"
local stringx = require "pl.stringx"
local treasure_data = require "support.treasure_data"
local utils = require "pl.utils"
local uv = require "luv"
local workspace = require "support.workspace"

local tarball = os.getenv "TDETL_TEST_TARBALL" or error "run this file through make test-install"
local ROWS = 20000
local MAKE = [[make -s -j"$(nproc)" OPTIMIZE=-O0 CI=yes]]

-- The output of a bash script that must succeed.
local function shell(script, cwd, ...)
  local command = { "bash", "-euo", "pipefail", "-c", script, "bash", ... }
  return stringx.strip(process.output(command, { cwd = cwd, timeout = 400 }))
end

local origins = {
  {
    name = "the tarball, built by clang without ISA-L, staged and moved",
    compressor = "zlib",
    by_clang = true,
    install = [[tar -xf "$1" && mv tdetl-* source
      $MAKE -C source CC=clang CXX=clang++ ISAL=no install DESTDIR="$PWD/stage" PREFIX=/opt/tdetl
      mv stage/opt/tdetl "the prefix"]],
  },
  {
    name = "a git URL, built by gcc with ISA-L",
    compressor = "ISA-L",
    by_clang = false,
    -- The repository is made from the tarball, so that changes not yet committed are tested too.
    install = [[tar -xf "$1" && mv tdetl-* origin
      git -C origin init -q && git -C origin add -A
      git -C origin -c user.name=test -c user.email=test@example.com commit -qm "Add tdetl"
      git clone -q "file://$PWD/origin" source
      $MAKE -C source CC=gcc CXX=g++ ISAL=yes install PREFIX="$PWD/the prefix"]],
  },
}

-- Installs over an older version and beside another program, uninstalls, and prints the files that remain.
local UNINSTALL = [[
  mkdir -p again/usr/local/{bin,share/tdetl/lib} && touch again/usr/local/{bin/other,share/tdetl/lib/older.lua}
  $MAKE -C source install DESTDIR="$PWD/again" >&2
  test -x again/usr/local/bin/tdetl
  test ! -e again/usr/local/share/tdetl/lib/older.lua
  $MAKE -C source uninstall DESTDIR="$PWD/again" >&2
  find again ! -type d -o -name '*tdetl*']]

local JOB = [[
  local tdetl = require "tdetl"
  local orders = (%s):table "orders"
  tdetl.transfer {
    from = orders,
    filters = { require "audit_columns" "shop" },
    to = tdetl.treasure_data {}:table("sales.orders", { time_column = "created_at" }),
  }]]

local SIZE_JOB = [[
  local tdetl = require "tdetl"
  local orders = (%s):table "orders"
  tdetl.transfer { from = orders, to = tdetl.treasure_data {}:table("sales.orders", { time_column = "created_at" }) }
  tdetl.transfer { from = orders, to = tdetl.file "orders.csv.gz" }]]

-- Runs the installed program in a new folder. Root hands that to nobody, and becomes nobody.
local function run_installed(origin, arguments, recipe, env)
  local folder = workspace.new(env)
  folder:write("recipe.lua", recipe or "")
  local command = { origin.prefix .. "/bin/tdetl", table.unpack(arguments) }
  if uv.getuid() == 0 then
    shell([[chmod a+x .. && chown -R nobody . "$1"]], folder.folder, folder.home)
    command =
      { "setpriv", "--reuid=nobody", "--regid=" .. shell "id -g nobody", "--clear-groups", table.unpack(command) }
  end
  local result = folder:run({ table.unpack(command, 2) }, { program = command[1], env = { TMPDIR = folder.home } })
  assert.equal(0, result.code, result.stderr)
  return result.stdout, folder
end

describe("tdetl installed", function()
  local td, source

  setup(function()
    td, source = treasure_data.start(), databases.postgres()
    source:sql(("\\set rows %d\n%s"):format(ROWS, utils.readfile(process.root .. "/tests/bench/orders.sql")))
    for _, origin in ipairs(origins) do
      local folder = process.temporary_folder()
      -- A strict umask must not keep other users from the installed files.
      shell("chmod a+x . && umask 077\n" .. origin.install:gsub("%$MAKE", MAKE), folder, tarball)
      origin.left_by_uninstall = shell(UNINSTALL:gsub("%$MAKE", MAKE), folder)
      shell("rm -rf source origin stage", folder)
      origin.prefix = uv.fs_realpath(folder .. "/the prefix")
    end
  end)

  before_each(function()
    td:reset()
  end)

  teardown(function()
    td:stop()
  end)

  for _, origin in ipairs(origins) do
    describe("from " .. origin.name, function()
      it("is the build that was asked for, and finds its own files", function()
        local found = cjson.decode((run_installed(origin, { "doctor", "--json" })))
        assert.equal(origin.compressor, found.compressor)
        assert.equal(origin.by_clang, shell("readelf -p .comment bin/tdetl", origin.prefix):find "clang" ~= nil)
        assert.equal(origin.prefix .. "/share/tdetl/lib", found.recipe_library)
        assert.equal(origin.prefix .. "/share/tdetl/lua", found.annotations)
        assert.truthy(path.isfile(found.annotations .. "/meta/native.lua"))
        assert.truthy(path.isfile(origin.prefix .. "/share/doc/tdetl/docs/install.md"))
        assert.equal("", shell("find . ! -perm -o=r", origin.prefix))
      end)

      it("loads PostgreSQL into Treasure Data for an ordinary user", function()
        run_installed(origin, { "recipe.lua" }, JOB:format(source.connection), td.env)
        local rows, quantity = td:rows "sales.orders", 0
        for _, row in ipairs(rows) do
          quantity = quantity + row.quantity
        end
        assert.equal(source:sql "SELECT count(*), sum(quantity) FROM orders", #rows .. "\t" .. quantity)
        assert.equal("shop", rows[ROWS].loaded_from)
      end)

      it("has systemd units that start the installed program", function()
        local units = shell("find packaging -name '*.service' -o -name '*.timer'", process.root)
        for name in units:gmatch "[^/\n]+%.%a+" do
          local unit = assert(utils.readfile(origin.prefix .. "/share/systemd/user/" .. name))
          if name:find "%.service$" then assert.matches('\nExecStart="/[^"]+/bin/tdetl" ', unit) end
        end
      end)

      it("runs an example where it is installed", function()
        local _, folder = run_installed(origin, { origin.prefix .. "/share/doc/tdetl/recipes/demo.lua" })
        assert.equal("90001", shell("gzip -dc orders.csv.gz | wc -l", folder.folder))
      end)

      it("writes at most 15% more than gzip -6", function()
        td:switches { promised_records = ROWS }
        local _, folder = run_installed(origin, { "recipe.lua" }, SIZE_JOB:format(source.connection), td.env)
        local uploaded = td:verify("sales.orders", folder:path "orders.msgpack").uploaded_bytes
        local written = path.getsize(folder:path "orders.csv.gz")
        local upload_ratio = uploaded / shell("gzip -6 <orders.msgpack | wc -c", folder.folder)
        local file_ratio = written / shell("gzip -dc orders.csv.gz | gzip -6 | wc -c", folder.folder)
        local figures = ("upload %.3f, CSV %.3f"):format(upload_ratio, file_ratio)
        assert(uploaded > 0 and upload_ratio <= 1.15 and file_ratio <= 1.15, figures)
      end)

      it("is uninstalled without a trace, and without its neighbours", function()
        assert.equal("again/usr/local/bin/other", origin.left_by_uninstall)
      end)
    end)
  end

  describe("with its man page and completions", function()
    local origin = origins[1]

    -- The words that a shell offers at the end of each line, in a folder that holds sales.lua.
    local function offers(shell_name, file, lines)
      local folder = workspace.new()
      folder:write("sales.lua", "")
      local driver = ("%s/tests/install/complete.%s"):format(process.root, shell_name)
      local output = process.output(
        { shell_name, driver, origin.prefix .. file, table.unpack(lines) },
        { cwd = folder.folder }
      )
      local offered = {}
      for index, words in ipairs(stringx.splitlines(output)) do
        offered[lines[index]] = " " .. words .. " "
      end
      return offered
    end

    -- By command, the options that its --help lists.
    local documented = {}

    setup(function()
      local commands = run_installed(origin, { "--help" }):match "\nCommands[^\n]*(\n.-)\n\n"
      for command in commands:gmatch "\n   (%S+)" do
        documented[command] = {}
        -- Those of `test` are busted's.
        local help = command == "test" and "" or run_installed(origin, { command, "--help" })
        for option in (help:match "\nOptions:(.*)" or ""):gmatch "[\n,] +(%-%-?%a[%w-]*)" do
          table.insert(documented[command], option)
        end
      end
      assert.matches("--full-refresh", table.concat(documented.run, " "), 1, true)
    end)

    it("has each command and option of --help in the man page", function()
      local shown = process.run(
        { "--warnings", "-l", origin.prefix .. "/share/man/man1/tdetl.1" },
        { program = "man", env = { MANWIDTH = "200" } }
      )
      assert.same({ 0, "" }, { shown.code, shown.stderr })
      for command, options in pairs(documented) do
        local section = assert(shown.stdout:match("\n   " .. utils.escape(command) .. "\n(.-)\n ? ? ?%S"), command)
        for _, option in ipairs(options) do
          assert.matches(" " .. utils.escape(option) .. "[,%s]", section)
        end
      end
      assert.matches("75 another run holds the lock", shown.stdout)
    end)

    for shell_name, file in pairs {
      bash = "/share/bash-completion/completions/tdetl",
      zsh = "/share/zsh/site-functions/_tdetl",
    } do
      it("completes commands, options and values in " .. shell_name, function()
        local expected = {
          ["tdetl "] = { "sales.lua" },
          ["tdetl state "] = { "list", "reset" },
          ["tdetl --env prod state "] = { "list" },
          ["tdetl sales.lua --log-format "] = { "json", "text" },
          ["tdetl sales.lua --w"] = { "--wait" },
          ["tdetl schedule "] = { "add", "remove" },
          ["tdetl connector:list -f "] = { "csv", "json" },
        }
        local lines = {}
        for command, options in pairs(documented) do
          table.insert(expected["tdetl "], command)
          expected[("tdetl %s -"):format(command)] = options
        end
        for line in pairs(expected) do
          lines[#lines + 1] = line
        end
        local offered = offers(shell_name, file, lines)
        for line, words in pairs(expected) do
          for _, word in ipairs(words) do
            assert(
              offered[line]:find(" " .. word .. " ", 1, true),
              ("%q lacks %s:%s"):format(line, word, offered[line])
            )
          end
        end
        assert.not_matches("--wait", offered["tdetl history -"], 1, true)
      end)
    end
  end)
end)
