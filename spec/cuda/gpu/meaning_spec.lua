-- Ordinary Lua in a kernel, judged by the interpreter. differential_spec.lua does the same with random programs.
local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local Complex = {}
Complex.__index = Complex
local function complex(re, im) return setmetatable({ re = re, im = im }, Complex) end
function Complex.__add(a, b) return complex(a.re + b.re, a.im + b.im) end
function Complex.__mul(a, b) return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re) end
function Complex.__lt(a, b) return a:norm() < b:norm() end
function Complex:norm() return self.re * self.re + self.im * self.im end

local SQUARES = {}
for i = 1, 5000 do
  SQUARES[i] = i * i
end
local NESTED = { { weights = { 1, 2, 3 } }, { weights = { 40, 50 } } }
local FROZEN = gpu.constant { complex(1, 2), complex(3, 4), table = { { 1, 2 }, { 3, 4 } } }

local SIGNED, SPARSE = { [-2] = 4, [-1] = 1, [0] = 0, 1, 4 }, { [2] = 5, [7] = 6, name = 1 }
local DEFAULTED = setmetatable({ 3, 4 }, { __index = function(_, key) return key % 10 end })

local Account = {}
function Account:new(object)
  self.__index = self
  return setmetatable(object, self)
end
function Account:doubled() return 2 * self.funds end
Account:new {}

