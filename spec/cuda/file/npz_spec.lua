local cuda = require "cuda"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

local ARRAYS = [[
import numpy as np, sys, zipfile
random = np.random.default_rng(1)
arrays = {"field": random.random((301, 401), "f4"), "zeros": np.zeros(300000, "i2"), "../é x": np.arange(3),
          "": np.array(2.5), "a.npy": np.zeros((0, 3), "u1"), "wave": random.random((3, 5)) * (1 + 2j)}
]]

local WRITE = ARRAYS
  .. [[
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
np.savez_compressed("zip64.npz", **arrays)
with zipfile.ZipFile("zip64.npz", "a") as archive: archive.comment = b"a comment"
np.savez("none.npz")
for name, array in arrays.items(): sys.stdout.buffer.write(array.tobytes())
]]

local COMPARE = ARRAYS
  .. [[
for path in sys.argv[1:]:
    with zipfile.ZipFile(path) as archive:
        found = {name[:-4]: np.load(archive.open(name)) for name in archive.namelist()}
        methods = {entry.compress_type for entry in archive.infolist()}
    equal = [a.dtype == arrays[k].dtype and np.array_equal(a, np.atleast_1d(arrays[k])) for k, a in found.items()]
    print(len(np.load(path).files), methods, all(equal))
]]

describe("an .npz archive", function()
  local ctx
  lazy_setup(function() ctx = cuda.context() end)
  lazy_teardown(function() ctx:close() end)

  local function load(bytes)
    needs.library "zlib"
    return file.load(ctx, scratch.file("archive", bytes))
  end

  it("goes both ways with NumPy: stored, compressed and ZIP64", function()
    local dir = scratch.dir()
    local expected, buffers = process.output({ needs.python(), "-c", WRITE }, { cwd = dir }), nil
    assert.truthy(scratch.read(dir .. "/zip64.npz"):find("PK\6\6", 1, true))
    for _, name in ipairs { "stored", "deflated", "zip64" } do
      buffers = load(scratch.read(("%s/%s.npz"):format(dir, name)))
      local bytes = ""
      for _, key in ipairs { "field", "zeros", "../é x", "", "a.npy", "wave" } do
        bytes = bytes .. buffers[key]:read()
      end
      assert.message(name).is_true(bytes == expected)
    end
    assert.same({}, load(scratch.read(dir .. "/none.npz")))

    file.save(buffers, dir .. "/a.npz", { complex = true })
    file.save(buffers, dir .. "/b.NPZ", { complex = true, compress = true })
    file.save({}, dir .. "/c.npz")
    local verdict = process.output({ needs.python(), "-c", COMPARE, "a.npz", "b.NPZ", "c.npz" }, { cwd = dir })
    assert.equal("6 {0} True\n6 {8} True\n0 set() True\n", verdict)
  end)

  local ARRAY = support.npy("|u1", "(3,)", "abc")

  it("loads as a file manager packs it", function()
    local buffers = load(support.zip { { "d/", "" }, { "d/a.npy", ARRAY, method = 8 }, { "__MACOSX/d/._a.npy", "x" } })
    assert.same({ "d/a", "abc" }, { next(buffers), buffers["d/a"]:read() })
    assert.is_nil(next(buffers, "d/a"))
  end)

  for _, case in ipairs {
    { "invalid_value", "the CRC of 'a.npy' is wrong", { "a.npy", ARRAY, crc = 1 } },
    { "invalid_value", "two members named 'a'", { "a.npy", ARRAY }, { "a", ARRAY } },
    { "invalid_value", "members overlap", { "a.npy", ARRAY }, { "a.npy", ARRAY, offset = 0 } },
    { "invalid_value", "claims more bytes than", { "a.npy", ARRAY, method = 8, size = 1 << 30 } },
    { "invalid_value", "longer than its entry", { "a.npy", ARRAY .. "more", method = 8, size = #ARRAY } },
    { "invalid_value", "shorter than its entry", { "a.npy", ARRAY:sub(1, -2), method = 8, size = #ARRAY } },
    { "invalid_value", "more data than the header", { "a.npy", ARRAY .. ARRAY } },
    { "invalid_value", "invalid block type", { "a.npy", ARRAY, method = 8, data = "\7" } },
    { "not_supported", "is encrypted", { "a.npy", ARRAY, flags = 1 } },
    { "not_supported", "uses method 12", { "a.npy", ARRAY, method = 12 } },
    { "not_supported", "member 'data.pkl': this is no .npy array", { "data.pkl", "pickle" } },
    { "not_supported", "member 'b.npy': the dtype is '|O'", { "b.npy", support.npy("|O", "()") } },
  } do
    it("is refused: " .. case[2], function()
      local err = raises.cuda(case[1], load, support.zip { table.unpack(case, 3) })
      assert.matches(case[2], err.message, 1, true)
    end)
  end

  it("is refused wherever it is cut off", function()
    local whole = support.zip { { "a.npy", ARRAY } }
    for length = 2, #whole - 1 do
      assert.matches("cut off", raises.cuda("invalid_value", load, whole:sub(1, length)).message)
    end
  end)

  it("is written only from a table of named buffers", function()
    needs.library "zlib"
    local buf, path = ctx:alloc("u8", 1), scratch.path("a.npz")
    raises.argument("such as { x = buf }", file.save, buf, path)
    raises.argument("holds one buffer", file.save, { x = buf }, scratch.path("a.npy"))
    raises.argument("each buffer needs a name", file.save, { buf }, path)
    raises.argument("'x' must be a buffer, got number", file.save, { x = 1 }, path)
    raises.argument("cannot be a member's name", file.save, { ["a\0"] = buf }, path)
    raises.argument("'x': NumPy has no bf16", file.save, { x = ctx:alloc("bf16", 1) }, path)
  end)
end)
