local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"

describe("the kernel language", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function agrees(fn, type, inputs)
    local wanted = {}
    for i, input in ipairs(inputs) do
      wanted[i] = fn(input)
    end
    assert.same(wanted, device.apply(ctx, fn, "i64", { type, inputs }))
  end

  it("divides and takes remainders by constants as Lua does, at the ends of each range", function()
    for _, divisor in ipairs { 1, 2, 3, 7, 9, 255, 641, 1000000007, 0x7fffffff, 1 << 31, -1, -7, math.mininteger } do
      local function both(n) return n // divisor * 1000003 + n % divisor end
      agrees(both, "u8", { 0, 1, 8, 9, 254, 255 })
      agrees(both, "i32", { -0x80000000, -0x7fffffff, -8, -7, -1, 0, 6, 7, 0x7ffffffe, 0x7fffffff })
      agrees(both, "i64", { math.mininteger, -1 << 32, -1, 0, 1 << 32, math.maxinteger })
    end
  end)

  it("lets a loop's variable outgrow 32 bits", function()
    agrees(function(n)
      local a, b = 0, 1
      for _ = 1, n do
        a, b = b, a + b
      end
      return a
    end, "u8", { 0, 1, 46, 47, 48, 92, 93, 200 })
  end)

  it("passes varargs and several results between functions", function()
    local function sum(...)
      local total = 0
      for i = 1, select("#", ...) do
        total = total + i * select(i, ...)
      end
      return total
    end
    local function digits(n) return n % 10, n // 10 % 10, n // 100 end
    agrees(function(n) return sum(digits(n)) + sum() + sum(1, (digits(n))) end, "u8", { 0, 123, 255 })
  end)

  it("takes functions as arguments, and lets inner functions assign outer variables", function()
    local function times(n, action)
      for i = 1, n do
        action(i)
      end
    end
    agrees(function(n)
      local total = 0
      times(n, function(i)
        times(i, function(j) total = total + i * j end)
      end)
      return total
    end, "u8", { 0, 1, 5, 30 })
  end)

  it("reads constant tables, objects and strings from outside", function()
    local Filter = { weights = { 1, 4, 6, 4, 1 }, sum = 1 }
    Filter.__index = Filter
    function Filter:apply(n)
      local total = 0
      for i = 1, #self.weights do
        total = total + self.weights[i] * (n + i)
      end
      return self.mode == "sum" and total * self[self.mode] or -total
    end
    for _, mode in ipairs { "sum", "other" } do
      local filter = setmetatable({ mode = mode }, Filter)
      agrees(function(n) return filter:apply(n) end, "u8", { 0, 7 })
    end
  end)

  it("compiles stripped bytecode", function()
    local source = "local out, n = ...; for i = 0, n do out[i] = math.max(i * i, 2) end"
    assert.same({ 2, 2, 4 }, device.run(ctx, "i32", 3, load(string.dump(load(source), true)), 2))
  end)

  it("compiles a function with more constants than an instruction can name", function()
    local terms = {}
    for i = 1, 300 do
      terms[i] = ("n = n ~ n * %d"):format(1000003 + i)
    end
    agrees(load("local n = ...; " .. table.concat(terms, "\n") .. "; return n + math.abs(n)"), "u8", { 1, 77 })
  end)

  it("specialises on boolean and nil arguments", function()
    local function pick(out, flag, n) out[0] = flag and (n or 5) or -1 end
    assert.same({ 7 }, device.run(ctx, "i32", 1, pick, true, 7))
    assert.same({ 5 }, device.run(ctx, "i32", 1, pick, true, nil))
    assert.same({ -1 }, device.run(ctx, "i32", 1, pick, false, 7))
  end)

  it("accepts a whole float where an integer is needed", function()
    assert.same({ 0, 0, 6 }, device.run(ctx, "i32", 3, function(out, n) out[n / 2] = (n + 0.0) | 2 end, 4))
  end)

  it("converts between degrees and radians", function()
    local function both(x) return math.deg(x) + math.rad(x) end
    assert.same({ both(1.25) }, device.apply(ctx, both, "f64", { "f64", { 1.25 } }))
  end)

  describe("keeps f32 data in f32", function()
    local tenth = gpu.f32(0.1)

    it("when it meets literals, upvalues and scalar arguments", function()
      local data, offset = device.buffer(ctx, "f32", { 3, 5 }), 0.25
      local kernel = gpu.kernel(function(values, gain, floor)
        local sum = 0
        for i = 0, values.width - 1 do
          sum = sum + (values[i] > floor and values[i] or floor) * gain / 3 + offset
        end
        values[0] = math.sqrt(math.min(sum, 1e9))
      end)
      assert.not_matches("%%d%d", kernel:ptx(data, 0.1, 0))
      assert.same({ gpu.f32(3 * tenth) }, device.apply(ctx, function(x) return x * 0.1 end, "f64", { "f32", { 3 } }))
    end)

    it("but not when it meets f64 data or a cast", function()
      assert.same(
        { 3 * 0.1 },
        device.apply(ctx, function(x, y) return x * y end, "f64", { "f32", { 3 } }, { "f64", { 0.1 } })
      )
      assert.same({ 3 * 0.1 }, device.apply(ctx, function(x) return gpu.f64(x) * 0.1 end, "f64", { "f32", { 3 } }))
    end)

    it("and compares it exactly with a large integer", function()
      local function order(x, n) return x < n and -1 or x == n and 0 or x > n and 1 or 2 end
      local xs, ns =
        { "f32", { 2 ^ 24, 2 ^ 24, 2 ^ 63, 0 / 0 } }, { "i64", { (1 << 24) + 1, 1 << 24, math.maxinteger, 0 } }
      assert.same({ -1, 0, 1, 2 }, device.apply(ctx, order, "i32", xs, ns))
    end)
  end)

  it("makes a float of a small integer that shares a variable with one", function()
    local function halve(n)
      if n > 100 then n = n * 0.5 end
      return n
    end
    assert.same({ 7, 127.5 }, device.apply(ctx, halve, "f64", { "u8", { 7, 255 } }))
  end)

  it("lets a sum or a count of any range share a variable with a float, up to 2^53", function()
    local function mean(n)
      local sum, count = 0, 0
      for i = 1, n do
        sum, count = sum + i, count + 1
      end
      if count > 0 then sum = sum / count end
      return sum
    end
    assert.same({ 0, 1, 50.5 }, device.apply(ctx, mean, "f64", { "u8", { 0, 1, 100 } }))
    local function halve_odd(n) return n % 2 == 1 and n / 2 or n end
    assert.same({ 2 ^ 53, -2 ^ 53, 1.5 }, device.apply(ctx, halve_odd, "f64", { "i64", { 1 << 53, -1 << 53, 3 } }))
  end)

  it("keeps its constants whole where a test has made gpu.index one of them", function()
    local squares = { 1, 4, 9 }
    local function fill(out)
      local block, size, thread = gpu.block_idx(), gpu.block_dim(), gpu.thread_idx()
      if block == 1 and size == 1 and thread == 0 and gpu.index() > 0 then return end
      out[0] = squares[math.max(1, 2)]
    end
    assert.same({ 4 }, device.run(ctx, "i32", 1, fill))
  end)

  it("lets an index, or a float's own floor, share a variable with f32", function()
    local function mixed(n, x)
      if x > 2 then x = math.floor(x) end
      return x < 0 and n or x
    end
    assert.same({ 1.5, 2, 7 }, device.apply(ctx, mixed, "f64", { "i32", { 7, 7, 7 } }, { "f32", { 1.5, 2.5, -1 } }))
  end)

  it("uses 32-bit arithmetic for indices and counters", function()
    local kernel = gpu.kernel(function(image, limit)
      local x, y = gpu.index()
      local n = 0
      while n < limit and image[y][(x + n) % image.width] > 0 do
        n = n + 1
      end
      image[y][x] = n
    end, { unchecked = true })
    local ptx = kernel:ptx(ctx:alloc_pitch("i32", 4, 4), 10)
    assert.not_matches("setp%.%a+%.[su]64", ptx)
    assert.not_matches("rem%.[su]64", ptx)
  end)

  it("writes PTX that CUDA 11.0 reads", function()
    assert.matches("^%.version 7%.0\n", gpu.kernel(function() end):ptx())
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
