local bytes = require "spec.support.bytes"
local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local system = require "spec.support.system"

describe("a buffer", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  it("tells its shape and place", function()
    local volume = ctx:alloc_pitch("u16x3", 7, 5, 2)
    assert.same({ "u16x3", 7, 5, 2, 3, 420, "device", ctx }, {
      volume.type,
      volume.width,
      volume.height,
      volume.depth,
      volume.rank,
      volume.size,
      volume.memory_type,
      volume.context,
    })
    assert.is_true(volume.pitch >= 42)
    assert.equal(volume.address + 6 * volume.pitch + 12, volume:view(2, 1, 1, 1, 1, 1).address)
    assert.equal(("cuda.buffer (u16x3, 7 x 5 x 2, device, pitch %d)"):format(volume.pitch), tostring(volume))
    local line = ctx:alloc("f32", 3)
    assert.same({ 1, 1, 12, 12 }, { line.height, line.depth, line.pitch, line.size })
  end)

  it("downloads a 416 x 416 plane without its padding", function()
    local pixels, plane = bytes.noise(173056), ctx:alloc_pitch("u8", 416, 416)
    assert.is_true(plane.pitch > 416)
    assert.is_true(plane:write(pixels):read() == pixels)
    raises.argument("pitch 400 is less than the row's 416 bytes", plane.write, plane, pixels, { pitch = 400 })
    raises.argument("less than the row's", ctx.wrap, ctx, plane.address, "u8", 416, 416, { pitch = 400 })
  end)

  it("uploads from a string with a pitch of its own, with or without the last padding", function()
    local image = ctx:alloc_pitch("u8", 2, 2, 2)
    assert.equal("abcdefgh", image:write("ab.cd.ef.gh.", { pitch = 3 }):read())
    assert.equal("ABCDEFGH", image:write("AB.CD.EF.GH", { pitch = 3 }):read())
    raises.argument("takes 11 to 12 bytes, got 10", image.write, image, "ab.cd.ef.g", { pitch = 3 })
    raises.argument("pitch is for a string", image.write, image, { 1, 2, 3, 4, 5, 6, 7, 8 }, { pitch = 3 })
  end)

  it("is larger than 4 GiB where there is room", function()
    if ctx:memory_info() < 5 << 30 then pending("the device has under 5 GiB free") end
    local huge = ctx:alloc("u8", (1 << 32) + 16)
    huge:view(0, 16):write "the first bytes."
    huge:view(1 << 32, 16):write "the last sixteen"
    assert.same({ "the first bytes.", "the last sixteen" }, { huge:view(0, 16):read(), huge:view(1 << 32, 16):read() })
    assert.equal(("n"):byte(), huge:get((1 << 32) + 15))
    local tall = ctx:wrap(huge.address, "u8x3", 2, 2, { pitch = 1 << 32, owner = huge })
    assert.equal("the fithe la", tall:read())
    assert.equal("\1\2\3\1\2\3st", tall:fill({ 1, 2, 3 }) and huge:view(1 << 32, 8):read())
  end)

  it("refuses sizes that are negative, fractional, overflowing or no numbers", function()
    for _, method in ipairs { "alloc", "alloc_pitch", "alloc_host", "alloc_managed", "alloc_array" } do
      local height = method ~= "alloc" and 2 or nil
      for _, size in ipairs { -1, 1.5, 0 / 0, math.huge, 2 ^ 63, "4", true, math.mininteger } do
        raises.argument("must be an integer of at least 0", ctx[method], ctx, "f32", size, height)
        if height then raises.argument("height must be", ctx[method], ctx, "f32", 2, size) end
      end
      raises.argument("got no value", ctx[method], ctx, "f32")
      raises.argument("overflows", ctx[method], ctx, "f32", 1 << 62, height)
      if height then raises.argument("overflows", ctx[method], ctx, "u8", 1 << 32, 1 << 32) end
    end
    raises.argument("no value expected", ctx.alloc_pitch, ctx, "u8", 4, 4, { stream = 1 })
  end)

  it("refuses data and coordinates that do not fit, and changes nothing", function()
    local image = ctx:alloc_pitch("u8", 3, 2):write "abcdef"
    for _, case in ipairs {
      { "takes 6 bytes, got 5", "write", "12345" },
      { "takes 6 bytes, got 7", "write", "1234567" },
      { "takes 6 bytes, got 0", "write", "" },
      { "flat sequence of 6 numbers, got 2", "write", { { 1, 2, 3 }, { 4, 5, 6 } } },
      { "string or sequence of numbers expected", "write", 123456 },
      { "unknown option 'pich'", "write", "123456", { pich = 3 } },
      { "overflows", "write", "123456", { pitch = math.maxinteger } },
      { "stream must be a stream, got 0", "fill", 1, { stream = 0 } },
      { "x must be an integer from 0 to 2, got 3", "set", 3, 0, 1 },
      { "y must be an integer from 0 to 1, got -1", "set", 0, -1, 1 },
      { "x must be an integer from 0 to 2, got 0.5", "get", 0.5, 0 },
      { "z must be an integer from 0 to 0", "get", 0, 0, 1 },
      { "takes 2 coordinates, got 1", "get", 0 },
      { "takes 2 coordinates, got 1", "set", 0, 0 },
      { "takes 2 coordinates, got 4", "get", 0, 0, 0, 0 },
      { "no value expected", "read", { pitch = 3 } },
    } do
      raises.argument(case[1], image[case[2]], image, table.unpack(case, 3))
    end
    assert.equal("abcdef", image:read())
  end)

  it("raises on every use once closed, but keeps its shape", function()
    local buffer, other = ctx:alloc("u8", 1), ctx:alloc("u8", 1)
    buffer:close()
    for method, args in pairs {
      read = {},
      totable = {},
      flat = {},
      write = { "x" },
      fill = { 0 },
      get = { 0 },
      set = { 0, 0 },
      view = { 0, 1 },
      cast = { "i8" },
    } do
      raises.cuda("invalid_handle", buffer[method], buffer, table.unpack(args))
    end
    raises.cuda("invalid_handle", cuda.copy, other, buffer)
    raises.cuda("invalid_handle", cuda.copy, buffer, other)
    raises.cuda("invalid_handle", function() return buffer.address end)
    assert.equal(1, buffer.width)
  end)

  it("gives its memory back when closed or collected", function()
    needs.cpu_driver "a GPU's free memory moves with other processes"
    local free = ctx:memory_info()
    ctx:alloc("u8", 1 << 20):fill(0):close()
    assert.equal(free, (ctx:memory_info()))
    ctx:alloc_pitch("u8", 1000, 1000):fill(0):view(1, 1, 2, 2)
    assert.is_true(ctx:memory_info() < free)
    ctx:synchronize()
    collectgarbage()
    assert.equal(free, (ctx:memory_info()))
  end)

  it("makes no copy on the host to write a string, and one to read it", function()
    needs.no_sanitizer "its allocator keeps freed blocks"
    local output = process.lua_output(system.PRELUDE .. [[
      local size = 64 << 20
      local image = require("cuda").context():alloc_pitch("u8", 8192, 8192)
      local data = ("x"):rep(size)
      image:fill(0):get(0, 0)
      local ballast = data .. "" .. "y" -- brings the memory in use up to the peak that string.rep left
      local function copies(action)
        local before = system.peak_memory()
        local result = action()
        return (system.peak_memory() - before) / size, result
      end
      print((copies(function() image:write(data) end)), copies(function() return #image:read() + #ballast end) - 1)
    ]])
    local writing, reading = output:match "(%S+)\t(%S+)"
    assert.is_true(tonumber(writing) < 0.1, writing)
    assert.is_true(tonumber(reading) > -0.5 and tonumber(reading) < 1.1, reading)
  end)
end)

describe("pinned, managed and array memory", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  it("are buffers with a memory type", function()
    for method, memory_type in pairs { alloc_host = "host", alloc_managed = "unified", alloc_array = "array" } do
      local buffer = ctx[method](ctx, "i16x2", 3, 2):fill({ -1, 1 }):set(2, 1, { 5, 6 })
      assert.equal(memory_type, buffer.memory_type)
      assert.same({ -1, 1, 5, 6 }, buffer:view(1, 1, 2, 1):totable())
      assert.equal(method == "alloc_array", buffer.address == nil)
      raises.argument("unknown option 'pitch'", ctx[method], ctx, "u8", 1, nil, nil, { pitch = 1 })
    end
  end)

  it("show the work queued on them, with no synchronize", function()
    local stream = ctx:stream { non_blocking = true }
    local source = ctx:alloc("u32", 4):write { 1, 2, 3, 4 }
    for _, buffer in ipairs {
      ctx:alloc_host("u32", 4),
      ctx:alloc_host("u32", 4, { mapped = false }),
      ctx:alloc_host("u32", 4, { portable = true, write_combined = true }),
      ctx:alloc_managed("u32", 4),
    } do
      buffer:write { 0, 0, 0, 0 }
      assert.equal(3, cuda.copy(buffer, source, { stream = stream }):get(2))
      assert.equal("\9\0\0\0", buffer:fill(9, { stream = stream }):view(3, 1):read())
    end
  end)

  it("are not changed from Lua under a queued copy", function()
    local stream, pinned = ctx:stream { non_blocking = true }, ctx:alloc_host("u8", 2):write "ab"
    local target = cuda.copy(ctx:alloc("u8", 2), pinned, { stream = stream })
    pinned:set(0, 0)
    assert.equal("ab", target:read())
  end)

  it("arrays say what the driver made", function()
    local shapes = { { 5, 0, 0 }, { 5, 4, 0 }, { 5, 4, 3 } }
    for rank, sizes in ipairs(shapes) do
      for _, surface in ipairs { false, true } do
        local array = ctx:alloc_array("f16x4", 5, rank > 1 and 4 or nil, rank > 2 and 3 or nil, { surface = surface })
        assert.same(
          { format = "f16", channels = 4, width = sizes[1], height = sizes[2], depth = sizes[3], surface = surface },
          array:array_descriptor()
        )
      end
    end
    raises.argument("not a CUDA array", ctx:alloc("u8", 1).array_descriptor, ctx:alloc("u8", 1))
    raises.argument("optional x2 or x4", ctx.alloc_array, ctx, "u8x3", 4)
    raises.argument("optional x2 or x4", ctx.alloc_array, ctx, "f64", 4)
  end)
end)
