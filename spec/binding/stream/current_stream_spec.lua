local cuda = require "cuda"
local gpu = require "cuda.gpu"
local needs = require "spec.support.needs"
local raises = require "spec.support.raises"
local watched = require "spec.binding.support.watched"

local ctx, data
before_each(function()
  ctx = cuda.context()
  data = ctx:alloc("i32", 1):write { 1 }
end)
after_each(function() ctx:close() end)

local ONE = { block = 1 }
local store = gpu.kernel(function(out, value) out[0] = value end)
local append = gpu.kernel(function(out, digit) out[0] = 10 * out[0] + digit end)

describe("stream:use", function()
  --- Whether `work` wrote to `data` in `stream` and nowhere else. A capture shows it, on a GPU too.
  local function goes_to(stream, work)
    data:write { 1 }
    local graph <close> = stream:capture(function()
      ctx:alloc("u8", 1):fill(0, { stream = stream })
      work()
    end)
    ctx:synchronize()
    local before = data:get(0)
    graph:launch(stream):launch(stream)
    return before == 1 and data:get(0) == 2
  end

  local function independent() return ctx:stream { non_blocking = true } end
  local function fill() data:fill(2) end

  for name, work in pairs {
    fill = fill,
    write = function() data:write { 2 } end,
    set = function() data:set(0, 2) end,
    copy = function(two) cuda.copy(data, two) end,
    memcpy2d = function(two) cuda.memcpy2d { dst = data, src = two, width_in_bytes = 4, height = 1 } end,
    launch = function() store:launch(ONE, data, 2) end,
    ["a launch that was bound earlier"] = function(_, bound) bound(data, 2) end,
    map = function(two) gpu.map(math.abs, data, two) end,
  } do
    it("takes " .. name, function()
      local stream, two, bound = independent(), ctx:alloc("i32", 1):write { 2 }, store:bind(ONE)
      assert.is_true(goes_to(stream, function()
        local _ <close> = stream:use()
        work(two, bound)
      end))
    end)
  end

  it("takes a graph's launch and an event's record #mistake", function()
    needs.cpu_driver "a GPU runs work that nothing waits for"
    local graph, stream, event = ctx:capture(fill), independent(), ctx:event()
    do
      local _ <close> = stream:use()
      graph:launch()
      event:record()
    end
    local function peek() return cuda.copy(ctx:alloc("i32", 1), data):get(0) end
    assert.equal(1, peek())
    event:synchronize()
    assert.equal(2, peek())
  end)

  it("takes allocations from the pool", function()
    local output = watched.output [[
      local _ <close> = ctx:stream():use()
      io.write(calls(function() ctx:alloc("u8", 1) end, function(name) return name:find "Alloc" end))
    ]]
    assert.matches("^cuMemAlloc%a*Async$", output)
  end)

  it("leaves reads waiting for their values", function()
    local _ <close> = independent():use()
    assert.equal(2, data:fill(2):get(0))
    assert.same({ 3 }, data:write({ 3 }):totable())
    assert.equal("\4\0\0\0", data:set(0, 4):read())
    assert.equal(15, gpu.reduce(function(a, b) return a + b end, 0, ctx:alloc("i32", 3):fill(5)))
  end)

  it("gives way to a stream that is named", function()
    local current, named = independent(), independent()
    local _ <close> = current:use()
    assert.is_true(goes_to(named, function() data:fill(2, { stream = named }) end))
  end)

  it("nests, and ends with its guard, also when an error passes", function()
    local outer, inner = independent(), independent()
    local guard = outer:use()
    assert.is_false(pcall(function()
      local _ <close> = inner:use()
      error(goes_to(inner, fill) and "as planned" or data:close())
    end))
    assert.is_true(goes_to(outer, fill))
    guard:close()
    assert.is_true(guard.closed)
    assert.is_false(goes_to(outer, fill))
  end)

  it("survives guards that close out of order", function()
    local outer, inner = independent(), independent()
    local first, second = outer:use(), inner:use()
    first:close()
    assert.is_true(goes_to(inner, fill))
    second:close()
    assert.is_false(goes_to(inner, fill))
    assert.is_false(goes_to(outer, fill))
  end)

  it("holds for one coroutine, which a new one does not inherit from", function()
    local mine, theirs = independent(), independent()
    local task = coroutine.wrap(function()
      coroutine.yield(goes_to(mine, fill))
      local _ <close> = theirs:use()
      coroutine.yield()
      return goes_to(theirs, fill)
    end)
    local _ <close> = mine:use()
    assert.is_false(task())
    task()
    assert.is_true(goes_to(mine, fill))
    assert.is_true(task())
  end)

  it("holds for one context", function()
    local other <close> = cuda.context()
    local stream = independent()
    local _ <close> = stream:use()
    local _ <close> = other:stream():use()
    assert.is_true(goes_to(stream, fill))
    assert.equal(3, other:alloc("i32", 1):fill(3):get(0))
  end)

  it("keeps a dropped stream alive, and raises once the stream is closed", function()
    local weak = setmetatable({ independent() }, { __mode = "v" })
    local _ <close> = weak[1]:use()
    collectgarbage()
    assert.is_true(goes_to(weak[1], fill))
    weak[1]:close()
    raises.cuda("invalid_handle", fill)
    raises.cuda("invalid_handle", weak[1].use, weak[1])
  end)

  it("keeps neither its stream nor its context alive once the guard is closed", function()
    local weak = setmetatable({}, { __mode = "k" })
    local function use_another()
      local stream = cuda.context():stream()
      local _ <close> = stream:use()
      weak[stream], weak[stream.context] = true, true
    end
    local _ <close> = ctx:stream():use()
    use_another()
    collectgarbage()
    collectgarbage()
    assert.is_nil(next(weak))
  end)

  it("ends when its abandoned coroutine is collected", function()
    local weak = setmetatable({}, { __mode = "k" })
    coroutine.wrap(function()
      local stream = independent()
      local _ <close> = stream:use()
      weak[stream] = true
      coroutine.yield()
    end)()
    for _ = 1, 4 do
      collectgarbage()
    end
    assert.is_nil(next(weak))
  end)
end)

