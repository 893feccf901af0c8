local device = require "spec.cuda.gpu.device"
local fixture = require "spec.cuda.array.algorithms.fixture"
local kernels = require "cuda.array.kernels"
local numpy = require "spec.cuda.array.numpy"
local samples = require "spec.cuda.array.samples"

describe("sort and argsort", function()
  local shared = fixture.install(setup, before_each, teardown)

  -- The complement reverses the order of integers, and the negation that of floats. Both keep ties and NaN as they are.
  local function check(buffer, descending)
    local keys = not descending and "a" or buffer.type:find "f" and "-a" or "~a"
    local places = ("np.argsort(%s, axis=%d, kind='stable')"):format(keys, buffer.rank - 1)
    numpy.check(buffer:argsort { descending = descending }, { places, buffer })
    local sorted = ("np.take_along_axis(a, %s, %d)"):format(places, buffer.rank - 1)
    numpy.check(buffer:sort { descending = descending }, { sorted, buffer })
  end

  it("order short rows of any type as NumPy does, with ties and NaN", function()
    for _, type in ipairs { "bf16", "u8x3", "f32x2", table.unpack(samples.SCALARS) } do
      check(samples.buffer(shared.ctx, type, nil, fixture.awkward), math.random(2) == 1)
    end
    for _, width in ipairs { 1, 2, 513, 1024 } do
      check(samples.buffer(shared.ctx, "f32", { width, 3 }, fixture.awkward))
    end
  end)

  it("order long rows", function()
    check(samples.buffer(shared.ctx, "f32", { 4097, 2 }, fixture.awkward))
    check(samples.buffer(shared.ctx, "f64", { 1025 }, fixture.awkward), true)
    check(samples.buffer(shared.ctx, "u64", { 2049 }))
    check(samples.buffer(shared.ctx, "i16", { 2048, 1, 2 }), true)
  end)

  it("order a row whose blocks take several tiles each", function()
    local resident = stub(kernels, "resident_threads", 512)
    finally(function() resident:revert() end)
    check(samples.buffer(shared.ctx, "u8", { 9000 }))
  end)

  it("keep the two zeros in their order", function()
    for _, count in ipairs { 2, 600 } do
      local zeros = shared.ctx:alloc("f32", 2 * count):write(("ff"):pack(0.0, -0.0):rep(count))
      assert.equal(zeros:read(), zeros:sort():read())
    end
  end)

  it("sort a buffer into itself", function()
    for _, width in ipairs { 100, 1100 } do
      local buffer = samples.buffer(shared.ctx, "u8", { width })
      local before = buffer:clone()
      assert.equal(buffer, buffer:sort { out = buffer })
      numpy.check(buffer, { "np.sort(a)", before })
    end
  end)

  it("kernels become PTX that ptxas accepts", device.assemble)
end)
