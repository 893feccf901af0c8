-- A busted output handler that writes each event to LUACUDA_TEST_RESULTS at once, so that a crash loses none.
-- An event is three texts, each ended by a zero byte: its kind, the spec's name and a message.
local busted = require "busted"
local pretty = require "pl.pretty"

return function()
  local handler = require "busted.outputHandlers.base"()
  local file = assert(io.open(assert(os.getenv("LUACUDA_TEST_RESULTS")), "wb"))

  local function record(kind, element, message)
    if type(message) == "table" and not getmetatable(message) then message = pretty.write(message) end
    for _, text in ipairs { kind, element and handler.getFullName(element) or "", tostring(message or "") } do
      file:write(text:gsub("%z", "\\0"), "\0")
    end
    file:flush()
    return nil, true
  end

  busted.subscribe({ "test", "start" }, function(element) return record("started", element) end)
  busted.subscribe(
    { "test", "end" },
    function(element, _, status) return record(status == "success" and "passed" or "ended", element) end
  )
  local skip_reason
  busted.subscribe({ "pending" }, function(_, _, message)
    skip_reason = message
    return nil, true
  end)
  busted.subscribe({ "test", "end" }, function(element, _, status)
    if status == "pending" then record("skipped", element, skip_reason or "it is marked as pending") end
    skip_reason = nil
    return nil, true
  end)
  busted.subscribe({ "failure" }, function(element, _, message) return record("failed", element, message) end)
  busted.subscribe({ "error" }, function(element, _, message, trace)
    local traceback = trace and trace.traceback
    return record("failed", element, traceback and tostring(message) .. traceback or message)
  end)
  busted.subscribe({ "suite", "end" }, function() return record("complete") end)
  return handler
end
