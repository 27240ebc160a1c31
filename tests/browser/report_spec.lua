-- The page of tdetl report, in Chromium. `make test-browser` runs this file.
local browser = require "support.browser"
local cjson = require "cjson"
local process = require "support.process"
local workspace = require "support.workspace"

local SCREENSHOTS = os.getenv "TDETL_TEST_SCREENSHOTS" or error "run this file through make test-browser"

local LOAD = [[
local tdetl = require "tdetl"
local db = tdetl.sqlite "shop.db"
db:exec "CREATE TABLE IF NOT EXISTS orders AS SELECT 1 AS id UNION SELECT 2 UNION SELECT 3"
tdetl.transfer { from = db:table "orders", to = tdetl.file "orders.csv" }
]]

-- Hourly runs of `orders`, of which every 400th failed and the 5000th was a spike; and daily ones of two more.
local EARLIER_RUNS = [[
CREATE TEMP TABLE made AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
  SELECT 'orders' AS name, i, i * 3600 AS age, i % 400 = 0 AS bad, 48 - i / 400.0 + i * 7919 % 90 / 10.0 AS seconds,
    iif(i = 5000, 2900000, 1500000 - i * 90 + i * 7919 % 60000) AS amount FROM n
  UNION ALL SELECT 'customers', i, i * 86400, i = 4, 200 + i * 7919 % 70, 90000 + i * 7919 % 30000 FROM n WHERE i < 30
  UNION ALL SELECT 'stock', i, i * 86400, 0, 2 + i % 3, 400 + i * 7919 % 300 FROM n WHERE i < 7;
INSERT INTO tdetl_runs (id, job, recipe, folder, params, schedule, host, started, seconds, status, exit_code, error,
    rows_read, rows_written)
  SELECT name || '_' || i, 'load.lua', 'load.lua', '/', '{}', name, 'etl1', strftime('%s') - age - 60, seconds,
    iif(bad, 'failed', 'ok'), bad, iif(bad, 'load.lua:4: the connection was lost in run ' || i, NULL), amount,
    iif(bad, 0, amount) FROM made;
INSERT INTO tdetl_steps (run, number, kind, label, place, status, started, seconds, error, details)
  SELECT id, 1, 'transfer', schedule || ' -> mart.' || schedule, 'load.lua:4', status, started, seconds, error,
    json_object('rows_read', rows_read, 'rows_written', rows_written) FROM tdetl_runs WHERE host = 'etl1';
UPDATE tdetl_schedules SET next_time = strftime('%s') - 7200 WHERE name = 'stock';
]]

