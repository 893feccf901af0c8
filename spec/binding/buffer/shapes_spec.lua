local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

local function shape(buffer) return { buffer.type, buffer.rank, buffer.width, buffer.height, buffer.depth } end

describe("a buffer's shape", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("has up to three dimensions from ctx:alloc, with no padding", function()
    local volume = ctx:alloc("u16x3", 5, 4, 3, { stream = ctx:stream() })
    assert.same({ "u16x3", 3, 5, 4, 3 }, shape(volume))
    assert.same({ 30, 3, 6 }, { volume.pitch, volume.channels, volume.element_size })
    assert.same({ "f32", 2, 5, 4, 1 }, shape(ctx:alloc("f32", 5, 4, nil, {})))
    raises.argument("options", ctx.alloc, ctx, "u8", 1, 1, 1, 1)
  end)

  it("comes from the nesting of what is uploaded", function()
    local image = ctx:upload("i32", { { 1, 2, 3 }, { 4, 5, 6 } })
    assert.same({ "i32", 2, 3, 2, 1 }, shape(image))
    assert.same({ 1, 2, 3, 4, 5, 6 }, image:totable())
    assert.same({ "u8x3", 1, 2, 1, 1 }, shape(ctx:upload("u8x3", { { 1, 2, 3 }, { 4, 5, 6 } })))
    assert.same({ 7, 8 }, { ctx:upload("f32x2", { { { { 1, 2 } } }, { { { 7, 8 } } } }):get(0, 0, 1) })
    assert.same({ "f32", 1, 0, 1, 1 }, shape(ctx:upload("f32", {})))
    assert.same({ "f32x2", 2, 0, 2, 1 }, shape(ctx:upload("f32x2", { {}, {} })))
    assert.same({ 9 }, ctx:upload("u8", { 9 }, { stream = ctx:stream() }):totable())
  end)

  it("must be the same throughout what is uploaded", function()
    local cycle = {}
    cycle[1] = cycle
    for message, data in pairs {
      ["data[2] has 1 items, but the first sequence at that depth has 2"] = { { 1, 2 }, { 3 } },
      ["data[2] must be a sequence, got 3"] = { { 1 }, 3 },
      ["data[1][2] must be an integer from 0 to 255"] = { { 1, 256 } },
      ["data must be a sequence, whose first index is 1"] = { x = 1 },
      ["at most 3 dimensions"] = cycle,
      ["sequence expected, got string"] = "abc",
    } do
      raises.argument(message, ctx.upload, ctx, "u8", data)
    end
    raises.argument("for u8x3 they need 3 numbers, not 6", ctx.upload, ctx, "u8x3", { 1, 2, 3, 4, 5, 6 })
  end)

  for _, method in ipairs { "alloc", "alloc_pitch", "alloc_host", "alloc_managed", "alloc_array" } do
    it("is kept by like and clone, with the kind of memory from " .. method, function()
      local original = ctx[method](ctx, "u8", 3, 2):write { 1, 2, 3, 4, 5, 6 }
      local clone, other = original:view(1, 0, 2, 2):clone(), original:like "f32"
      original:fill(0)
      assert.same({ 2, 3, 5, 6 }, clone:totable())
      assert.same({ "f32", 2, 3, 2, 1 }, shape(other))
      assert.same(
        { original.memory_type, original.memory_type, 2 },
        { clone.memory_type, other.memory_type, clone.pitch }
      )
      original:close()
      assert.equal(6, clone:get(1, 1))
    end)

    it("may have an extent of 0 from " .. method, function()
      for _, extents in ipairs { { 0, 2 }, { 2, 0 }, { 3, 2, 0 }, { 0, 0, 0 } } do
        local empty = ctx[method](ctx, "f32", table.unpack(extents))
        assert.same({ 0, "", {} }, { empty.size, empty:fill(1):write(""):write({}):read(), empty:clone():totable() })
        assert.equal("", cuda.copy(empty:like(), empty):cast("i32"):read())
        raises.argument("is empty", empty.get, empty, 0, 0, 0)
        raises.argument("is empty", ctx.texture, ctx, empty)
        raises.argument("is empty", cuda.memcpy2d, { dst = empty, src = "a", width_in_bytes = 1, height = 1 })
      end
    end)
  end

  it("of an empty view starts anywhere up to the end, and its work touches nothing", function()
    local data = ctx:upload("i32", { { 1, 2 }, { 3, 4 } })
    data:view(2, 0, 0, 2):fill(9)
    data:view(0, 2, 2, 0):fill(9):flat():fill(9)
    cuda.memcpy2d { dst = data, src = "", width_in_bytes = 0, height = 2 }
    assert.same({ 1, 2, 3, 4 }, data:totable())
    raises.argument("x must be", data.view, data, 3, 0, 0, 2)
  end)

  it("is seen by a kernel when it is 0", function()
    local out = ctx:upload("i32", { 5 })
    local first = gpu.kernel(function(to, from) to[0] = from.width > 0 and from[0] or -1 end)
    first:launch({ threads = 1 }, out, out:view(0, 0))
    assert.equal(-1, out:get(0))
    gpu.kernel(function(to, from) to[0] = from[0] end):launch({ threads = 1 }, out, ctx:alloc("i32", 0))
    raises.text("whose width is 0", out.get, out, 0)
  end)

  it("can size a launch of 0 threads, which checks its arguments and runs nothing", function()
    local out, set = ctx:upload("i32", { 5 }), gpu.kernel(function(to) to[0] = 1 end)
    set:launch({ threads = 0 }, out)
    set:bind { threads = { 4, 0 }, block = 2 }(out)
    ctx:capture(function() set:launch({ threads = 0 }, out) end):launch()
    assert.equal(5, out:get(0))
    raises.argument("takes 1 argument", set.launch, set, { threads = 0 }, out, 1)
  end)

  it("changes with reshape, on the same memory", function()
    local line = ctx:upload("i32", { 1, 2, 3, 4, 5, 6 })
    local volume = line:reshape(1, 3, 2):set(0, 1, 1, 50)
    assert.same({ "i32", 3, 1, 3, 2 }, shape(volume))
    assert.same({ 3, 4, 50, 6 }, volume:reshape(2, 3):view(0, 1, 2, 2):reshape(4):totable())
    assert.equal(50, line:get(4))
    raises.argument("(i32, 4 x 2) has 8 elements, but the buffer (i32, 6) has 6", line.reshape, line, 4, 2)
    raises.argument("pack it with buf:clone()", line.reshape, ctx:alloc_pitch("i32", 3, 2), 6)
    raises.argument("a CUDA array keeps its shape", line.reshape, ctx:alloc_array("i32", 3, 2), 6)
  end)

  it("loses its last dimension in a slice", function()
    for _, method in ipairs { "alloc_pitch", "alloc_array" } do
      local volume = ctx[method](ctx, "u8", 2, 2, 2):write { 1, 2, 3, 4, 5, 6, 7, 8 }
      local plane = volume:slice(1)
      assert.same({ "u8", 2, 2, 2, 1 }, shape(plane))
      assert.same({ { 5, 6, 7, 8 }, { 7, 8 } }, { plane:totable(), plane:slice(1):totable() })
      raises.argument("z must be an integer from 0 to 1, got 2", volume.slice, volume, 2)
      raises.argument("has one dimension", volume.slice, plane:slice(0), 0)
    end
  end)

  it("is not reached with Lua's indexing, length or order, and the errors say what to use", function()
    local data = ctx:alloc("f32", 3)
    raises.text("buf:get(x)", function() return data[0] end)
    raises.text("buf:set(x, value)", function() data[0] = 1 end)
    raises.text("buf.width", function() return #data end)
    raises.text("a:lt(b)", function() return data < data end)
    raises.text("a:ge(b)", function() return data >= 1 end)
    assert.is_nil(data.absent)
  end)
end)
