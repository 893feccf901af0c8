local bytes = require "spec.support.bytes"
local cuda = require "cuda"
local needs = require "spec.support.needs"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

local function independent() return ctx:stream { non_blocking = true } end

describe("a stream", function()
  it("has its flags, and a priority that the driver clamps", function()
    local least, greatest = ctx:priority_range()
    local urgent = ctx:stream { non_blocking = true, priority = -100 }
    assert.same({ true, greatest, ctx }, { urgent.non_blocking, urgent.priority, urgent.context })
    assert.same({ false, least }, { ctx:stream().non_blocking, ctx:stream().priority })
    raises.argument("non_blocking, priority", ctx.stream, ctx, { blocking = false })
  end)

  it("is in order with the default stream unless it is non-blocking", function()
    local stream, a, b = ctx:stream(), ctx:alloc("u8", 1):write "\0", ctx:alloc("u8", 1):write "\0"
    a:fill(5, { stream = stream })
    assert.equal(5, cuda.copy(b, a):get(0))
  end)

  it("is in order with another context's default stream, on the memory that both touch", function()
    local other <close> = cuda.context()
    local stream, near, far = ctx:stream(), ctx:alloc("u8", 1):write "\5", other:alloc("u8", 1):write "\0"
    cuda.copy(far, near, { stream = stream })
    assert.equal(5, cuda.copy(other:alloc("u8", 1), far):get(0))
    assert.equal(6, cuda.copy(near, far:fill(6), { stream = stream }):get(0))
  end)

  it("gives a wrong result when a wait is forgotten, and the right one with it #mistake", function()
    needs.cpu_driver "a GPU may be lucky"
    local function run(order)
      local producer, consumer = independent(), independent()
      local a, b = ctx:alloc("u8", 1):write "\0", ctx:alloc("u8", 1):write "\0"
      a:fill(5, { stream = producer })
      order(producer, consumer)
      return cuda.copy(b, a, { stream = consumer }):get(0)
    end
    assert.equal(0, run(function() end))
    assert.equal(5, run(function(producer, consumer) consumer:wait(producer) end))
    assert.equal(5, run(function(producer, consumer) consumer:wait(producer:record()) end))
    assert.equal(5, run(function(producer) producer:synchronize() end))
  end)

  it("is busy until its work has run", function()
    needs.cpu_driver "a GPU may be done at once"
    local stream = independent()
    local _ <close> = ctx:alloc("u8", 1):fill(0, { stream = stream }) -- collecting it would prod the stream
    local event = stream:record()
    assert.same({ false, false }, { stream:query(), ctx:event():record(stream):query() })
    ctx:synchronize()
    assert.same({ true, true }, { stream:query(), event:query() })
  end)

  it("finishes its work when closed or dropped", function()
    local a, b, stream = ctx:alloc("u8", 1):write "\0", ctx:alloc("u8", 1):write "\0", independent()
    a:fill(1, { stream = stream })
    stream:close()
    b:fill(2, { stream = independent() })
    collectgarbage()
    assert.same({ 1, 2 }, { a:get(0), b:get(0) })
    raises.cuda("invalid_handle", a.fill, a, 0, { stream = stream })
  end)

  it("refuses what belongs to another context, but waits for it", function()
    local other <close> = cuda.context()
    local stream, foreign = ctx:stream(), other:stream()
    local buffer = ctx:alloc("u8", 1)
    raises.argument("another context", buffer.fill, buffer, 0, { stream = foreign })
    raises.argument("another context", stream.record, stream, other:event())
    raises.argument("an event or a stream, got cuda.buffer", stream.wait, stream, buffer)
    assert.equal(stream, stream:wait(foreign))
  end)
end)