describe("ctx:capture", function()
  it("records work in the order written, whichever stream it names, and runs none", function()
    local blocking, raw = ctx:stream(), ctx:stream { non_blocking = true }
    local graph = ctx:capture(function()
      append:launch(ONE, data, 2)
      append:launch({ block = 1, stream = raw }, data, 3)
      local _ <close> = blocking:use()
      append:launch(ONE, data, 4)
    end)
    ctx:synchronize()
    assert.equal(1, data:get(0))
    graph:launch(blocking):launch()
    assert.equal(1234234, data:get(0))
  end)

  it("keeps its temporaries", function()
    local graph = ctx:capture(function() cuda.copy(data, ctx:alloc("i32", 1):fill(6)) end)
    collectgarbage()
    collectgarbage()
    ctx:alloc("i32", 1):fill(0)
    graph:launch()
    assert.equal(6, data:get(0))
  end)

  it("keeps the temporaries that its function closes, and frees them after the graph", function()
    local closed
    local graph = ctx:capture(function()
      local temporary <close> = ctx:alloc("i32", 1):fill(6)
      closed = temporary:view(0, 1)
      cuda.copy(data, closed)
    end)
    assert.is_true(closed.closed)
    closed = nil
    collectgarbage()
    graph:launch()
    assert.equal(6, data:get(0))
  end)

  it("leaves another context's work to run at once", function()
    local other <close> = cuda.context()
    local far = other:alloc("i32", 1)
    ctx:capture(function() data:fill(far:fill(5):get(0)) end):launch()
    assert.equal(5, data:get(0))
  end)

  it("lets Lua read what it does not write, and refuses what it does", function()
    local input = ctx:alloc("i32", 1):fill(5, { stream = ctx:stream() })
    ctx:capture(function() data:fill(input:get(0)) end):launch()
    assert.equal(5, data:get(0))
    raises.cuda("stream_capture_unsupported", ctx.capture, ctx, function() data:fill(6):get(0) end)
    assert.equal(5, data:get(0))
  end)

  it("ends when its function raises", function()
    raises.text("oops", ctx.capture, ctx, function() error(data:fill(2) and "oops") end)
    assert.equal(1, data:get(0))
    assert.equal(3, data:fill(3):get(0))
  end)

  it("gives a graph that is ordered with the work around its launch", function()
    local graph = ctx:capture(function() append:launch(ONE, data, 3) end)
    append:launch({ block = 1, stream = ctx:stream() }, data, 2)
    graph:launch(ctx:stream())
    assert.equal(123, cuda.copy(ctx:alloc("i32", 1), data, { stream = ctx:stream() }):get(0))
  end)
end)

describe("stream:capture", function()
  it("refuses work in the default stream, and names ctx:capture", function()
    local stream = ctx:stream()
    raises.text("ctx:capture", stream.capture, stream, function() data:fill(2) end)
    assert.equal(1, data:get(0))
  end)

  it("of a non-blocking stream refuses to record nothing while work went to the default stream", function()
    local stream = ctx:stream { non_blocking = true }
    raises.text("ctx:capture", stream.capture, stream, function() data:fill(2) end)
    assert.equal("graph", cuda.type(stream:capture(function() end)))
  end)
end)

describe("kernels of a module with a variable", function()
  it("are ordered with each other and with work on the variable", function()
    needs.nvrtc()
    local module = ctx:compile [[
      __device__ int number;
      __global__ void append(int digit) { number = 10 * number + digit; }]]
    local number = module:global("number", "i32"):fill(1, { stream = ctx:stream() })
    for digit = 2, 4 do
      module:kernel("append"):launch({ block = 1, stream = ctx:stream() }, digit)
    end
    assert.equal(1234, cuda.copy(data, number, { stream = ctx:stream() }):get(0))
  end)
end)
