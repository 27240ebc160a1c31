-- A config as the connector's users write it. It takes the host, the password and the lines that name the rows.
return [[
in:
  type: teradata
  host: %s
  port: 1025
  user: etl
  password: %s
  database: sales
  options: {"TMODE": "ANSI"}
  connect_timeout: 300
  socket_timeout: 1800
  fetch_rows: 10000
  incremental: true
%s
filters:
  - type: add_time
    from_value: {mode: upload_time}
    to_column: {name: time}
out:
  type: td
  mode: append
]]