-- The least contrast between any text and the card or page behind it, by WCAG's formula.
local LEAST_CONTRAST = [[(() => {
  const light = (color) => color.match(/[\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    .reduce((total, part, index) => total + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (node) => getComputedStyle(node).backgroundColor.match(/^rgb\(.*/)?.[0] ?? behind(node.parentElement);
  const texts = [...document.querySelectorAll("main *")].filter((node) => node.firstChild?.nodeType === Node.TEXT_NODE);
  return Math.min(...texts.map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
})()]]

local NAMES_FIT = [[ [...document.querySelectorAll("#jobs .clip:first-child")]
  .every((name) => name.scrollWidth <= name.clientWidth)]]

local function new_folder()
  local folder = workspace.new { TDETL_STATE = "state.db" }
  local function ok(...)
    local result = folder:run { ... }
    assert.equal(0, result.code, result.stderr)
  end
  return folder, ok
end

describe("the report page", function()
  local page

  setup(function()
    page = browser.start()
  end)

  teardown(function()
    page:stop()
  end)

  before_each(function()
    page:emulate("light", 1280)
  end)

  after_each(function()
    assert.same({}, page:errors())
  end)

  describe("with 10,000 runs of a job", function()
    local path

    setup(function()
      local folder, ok = new_folder()
      folder:write("load.lua", LOAD)
      folder:write("returns.lua", LOAD .. 'db:exec "DELETE FROM retruns"')
      for name, cron in pairs { orders = "@hourly", customers = "10 0 * * *", stock = "@daily", yearly = "@yearly" } do
        ok("schedule", "add", name, cron, "load.lua")
      end
      ok("schedule", "run", "orders")
      assert.equal(1, folder:run({ "returns.lua" }).code)
      process.output { "sqlite3", folder:path "state.db", EARLIER_RUNS }
      ok("report", "-o", "jobs.html")
      path = folder:path "jobs.html"
    end)

    it("puts the jobs in trouble first, each with its last status and next firing", function()
      page:open(path)
      assert.same({ "returns.lua", "stock", "customers", "orders", "yearly" }, page:texts "#jobs a strong")
      assert.same({ "failed", "ok", "ok", "ok", "not run" }, page:texts "#jobs a .status")
      local firings = page:texts '[data-label="Next firing"]'
      assert.equal("none", firings[1])
      assert.matches("^overdue ", firings[2])
      assert.matches(" 00:10:00$", firings[3])
      assert.equal("2 of 5", page:texts("#totals strong")[1])
    end)

    it("opens a failed run at its error and its steps", function()
      page:open(path)
      assert.matches("^returns.lua:5: .*no such table: retruns", page:texts("details[open] pre")[1])
      local steps = page:texts "details[open] tr"
      assert.matches("^transfer .*returns.lua:4 ok [%d.]+ s 3 3", steps[3])
      assert.matches("^execute DELETE FROM retruns returns.lua:5 failed", steps[4])
      page:screenshot(SCREENSHOTS .. "/failed.png")
    end)

    it("stays small, keeps spikes and dips in its charts, and finds any run", function()
      page:open(path)
      page:click '#jobs a[href^="#orders"]'
      assert.matches("10,000 runs · 24 failed", page:texts("#job > p")[1], 1, true)
      assert.is_true(page:evaluate 'document.querySelectorAll("*").length' < 3000)
      assert.equal("Rows written: at most 2,900,000", page:evaluate 'document.querySelector(".bars").ariaLabel')
      assert.matches("\n3 to 1,5%d%d,%d%d%d$", page:evaluate 'document.querySelector(".bars").lastChild.title')
      assert.matches("^Duration ", page:texts("figure")[2])
      page:click ".pager button:last-child"
      assert.same({ "26–50 of 10,000" }, page:texts ".pager span")
      page:click "option:last-child"
      assert.same({ "1–24 of 24" }, page:texts ".pager span")
      page:type("input", "in run 9600")
      page:click "summary"
      assert.same({ "load.lua:4: the connection was lost in run 9600" }, page:texts "details[open] pre")
    end)

    it("is legible and fits, light and dark, wide and narrow", function()
      local backgrounds = {}
      for _, look in ipairs { { "light", 1280 }, { "dark", 1280 }, { "light", 390 }, { "dark", 920 } } do
        page:emulate(table.unpack(look))
        page:open(path .. "#orders")
        page:screenshot(("%s/%s-%d.png"):format(SCREENSHOTS, table.unpack(look)))
        assert.is_true(page:evaluate(LEAST_CONTRAST) >= 4.5, look[1])
        assert.is_true(page:evaluate "document.documentElement.scrollWidth <= innerWidth", look[2])
        assert.is_true(page:evaluate(NAMES_FIT), look[2])
        backgrounds[look[1]] = page:evaluate "getComputedStyle(document.body).backgroundColor"
      end
      assert.same({ light = "rgb(245, 246, 248)", dark = "rgb(15, 18, 24)" }, backgrounds)
    end)
  end)

  it("shows markup in names, parameters, steps and errors as text", function()
    local folder, ok = new_folder()
    local NAME = [[<img src=x onerror=window.ran=1> "$data" #1%.lua]]
    local TEXT = [[</script><!--<script>window.ran=1</script><u>$script</u> &amp; ]] .. ("w"):rep(300)
    folder:write(
      NAME,
      [[local tdetl = require "tdetl"
        local text = tdetl.params({ text = "string" }).text
        tdetl.try(function() tdetl.sqlite("a.db"):exec("<u>" .. text) end)
        error(text .. "\u{2028}\xFF", 0)]]
    )
    assert.equal(1, folder:run({ NAME, "text=" .. TEXT }).code)
    ok("report", "-o", "jobs.html")
    page:open(folder:path "jobs.html")
    page:click "#jobs a"
    assert.same({ NAME }, page:texts "h2")
    assert.equal(TEXT .. "\\xE2\\x80\\xA8\\xFF", page:texts("pre")[1])
    assert.matches("text=" .. TEXT, page:texts(".inside > div")[1], 1, true)
    assert.matches("execute <u>" .. TEXT, page:texts("td")[1], 1, true)
    assert.same({ cjson.null, 0 }, page:evaluate '[window.ran, document.querySelectorAll("img, u").length]')
    assert.is_true(page:evaluate "document.documentElement.scrollWidth <= innerWidth")
    page:screenshot(SCREENSHOTS .. "/markup.png")
  end)

  it("says so when there is nothing to show", function()
    local folder, ok = new_folder()
    ok "report"
    page:open(folder:path "jobs.html")
    assert.same({ "No runs are recorded, and there are no schedules." }, page:texts "#jobs")
  end)
end)
