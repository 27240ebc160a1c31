-- The report as one HTML page. The data goes in as JSON, and the script sets it as text and never as markup.
local cjson = require "cjson"
local run = require "tdetl.run"

local page = {}

local TEMPLATE = [[
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'nonce-$nonce'; script-src 'nonce-$nonce'; img-src data:">
<link rel="icon" href="data:,">
<title>tdetl jobs</title>
<style nonce="$nonce">$style</style>
</head>
<body>
<main>
  <header><h1>Jobs</h1><p id="about" class="muted"></p></header>
  <noscript>This page needs JavaScript. <code>tdetl history</code> lists the same runs.</noscript>
  <section id="totals" aria-label="Totals"></section>
  <section id="jobs" class="card" aria-label="Jobs"></section>
  <section id="job"></section>
</main>
<script id="data" type="application/json">$data</script>
<script nonce="$nonce">"use strict";$script</script>
</body>
</html>
]]

---@param data table
---@return string html
function page.render(data)
  local parts = {
    nonce = run.random_hex(16),
    style = require "tdetl.report.style",
    script = require "tdetl.report.script_parts"
      .. require "tdetl.report.script_chart"
      .. require "tdetl.report.script",
    -- cjson for its speed. With no "<" left, no text can end the element or open a comment.
    data = cjson.encode(data):gsub("<", "\\u003c"),
  }
  return (TEMPLATE:gsub("%$(%a+)", parts))
end

return page
