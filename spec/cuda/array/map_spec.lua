local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local elementwise = require "cuda.array.elementwise"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

local function add(a, b) return a + b end

local function ramp(buffer)
  local numbers = {}
  for i = 1, buffer.width * buffer.height * buffer.depth * tonumber(buffer.type:match("x(%d)") or 1) do
    numbers[i] = i * 37 % 101
  end
  return buffer:write(numbers), numbers
end

describe("gpu.map, gpu.generate and gpu.reduce", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  for name, make in pairs {
    ["one element"] = function() return ctx:alloc("i32", 1) end,
    ["a long row"] = function() return ctx:alloc("i32", 70001) end,
    ["a tall column"] = function() return ctx:alloc_pitch("f64", 1, 700) end,
    ["a view of an image"] = function() return ctx:alloc_pitch("f32", 300, 9):view(3, 1, 257, 7) end,
    ["a view of a volume"] = function() return ctx:alloc_pitch("u16", 9, 8, 7):view(1, 2, 3, 5, 4, 3) end,
    ["a CUDA array"] = function() return ctx:alloc_array("f32", 5, 3) end,
    ["a 3D CUDA array"] = function() return ctx:alloc_array("u16", 5, 3, 2) end,
  } do
    it("work on " .. name, function()
      local x, numbers = ramp(make())
      local out, wanted, sum = make(), {}, 5
      for i, n in ipairs(numbers) do
        wanted[i] = n * 2 + n + 3
        sum = sum + wanted[i]
      end
      assert.equal(out, gpu.map(function(a, b, c) return a * 2 + b + c end, out, x, x, 3))
      assert.is_true(table.concat(wanted, " ") == table.concat(out:totable(), " "):gsub("%.0", ""))
      assert.equal(sum, gpu.reduce(add, 5, out))
    end)
  end

  it("map in place, with no sources, and between a row and a one-row image", function()
    local row, image = ctx:alloc("i32", 3), ctx:alloc_pitch("f32", 3, 1)
    gpu.map(function() return 7 end, row)
    gpu.map(function(n, negate) return negate and -n or n end, row, row, true)
    assert.same({ -3.5, -3.5, -3.5 }, gpu.map(function(n) return n / 2 end, image, row):totable())
  end)

  it("map from a source that overlaps the output as if from a copy", function()
    local data, numbers = ramp(ctx:alloc("i32", 1000))
    gpu.map(function(n) return n end, data:view(1, 999), data:view(0, 999))
    assert.same({ numbers[1], table.unpack(numbers, 1, 999) }, data:totable())
    local bytes = data:write(numbers):cast("u8"):view(0, 1000)
    local wanted = bytes:totable()
    assert.same(wanted, gpu.map(function(n) return n end, data, bytes):totable())
  end)

  it("take a function of the math library, or a cast, as it is", function()
    local data = device.buffer(ctx, "f32", { 4, 81, 9 })
    assert.equal(9, gpu.reduce(math.max, -math.huge, gpu.map(math.sqrt, data, data)))
    local numbers = device.buffer(ctx, "i32", { 200 })
    assert.same({ 200, -56 }, { gpu.map(gpu.u8, numbers, numbers):get(0), gpu.map(gpu.i8, numbers, numbers):get(0) })
  end)

  it("map between numbers of channels", function()
    local pixels, grey, pair =
      device.buffer(ctx, "u8x3", { 1, 2, 3, 10, 20, 30 }), ctx:alloc("u8", 2), ctx:alloc("i8x2", 2)
    assert.same({ 6, 60 }, gpu.map(function(p) return p.r + p.g + p.b end, grey, pixels):totable())
    assert.same({ 6, -6, 60, -60 }, gpu.map(function(n) return n, -n end, pair, grey):totable())
    assert.same({ 254, 253, 252, 245, 235, 225 }, gpu.map(function(p) return 255 - p end, pixels, pixels):totable())
  end)

  it("map into a new buffer of the type that the function returns", function()
    local bytes, floats = ctx:upload("u8", { 4, 200 }), ctx:upload("f32", { 0.5, 2 })
    for _, case in ipairs {
      { "f32", { 2, 400 }, function(n, x) return n * x end },
      { "i64", { 8, 400 }, function(n) return n * 2 end },
      { "f64", { 2, 100 }, function(n) return n / 2 end },
      { "u8", { 0, 1 }, function(_, x) return x > 1 end },
      { "i8", { 4, -56 }, function(n) return gpu.i8(n) end },
      { "f16", { 0.5, 2 }, function(_, x) return gpu.f16(x) end },
      { "f32x2", { 0.5, -0.5, 2, -2 }, function(_, x) return x, -x end },
      { "f32x3", { 0.5, 0, 1, 2, 0, 1 }, function(_, x) return { x, 0, 1.0 } end },
      { "f32", { 1, 2 }, function(_, x) return math.max(x, 1) end },
    } do
      local out = gpu.map(case[3], nil, bytes, floats)
      assert.same({ case[1], case[2] }, { out.type, out:totable() })
    end
    raises.argument("must return a number", gpu.map, function() end, nil, bytes)
    raises.argument("#2 to 'map' (buffer expected, got nil", gpu.map, add, nil, 1, 2)
  end)

  it("map with an extent of 1 standing for any", function()
    local row, column = ctx:upload("i32", { 1, 2, 3 }), ctx:upload("i32", { { 10 }, { 20 } })
    local sums = gpu.map(add, nil, row, column)
    assert.same({ 3, 2, { 11, 12, 13, 21, 22, 23 } }, { sums.width, sums.height, sums:totable() })
    assert.same({ 22, 24, 26, 32, 34, 36 }, gpu.map(add, sums, sums, sums:slice(0)):totable())
    raises.argument("its shape is 3 x 2, but the output's is 3", gpu.map, add, row, sums, 1)
  end)

  it("map four elements in a thread, unless the function asks which thread it is in", function()
    local usual = elementwise.max_without_vectors
    finally(function() elementwise.max_without_vectors = usual end)
    elementwise.max_without_vectors = 0
    local data = gpu.map(function() return (gpu.index()) end, ctx:alloc("i32", 7))
    assert.same({ 0, 1, 2, 3, 4, 5, 6 }, data:totable())
    assert.same(
      { 5, 7, 9, 11, 13, 15, 17 },
      gpu.map(function(a, b, c) return a + b + c end, data, data, 5, data):totable()
    )
  end)

  it("generate from coordinates, with whole buffers as arguments", function()
    local volume = gpu.generate(
      function(x, y, z, n) return x + n * y + n * n * z end,
      ctx:alloc_array("u8", 2, 2, 2),
      10
    )
    assert.same({ 0, 1, 10, 11, 100, 101, 110, 111 }, volume:totable())
    local row = gpu.generate(function(x) return x end, ctx:alloc("i32", 2000), { stream = ctx:stream() })
    gpu.generate(function(x, source) return source[source.width - 1 - x] end, row, row)
    assert.same({ 1999, 0 }, { row:get(0), row:get(1999) })
    gpu.generate(function(x, job) return job.source[1999 - x] * job.gain end, row, { source = row, gain = 2 })
    assert.same({ 0, 3998 }, { row:get(0), row:get(1999) })
    gpu.generate(function(x, y, source) return source[1][y][x + 1] end, ctx:alloc("u8", 2, 0), volume)
    local past = gpu.generate(function(x, source) return source[x + 1] end, row:like(), row)
    raises.text("index 2000 is out of bounds for 'source'", past.read, past)
  end)

  it("reduce each channel by itself", function()
    local pixels = device.buffer(ctx, "u8x4", { 1, 200, 3, 9, 10, 20, 30, 8 })
    assert.same({ 11, 220, 33, 17 }, { gpu.reduce(add, 0, pixels) })
    assert.same({ 10, 200, 50, 9 }, { gpu.reduce(function(a, b) return a > b and a or b end, { 0, 0, 50, 0 }, pixels) })
  end)

  it("reduce in Lua's integers, in floats from a float, and in f32 for f16", function()
    local bytes = ctx:alloc("u8", 3000):fill(255)
    assert.same({ 765000, "integer" }, { gpu.reduce(add, 0, bytes), math.type(gpu.reduce(add, 0, bytes)) })
    assert.equal(2.0 ^ 64, gpu.reduce(add, 0.0, ctx:alloc("i64", 4):fill(1 << 62)))
    assert.equal(255, gpu.reduce(function(a, b) return math.min(a, b) end, math.huge, bytes))
    assert.equal(3e6, gpu.reduce(add, 0, ctx:alloc("f16", 3000):fill(1000)))
  end)

  it("compile a function written in a loop once, and still see what it captures", function()
    local data, before = ctx:alloc("i32", 1):fill(0), device.compilations()
    for _, step in ipairs { 1, 1, 1, 10, 1 } do
      gpu.map(function(n) return n + step end, data, data)
    end
    assert.same({ 14, 2 }, { data:get(0), device.compilations() - before })
  end)

  it("remember a bounded number of functions", function()
    local data = ctx:alloc("i32", 1)
    local function compiles(n)
      local before = device.compilations()
      assert.equal(n, gpu.map(load("return " .. n), data, { unchecked = true }):get(0))
      return device.compilations() > before
    end
    for n = 1, 130 do
      assert.is_true(compiles(n))
      assert.equal(n == 1, compiles(0))
    end
    assert.is_true(compiles(1))
  end)

  it("run on a stream, and map inside a graph", function()
    local stream = ctx:stream { non_blocking = true }
    local data = ctx:alloc("i32", 100):fill(1, { stream = stream })
    local graph = stream:capture(function() gpu.map(add, data, data, data, { stream = stream }) end)
    graph:launch(stream)
    graph:launch(stream)
    assert.equal(400, gpu.reduce(add, 0, data, { stream = stream }))
  end)

  it("refuse to reduce inside a capture, and leave the capture whole", function()
    local stream, data = ctx:stream(), ctx:alloc("i32", 4):fill(1)
    local graph = stream:capture(function()
      raises.argument("a graph cannot wait for a result", gpu.reduce, add, 0, data, { stream = stream })
      gpu.map(add, data, data, 1, { stream = stream })
    end)
    graph:launch(stream)
    assert.equal(8, gpu.reduce(add, 0, data))
  end)

  it("refuse what does not fit, at the user's line", function()
    local data, closed = ctx:alloc("i32", 4):fill(0), ctx:alloc("i32", 4)
    closed:close()
    local err = raises.argument(
      "its shape is 2 x 2, but the output's is 4",
      function() gpu.map(add, data, data, ctx:alloc_pitch("i32", 2, 2)) end
    )
    assert.matches("map_spec.lua:%d+: bad argument #4 to 'map'", err)
    local other <close> = cuda.context()
    raises.argument("#4 to 'map' (the buffer belongs to another", gpu.map, add, data, 1, other:alloc("i32", 4))
    raises.argument("#3 to 'reduce'", gpu.reduce, add, 0, other:alloc("i32", 4), { stream = ctx:stream() })
    raises.argument("buffer expected, got nil", gpu.map, add)
    raises.argument("buffer expected, got string", gpu.map, add, data, "1")
    raises.argument("the valid ones are: stream, unchecked", gpu.map, add, data, { steam = 1 })
    raises.argument("stream must be a stream, got buffer", gpu.reduce, add, 0, data, { stream = data })
    raises.argument("a number, or one for each channel", gpu.reduce, add, "0", data)
    raises.cuda("invalid_handle", gpu.map, add, data, closed, 1)
    assert.matches("^[^:]*map_spec.lua:", raises.text("returns nothing", gpu.map, function() end, data))
    gpu.map(load("local n = ...\nreturn 1 // n", "@user.lua"), data, data)
    raises.text("user.lua:2: integer division", data.read, data)
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