describe("queued work owns what it touches", function()
  it("so a dropped string arrives, and is then released", function()
    local stream, size = independent(), 1 << 20
    local target = ctx:alloc("u8", size):write(bytes.noise(size, 1), { stream = stream })
    collectgarbage()
    local holding = collectgarbage "count"
    assert.equal(size, #("x"):rep(size))
    stream:synchronize()
    collectgarbage()
    assert.is_true(holding - collectgarbage "count" > 900)
    assert.is_true(target:read() == bytes.noise(size, 1))
  end)

  for _, method in ipairs { "alloc", "alloc_host", "alloc_managed", "alloc_array" } do
    it("so a dropped buffer from " .. method .. " arrives", function()
      local stream, target = independent(), ctx:alloc("u8", 4096)
      cuda.copy(target, ctx[method](ctx, "u8", 4096):write(bytes.noise(4096)), { stream = stream })
      collectgarbage()
      collectgarbage()
      ctx[method](ctx, "u8", 4096):write(("x"):rep(4096))
      assert.equal(bytes.noise(4096), target:read())
    end)
  end

  it("so a closed buffer arrives, from every stream that used it", function()
    local source, targets = ctx:alloc("u8", 2):write "ok", {}
    for i = 1, 5 do
      targets[i] = cuda.copy(ctx:alloc("u8", 2), source, { stream = independent() })
    end
    source:close()
    for _, target in ipairs(targets) do
      assert.equal("ok", target:read())
    end
  end)

  it("in whatever order the streams take turns with it", function()
    local source, streams, targets = ctx:alloc("u8", 2):write "ok", {}, {}
    math.randomseed(1)
    for i = 1, 200 do
      local turn = math.random(12)
      streams[turn] = streams[turn] or independent()
      if i % 7 == 0 then streams[turn]:synchronize() end
      targets[i] = cuda.copy(ctx:alloc("u8", 2), source, { stream = streams[turn] })
    end
    source:write "no"
    for _, target in ipairs(targets) do
      assert.equal("ok", target:read())
    end
  end)

  it("without the collector waiting for it, and lets go once the stream has passed", function()
    needs.cpu_driver "a GPU's free memory moves with other processes"
    local stream, free = independent(), ctx:memory_info()
    ctx:alloc("u8", 1 << 20):fill(0, { stream = stream })
    local event = stream:record()
    collectgarbage()
    assert.equal(free - (1 << 20), (ctx:memory_info()))
    event:synchronize()
    assert.equal(free, (ctx:memory_info()))
  end)

  it("but only so much of it, when the script never synchronizes", function()
    local stream, target, peak = independent(), ctx:alloc("u8", 100), 0
    local memory = ctx:alloc("u8", 100)
    for i = 1, 10000 do
      target:write(("%99d"):format(i) .. "\n", { stream = stream })
      ctx:alloc("u8", 1):fill(0, { stream = stream })
      ctx:wrap(memory.address, "u8", 100, { owner = {} }):fill(0, { stream = stream })
      if i % 2500 == 0 then
        collectgarbage()
        collectgarbage()
        if i == 2500 then peak = collectgarbage "count" + 2048 end
        assert.is_true(collectgarbage "count" < peak)
      end
    end
    assert.equal(10000, tonumber(target:read()))
  end)
end)

describe("stream-ordered memory", function()
  it("is usable at once on its stream, and from Lua", function()
    local stream = independent()
    local pooled = ctx:alloc("u32", 3, { stream = stream }):write({ 1, 2, 3 }, { stream = stream })
    local copy = cuda.copy(ctx:alloc("u32", 3), pooled, { stream = stream })
    pooled:close()
    assert.same({ 1, 2, 3 }, copy:totable())
    assert.equal("ok", ctx:alloc("u8", 2, { stream = stream }):write("ok"):read())
  end)

  it("has its queued frees waited for before an allocation gives up", function()
    local output = spy.output [[
      local ctx = cuda.context()
      local stream = ctx:stream { non_blocking = true }
      ctx:alloc("u8", 1, { stream = stream }):close()
      spy.calls()
      spy.fail(1, cuda.Result.out_of_memory, "cuMemAlloc")
      ctx:alloc("u8", 1)
      print((table.concat(spy.calls(), " "):gsub(" ?cuCtxP%a+Current", "")))
    ]]
    assert.equal(" cuMemAlloc cuCtxSynchronize cuMemPoolTrimTo cuMemAlloc\n", output)
  end)

  it("is freed in order, with no wait, and even after its stream is gone", function()
    needs.cpu_driver "a GPU may be done at once"
    local stream, free = independent(), ctx:memory_info()
    local last = ctx:alloc("u8", 1 << 20, { stream = stream })
    ctx:alloc("u8", 1 << 20, { stream = stream }):fill(0, { stream = stream }):close()
    assert.is_false(stream:query())
    stream:close()
    last:close()
    ctx:synchronize()
    assert.equal(free, (ctx:memory_info()))
  end)
end)

describe("an event", function()
  it("measures time between two points, once both are reached", function()
    local stream, from = independent(), ctx:event { blocking_sync = true }
    assert.equal(from, stream:record(from))
    ctx:alloc("u8", 1 << 22):fill(0, { stream = stream })
    local to = stream:record()
    assert.is_true(cuda.elapsed(from, to) > 0)
    assert.equal(0, cuda.elapsed(from, from))
  end)

  it("says why it has no time", function()
    local timed = ctx:event():record()
    assert.matches("never recorded", raises.cuda("invalid_handle", cuda.elapsed, timed, ctx:event()).message)
    local untimed = ctx:event({ timing = false }):record()
    assert.matches("without timing", raises.cuda("invalid_handle", cuda.elapsed, untimed, timed).message)
    raises.argument("cannot have timing", ctx.event, ctx, { interprocess = true, timing = true })
  end)

  it("counts as reached until it is recorded", function() assert.is_true(ctx:event():query()) end)
end)