-- Each is a function of an integer. It gets the numbers below, one in each thread.
local INPUTS = { 0, 1, 2, 7, 1234567, (1 << 53) + 1, math.maxinteger }
local PROGRAMS = {
  ["outside tables that are sets, have negative keys, or are read to their end"] = function(n)
    local sum, i = SIGNED[n % 5 - 2] + (SPARSE[n] or 40) + (NESTED[n % 2 + 1].weights[n] or 0), n % 3 + 1
    while NESTED[i] do
      sum, i = sum + #NESTED[i].weights, i + 1
    end
    return 10 * sum + DEFAULTED[n]
  end,
  ["a constructor that sets its class's __index"] = function(n) return Account:new({ funds = n }):doubled() end,
  ["table.insert, table.remove and table.move at computed positions"] = function(n)
    local list = { 1, 2, 3, 4 }
    table.insert(list, n % 5 + 1, 9)
    local removed = table.remove(list, n % 3 + 1)
    table.move(list, 2, 3, n % 3 + 1)
    return (((removed * 10 + list[1]) * 10 + list[2]) * 10 + list[3]) * 10 + select(-1, table.unpack(list, 1, 4))
  end,
  ["table.sort of numbers and of records"] = function(n)
    local long, records, sum = {}, {}, 0
    for i = 1, 90 do
      long[i] = (n + i * i) % 61
    end
    for i = 1, 5 do
      records[i] = { key = (n % 7 + 3 * i) % 7, id = i }
    end
    table.sort(long)
    table.sort(records, function(a, b) return a.key > b.key end)
    for i, item in ipairs(long) do
      sum = sum + i * item
    end
    return 100 * sum + 10 * records[1].id + records[4].id
  end,
  ["math.modf, math.tointeger and tonumber"] = function(n)
    local whole, fraction = math.modf(-n / 4)
    local is_large = math.type((math.modf(n * 2.0))) == "float"
    return whole * 10
      + math.floor(fraction * 4)
      + (math.tointeger(n / 2) or tonumber(is_large) or tonumber(5))
      + (is_large and 1 or 0)
  end,
  ["a helper that changes its caller's table"] = function(n)
    local function next_state(state)
      state.value = state.value * 48271 % 2147483647
      return state.value
    end
    local state = { value = n }
    return next_state(state) - next_state(state)
  end,
  ["an alias that a branch chooses"] = function(n)
    local odd, even = { 1, 1 }, { 2, 2 }
    local chosen = n % 2 == 1 and odd or even
    chosen[2] = n
    return odd[2] - 3 * even[2]
  end,
  ["two arrays that a loop swaps"] = function(n)
    local old, new = { 1, 0, 0, 0, 0, 0 }, { 1, 0, 0, 0, 0, 0 }
    for _ = 1, n % 9 do
      for k = 2, #old do
        new[k] = old[k] + old[k - 1]
      end
      old, new = new, old
    end
    return old[4]
  end,
  ["an insertion sort of a large array"] = function(n)
    local items = {}
    for k = 1, 100 do
      local value, place = (n + k * 7919) % 1009, k
      while place > 1 and items[place - 1] > value do
        items[place], place = items[place - 1], place - 1
      end
      items[place] = value
    end
    return items[n % #items + 1]
  end,
  ["a loop that changes either a large array or a small one"] = function(n)
    local small = { 1, 2, 3 }
    local holder, other = { items = small }, { 4, 5, 6 }
    for _ = 1, n % 3 do
      local large = {}
      for k = 1, 40 do
        large[k] = k
      end
      local chosen = n > 1 and large or small
      chosen[2], other = n, small
    end
    return holder.items[2] + other[n % 3 + 1]
  end,
  ["a stack"] = function(n)
    local stack, visited = { n % 64 }, 0
    for _ = 1, 20 do
      local top = table.remove(stack) or 0
      visited = visited * 3 + top
      if top > 1 then
        table.insert(stack, top // 2)
        stack[#stack + 1] = top // 3
      end
    end
    return visited
  end,
  ["a class with operators"] = function(n)
    local z, c = complex(0, 0), complex(n % 3, 1)
    while z < complex(100, 0) and n % 3 > 0 do
      z = z * z + c
    end
    return z:norm()
  end,
  ["a long constant table"] = function(n) return SQUARES[n % #SQUARES + 1] end,
  ["nested constant tables of different lengths"] = function(n)
    local sum = 0
    for k, weight in ipairs(NESTED[n % 2 + 1].weights) do
      sum = sum + k * weight
    end
    return sum
  end,
  ["objects and rows in a gpu.constant"] = function(n)
    return (FROZEN[n % 2 + 1] * FROZEN[1]):norm() + FROZEN.table[n % 2 + 1][n // 2 % 2 + 1] + #FROZEN
  end,
  ["table.unpack"] = function(n) return math.max(table.unpack { 3, n, 5, 1, 6 }) end,
  ["two counters from one helper"] = function(n)
    local function counter(step)
      local count = 0
      return function()
        count = count + step
        return count
      end
    end
    local slow, fast = counter(1), counter(n)
    for _ = 1, n % 5 do
      fast()
    end
    return slow() + slow() + fast()
  end,
  ["an integer that only some paths turn into a float"] = function(n)
    if n == 7 then n = n / 2 end
    return (n * 6364136223846793005 + 1) % 1000
  end,
  ["math.min and math.max of an integer and a float"] = function(n)
    return math.min(n, math.huge) - math.max(n - 1, -0.5)
  end,
  ["a variable that may be nil"] = function(n)
    local found
    for k = 2, 5 do
      if not found and n % k == 1 then found = k end
    end
    return found or -1
  end,
}

-- These give the interpreter's answer, or else are refused or fail a check at their own line.
local DOUBTFUL = {
  ["a small table that a loop may take for a large one"] = function(n)
    local small, sum = { 1, 2 }, 0
    for _ = 1, n % 4 do
      local large = {}
      for k = 1, 40 do
        large[k] = k
      end
      local chosen = n > 5 and large or small
      small = { n, 3 }
      chosen[1], large[n % 40 + 1] = n, 7
      sum = sum + large[sum % 40 + 1] + #chosen
    end
    return sum
  end,
  ["table.sort of records that tie"] = function(n)
    local records = {}
    for i = 1, 8 do
      records[i] = { key = (n + i) % 2, id = i }
    end
    table.sort(records, function(a, b) return a.key < b.key end)
    return 10 * records[2].id + records[6].id
  end,
  ["the length of a table with holes"] = function(n) return #{ 1, n > 1 and n or nil, 3, nil } end,
  ["a count of results that differs between paths"] = function(n)
    local function some()
      if n > 1 then return 1, nil end
      return 1
    end
    return select("#", some())
  end,
  ["a loop bound that is NaN"] = function(n)
    local trips = 0
    for _ = 0, (n - n) / 0, n % 2 * 2 - 1 do
      trips = trips + 1
      if trips == 3 then break end
    end
    return trips
  end,
}

describe("a kernel means what Lua means", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function on_device(fn) return device.apply(ctx, fn, "i64", { "i64", INPUTS }) end

  local function interpreted(fn)
    local results = {}
    for i, n in ipairs(INPUTS) do
      results[i] = gpu.i64(fn(n))
    end
    return results
  end

  for name, fn in pairs(PROGRAMS) do
    it("with " .. name, function() assert.same(interpreted(fn), on_device(fn)) end)
  end

  for name, fn in pairs(DOUBTFUL) do
    it("or says that it cannot, with " .. name, function()
      local ok, result = pcall(on_device, fn)
      if ok then return assert.same(interpreted(fn), result) end
      assert.matches("meaning_spec%.lua:%d+: ", tostring(result))
    end)
  end

  it("but an element read from a buffer is a copy", function()
    local function kernel(out)
      local p = out[0]
      p.x = 5
      out[1] = p
    end
    assert.same({ 0, 0, 5, 0 }, device.run(ctx, "i32x2", 2, kernel))
  end)

  it("and checks a computed index into a constant table", function()
    raises.text("meaning_spec.lua", on_device, function(n) return SQUARES[n] + 1 end)
  end)

  it("and sees each change to a table from outside", function()
    local weights, out = { 1, 2, 3 }, ctx:alloc("i32", 3)
    local kernel = gpu.kernel(function(dst) dst[gpu.index()] = weights[gpu.index() + 1] + #weights end)
    for round = 1, 4 do
      weights[2], weights[#weights + 1] = 10 * round, 0
      kernel:launch({ block = 3 }, out)
      assert.same({ 4 + round, 3 + 11 * round, 6 + round }, out:totable())
    end
  end)

  it("and sees a key that is added to a set, or moved", function()
    local set, out = { [2] = true }, ctx:alloc("i32", 4)
    local kernel = gpu.kernel(function(dst) dst[gpu.index()] = set[gpu.index()] and 1 or 0 end)
    local function members()
      kernel:launch({ block = 4 }, out)
      return out:totable()
    end
    assert.same({ 0, 0, 1, 0 }, members())
    set[0] = true
    assert.same({ 1, 0, 1, 0 }, members())
    set[2], set[3] = nil, true
    assert.same({ 1, 0, 0, 1 }, members())
  end)

  it("and fails at the read of a result that it could never have stored", function()
    local gain = -1
    raises.text("negative gain", on_device, function(n) return gain < 0 and error "negative gain" or n end)
    raises.text("index 5001 is out of bounds", on_device, function(n)
      for i in function(_, last) return last + 1 end, nil, 0 do
        n = n + SQUARES[i]
      end
      return n
    end)
  end)

  it("and sees one gpu.constant replaced by another", function()
    local weights, out = nil, ctx:alloc("i32", 2)
    local kernel = gpu.kernel(function(dst) dst[gpu.index()] = weights[gpu.index() + 1] end)
    for round = 1, 3 do
      weights = gpu.constant { round, -round }
      kernel:launch({ block = 2 }, out)
      assert.same({ round, -round }, out:totable())
      collectgarbage()
    end
  end)

  it("and has typed arrays of a thread's own, indexed from 0 and checked", function()
    local function kernel(out, last)
      local bytes = gpu.array("u8", 3, 2)
      for k = 0, last do
        bytes[k // 3][k % 3] = 254 + k
      end
      out[0], out[1] = bytes[0][1], bytes[last // 3][2]
    end
    assert.same({ 255, 3 }, device.run(ctx, "i32", 2, kernel, 5))
    raises.text("out of bounds", device.run, ctx, "i32", 2, kernel, 6)
  end)

  it("and keeps a small table with constant keys in registers", function()
    local data = ctx:alloc("f32", 2)
    local ptx = gpu
      .kernel(function(v)
        local z = complex(v[0], v[1])
        v[0] = (z * z + z):norm()
      end)
      :ptx(data)
    assert.is_nil(ptx:find "%.local")
  end)

  it("and prints as Lua does", function()
    local output = process.lua_output [[
      local cuda, gpu = require "cuda", require "cuda.gpu"
      local function show(_, n, x)
        print("100%", n, n > 0, nil)
        print(x, x * 2, x / 3, x * 1e15, x * 2e14, -x * 0, x / 0, n > 0 and n or x, n < 0 and n or x)
        print(n < 0 and 3 or x, n > 0 and 3 or x * 2)
        print()
      end
      local ctx = cuda.context()
      gpu.kernel(show):launch({ block = 1 }, ctx:alloc("u8", 1), math.mininteger, 1.5)
      ctx:synchronize()
      io.stdout:write "--"
      show(nil, math.mininteger, 1.5)]]
    local printed, wanted = output:match "^(.*)%-%-(.*)$"
    assert.equal(wanted, printed)
  end)

  it("and prints floats of every size with the digits that Lua gives them", function()
    local output = process.lua_output [[
      local cuda, gpu = require "cuda", require "cuda.gpu"
      local floats = { 1e23, 9007199254740993e0, 1e15, 1e15 + 2, 1e17 - 16, 5e-324, 1.7976931348623157e308, 0.1 + 0.2 }
      math.randomseed(5)
      for _ = 1, 200 do
        local short = tonumber(("%de%d"):format(math.random(10 ^ math.random(15)), math.random(-335, 290)))
        local next_to_it = string.unpack("d", string.pack("j", string.unpack("j", string.pack("d", short)) + 1))
        table.move({ short, next_to_it, 2.0 ^ math.random(-1074, 1023), math.random() }, 1, 4, #floats + 1, floats)
      end
      local function show(list, first, last)
        for i = first, last, 2 do
          print(list[i], -list[i + 1], 0.1 + 0.2)
        end
      end
      local ctx = cuda.context()
      gpu.kernel(show):launch({ block = 1 }, ctx:upload("f64", floats), 0, #floats - 1)
      ctx:synchronize()
      io.stdout:write "=="
      show(floats, 1, #floats)]]
    local printed, wanted = output:match "^(.*)==(.*)$"
    assert.equal(wanted, printed)
  end)

  it("in PTX that ptxas accepts", device.assemble)
end)

describe("typed data in a kernel", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  -- The result is right, or else the failure names the line of this file.
  local function right_or_raised(wanted, ...)
    local ok, result = pcall(...)
    if ok then return assert.same(wanted, result) end
    assert.matches("meaning_spec%.lua:%d+: ", tostring(result))
  end

  it("is not compared with an atomic's operand after that has lost bits", function()
    for _, case in ipairs {
      { "i32", function(out, n) gpu.atomic_min(out, 0, n) end, math.maxinteger },
      { "u32", function(out, n) gpu.atomic_max(out, 0, n) end, -1 },
      { "i32", function(out, n) gpu.atomic_cas(out, 0, n, 9) end, 1 << 32 },
      { "i32", function(out, n) gpu.atomic_cas(out, 0, n, 9) end, 0.5 },
    } do
      right_or_raised({ 0 }, device.run, ctx, case[1], 1, case[2], case[3])
    end
  end)

  it("does not turn a u64 of 2^63 or more into a negative float", function()
    local column = { "u64", { 3 * 2.0 ^ 62 } }
    right_or_raised(column[2], device.apply, ctx, function(v) return v end, "f64", column)
    right_or_raised({ 3 * 2.0 ^ 61 }, device.apply, ctx, function(v) return v / 2 end, "f64", column)
    right_or_raised(column[2], device.apply, ctx, function(v) return gpu.f32(v) end, "f64", column)
    right_or_raised({ math.sqrt(3 * 2.0 ^ 62) }, device.apply, ctx, function(v) return math.sqrt(v) end, "f64", column)
  end)

  it("gives a sum its type in a short loop inside a long one, but not a variable that starts again", function()
    local function kernel(out, data, rounds)
      local sum, scratch, third = 0, 0.0, 0.0
      for _ = 1, rounds do
        third = third + scratch / 3
        for k = 0, 3 do
          sum, scratch = sum + data[k] * k, scratch + data[k]
        end
        scratch = 1.0
      end
      out[0], out[1] = sum, third
    end
    local data = device.buffer(ctx, "f32", { 1, 2, 3, 1 << 24 })
    assert.same({ 6 * (1 << 24) + 16, 1 / 3 }, device.run(ctx, "f64", 2, kernel, data, 2))
  end)

  it("keeps the digits of 64-bit integers beside f32 data", function()
    for _, type in ipairs { "i64", "u64" } do
      local function later(time, step) return (time + 1) + step end
      assert.same({ 1700000002.5 }, device.apply(ctx, later, "f64", { type, { 1700000001 } }, { "f32", { 0.5 } }))
    end
  end)
end)
