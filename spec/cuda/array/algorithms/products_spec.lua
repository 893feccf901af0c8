local device = require "spec.cuda.gpu.device"
local fixture = require "spec.cuda.array.algorithms.fixture"
local numpy = require "spec.cuda.array.numpy"
local products = require "spec.cuda.array.algorithms.products"
local raises = require "spec.support.raises"
local samples = require "spec.cuda.array.samples"

describe("a buffer's", function()
  local shared = fixture.install(setup, before_each, teardown)

  for name, case in pairs(products) do
    it(name, function() case(shared.ctx) end)
  end

  it("matmul sums many terms accurately, in any shape and in a graph", function()
    local ctx = shared.ctx
    for _, extents in ipairs { { 8, 9000 }, { 3, 30001 }, { 1, 2500, 2 }, { 9, 2100, 2 } } do
      local a = ctx:alloc("f32", table.unpack(extents)):fill_random { seed = 1 } * 0.001 + 0.1
      local out = samples.memory(ctx, "f32", { extents[1], extents[1], extents[3] })
      local graph <close> = ctx:capture(function() a:matmul(a, { transpose_a = true, out = out }) end)
      graph:launch()
      numpy.check(out, { "np.float32(a.mT.astype(float) @ a)", a, rtol = 1e-6 })
    end
  end)

  it("transpose is NumPy's", function()
    for _, type in ipairs { "u8", "u8x3", "f16", "f32", "u64", "f64x4" } do
      for _, extents in ipairs { samples.extents(2), { 65, 34 } } do
        local buffer = samples.buffer(shared.ctx, type, extents, fixture.awkward)
        numpy.check(buffer:transpose(), { "a.swapaxes(0, 1)", buffer })
      end
    end
    local square = shared.ctx:upload("f32", { { 1, 2 }, { 3, 4 } })
    assert.same({ 1, 3, 2, 4 }, square:transpose({ out = square }):totable())
  end)

  it("transpose, matmul and fft name what does not fit", function()
    local ctx = shared.ctx
    local a, volume, bytes = ctx:alloc("f32", 3, 2), ctx:alloc("f32", 3, 3, 2), ctx:alloc("u8x3", 2, 3)
    raises.text("a 2D buffer expected, but its shape is 3 x 3 x 2", volume.transpose, volume)
    raises.text(
      "its shape is 3 x 2, but the first buffer's is 3 x 2; its height must equal that one's width",
      a.matmul,
      a,
      a
    )
    raises.text("their depths must be the same, or 1", a.matmul, volume, ctx:alloc("f32", 3, 3, 4))
    raises.text("bad argument #1 to 'matmul' (the type must be f16, bf16, f32 or f64, got u8x3", a.matmul, a, bytes)
    local tall, wide = ctx:alloc("f32", 0, 1 << 30), ctx:alloc("f32", 1 << 30, 0)
    raises.text("the result's shape would be 1073741824 x 1073741824", a.matmul, tall, wide)
    raises.text("real or complex numbers expected, got u8x3", a.fft, bytes)
    raises.text("it has no axis 'z'", a.fft, a, { axis = "z" })
  end)

  it("kernels become PTX that ptxas accepts", device.assemble)
end)
