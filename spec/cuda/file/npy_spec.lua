local cuda = require "cuda"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

-- Writes every dtype in every layout, beside its packed native bytes, and lists what each must load as.
local WRITE_ARRAYS = [[
import itertools, numpy as np
shapes = {(): "- 1 1 1", (7,): "- 7 1 1", (5, 3): "- 3 5 1", (2, 3, 5): "- 5 3 2", (4, 5, 3): "x3 5 4 1",
          (2, 3, 5, 2): "x2 5 3 2", (2, 3, 5, 1): "- 5 3 2", (67, 71): "- 71 67 1",
          (1, 3, 6, 5): "- 5 6 3", (1, 1, 2, 5, 3): "x3 5 2 1", (0,): "- 0 1 1", (3, 0): "- 0 3 1",
          (2, 3, 0): "- 0 3 2"}
versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
random = np.random.default_rng(1)
cases = itertools.product("b1 u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split(), "<>", "CF", shapes)
for n, (code, byte_order, order, shape) in enumerate(cases):
    native = np.frombuffer(random.bytes(int(np.prod(shape)) * int(code[1])), "u" + code[1]).reshape(shape)
    if code == "b1": native = native % 2
    stored = np.array(native, dtype=byte_order + "u" + code[1], order=order).view(byte_order + code)
    with open(f"{n}.npy", "wb") as f: np.lib.format.write_array(f, stored, next(versions))
    with open(f"{n}.raw", "wb") as f: f.write(native.tobytes())
    print(n, code[0].replace("b", "u") + str(8 * int(code[1])) + shapes[shape].lstrip("-"))
]]

local DESCRIBE_ARRAYS = [[
import sys, numpy as np
for path in sys.argv[1:]:
    array = np.load(path)
    print(array.dtype, array.shape, int(array.flat[1]), int(array.flat[-1]))
]]

local function npy(header, data) return "\x93NUMPY\1\0" .. string.pack("<s2", header .. "\n") .. (data or "") end

local function array(descr, shape, data)
  return npy(("{'descr': %s, 'fortran_order': False, 'shape': %s, }"):format(descr, shape), data)
end

describe("a .npy array", function()
  local ctx
  lazy_setup(function() ctx = cuda.context() end)
  lazy_teardown(function() ctx:close() end)

  local function load(bytes, options) return file.load(ctx, scratch.file("array", bytes), options) end

  local function describe_buffer(buf) return ("%s %d %d %d"):format(buf.type, buf.width, buf.height, buf.depth) end

  it("from NumPy loads, in each dtype, version, byte order and axis order", function()
    local dir, count = scratch.dir(), 0
    for n, expected in process.output({ needs.python(), "-c", WRITE_ARRAYS }, { cwd = dir }):gmatch("(%d+) (.-)\n") do
      local buf <close> = file.load(ctx, ("%s/%s.npy"):format(dir, n))
      assert.equal(expected, describe_buffer(buf))
      assert.message("array " .. n).is_true(buf:read() == scratch.read(("%s/%s.raw"):format(dir, n)))
      count = count + 1
    end
    assert.equal(12 * 2 * 2 * 13, count)
  end)

  it("is saved as NumPy reads it", function()
    local command = { needs.python(), "-c", DESCRIBE_ARRAYS }
    for _, buf in ipairs {
      ctx:alloc("u8", 5),
      ctx:alloc("f32x2", 5),
      ctx:alloc_pitch("f16", 5, 1),
      ctx:alloc_pitch("i64", 5, 3, 2),
      ctx:alloc_pitch("u16x3", 9, 9):view(1, 2, 5, 3),
    } do
      local values = buf:totable()
      for i = 1, #values do
        values[i] = i
      end
      command[#command + 1] = scratch.path("a.npy")
      file.save(buf:write(values), command[#command])
      assert.equal(0, (#scratch.read(command[#command]) - buf.size) % 64)
    end
    assert.equal(
      "uint8 (5,) 2 5\nfloat32 (5, 2) 2 10\nfloat16 (1, 5) 2 5\nint64 (2, 3, 5) 2 30\nuint16 (3, 5, 3) 2 45\n",
      process.output(command)
    )
  end)

  it("of complex numbers goes both ways with NumPy", function()
    local dir = scratch.dir()
    local arrays = "import numpy as np; a = (np.arange(12) * (1 + 2j)).reshape(2, 2, 3)\n"
    local write = "np.save('a', a.astype('>c8', order='F')); np.save('b', a[None])"
    process.output({ needs.python(), "-c", arrays .. write }, { cwd = dir })
    for name, type in pairs { a = "f32x2", b = "f64x2" } do
      local buf = file.load(ctx, ("%s/%s.npy"):format(dir, name))
      assert.same({ type .. " 3 2 2", 7, 14 }, { describe_buffer(buf), buf:get(1, 0, 1) })
      file.save(buf, ("%s/%s.npy"):format(dir, name), { complex = true })
    end
    local compare = "for b in map(np.load, ['a.npy', 'b.npy']): print(b.dtype, np.array_equal(a, b))"
    local verdict = process.output({ needs.python(), "-c", arrays .. compare }, { cwd = dir })
    assert.equal("complex64 True\ncomplex128 True\n", verdict)
    raises.argument("f32x2 or f64x2, got f32", file.save, ctx:alloc("f32", 2), dir .. "/a.npy", { complex = true })
  end)

  it("takes at most four times its data, or exactly its data if packed, and keeps its values", function()
    for _, width in ipairs { 1, 7, 8, 33, 127, 128, 129, 300001 } do
      local height = 600000 // width -- so that the file is read in several pieces
      local data = ("0123456789a"):rep(60000):sub(1, width * height)
      local bytes = array("'u1'", ("(%d, %d)"):format(height, width), data)
      local padded <close>, packed = load(bytes), load(bytes, { packed = true })
      assert.same({ 2, width, height, width }, { padded.rank, padded.width, padded.height, packed.pitch })
      assert.is_true(padded.pitch <= 4 * width and padded:read() == data and packed:read() == data)
    end
  end)

  it(
    "of narrow rows can be a texture",
    function() assert.truthy(ctx:texture(load(array("'<f4'", "(2, 3)", ("\0"):rep(24))))) end
  )

  it("takes its last axis as channels when told to, or not to", function()
    assert.equal("u8x3 2 1 1", describe_buffer(load(array("'|u1'", "(2, 3)", "abcdef"), { channels = 3 })))
    assert.equal("u8 3 1 2", describe_buffer(load(array("'|u1'", "(2, 1, 3)", "abcdef"), { channels = 1 })))
    raises.text("the shape is (2, 3)", load, array("'|u1'", "(2, 3)", "abcdef"), { channels = 2 })
  end)

  it("loads with a header as other writers spell it", function()
    local buf = load(npy([[{"shape":(1L,2L),"fortran_order":False,"descr":">i2"}]], "\0\1\255\254"))
    assert.same({ 1, -2 }, buf:totable())
  end)

  it(
    "loads the first of several in one file",
    function() assert.equal("a", load(array("'u1'", "(1,)", "a") .. array("'u1'", "(1,)", "b")):read()) end
  )

  for _, case in ipairs {
    { "\x93NUMPY\1", "invalid_value", "cut off in its header" },
    { "\x93NUMBER\1", "invalid_value", "does not start as" },
    { "\x93NUMPY\4\0", "not_supported", "version is 4.0" },
    { "\x93NUMPY\2\0\255\255\255\255", "not_supported", "longer than 1 MiB" },
    { array("'u1'", "(1,)", "a"):gsub("\n", "\r\n"), "invalid_value", "line ends converted" },
    { array("'<f4'", "(2,)", "1234567"), "invalid_value", "7 of the 8 bytes" },
    { array("'<f4'", "(2,)", "123456789"), "invalid_value", "more data than" },
    { array("'<c32'", "(1,)"), "not_supported", "the dtype is '<c32'" },
    { array("'|O'", "(1,)"), "not_supported", "the dtype is '|O'" },
    { array("[('a', '<f4')]", "(1,)"), "not_supported", "structured" },
    { array("'u1'", "(0, 9223372036854775807)"), "not_supported", "more than 1 TiB" },
    { array("'u1'", "(-1,)"), "invalid_value", "expected integers" },
    { array("'u1'", "(1,,2)"), "invalid_value", "the shape is '1,,2'" },
    { array("'u1'", "(2, 1, 1, 5)"), "not_supported", "the shape is (2, 1, 1, 5)" },
    { array("'u1'", "(1, 2, 1, 1, 1, 1)"), "not_supported", "array.reshape" },
    { array("'u1'", "(" .. ("1,"):rep(65) .. ")"), "not_supported", "more than 64 axes" },
    { array("'<f8'", "(4294967296, 4294967296)"), "not_supported", "1 TiB" },
    { array("'u1'", "(1,), 'shape': (2,)"), "invalid_value", "more than its three keys" },
    { npy("{'descr': 'u1', 'shape': (1,)}"), "invalid_value", "no valid 'fortran_order'" },
  } do
    it(
      "is refused: " .. case[3],
      function() assert.matches(case[3], raises.cuda(case[2], load, case[1]).message, 1, true) end
    )
  end

  it(
    "is not written from bf16",
    function() raises.argument("NumPy has no bf16", file.save, ctx:alloc("bf16", 2), scratch.path("a.npy")) end
  )
end)
