local bytes = require "spec.support.bytes"
local cuda = require "cuda"
local raises = require "spec.support.raises"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

describe("cuda.copy", function()
  it("scrolls a buffer onto itself as if through a temporary", function()
    local line = ctx:alloc("u8", 6):write "abcdef"
    cuda.copy(line:view(2, 4), line:view(0, 4))
    assert.equal("ababcd", line:read())
    assert.equal("ababcd", cuda.copy(line, line):read())
  end)

  it("copies integers as other integers of their size", function()
    assert.equal(0xffffffff, cuda.copy(ctx:alloc("u32", 1), ctx:alloc("i32", 1):fill(-1)):get(0))
    assert.equal(0x04030201, cuda.copy(ctx:alloc("u32", 1), ctx:alloc("u8x4", 1):write "\1\2\3\4"):get(0))
  end)

  it("reinterprets floats only through cast", function()
    local pairs_of_types = { f32 = "i32", f16 = "bf16", bf16 = "u16", f64 = "f32x2", f16x2 = "f32", f32x2 = "u16x4" }
    for float, other in pairs(pairs_of_types) do
      local a, b = ctx:alloc(float, 1), ctx:alloc(other, 1)
      local ones, twos = ("\1"):rep(#a:read()), ("\2"):rep(#a:read())
      raises.argument(('src:cast("%s")'):format(float), cuda.copy, a:write(ones), b:write(twos))
      raises.argument(('src:cast("%s")'):format(other), cuda.copy, b, a)
      assert.same({ ones, twos }, { a:read(), b:read() })
      assert.equal(twos, cuda.copy(a, b:cast(float)):read())
    end
    raises.argument("cast", cuda.copy, ctx:alloc_array("f32", 2, 2), ctx:alloc_pitch("u8x4", 2, 2))
  end)

  it("fills linear memory from an array, wherever it starts", function()
    local line = ctx:alloc("u8", 9):write "........."
    cuda.copy(line:view(1, 8):cast "u8x4", ctx:alloc_array("u8x4", 2):write "abcdefgh")
    assert.equal(".abcdefgh", line:read())
  end)

  it("names both shapes when they differ, and changes nothing", function()
    local image = ctx:alloc_pitch("u8", 3, 2):write "abcdef"
    raises.argument("the source (u8, 2 x 3) must have", cuda.copy, image, ctx:alloc_pitch("u8", 2, 3))
    raises.argument("the destination (u8, 3 x 2)", cuda.copy, image, ctx:alloc_pitch("u16", 3, 2))
    raises.argument("buffer expected, got string", cuda.copy, image, "abcdef")
    local third <close> = cuda.context()
    raises.argument("another context", cuda.copy, image, image, { stream = third:stream() })
    assert.equal("abcdef", image:read())
  end)
end)

describe("cuda.memcpy2d", function()
  it("copies a rectangle between buffers, in bytes", function()
    local pixels = bytes.noise(20 * 6)
    local src, dst = ctx:alloc_pitch("u16", 10, 6):write(pixels), ctx:alloc_pitch("u8", 9, 5):fill(0)
    cuda.memcpy2d {
      dst = dst,
      dst_x_in_bytes = 2,
      dst_y = 1,
      src = src,
      src_x_in_bytes = 13,
      src_y = 3,
      width_in_bytes = 7,
      height = 3,
    }
    assert.equal(bytes.crop(pixels, 20, 13, 3, 7, 3), dst:view(2, 1, 7, 3):read())
    assert.equal(("\0"):rep(9), dst:view(0, 4, 9, 1):read())
  end)

  it("takes a string, packed or with a pitch, on a stream too", function()
    for _, dst in ipairs { ctx:alloc_pitch("u8", 2, 2), ctx:alloc_array("u8", 2, 2), ctx:alloc_host("u8", 2, 2) } do
      cuda.memcpy2d { dst = dst, src = "abcd", width_in_bytes = 2, height = 2 }
      assert.equal("abcd", dst:read())
      local stream = ctx:stream()
      cuda.memcpy2d {
        dst = dst,
        src = "....AB.CD",
        src_x_in_bytes = 1,
        src_y = 1,
        src_pitch = 3,
        width_in_bytes = 2,
        height = 2,
        stream = stream,
      }
      assert.equal("ABCD", dst:read())
    end
  end)

  it("cuts linear memory into rows of any pitch, and takes every other row of an image", function()
    local line, image = ctx:alloc("u8", 8):write "........", ctx:alloc_pitch("u8", 2, 4):write "aabbccdd"
    local field = 2 * image.pitch
    cuda.memcpy2d { dst = line, dst_pitch = 5, src = image, src_pitch = field, width_in_bytes = 2, height = 2 }
    assert.equal("aa...cc.", line:read())
  end)

  it("copies overlapping rectangles as if through a temporary", function()
    local image = ctx:alloc_pitch("u8", 3, 3):write "abcdefghi"
    cuda.memcpy2d { dst = image, dst_x_in_bytes = 1, dst_y = 1, src = image, width_in_bytes = 2, height = 2 }
    assert.equal("abcdabgde", image:read())
  end)

  it("checks every bound, and changes nothing", function()
    local image, array = ctx:alloc_pitch("u8", 4, 3):write "abcdefghijkl", ctx:alloc_array("u16", 4, 4)
    for text, change in pairs {
      ["dst is out of range: x 3 + width 2 exceeds its row size of 4 bytes"] = { dst_x_in_bytes = 3 },
      ["dst is out of range: row 3"] = { dst_y = 2 },
      ["dst is out of range: row 2"] = { dst = image:view(0, 0, 4, 2), dst_y = 1 },
      ["dst is out of range: row 72057594037927936"] = { dst_y = (1 << 56) - 1 },
      ["src is out of range: row 1"] = { src = "123" },
      ["src_pitch 1 is less than the row's 2 bytes"] = { src_pitch = 1 },
      ["dst_pitch 4 does not match the buffer's rows"] = { dst_pitch = 4 },
      ["src_y must be an integer from 0"] = { src_y = -1 },
      ["height must be an integer from 0"] = { height = -1 },
      ["width_in_bytes must be an integer"] = { width_in_bytes = 0.5 },
      ["dst must be a buffer, got 'text'"] = { dst = "text" },
      ["src must be a buffer or a string"] = { src = 5 },
      ["unknown option 'width'"] = { width = 2 },
      ["whole elements of 2 bytes"] = { src = array, src_x_in_bytes = 1 },
      ["same element size"] = { src = array, dst = ctx:alloc_array("u8", 4, 4) },
    } do
      local descriptor = { dst = image, src = "1234", width_in_bytes = 2, height = 2 }
      for key, value in pairs(change) do
        descriptor[key] = value
      end
      raises.argument(text, cuda.memcpy2d, descriptor)
    end
    assert.equal("abcdefghijkl", image:read())
  end)
end)
