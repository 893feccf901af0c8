local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

describe("a texture in a Lua kernel", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function sample(out, source, ...) out[0] = gpu.sample(source, ...) end
  local function fetched(type, ...) return device.run(ctx, type, 1, sample, ...) end

  it("filters in one, two and three dimensions, as sampling its buffer does", function()
    for rank, point in ipairs { { 0.75 }, { 0.75, 1 }, { 0.75, 1, 1.25 } } do
      local extents, numbers = { table.unpack({ 2, 2, 2 }, 1, rank) }, {}
      for i = 1, 1 << rank do
        numbers[i] = i - 1
      end
      local array = ctx:alloc_array("f32", table.unpack(extents)):write(numbers)
      local wanted = { ({ 0.25, 1.25, 4.25 })[rank] } -- x + 2 y + 4 z, measured from the first centre
      assert.same(wanted, fetched("f32", ctx:texture(array, { filter = "linear" }), table.unpack(point)))
      assert.same(wanted, fetched("f32", ctx:alloc("f32", table.unpack(extents)):write(numbers), table.unpack(point)))
    end
  end)

  it("gives the type and the channels that it was made to return", function()
    local bytes = ctx:alloc_pitch("u8x4", 1, 1):write { 0, 51, 255, 102 }
    assert.same({ 0, 51, 255, 102 }, fetched("i32x4", ctx:texture(bytes), 0, 0))
    assert.near(0.2, fetched("f32x4", ctx:texture(bytes, { read = "normalized" }), 0, 0)[2], 1e-7)
    assert.same({ -3, 4 }, fetched("i64x2", ctx:texture(ctx:alloc_pitch("i16x2", 1, 1):write { -3, 4 }), 0, 0))
    assert.same({ 0xffffffff }, fetched("i64", ctx:texture(ctx:alloc_pitch("u32", 1, 1):fill(0xffffffff)), 0, 0))
    assert.same({ 1.5 }, fetched("f64", ctx:texture(ctx:alloc_pitch("f16", 1, 1):fill(1.5)), 0, 0))
  end)

  it("is fetched by index over 1D memory, and gives 0 outside it", function()
    local texture = ctx:texture(device.buffer(ctx, "i32", { 7, 8 }))
    for index, wanted in pairs { [1] = 8, [0.5] = 7, [2] = 0, [-1] = 0, [1 << 32] = 0 } do
      assert.same({ wanted }, fetched("i32", texture, index))
    end
  end)

  it("can be a record's field, and be chosen at run time", function()
    local function texture(value) return ctx:texture(ctx:alloc("f32", 1):fill(value)) end
    local function choose(out, pair)
      for i = 0, out.width - 1 do
        out[i] = gpu.sample(i == 0 and pair.left or pair.right, 0)
      end
    end
    assert.same({ 1, 2 }, device.run(ctx, "f32", 2, choose, { left = texture(1), right = texture(2) }))
  end)

  it("is refused when closed, foreign, given the wrong coordinates or sampled outside a kernel", function()
    local other <close> = cuda.context()
    local texture = ctx:texture(ctx:alloc_pitch("f32", 2, 2))
    raises.text("got 1 coordinates for a 2D texture", fetched, "f32", texture, 0)
    raises.text("only inside a kernel", gpu.sample, texture, 0, 0)
    raises.argument("another context", fetched, "f32", other:texture(other:alloc("f32", 1)), 0)
    texture:close()
    raises.text("closed", fetched, "f32", texture, 0, 0)
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
