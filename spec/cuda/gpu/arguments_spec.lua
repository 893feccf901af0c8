local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

describe("a table as the argument of a Lua kernel", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("serves as an element if it is 2 to 4 numbers, and needs no new code when they change", function()
    local out = ctx:alloc("f64x3", 1)
    local launch = gpu.kernel(function(dst, p, gain) dst[0] = p * gain + p.z end):bind { block = 1 }
    launch(out, { 1, 2.5, 3 }, 2)
    assert.same({ 5, 8, 9 }, out:totable())
    local before = device.compilations()
    launch(out, { 0, 0.5, -1 }, 4)
    assert.same({ -1, 1, -5 }, out:totable())
    assert.equal(before, device.compilations())
  end)

  it("may be a record of numbers, booleans, buffers and other tables", function()
    local dst, src = ctx:alloc("f32", 2), device.buffer(ctx, "f32", { 1, 2 })
    local kernel = gpu.kernel(function(job)
      local i = gpu.index()
      job.dst[i] = (job.negate and -1 or 1) * job.src[i] * job.gain + job.shift.by[i + 1] + (job.absent or 0)
    end)
    kernel:launch({ block = 2 }, { dst = dst, src = src, gain = 2, negate = true, shift = { by = { 10, 20 } } })
    assert.same({ 8, 16 }, dst:totable())
    kernel:launch({ block = 2 }, { dst = src, src = dst, gain = 0.5, absent = 1, shift = { by = { 0, 0 } } })
    assert.same({ 5, 9 }, src:totable())
  end)

  it("is told apart from one with other keys", function()
    local out = ctx:alloc("i32", 1)
    local kernel = gpu.kernel(function(dst, p, ...) dst[0] = (p.a or 0) + 10 * (p.b or 0) + 100 * select("#", ...) end)
    for _, case in ipairs { { 100, {}, 1 }, { 1, { a = 1 } }, { 10, { b = 1 } }, { 100, {}, 1 } } do
      kernel:launch({ block = 1 }, out, table.unpack(case, 2))
      assert.equal(case[1], out:get(0))
    end
  end)

  it("is the thread's own copy, and stays one table if it is given twice", function()
    local function change(out, p, q)
      p[1] = p[1] + 1
      out[0] = q[1]
    end
    for _, shared in ipairs { { 5 }, { 5, 6 } } do
      assert.same({ 6 }, device.run(ctx, "i32", 1, change, shared, shared))
      assert.same({ 5 }, device.run(ctx, "i32", 1, change, shared, { table.unpack(shared) }))
      assert.equal(5, shared[1])
    end
  end)

  it("has its buffers checked and ordered like any others", function()
    local data, stream = ctx:alloc("i32", 1):fill(1), ctx:stream()
    local kernel = gpu.kernel(function(i, job) job.data[i] = job.data[i] + 1 end)
    kernel:launch({ block = 1, stream = stream }, 0, { data = data })
    assert.equal(2, data:get(0))
    kernel:launch({ block = 1 }, 1, { data = data })
    raises.text("out of bounds for 'job.data'", ctx.synchronize, ctx)
    local array = { data = ctx:alloc_array("i32", 1) }
    assert.matches("#2", raises.argument("array", kernel:bind { block = 1 }, 0, array))
  end)

  it("is refused, by its position, if a kernel could not mean the same by it", function()
    local out, long, cycle = ctx:alloc("f32", 1), {}, {}
    for i = 1, 63 do
      long[i] = i
    end
    cycle.again = cycle
    local launch = gpu.kernel(function(dst, _) dst[0] = 1 end):bind { block = 1 }
    for text, argument in pairs {
      ["cannot have a metatable"] = { inner = setmetatable({}, {}) },
      ["tables of those, got string"] = { name = "text" },
      ["a record or a short sequence"] = { [0.5] = 1 },
      ["at most 64 arguments"] = long,
      ["are too long"] = { [("k"):rep(300)] = 1 },
    } do
      assert.matches("#2", raises.argument(text, launch, out, argument))
    end
    raises.text("contains itself", launch, out, cycle)
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
