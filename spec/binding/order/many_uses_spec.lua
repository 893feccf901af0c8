-- Work stays in order, and failures are still raised, among so many objects that the binding no longer visits them all.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local needs = require "spec.support.needs"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

-- The CPU driver runs an idle stream's fill at once, but a launch as late as it can, so a missing wait shows.
local paint = gpu.kernel(function(part, value)
  for z = 0, part.depth - 1 do
    for y = 0, part.height - 1 do
      for x = 0, part.width - 1 do
        part[z][y][x] = value
      end
    end
  end
end)

local set = gpu.kernel(function(out, index, value) out[index] = value end)

describe("many live views", function()
  for seed, shape in ipairs { { 200, 3, 1 }, { 37, 29, 2 }, { 3, 100, 3 } } do
    it(("of a volume of %d x %d x %d are written in the order of the program"):format(table.unpack(shape)), function()
      math.randomseed(seed)
      local width, height, depth = table.unpack(shape)
      local whole, expected, kept = ctx:alloc_pitch("i32", width, height, depth):fill(0), {}, {}
      local streams = { ctx:stream(), ctx:stream(), ctx:stream(), ctx:stream() }
      local function span(size)
        local first = math.random(0, size - 1)
        return first, math.min(size - first, size < 4 and size or math.random(3))
      end
      for step = 1, 1500 do
        local x, w = span(width)
        local y, h = span(height)
        local z, d = span(depth)
        kept[step] = whole:view(x, y, z, w, h, d)
        paint:launch({ threads = 1, stream = streams[math.random(#streams)] }, kept[step], step)
        for i = 0, w * h * d - 1 do
          expected[((z + i // w // h) * height + y + i // w % h) * width + x + i % w] = step
        end
        if step % 50 == 0 then
          local at = math.random(0, width * height * depth - 1)
          assert.equal(expected[at] or 0, whole:get(at % width, at // width % height, at // width // height))
        end
      end
      for i, value in ipairs(whole:totable()) do
        if value ~= (expected[i - 1] or 0) then error(("element %d is %d"):format(i - 1, value)) end
      end
    end)
  end

  it("that all overlap are still waited for by another stream", function()
    local whole, copy, first, second = ctx:alloc("i32", 700), ctx:alloc("i32", 700), ctx:stream(), ctx:stream()
    local views, expected = {}, {}
    for round = 1, 2 do
      for i = 1, 700 do
        views[i], expected[i] = views[i] or whole:view(i - 1, 701 - i), round * i
        set:launch({ threads = 1, stream = first }, views[i], 0, round * i)
      end
      assert.same(expected, cuda.copy(copy, whole, { stream = second }):totable())
    end
  end)

  it("of views know their context, and keep it alive", function()
    local view = cuda.context():alloc("u8", 1):fill(7)
    for _ = 1, 5 do
      view = view:view(0, 1)
    end
    collectgarbage()
    assert.equal(7, view:clone():get(0))
    view.context:close()
    assert.is_true(view.closed)
  end)
end)

describe("many non-blocking streams", function()
  it("all wait for the allocation of the pooled buffer that they write #mistake", function()
    local shared, streams = ctx:alloc("i32", 1), {}
    for i = 1, 100 do
      streams[i] = ctx:stream { non_blocking = true }
      set:launch({ threads = 1, stream = streams[i] }, shared, 0, 1) -- these race
    end
    for i = 1, 100 do
      local pooled = ctx:alloc("i32", 1, { stream = ctx:stream { non_blocking = true } })
      set:launch({ threads = 1, stream = streams[i] }, pooled, 0, i)
      streams[i]:synchronize()
      assert.equal(i, pooled:get(0))
    end
  end)
end)

describe("among many contexts, a failed check", function()
  local function with_others(test)
    return function()
      needs.cpu_driver "each context takes much of a GPU's memory"
      local others = {}
      for i = 1, 40 do
        others[i] = cuda.context()
        set:launch({ threads = 1 }, others[i]:alloc("i32", 1), 0, 1)
      end
      test(ctx:alloc("i32", 1), others[20])
      for _, other in ipairs(others) do
        other:close()
      end
    end
  end

  local function assert_fails(...) assert.matches("out of bounds", tostring(select(2, pcall(...)))) end

  it(
    "is raised by a read, a wait, a graph's wait and a close in its own",
    with_others(function(out)
      local function fail() set:launch({ threads = 1 }, out, 1, 1) end
      fail()
      assert_fails(out.get, out, 0)
      fail()
      assert_fails(ctx.synchronize, ctx)
      ctx:capture(fail):launch()
      assert_fails(ctx.synchronize, ctx)
      fail()
      assert_fails(ctx.close, ctx)
    end)
  )

  it(
    "is raised by a stream of another that waited for it",
    with_others(function(out, other)
      local first, second = ctx:stream(), other:stream()
      set:launch({ threads = 1, stream = first }, out, 1, 1)
      second:wait(first)
      other:alloc("u8", 1):fill(0):get(0)
      assert_fails(second.synchronize, second)
    end)
  )
end)
