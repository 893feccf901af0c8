local device = require "spec.cuda.gpu.device"
local fixture = require "spec.cuda.array.algorithms.fixture"
local numpy = require "spec.cuda.array.numpy"
local raises = require "spec.support.raises"
local samples = require "spec.cuda.array.samples"

local pick = samples.pick

describe("a buffer's", function()
  local shared = fixture.install(setup, before_each, teardown)

  describe("cumsum", function()
    local function check(buffer, axis, exclusive)
      local expression = ("np.cumsum(a, axis=%d)%s"):format(fixture.axis(buffer, axis), exclusive and " - a" or "")
      numpy.check(buffer:cumsum { axis = axis, exclusive = exclusive }, { expression, buffer })
    end

    it("is NumPy's for any type and axis", function()
      for _, type in ipairs { "u8x3", "f32x2", table.unpack(samples.SCALARS) } do
        local buffer = samples.buffer(shared.ctx, type, nil, type:find "f" and fixture.small or nil)
        check(buffer, pick { table.unpack({ "x", "y", "z" }, 1, buffer.rank) }, math.random(2) == 1)
      end
    end)

    it("carries totals from one segment to the next", function()
      check(samples.buffer(shared.ctx, "u64", { 20001 }), "x")
      check(shared.ctx:alloc("i32", 1500, 2):fill_random { seed = 1 }, "x", true)
      check(samples.buffer(shared.ctx, "i16x2", { 700, 2 }), "x")
      check(samples.buffer(shared.ctx, "i32", { 3, 2500, 2 }), "y", true)
      check(samples.buffer(shared.ctx, "i32", { 2, 3, 130 }), "z")
    end)

    it("lets an infinity or a NaN reach only what follows it", function()
      local buffer = shared.ctx:alloc("f32", 1000):fill(1)
      buffer:view(300, 1):fill(math.huge)
      buffer:view(700, 1):fill(0 / 0)
      numpy.check(buffer:cumsum(), { "np.cumsum(a)", buffer })
      numpy.check(buffer:cumsum { exclusive = true }, { "np.insert(np.cumsum(a)[:-1], 0, 0)", buffer })
    end)

    it("of many floats stays accurate", function()
      local count = 1 << 16
      assert.near(count * 0.1, shared.ctx:alloc("f32", count):fill(0.1):cumsum():get(count - 1), count * 1e-7)
    end)
  end)

  describe("select", function()
    it("keeps the elements whose mask is not 0, in order", function()
      for _, case in ipairs { { "f32", "u8" }, { "u8x3", "f32" }, { "i64", "u64" }, { "f32", "u8", { 3001, 2 } } } do
        local extents = case[3] or samples.extents()
        local buffer = samples.buffer(shared.ctx, case[1], extents, fixture.awkward)
        local mask = samples.buffer(
          shared.ctx,
          case[2],
          extents,
          function(type) return math.random(2) == 1 and 0 or fixture.awkward(type) end
        )
        numpy.check(buffer:select(mask), { "a[b != 0]", buffer, mask })
      end
    end)

    it("gives everything or nothing", function()
      local buffer, mask = samples.buffer(shared.ctx, "f32", { 1000 }), shared.ctx:alloc("u8", 1000)
      assert.equal(buffer:read(), buffer:select(mask:fill(255)):read())
      assert.equal(0, buffer:select(mask:fill(0)).width)
    end)

    it("refuses a mask of another shape, and a capture", function()
      local ctx = shared.ctx
      local buffer = ctx:alloc("u8", 4, 3):fill(1)
      raises.text("the mask's shape is 3 x 4, but the buffer's is 4 x 3", buffer.select, buffer, ctx:alloc("u8", 3, 4))
      raises.text("one channel, but its type is u8x2", buffer.select, buffer, ctx:alloc("u8x2", 4, 3))
      raises.text("a graph cannot wait", ctx.capture, ctx, function() buffer:select(buffer) end)
    end)
  end)

  describe("take", function()
    it("gives the elements at the indices, in their shape", function()
      for type, index_type in pairs { f32 = "i64", u8x3 = "u16", i64 = "u64", f16 = "i32" } do
        local buffer = samples.buffer(shared.ctx, type)
        local count = buffer.size // buffer.element_size
        local indices = samples.buffer(shared.ctx, index_type, nil, function() return math.random(0, count - 1) end)
        local flat = buffer.channels > 1 and "a.reshape(-1, 3)" or "a.ravel()"
        numpy.check(buffer:take(indices), { flat .. "[b]", buffer, indices })
      end
    end)

    it("checks each index", function()
      local buffer = shared.ctx:alloc("f32", 5):fill(1)
      for _, index in ipairs { 5, -1, 1 << 40 } do
        local taken = buffer:take(shared.ctx:upload("i64", { 0, index }))
        local text = "counting_spec.lua:%d: index %d is out of bounds for take's buffer as one row, whose width is 5"
        raises.text(text:format(debug.getinfo(1).currentline - 2, index), taken.read, taken)
      end
      raises.text("the indices must be integers with one channel, but their type is f32", buffer.take, buffer, buffer)
    end)
  end)

  describe("histogram", function()
    it("is NumPy's over the range of the values", function()
      for _, type in ipairs(samples.SCALARS) do
        local buffer, bins = samples.buffer(shared.ctx, type, samples.extents(2)), math.random(40)
        numpy.check(buffer:histogram(bins), { "np.histogram(a, b)[0]", buffer, bins })
      end
      local same = shared.ctx:alloc("f32", 10):fill(7)
      numpy.check(same:histogram(4), { "np.histogram(a, 4)[0]", same })
    end)

    it("puts values on the edges where NumPy does, and leaves out NaN and those beyond the bounds", function()
      local function tenths() return math.random(9) == 1 and fixture.awkward "f64" or math.random(-5, 35) / 10 end
      for _, type in ipairs { "f32", "f64" } do
        local buffer = samples.buffer(shared.ctx, type, { 5000 }, tenths)
        for _, bins in ipairs { 1, 29, 2048, 2900 } do
          local counts = buffer:histogram(bins, { min = 0.1, max = 3 })
          numpy.check(counts, { "np.histogram(a, b, (0.1, 3))[0]", buffer, bins })
        end
      end
    end)

    it("counts each channel, and takes a missing bound from the values", function()
      local image = samples.buffer(shared.ctx, "u8x3", { 30, 20 })
      local expression = "np.stack([np.histogram(a[..., k], 7, (10, int(a.max())))[0] for k in range(3)], -1)"
      numpy.check(image:histogram(7, { min = 10 }), { expression, image })
    end)

    it("divides a range that is wider than the type's largest number", function()
      for type, largest in pairs { f32 = 3e38, f64 = 1.7e308 } do
        local values = shared.ctx:upload(type, { -1, -0.7, -0.2, 0.1, 0.2, 0.3, 0.6, 0.7, 0.8, 1 }) * largest
        assert.same({ 2, 1, 3, 4 }, values:histogram(4):totable())
      end
    end)

    it("refuses bins that doubles cannot tell apart, as NumPy does", function()
      local times = shared.ctx:upload("i64", { 0, 1, 2 }) + (1 << 60)
      raises.text("Too many bins", numpy.eval, "np.histogram(a, 3)[0]", times)
      raises.text("the bins are too narrow", function() times:histogram(3):read() end)
      assert.same({ 1, 1, 1 }, (times - times:min()):histogram(3):totable())
    end)

    it("refuses a range that it cannot divide", function()
      local buffer = shared.ctx:upload("f32", { 1, 0 / 0 })
      raises.text("NaN or an infinity; give both min and max", function() buffer:histogram(2):read() end)
      raises.text("beyond the one bound", function() buffer:view(0, 1):histogram(2, { min = 5 }):read() end)
      raises.text("min is 2, which is above max, 1", buffer.histogram, buffer, 2, { min = 2, max = 1 })
      raises.text("max must be a finite number, got inf", buffer.histogram, buffer, 2, { max = math.huge })
      raises.text("the number of bins must be an integer from 1 to", buffer.histogram, buffer, 0)
    end)
  end)

  it("kernels become PTX that ptxas accepts", device.assemble)
end)
