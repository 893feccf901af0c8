local bytes = require "spec.support.bytes"
local cuda = require "cuda"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

describe("a view", function()
  it("is a window on the same memory, and keeps it alive", function()
    local pixels = bytes.noise(11 * 3 * 7)
    local inner = ctx:alloc_pitch("u8x3", 11, 7):write(pixels):view(1, 2, 9, 5):view(2, 1, 3, 4)
    collectgarbage()
    collectgarbage()
    assert.equal(bytes.crop(pixels, 33, 9, 3, 9, 4), inner:read())
  end)

  it("closes with its parent, but not the other way round", function()
    local whole = ctx:alloc("u8", 4):write "abcd"
    whole:view(0, 2):close()
    local view = whole:view(2, 2)
    assert.equal("cd", view:read())
    whole:close()
    raises.cuda("invalid_handle", view.read, view)
  end)

  it("must lie inside the buffer", function()
    local image = ctx:alloc_pitch("u8", 5, 4)
    for _, case in ipairs {
      { "x 3 + width 3 exceeds the buffer's width of 5", 3, 0, 3, 1 },
      { "y 1 + height 4 exceeds", 0, 1, 1, 4 },
      { "out of range", 1, 0, math.maxinteger, 1 },
      { "x must be an integer from 0 to 4", -1, 0, 1, 1 },
      { "x must be an integer from 0 to 4", 5, 0, 1, 1 },
      { "width must be an integer of at least 0", 0, 0, -1, 1 },
      { "height must be an integer of at least 0, got 1.5", 0, 0, 1, 1.5 },
      { "takes (x, y, width, height), got 2 values", 0, 1 },
      { "got 3 values", 0, 0, 1 },
      { "got 8 values", 0, 0, 0, 0, 1, 1, 1, 1 },
    } do
      raises.argument(case[1], image.view, image, table.unpack(case, 2))
    end
  end)
end)

describe("cast", function()
  it("reads the same bytes as another type", function()
    local words = ctx:alloc_pitch("u8x4", 2, 2):write("\1\0\0\0\2\0\0\0\3\0\0\0\0\1\0\0"):cast "u32"
    assert.same({ 1, 2, 3, 256 }, words:totable())
    assert.same({ 4, 2 }, { words:cast("u16").width, words:cast("u16").height })
  end)

  it("refuses a broken element, a misaligned one, and a new size for an array", function()
    local line = ctx:alloc("u8", 9)
    raises.argument("9 bytes is not a whole number of u16", line.cast, line, "u16")
    raises.argument("misaligned for f32", line.cast, line:view(1, 8), "f32")
    local array = ctx:alloc_array("f32", 4, 4):fill(1)
    raises.argument("same size", array.cast, array, "u8")
    assert.equal(0x3f800000, array:cast("u32"):get(3, 3))
  end)
end)

