-- Checks are merged, moved and dropped to keep loads together. These specs hold that none of it shows.
local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

-- The body starts on line 3.
local function kernel(body)
  return gpu.kernel(
    assert(load("local gpu = ...\nreturn function(out, data, n)\n" .. body .. "\nend", "@user.lua"))(gpu)
  )
end

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

describe("the checks of a Lua kernel", function()
  local ctx, out, data
  before_each(function()
    ctx = cuda.context()
    out, data = ctx:alloc("i32", 4):fill(0), device.buffer(ctx, "i32", { 1, 2, 3, 1 << 30, 0, 0 })
  end)
  after_each(function() ctx:close() end)

  local function fails(text)
    local err = raises.cuda("invalid_value", ctx.synchronize, ctx)
    assert.matches(text, err.message, 1, true)
  end

  -- The CPU driver would end the context at any access outside a buffer.
  -- stylua: ignore
  for _, case in ipairs {
    { "local s = 0 for k = 0, 7 do s = s + data[n + k] end out[0] = s", 1, ":3: index 6 is out" },
    { "local s = 0 for k = 0, 4 do s = s + data[n - k] end out[0] = s", 2, ":3: index -1 is out" },
    { "out[0] = data[n] + data[n + 1] + data[n - 1]", (1 << 32) + 2, ":3: index 4294967298 is out" },
    { "n = n * 8 + 2 out[0] = data[n] + data[n + 1] + data[n - 1]", 1 << 29, ":3: index 4294967298 is out" },
    { "local a = data[n + 3]\nout[0] = a + data[n + 9] + data[n - 9]", 3, ":3: index 6 is out" },
    { "local a = data[data[n]]\nout[0] = a + data[n + 9]", 3, ":3: index 1073741824 is out" },
    { "local a = data[data[data[n]]]\nout[0] = a", 1 << 29, ":3: index 536870912 is out" },
    { "local a = data[n]\nlocal b = 1 // a\nout[9] = b", 4, ":4: integer division by zero" },
    { "local _ = data[n]\nout[0] = 1", 6, ":3: index 6 is out" },
    { "for i = 0, data.width do n = n + data[i] end out[0] = n", 0, ":3: index 6 is out" },
    { "if n <= data.width then out[0] = data[n] end", 6, ":3: index 6 is out" },
    { "if n < data.width then out[0] = data[n] end", -1, ":3: index -1 is out" },
    { "if n >= 0 and n < data.width then out[0] = data[n + 1] end", 5, ":3: index 6 is out" },
    { "out[0] = data[math.min(math.max(n, 0), data.width)]", 9, ":3: index 6 is out" },
    { "for i = 1, data.width do\nlocal a = data[i + 5]\nout[n] = a end", 9, ":4: index 6 is out" },
    { "for i = 1, data.width do\nout[n] = i end", 9, ":4: index 9 is out" },
  } do
    it(("name the first failure in `%s`"):format(case[1]:gsub("\n", " ")), function()
      kernel(case[1]):launch({ threads = 1 }, out, data, case[2])
      fails("user.lua" .. case[3])
      assert.same({ 0, 0, 0, 0 }, out:totable())
    end)
  end

  it("leave what was stored before the failure, and fail nothing in a loop that does not reach them", function()
    kernel("for i = 0, data.width do out[i] = 7 data[n] = 0 end"):launch({ threads = 1 }, out, data, 6)
    fails("index 6")
    assert.same({ 7, 0, 0, 0 }, out:totable())
    for _, body in ipairs {
      "for i = 7, data.width do out[n] = i end",
      "for i = 1, data.width do if i > 6 then out[n] = i end end",
      "for i = 1, data.width do if i < n then break end out[n] = i end",
    } do
      kernel(body):launch({ threads = 1 }, out, data, 9)
      ctx:synchronize()
    end
  end)

  it("stay behind a loop that never repeats, for the threads that skip it", function()
    local work = kernel "local s = 0 for i = n, 3 do s = i break end out[0] = s + data[n + 1]"
    work:launch({ threads = 1 }, out, data, 4)
    assert.equal(0, out:get(0))
    work:launch({ threads = 1 }, out, data, 5)
    fails("index 6")
  end)

  it("find that a clamped index is outside an empty buffer", function()
    kernel("out[0] = data[math.min(math.max(n, 0), data.width - 1)]"):launch(
      { threads = 1 },
      out,
      ctx:alloc("i32", 0),
      0
    )
    fails("index -1 is out of bounds")
  end)

  it("are dropped where a test or a loop's limit bounds the index", function()
    local body = "for i = 0, data.width - 1 do if i < out.width then out[i] = data[i] end end"
    assert.not_matches("fault", kernel(body):ptx(out, data, 0))
  end)

  it("do not make launches in different streams depend on each other, nor do constant tables", function()
    local primes, first, second = { 2, 3, 5, 7, 11 }, ctx:stream(), ctx:stream()
    local lookup = gpu.kernel(function(result, n) result[0] = primes[n] end)
    lookup:launch({ threads = 1, stream = first }, out, 6)
    lookup:launch({ threads = 1, stream = second }, data, 5)
    assert.equal(11, data:get(0))
    fails("index 6 is out of bounds for table 'primes', whose length is 5")
  end)

  it("put no branch between loads, even those that give an index", function()
    local ptx = kernel("local s = 0 for k = 0, 3 do s = s + data[data[n + k]] end out[0] = s"):ptx(out, data, 0)
    assert.equal(8, count(ptx, "ld%.global%.s32"))
    assert.equal(1, count(ptx, "bra %$failed"))
  end)

  describe("stop the threads that wait for a lock", function()
    local locked = [[
      while gpu.atomic_cas(data, 5, 0, 1) ~= 0 do end gpu.fence()
      out[gpu.index() * n] = out[0] + 1
      gpu.fence()
      gpu.atomic_exchange(data, 5, 0)]]

    it("that a failed thread holds, but not those of a later launch", function()
      local work = kernel(locked)
      work:launch({ grid = 3, block = 40 }, out, data, 9)
      fails("is out of bounds for 'out'")
      work:launch({ grid = 3, block = 40 }, out:fill(0), data:fill(0), 0)
      assert.equal(120, out:get(0))
    end)

    it("in each replay of a graph", function()
      local work, stream = kernel(locked), ctx:stream()
      local graph = stream:capture(function()
        data:fill(0, { stream = stream })
        work:launch({ block = 8, stream = stream }, out, data, 9)
      end)
      for _ = 1, 2 do
        graph:launch(stream)
        fails("is out of bounds for 'out'")
      end
    end)

    it("that an earlier launch left taken", function()
      local work = kernel(locked)
      work:launch({ block = 2 }, out, data, 9)
      fails("is out of bounds for 'out'")
      work:launch({ block = 1 }, out, data, 0)
      fails("user.lua:3: this loop stopped waiting")
    end)
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)

describe("an element of 2 or 4 channels", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local swap = gpu.kernel(function(p, wide)
    local q = p[0]
    p[1] = wide and { q.w, q.z, 300 - 256, q.x } or { q.y, q.x }
    p[2] = q.y
  end)

  for _, scalar in ipairs { "u8", "i16", "f16", "f32", "i64", "f64" } do
    for channels, wanted in pairs { [2] = { 1, 2, 2, 1, 2, 2 }, [4] = { 1, 2, 3, 4, 4, 3, 44, 1, 2, 2, 2, 2 } } do
      it(("is moved whole if it is aligned, and otherwise by channel: %sx%d"):format(scalar, channels), function()
        for offset = 0, 1 do
          local memory = ctx:alloc(scalar, 13):view(offset, 3 * channels):fill(0)
          memory:view(0, channels):write { table.unpack(wanted, 1, channels) }
          local elements = memory:cast(scalar .. "x" .. channels)
          local ptx = swap:ptx(elements, channels == 4)
          assert.equal(offset == 0, ptx:find("ld%.global%.v") ~= nil)
          assert.equal(offset == 0, ptx:find("st%.global%.v") ~= nil)
          swap:launch({ threads = 1 }, elements, channels == 4)
          assert.same(wanted, memory:totable())
        end
      end)
    end
  end

  it("becomes PTX that ptxas accepts", device.assemble)
end)
