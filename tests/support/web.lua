-- A small HTTP server on loopback, inside the spec's own process. It answers while the spec waits for a child.
local uv = require "luv"

local web = {}

local function parse(text)
  local head, body = text:match "^(.-\r\n)\r\n(.*)"
  if not head then return nil end
  local request = { headers = {}, body = body }
  request.method, request.path = head:match "^(%S+) (%S+)"
  for name, value in head:gmatch "\n([^:\r]+): ([^\r]*)" do
    request.headers[name:lower()] = value
  end
  return #body >= tonumber(request.headers["content-length"] or 0) and request or nil
end

local function reply_text(status, body, headers)
  local lines = { ("HTTP/1.1 %d X\r\nContent-Length: %d\r\nConnection: close"):format(status, #body) }
  for name, value in pairs(headers or {}) do
    lines[#lines + 1] = name .. ": " .. value
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. body
end

-- `answer(request, number)` gives a status, a body and headers. No status cuts the connection.
-- The server has `url`, `requests` and `stop()`.
function web.start(answer)
  local listener, server = uv.new_tcp(), { requests = {} }
  assert(listener:bind("127.0.0.1", 0))
  listener:listen(16, function()
    local client, received = uv.new_tcp(), ""
    listener:accept(client)
    client:read_start(function(_, data)
      received = received .. (data or "")
      local request = data and parse(received)
      if data and not request then return end
      client:read_stop()
      if not request then return client:close() end
      table.insert(server.requests, request)
      local status, body, headers = answer(request, #server.requests)
      if not status then return client:close() end
      client:write(reply_text(status, body or "", headers), function()
        client:close()
      end)
    end)
  end)
  server.url = "http://127.0.0.1:" .. listener:getsockname().port
  function server.stop()
    listener:close()
    uv.run "nowait"
  end
  return server
end

return web
