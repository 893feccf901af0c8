local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local INTEGERS = {
  u8 = { "I1", 0, 255 },
  i8 = { "i1", -128, 127 },
  u16 = { "I2", 0, 65535 },
  i16 = { "i2", -32768, 32767 },
  u32 = { "I4", 0, 0xffffffff },
  i32 = { "i4", -0x80000000, 0x7fffffff },
  u64 = { "I8", 0, -1 },
  i64 = { "i8", math.mininteger, math.maxinteger },
}

describe("element types", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function bits_of(type, values) return ctx:alloc(type, #values):write(values):cast("u16"):totable() end

  for name, facts in pairs(INTEGERS) do
    local format, min, max = table.unpack(facts)
    it(name .. " holds its whole range, as string.pack does", function()
      local buffer = ctx:alloc(name, 3):write { min, max, 7.0 }
      assert.equal(string.pack("<" .. format:rep(3), min, max, 7), buffer:read())
      assert.same({ min, max, 7 }, buffer:totable())
      assert.equal("integer", math.type(buffer:get(2)))
    end)

    it(name .. " refuses what it cannot hold, and changes nothing", function()
      local buffer = ctx:alloc(name, 2):write { 1, 2 }
      local wrong = { 1.5, "1", true, 0 / 0, math.huge, 2.0 ^ 64 }
      if not name:find "64" then table.move({ min - 1, max + 1 }, 1, 2, #wrong + 1, wrong) end
      for _, value in ipairs(wrong) do
        raises.argument("item 2 must be an integer", buffer.write, buffer, { 9, value })
        raises.argument("the value must be an integer", buffer.set, buffer, 0, value)
        raises.argument("the value must be an integer", buffer.fill, buffer, value)
      end
      assert.same({ 1, 2 }, buffer:totable())
    end)
  end

  it(
    "u64 takes a float above the largest Lua integer",
    function() assert.equal(math.mininteger, ctx:alloc("u64", 1):set(0, 2.0 ^ 63):get(0)) end
  )

  it("f32 and f64 round as string.pack does", function()
    for name, format in pairs { f32 = "<ffff", f64 = "<dddd" } do
      local buffer = ctx:alloc(name, 4):write { 0.1, -3, math.huge, 1e-40 }
      local packed = string.pack(format, 0.1, -3, math.huge, 1e-40)
      assert.equal(packed, buffer:read())
      assert.same({ table.unpack({ string.unpack(format, packed) }, 1, 4) }, buffer:totable())
      raises.argument("must be a number, got '1'", buffer.set, buffer, 0, "1")
    end
  end)

  it("f16 agrees with NumPy on every value, and on either side of every tie", function()
    local script = [[
import numpy as np, sys
exact = np.arange(0x7c01, dtype="<u2").view("<f2").astype("<f8")
exact[-1] = 65536.0
ties = (exact[:-1] + exact[1:]) / 2
probes = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), [1e300, 1e-300, -0.0, -np.inf] ])
with np.errstate(over="ignore"):
    halves = probes.astype("<f2")
sys.stdout.buffer.write(probes.tobytes() + halves.tobytes() + halves.astype("<f8").tobytes())
]]
    local output = process.output { needs.python(), "-c", script }
    local count = #output // 18
    local halves = ctx:alloc("f16", count):write(ctx:alloc("f64", count):write(output:sub(1, 8 * count)):totable())
    assert.is_true(halves:read() == output:sub(8 * count + 1, 10 * count))
    assert.is_true(ctx:alloc("f64", count):write(halves:totable()):read() == output:sub(10 * count + 1))
  end)

  it("bf16 is the top half of an f32, rounded to even", function()
    local values = { 1, -2, 1 + 2 ^ -8, 1 + 3 * 2 ^ -8, 1 + 2 ^ -8 + 2 ^ -40, 2 ^ -133, 2 ^ -134, 3.4e38, -math.huge }
    assert.same({ 0x3f80, 0xc000, 0x3f80, 0x3f82, 0x3f81, 1, 0, 0x7f80, 0xff80 }, bits_of("bf16", values))
    for bits = 0, 0x7f80, 0x7f do
      local expected = string.unpack("<f", string.pack("<I4", bits << 16))
      assert.equal(expected, ctx:alloc("u16", 1):set(0, bits):cast("bf16"):get(0))
    end
  end)

  it("16-bit floats keep a NaN", function()
    for _, name in ipairs { "f16", "bf16" } do
      local value = ctx:alloc(name, 1):set(0, 0 / 0):get(0)
      assert.is_true(value ~= value)
    end
  end)

  it("come in 2, 3 and 4 channels", function()
    for _, name in ipairs { "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64" } do
      for channels = 2, 4 do
        local value = { table.unpack({ 1, 2, 3, 4 }, 1, channels) }
        local buffer = ctx:alloc_pitch(name .. "x" .. channels, 5, 2):fill(9):set(3, 1, value)
        assert.equal(10 * channels * tonumber(name:match "%d+") // 8, buffer.size)
        assert.same(value, { buffer:get(3, 1) })
        assert.equal(9, buffer:get(4, 1))
        raises.argument(("a sequence of %d numbers"):format(channels), buffer.set, buffer, 0, 0, { 1 })
        raises.argument("each channel must be", buffer.fill, buffer, { "a", table.unpack(value, 2) })
      end
    end
  end)

  it("are listed when the name is unknown", function()
    for _, name in ipairs { "float", "u8x1", "u8x5", "x2", "", "u8\0", "F32", 8 } do
      raises.argument("u8 i8 u16", ctx.alloc, ctx, name, 1)
    end
  end)
end)
