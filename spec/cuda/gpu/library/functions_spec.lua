local device = require "spec.cuda.gpu.device"
local accuracy = require "spec.cuda.gpu.accuracy"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

-- mathlib_spec.lua measures the errors of these functions in a kernel.
describe("the added math functions", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("agree with the C library in the interpreter", function()
    for _, name in ipairs { "tanh", "erf", "log1p", "expm1", "round" } do
      for step = -19, 200 do
        for _, x in ipairs { step / 20, step * 1e-12 } do
          local wanted = accuracy.libm(name, x)
          assert.near(wanted, gpu[name](x), math.abs(wanted) * 2 ^ -50)
        end
      end
    end
    assert.equal(0.5, gpu.rsqrt(4))
  end)

  it("round halves away from zero, and leave integers alone", function()
    local inputs = { 0.5, -0.5, 2.5, 0.49999999999999994, 2 ^ 52 + 1, 1e300 }
    assert.same({ 1, -1, 3, 0, 2 ^ 52 + 1, 1e300 }, device.apply(ctx, gpu.round, "f64", { "f64", inputs }))
    assert.same({ math.maxinteger }, device.apply(ctx, gpu.round, "i64", { "i64", { math.maxinteger } }))
    assert.equal("integer", math.type(gpu.round(3)))
  end)

  it("are told apart when given straight to gpu.map", function()
    assert.near(0.76159415595576485, device.apply(ctx, gpu.tanh, "f64", { "i32", { 1 } })[1], 1e-15)
    assert.near(0.84270079294971489, device.apply(ctx, gpu.erf, "f64", { "i32", { 1 } })[1], 1e-15)
  end)

  it("apply to each channel of an element", function()
    local function limit(p) return gpu.round(gpu.clamp(p, 0, { 1, 2, 30 })) end
    assert.same({ 0, 2, 8 }, limit { -1.5, 5, 7.5 })
    assert.same({ 0, 2, 8 }, device.apply(ctx, limit, "f32x3", { "f32x3", { -1.5, 5, 7.5 } }))
  end)

  it("give dot and cross products", function()
    local p, q = { 1, 2, 3 }, { 4, -5, 6 }
    assert.equal(12, gpu.dot(p, q))
    assert.same({ 27, 6, -13 }, gpu.cross(p, q))
    assert.same({ 12 }, device.apply(ctx, gpu.dot, "f32", { "f32x3", p }, { "f32x3", q }))
    assert.same({ 27, 6, -13 }, device.apply(ctx, gpu.cross, "i32x3", { "i32x3", p }, { "i32x3", q }))
  end)

  it("take an item that may be nil, and fail a check only if it is", function()
    local function pick(i)
      local items = { 4, 16, 64 }
      return gpu.clamp(items[i], 0, 20)
        + gpu.rsqrt(items[i])
        + gpu.round({ items[i], 1 })[1]
        + gpu.f64(gpu.random(1, items[i]))
    end
    assert.same({ pick(1), pick(3) }, device.apply(ctx, pick, "f64", { "i32", { 1, 3 } }))
    raises.text("functions_spec.lua", device.apply, ctx, pick, "f64", { "i32", { 4 } })
  end)

  it("keep f32 data in f32", function()
    local data = ctx:alloc("f32", 1)
    local ptx = gpu
      .kernel(function(v) v[0] = gpu.tanh(gpu.erf(gpu.log1p(gpu.rsqrt(gpu.round(gpu.normal(1, v.width) + v[0]))))) end)
      :ptx(data)
    assert.is_nil(ptx:match("%.entry.*"):find("%.f64 %%d%d"))
  end)

  it("refuse other arguments at the caller's line", function()
    local line = debug.getinfo(1, "l").currentline
    for offset, case in ipairs {
      { function(out) out[0] = gpu.tanh(true) end, "a number, or an element" },
      { function(out) out[0] = gpu.clamp(1, 2) end, "a number, or an element" },
      { function(out) out[0] = gpu.clamp({ 1, 2 }, { 1, 2, 3 }, 4) end, "the elements have different" },
      { function(out) out[0] = gpu.dot({ 1, 2 }, { 1, 2, 3 }) end, "gpu.dot needs" },
      { function(out) out[0] = gpu.cross({ 1, 2 }, { 1, 2 }) end, "gpu.cross needs" },
    } do
      local where = ("functions_spec.lua:%d: "):format(line + 1 + offset)
      raises.text(where .. case[2], case[1], {})
      raises.text(where .. "cannot compile for the GPU: " .. case[2], device.run, ctx, "f32", 1, case[1])
    end
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