describe("flat", function()
  it("is one row, padding included", function()
    local image = ctx:alloc_pitch("u16", 3, 2)
    local flat = image:flat():fill(7)
    image:fill(1)
    assert.same({ "u16", image.pitch, 1 }, { flat.type, flat.width, flat.height })
    assert.same({ 1, 1, 1, 7 }, flat:view(image.pitch // 2, 4):totable())
  end)

  it("ends with the last element of a view", function()
    local image = ctx:alloc_pitch("u8", 5, 4)
    assert.equal(image.pitch + 2, image:view(3, 2, 2, 2):flat().size)
  end)

  it("has single channels where the pitch is no whole number of elements", function()
    local base = ctx:alloc("u8", 14)
    local flat = ctx:wrap(base.address, "u8x3", 2, 2, { pitch = 8, owner = base }):flat()
    assert.same({ "u8", 14 }, { flat.type, flat.width })
  end)

  it("is refused for the rows of an array", function()
    local array = ctx:alloc_array("u8", 4, 4)
    raises.argument("CUDA array", array.flat, array)
  end)
end)

describe("wrap", function()
  it("round-trips each plane of an I420 frame, and leaves the padding alone", function()
    local frame = ctx:alloc("u8", 512 * 240 + 2 * 256 * 120):fill(0xee)
    local offset, expected = 0, {}
    for seed, plane in ipairs { { 320, 240, 512 }, { 160, 120, 256 }, { 160, 120, 256 } } do
      local width, height, pitch = table.unpack(plane)
      local pixels = bytes.noise(width * height, seed)
      local wrapped = ctx:wrap(frame.address + offset, "u8", width, height, { pitch = pitch })
      assert.is_true(wrapped:write(pixels):read() == pixels)
      wrapped:close()
      for y = 0, height - 1 do
        expected[#expected + 1] = pixels:sub(y * width + 1, (y + 1) * width) .. ("\xee"):rep(pitch - width)
      end
      offset = offset + pitch * height
    end
    assert.is_true(frame:read() == table.concat(expected))
  end)

  it("keeps its owner alive until it is closed", function()
    local memory, weak = ctx:alloc("u8", 4), setmetatable({ {} }, { __mode = "v" })
    local wrapped = ctx:wrap(memory.address, "u8", 4, { owner = weak[1] })
    collectgarbage()
    assert.is_table(weak[1])
    wrapped:fill(0):close()
    collectgarbage()
    assert.is_nil(weak[1])
  end)

  it("keeps its owner alive while work is queued on it", function()
    local memory, stream, freed = ctx:alloc("u8", 4), ctx:stream { non_blocking = true }, false
    local owner = setmetatable({}, { __gc = function() freed = true end })
    ctx:wrap(memory.address, "u8", 4, { owner = owner }):fill(1, { stream = stream })
    owner = nil -- luacheck: ignore 311
    collectgarbage()
    collectgarbage()
    assert.is_false(freed)
    stream:synchronize()
    collectgarbage()
    assert.is_true(freed)
  end)

  it("closes with an owner that is a buffer, and shares its queued work", function()
    local memory = ctx:alloc("u8", 4):write "...."
    local wrapped = ctx:wrap(memory.address + 1, "u8", 2, { owner = memory })
    wrapped:fill(65, { stream = ctx:stream { non_blocking = true } })
    assert.equal(".AA.", memory:read())
    memory:close()
    assert.is_true(wrapped.closed)
  end)

  it("closes with an owner that another reference to the context made", function()
    local mine <close>, theirs = cuda.primary_context(), cuda.primary_context()
    local memory = theirs:alloc("u8", 4)
    local wrapped = mine:wrap(memory.address, "u8", 4, { owner = memory })
    theirs:close()
    raises.cuda("context_is_destroyed", wrapped.read, wrapped)
  end)

  it("finds the end of memory that cuMemGetAddressRange does not know", function()
    local output = spy.output [[
      local ctx = cuda.context()
      local pinned = ctx:alloc_host("u8", 4):write "abcd"
      for _, size in ipairs { 3, 1 << 30 } do
        spy.fail(1, cuda.Result.not_found, "cuMemGetAddressRange")
        print(pcall(function() return ctx:wrap(pinned.address + 1, "u8", size):read() end))
      end
    ]]
    assert.matches("^true\tbcd\nfalse\t.*ends after", output)
  end)

  it("learns the kind of memory from the driver", function()
    for _, memory in ipairs { ctx:alloc_host("u8", 6), ctx:alloc_managed("u8", 6), ctx:alloc("u8", 6) } do
      local wrapped = ctx:wrap(memory:write("abcdef").address, "u8", 2, 2, { pitch = 3 })
      assert.same({ memory.memory_type, "abde" }, { wrapped.memory_type, wrapped:read() })
      assert.equal("..c..f", wrapped:fill(46):read() and memory:read())
    end
  end)

  it("refuses memory that is not there, or misaligned", function()
    local memory = ctx:alloc("u8", 64)
    raises.argument("knows no memory", ctx.wrap, ctx, 4096, "u8", 1)
    raises.argument("spans 1099511627776 bytes", ctx.wrap, ctx, memory.address, "u8", 1 << 40)
    raises.argument("at least 1", ctx.wrap, ctx, 0, "u8", 1)
    raises.argument("misaligned", ctx.wrap, ctx, memory.address + 1, "f32", 1)
    raises.argument("misalign the rows", ctx.wrap, ctx, memory.address, "f32", 1, 2, { pitch = 6 })
  end)
end)
