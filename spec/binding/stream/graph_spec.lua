local cuda = require "cuda"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

describe("a graph", function()
  local ctx, stream, on
  before_each(function()
    ctx = cuda.context()
    stream = ctx:stream { non_blocking = true }
    on = { stream = stream }
  end)
  after_each(function() ctx:close() end)

  it("runs its work at each launch and not at capture", function()
    local line = ctx:alloc("u8", 4):write "abcd"
    local shift = stream:capture(function(given)
      assert.equal(stream, given)
      cuda.copy(line:view(1, 3), line:view(0, 3), on)
    end)
    assert.equal("abcd", line:read())
    shift:launch(stream)
    assert.equal("aabc", line:read())
    shift:launch():launch()
    assert.equal("aaaa", line:read())
  end)

  it("keeps its buffers and strings alive, then lets them go", function()
    local target, weak = ctx:alloc_pitch("u8x3", 20, 2), setmetatable({}, { __mode = "v" })
    local graph = stream:capture(function()
      weak[1] = ctx:alloc("u8x3", 20, on):write(("abc"):rep(20), on)
      target:fill({ 49, 50, 51 }, on)
      cuda.copy(target:view(0, 1, 20, 1), weak[1], on)
    end)
    collectgarbage()
    collectgarbage()
    assert.equal(60, #("x"):rep(60))
    graph:launch(stream)
    assert.equal(("123"):rep(20) .. ("abc"):rep(20), target:read())
    graph:close()
    collectgarbage()
    assert.is_nil(weak[1])
  end)

  it("finishes a launch after it is dropped", function()
    local target = ctx:alloc("u8", 50):write(("."):rep(50))
    stream:capture(function() target:write(("ok"):rep(25), on) end):launch(stream)
    collectgarbage()
    collectgarbage()
    assert.equal(("ok"):rep(25), target:read())
  end)

  it("holds off the collector's frees until the capture ends", function()
    local output = spy.output [[
      local ctx = cuda.context()
      local stream, target = ctx:stream(), ctx:alloc("u8", 1)
      local garbage = { ctx:alloc("u8", 1):fill(0), ctx:alloc_host("u8", 1), ctx:event(), cuda.context() }
      local graph = stream:capture(function()
        target:fill(8, { stream = stream })
        spy.calls()
        garbage = nil
        collectgarbage()
        print(#spy.calls())
      end)
      ctx:synchronize()
      print(select(2, table.concat(spy.calls(), " "):gsub("cuMemFree", "")))
      graph:launch(stream)
      print(target:get(0))
    ]]
    assert.equal("0\n2\n8\n", output)
  end)

  it("lets the body touch host memory that the default stream was filling", function()
    if ctx.device:attribute "concurrent_managed_access" == 0 then pending "the host cannot touch managed memory" end
    local blocking, target = ctx:stream(), ctx:alloc("u8", 2)
    local input = cuda.copy(ctx:alloc_managed("u8", 2), ctx:alloc("u8", 2):fill(7))
    local graph = blocking:capture(function() cuda.copy(target, input:set(0, 4), { stream = blocking }) end)
    graph:launch(blocking)
    assert.same({ 4, 7 }, target:totable())
  end)

  it("says that memory cannot be freed, when the body runs out", function()
    local err = raises.cuda("out_of_memory", stream.capture, stream, function() ctx:alloc("u8", 1 << 50) end)
    assert.matches("nothing can be freed during a capture", err.message)
  end)

  it("takes in another stream that waits for it", function()
    local side, a, b = ctx:stream { non_blocking = true }, ctx:alloc("u8", 1), ctx:alloc("u8", 1):write "\0"
    local graph = stream:capture(function()
      a:fill(6, on)
      local between = cuda.copy(ctx:alloc("u8", 1), a, { stream = side:wait(stream) })
      cuda.copy(b, between, { stream = side })
      stream:wait(side)
    end)
    collectgarbage()
    graph:launch(stream)
    assert.equal(6, b:get(0))
    assert.equal(1, b:fill(1, { stream = side }):get(0))
  end)

  it("copies between contexts without the peer calls, which NVIDIA's driver cannot capture", function()
    local output = spy.output [[
      local ctx, other = cuda.context(), cuda.context()
      local stream, near = ctx:stream(), ctx:alloc_pitch("u8", 2, 2):write "abcd"
      local far, line = other:alloc_pitch("u8", 2, 2), other:alloc("u8", 2)
      stream:capture(function()
        cuda.copy(far, near, { stream = stream })
        cuda.copy(line, near:view(0, 1, 2, 1), { stream = stream })
      end):launch(stream)
      print(far:read(), line:read(), table.concat(spy.calls()):find "Peer")
    ]]
    assert.equal("abcd\tcd\tnil\n", output)
  end)

  it("ends its capture when the body raises, yields, waits or strays", function()
    local buffer, other = ctx:alloc("u8", 1), stream:capture(function() end)
    local thrown = {}
    assert.equal(thrown, select(2, pcall(stream.capture, stream, function() error(thrown) end)))
    raises.text("yield", coroutine.wrap(function() stream:capture(coroutine.yield) end))
    for _, body in ipairs {
      stream.synchronize,
      stream.query,
      function() stream:on_done(print) end,
      function() stream:capture(print) end,
      function() other:launch(stream) end,
    } do
      raises.cuda("stream_capture_unsupported", stream.capture, stream, body)
    end
    raises.cuda(
      "stream_capture_unjoined",
      stream.capture,
      stream,
      function() buffer:fill(0, on):fill(0, { stream = ctx:stream({ non_blocking = true }):wait(stream) }) end
    )
    assert.equal(3, buffer:fill(3, on):get(0))
  end)

  it("is closed with anything that it uses", function()
    local buffer = ctx:alloc("u8", 1)
    local graph = stream:capture(function() buffer:fill(0, on) end):launch(stream)
    buffer:close()
    assert.matches("uses something that was closed", raises.cuda("invalid_handle", graph.launch, graph).message)
    raises.cuda("invalid_handle", stream.capture, stream, function() ctx:alloc("u8", 1):fill(0, on):close() end)
  end)

  it("survives a body that closes its stream or its context", function()
    local brief = ctx:stream()
    assert.equal("graph", cuda.type(brief:capture(brief.close)))
    raises.cuda("context_is_destroyed", stream.capture, stream, function() ctx:close() end)
  end)
end)
