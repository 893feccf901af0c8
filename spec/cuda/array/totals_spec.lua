local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local numpy = require "spec.cuda.array.numpy"
local raises = require "spec.support.raises"
local reduction = require "cuda.array.reduction"
local samples = require "spec.cuda.array.samples"

local pick = samples.pick

local AXES = { "x", "y", "z" }

local function add(a, b) return a + b end

-- Sums of small whole numbers are exact in any order.
local function summand(type) return type:find "f" and math.random(-2, 2) or samples.number(type) end
local function sometimes_nan(type) return type:find "f" and math.random(40) == 1 and 0 / 0 or samples.number(type) end

describe("a reduction", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  before_each(function() math.randomseed(16) end)
  teardown(function() ctx:close() end)
  teardown(numpy.stop)

  -- Compares a method along one axis, or over the whole buffer, whose channels NumPy must keep apart.
  local function compare(name, buffer, axis, tolerance)
    local case = { "", buffer, rtol = tolerance, atol = tolerance }
    local rank, got = buffer.rank, { buffer[name](buffer, { axis = AXES[axis] }) }
    local elements = buffer.channels > 1 and "a.reshape(-1, a.shape[-1])" or "a.ravel()"
    if axis then
      case[1] = ("a.%s(axis=%d, keepdims=True)"):format(name, rank - axis)
    elseif name:find "^arg" then
      case[1] = ("np.unravel_index(%s.%s(axis=0), a.shape[:%d])[::-1]"):format(elements, name, rank)
      local flat = {}
      for _, coordinate in ipairs(got) do
        table.move(math.type(coordinate) and { coordinate } or coordinate, 1, buffer.channels, #flat + 1, flat)
      end
      got = { flat }
    else
      case[1] = ("%s.%s(axis=0)"):format(elements, name)
    end
    numpy.check(got[1], case)
  end

  for _, name in ipairs { "sum", "mean", "min", "max", "argmin", "argmax" } do
    it(("gives NumPy's %s, in any memory and along any axis"):format(name), function()
      for _, type in ipairs { "u64", "i64", "f32", pick { "u8", "i16", "f16" }, pick { "u8x3", "f64x2", "i32x4" } } do
        local number = name == "sum" and summand or sometimes_nan
        local buffer = samples.buffer(ctx, type, samples.extents(nil, 3000), number)
        local tolerance = name == "mean" and (type == "f16" and 1e-2 or 1e-5) or nil
        compare(name, buffer, nil, tolerance)
        compare(name, buffer, math.random(buffer.rank), tolerance)
      end
    end)
  end

  it("takes several passes over a long axis", function()
    for axis, extents in ipairs { { 20000, 2, 1 }, { 33, 1100, 1 }, { 33, 2, 700 } } do
      local buffer = ctx:alloc_pitch("i16", table.unpack(extents)):fill_random { seed = axis }
      for _, name in ipairs { "sum", "argmax" } do
        compare(name, buffer, axis)
      end
      compare("argmax", buffer)
    end
  end)

  it("gives the same when it loads four elements at once", function()
    local usual = reduction.max_without_vectors
    finally(function() reduction.max_without_vectors = usual end)
    reduction.max_without_vectors = 0
    for _, extents in ipairs { { 70002 }, { 5 }, { 4 }, { 24, 3 } } do
      local buffer = ctx:alloc("u8", table.unpack(extents)):fill_random { seed = 1 } >> 1
      if buffer.rank == 1 then buffer:set(buffer.width - 1, 200) end
      compare("argmax", buffer)
      compare("argmax", buffer, 1)
      numpy.check(buffer:dot(buffer), { "(np.uint64(a) * a).sum()", buffer })
    end
  end)

  it("multiplies in the operands' common type for a dot product", function()
    local a, b = samples.buffer(ctx, "i8", { 7, 9 }), samples.buffer(ctx, "f32", { 7, 9 }, summand)
    numpy.check(a:dot(b), { "(a * b).sum()", a, b })
    numpy.check(a:dot(b, { axis = "y" }), { "(a * b).sum(axis=0, keepdims=True)", a, b })
  end)

  it("sums floats as accurately as NumPy's pairwise sum, and the same each time", function()
    local data = ctx:alloc("f32", 1 << 19):fill(0.1)
    local exact = gpu.f32(0.1) * data.width
    local theirs = numpy.eval("a.sum()", data).values[1]
    assert.is_true(math.abs(data:sum() - exact) <= math.max(math.abs(theirs - exact), exact * 2 ^ -22))
    assert.equal(data:fill_random({ seed = 3 }):sum(), data:sum())
    assert.equal(3e6, ctx:alloc("f16", 3000):fill(1000):sum())
  end)

  it("of nothing is 0 or NaN, or else an error", function()
    local empty = ctx:alloc("f32", 3, 0)
    compare("sum", empty)
    compare("mean", empty, 2)
    compare("max", empty, 1)
    assert.same({ 0, 5 }, { empty:dot(empty), gpu.reduce(add, 5, empty) })
    assert.same({ 5, 5, 5 }, gpu.reduce(add, 5, empty, { axis = "y" }):totable())
    raises.argument("the buffer's shape is 3 x 0, so there is nothing to choose from", empty.max, empty)
    raises.argument("nothing to choose from", empty.argmin, empty, { axis = "y" })
  end)

  it("leaves its result on the device with `out`, so that a graph can hold it", function()
    local data = ctx:upload("i32", { { 1, 9 }, { 30, 4 } })
    local sum, wide, place, both =
      ctx:alloc("i64", 1), ctx:alloc("f32", 1, 1), ctx:alloc("i64", 1), ctx:alloc("i64x2", 1)
    local graph = ctx:capture(function()
      assert.equal(sum, data:sum { out = sum })
      data:mean { out = wide }
      data:argmax { out = place }
      data:argmax { out = both }
      raises.argument("a graph cannot wait for a result", data.sum, data)
    end)
    data:set(0, 1, 50)
    graph:launch()
    assert.same({ 64, 16, 2, { 0, 1 } }, { sum:get(0), wide:get(0), place:get(0), both:totable() })
    assert.equal(2 ^ 64, ctx:upload("u64", { -1 }):max({ out = wide }):get(0))
    assert.same({ 10, 54 }, data:sum({ axis = "x", out = data:view(0, 0, 1, 2) }):totable())
  end)

  it("that gives a number sees the work of a non-blocking stream", function()
    local data, stream = ctx:alloc("i32", 4):fill(1), ctx:stream { non_blocking = true }
    for value, total in ipairs { data.sum, function() return gpu.reduce(add, 0, data) end } do
      ctx:synchronize()
      assert.equal(4 * (value + 1), total(data:fill(value + 1, { stream = stream })))
    end
  end)

  it("refuses what does not fit, naming both sides", function()
    local data = ctx:alloc("f32", 3, 2)
    raises.argument("shape is 3 x 2, so it has no axis 'z'", data.sum, data, { axis = "z" })
    raises.argument("axis must be one of 'x', 'y', 'z', got 1", data.sum, data, { axis = 1 })
    raises.argument("out is 3 x 2, but the result's is 1 x 2", data.max, data, { axis = "x", out = data })
    raises.argument("out is i32, but the result's is f32", data.sum, data, { out = ctx:alloc("i32", 1) })
    raises.argument("its shape is 6, but the first buffer's is 3 x 2", data.dot, data, data:reshape(6))
  end)

  describe("with gpu.reduce", function()
    local function fold(fn, total, buffer)
      for _, value in ipairs(buffer:totable()) do
        total = fn(total, value)
      end
      return total
    end

    it("gives what a fold in Lua gives, with NaN and with integers that no double holds", function()
      local function choice(type) return type == "f32" and math.random(3) == 1 and 0 / 0 or samples.number(type) end
      for _, type in ipairs { "f32", "i64" } do
        for _ = 1, 6 do
          local data = samples.buffer(ctx, type, samples.extents(1), choice)
          for fn, initial in pairs { [math.max] = pick { -math.huge, 2.5 }, [math.min] = pick { math.huge, 0 } } do
            assert.equal(fold(fn, initial, data), gpu.reduce(fn, initial, data))
          end
        end
      end
      local large = ctx:upload("i64", { (1 << 62) + 1, 5 })
      assert.equal((1 << 62) + 1, gpu.reduce(math.max, -math.huge, large, { axis = "x" }):get(0))
    end)

    it("keeps the precision that the function asks for", function()
      local data = ctx:upload("f32", { 16777216, 1, 1 })
      assert.equal(16777218, gpu.reduce(function(a, b) return gpu.f64(a) + b end, 0, data))
      assert.equal(16777218, gpu.reduce(add, 0, data, { map = gpu.f64 }))
      assert.equal(23, gpu.reduce(function(a, b) return gpu.fma(a, b, a + b) end, 0, ctx:upload("f32", { 1, 2, 3 })))
      assert.equal(6.0, gpu.reduce(function(a, b) return (a + b) / 1 end, 0, ctx:upload("i32", { 1, 2, 3 })))
    end)

    it("maps each element first, and sees the upvalues of both functions", function()
      local data = ctx:upload("u8x2", { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } })
      for _, n in ipairs { 10, 1000, 10 } do
        local function product(p) return p[1] * p[2] * n end
        assert.equal(100 * n, gpu.reduce(add, 0, data, { map = product }))
        assert.equal(4 % n, gpu.reduce(function(a, b) return (a + b) % n end, 4, data, { map = product }) % n)
      end
      local counts = gpu.reduce(add, 0, data, { map = function(p) return p[1] > 2 end, axis = "x" })
      assert.same({ "i64", 1, 2, { 1, 2 } }, { counts.type, counts.width, counts.height, counts:totable() })
      assert.same({ 8, -1 }, { gpu.reduce(math.max, -9, data, { map = function(p) return p[2], -p[1] end }) })
    end)

    it("compiles functions that are written in a loop once", function()
      local data, counts = ctx:upload("f32", { 3, 4 }), {}
      for trip = 1, 3 do
        local square = { map = function(v) return v * v end }
        assert.equal(25, gpu.reduce(function(a, b) return b + a end, 0, data, square))
        assert.equal(16, gpu.reduce(function(a, b) return math.max(a, b) end, 0, data, square))
        counts[trip] = device.compilations()
      end
      assert.equal(counts[1], counts[3])
    end)

    it("refuses a function that is plainly not commutative or associative", function()
      for _, fn in ipairs {
        function(sum, v) return sum + v * v end,
        function(sum, v) return gpu.fma(v, v, sum) end,
        function(best, v) return math.max(best, math.abs(v)) end,
        function(count) return count + 1 end,
        function(a, b) return (a + b) / 2 end,
      } do
        raises.argument("pass {map = ", gpu.reduce, fn, 0, ctx:upload("f32", { 1 }))
      end
      local function gcd(a, b)
        while b ~= 0 do
          a, b = b, a % b
        end
        return a
      end
      assert.equal(6, gpu.reduce(gcd, 0, ctx:upload("i32", { 12, 30, 42 })))
    end)
  end)

  it("uses PTX that ptxas accepts", device.assemble_once)
end)
