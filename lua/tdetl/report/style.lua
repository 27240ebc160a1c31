-- The report's style sheet.
return [==[
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --raised: #f2f5fa; --line: #e0e4ea; --text: #1b2230; --muted: #5c6677;
  --accent: #2f62d9; --ok: #17784a; --bad: #c62d34; --warn: #946000; --bar: #6f94ea; --faint: #cbd9f8;
  --calm: #7cc7a0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1218; --card: #181c25; --raised: #202636; --line: #2b3240; --text: #e5e9f0; --muted: #9aa5b6;
    --accent: #84a9ff; --ok: #5bd095; --bad: #ff8080; --warn: #e8b750; --bar: #5b82de; --faint: #2d3e69;
    --calm: #2f7f58;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.45 system-ui, sans-serif;
  font-variant-numeric: tabular-nums; }
main { max-width: 1180px; margin: 0 auto; padding: 28px 20px 60px; }
h1, h2, h3, p, figure { margin: 0; }
h1 { font-size: 26px; }
h2 { font-size: 19px; margin-top: 32px; overflow-wrap: anywhere; }
h3 { font-size: 14px; }
pre { font: 12.5px/1.5 ui-monospace, monospace; margin: 0; padding: 10px 12px; white-space: pre-wrap;
  overflow-wrap: anywhere; border-left: 3px solid var(--bad); background: var(--card); border-radius: 4px; }
button, input, select { font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line);
  border-radius: 6px; padding: 6px 10px; }
button:enabled, summary { cursor: pointer; }
button:disabled { opacity: .45; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
.muted { color: var(--muted); overflow-wrap: anywhere; }
.small { font-size: 12px; color: var(--muted); }
.ok { color: var(--ok); } .bad { color: var(--bad); } .warn { color: var(--warn); } .busy { color: var(--accent); }
.idle { color: var(--muted); }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; margin-top: 14px;
  overflow: hidden; }
.empty { padding: 28px; text-align: center; color: var(--muted); }
.clip { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.number { text-align: right; }

#totals { display: grid; grid-template-columns: repeat(4, 1fr); gap: 0 14px; margin-top: 4px; }
#totals .card { padding: 12px 16px; }
#totals strong { display: block; font-size: 24px; font-weight: 600; }

.status { display: inline-block; padding: 1px 9px; border-radius: 99px; font-size: 12px; font-weight: 600;
  white-space: nowrap; background: color-mix(in srgb, currentColor 12%, transparent); }
.row { display: grid; gap: 2px 16px; align-items: center; padding: 9px 16px; color: inherit; text-decoration: none; }
.row > * { min-width: 0; }
.heading { font-size: 12px; color: var(--muted); }
a.row, details, .pager { border-top: 1px solid var(--line); }
a.row:hover, summary:hover, details[open], [aria-current] { background: var(--raised); }
[aria-current] { box-shadow: inset 3px 0 var(--accent); }
#jobs { max-height: 620px; overflow-y: auto; }
#jobs .row { grid-template-columns: 90px 1fr 160px 140px 100px 160px; }
#jobs .row > :nth-child(6), .runs .row > :nth-child(5) { padding-left: 16px; }
.strip { display: flex; gap: 2px; }
.strip i { width: 4px; height: 20px; border-radius: 2px; background: currentColor; }
.strip .ok { color: var(--calm); height: 14px; margin-top: 6px; }

.charts { display: grid; grid-template-columns: 1fr 1fr; gap: 0 14px; }
figure.card { padding: 14px 16px 10px; }
.plot { display: grid; grid-template-columns: auto 1fr; gap: 4px 8px; margin-top: 16px; }
.scale { display: flex; flex-direction: column; justify-content: space-between; text-align: right; margin: -8px 0; }
.span { grid-column: 2; margin-top: 6px; display: flex; justify-content: space-between; }
.bars { display: flex; gap: 1px; height: 140px; border: solid var(--line); border-width: 1px 0; min-width: 0;
  background: linear-gradient(var(--line), var(--line)) center / 100% 1px no-repeat; }
.bars div { flex: 1; display: flex; flex-direction: column; align-items: center; justify-content: flex-end; }
.bars div:hover { background: var(--raised); }
.bars i { flex: none; width: 100%; max-width: 28px; min-height: 1px;
  border-radius: 2px 2px 0 0; background: linear-gradient(to top, var(--bar) var(--least), var(--faint) 0); }
.bars b { width: 100%; max-width: 28px; height: 4px; margin: 2px 0 -6px; flex: none; }
.bars .bad b { background: var(--bad); }

.controls, .pager { display: flex; gap: 8px; align-items: center; padding: 10px 16px; }
.controls h3, .pager span { flex: 1; }
.controls input { min-width: 0; width: 240px; }
.runs .row { grid-template-columns: 90px 150px 90px 110px 1fr; list-style: none; position: relative;
  padding-right: 40px; }
summary::after { content: ""; position: absolute; top: 16px; right: 20px; width: 7px; height: 7px; rotate: -45deg;
  border: solid var(--muted); border-width: 0 1.5px 1.5px 0; }
[open] > summary::after { rotate: 45deg; }
.runs summary::-webkit-details-marker { display: none; }
.inside { padding: 4px 16px 16px; display: grid; gap: 10px; grid-template-columns: minmax(0, 1fr); }
.steps { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th { font-weight: 400; font-size: 12px; color: var(--muted); }
th, td { padding: 5px 0 5px 16px; text-align: right; vertical-align: top; white-space: nowrap; }
td { border-top: 1px solid var(--line); }
tr > :first-child { padding-left: 0; text-align: left; white-space: normal; overflow-wrap: anywhere; width: 100%;
  min-width: 200px; }

@media (max-width: 1060px) {
  #jobs .row { grid-template-columns: 90px 1fr 160px 140px 160px; }
  #jobs .row > :nth-child(5) { display: none; }
}
@media (max-width: 900px) {
  main { padding: 18px 12px 40px; }
  #totals { grid-template-columns: 1fr 1fr; }
  #totals strong { font-size: 20px; }
  .charts { grid-template-columns: 1fr; }
  .row.heading, .controls h3 { display: none; }
  .controls input { flex: 1; }
  #jobs { max-height: none; }
  #jobs .row { grid-template-columns: 1fr 1fr; gap: 6px 12px; align-items: start; }
  #jobs .row > :nth-child(1) { order: 2; }
  #jobs .row > :nth-child(2) { order: 1; grid-column: 1 / -1; }
  #jobs .row > :nth-child(n + 3) { order: 3; }
  #jobs .row > :nth-child(6), .runs .row > :nth-child(5) { padding-left: 0; }
  #jobs .heading + a { border-top: 0; }
  .runs .row { grid-template-columns: 1fr auto; }
  .runs .row > :nth-child(3) { text-align: left; }
  .runs .row > :nth-child(5) { grid-column: 1 / -1; }
  .runs .row > :empty { display: none; }
  [data-label]::before { content: attr(data-label) " "; color: var(--muted); font-size: 12px; }
  #jobs [data-label]::before { display: block; }
}
]==]
