local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local elementwise = require "cuda.array.elementwise"
local gpu = require "cuda.gpu"
local numpy = require "spec.cuda.array.numpy"
local raises = require "spec.support.raises"
local samples = require "spec.cuda.array.samples"
local types = require "cuda.array.types"

local pick, SCALARS = samples.pick, samples.SCALARS

local function operate(symbol, a, b) return load("local a, b = ... return a " .. symbol .. " b")(a, b) end

local function nonzero(type)
  local number = samples.number(type)
  return number == 0 and 1 or number
end

-- Extents that broadcast with these: some become 1, and the last may be left out.
local function narrowed(extents)
  local copy = {}
  for axis = 1, math.random(#extents) do
    copy[axis] = math.random(3) == 1 and 1 or extents[axis]
  end
  return copy
end

describe("whole buffers", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  before_each(function() math.randomseed(16) end)
  teardown(function() ctx:close() end)
  teardown(numpy.stop)

  local function pair(a_type, b_type, number)
    local extents = samples.extents()
    local other = math.random(2) == 1 and extents or narrowed(extents)
    return samples.buffer(ctx, a_type, extents, number), samples.buffer(ctx, b_type, other, number)
  end

  it("combine every two types into the one that NumPy does", function()
    for _, a in ipairs(SCALARS) do
      for _, b in ipairs(SCALARS) do
        local wanted = numpy.eval(("np.zeros(0, np.result_type(dtype(%q), dtype(%q)))"):format(a, b)).scalar
        assert.equal(wanted, types.promote(a, b), a .. " and " .. b)
      end
    end
    for other, wanted in pairs { bf16 = "bf16", f16 = "f32", u8 = "bf16", i16 = "f32", i32 = "f64", float = "bf16" } do
      assert.equal(wanted, types.promote("bf16", other))
    end
  end)

  it("add, subtract and multiply as NumPy does, in any type, memory and broadcast shape", function()
    for trial = 1, 45 do
      local symbol, a, b = ({ "+", "-", "*" })[trial % 3 + 1], pair(pick(SCALARS), pick(SCALARS))
      numpy.check(operate(symbol, a, b), { "a " .. symbol .. " b", a, b })
      numpy.check(operate(symbol, a, b), { "a " .. symbol .. " b", a, b }) -- by the shortcut, if there is one
    end
  end)

  it("divide integers and combine their bits as NumPy does", function()
    for _, type in ipairs(samples.INTEGERS) do
      local a, b = pair(type, type, nonzero)
      for _, symbol in ipairs { "//", "%", pick { "&", "|", "~" } } do
        numpy.check(operate(symbol, a, b), { "a " .. symbol:gsub("~", "^") .. " b", a, b })
      end
      numpy.check(-(~a << 3), { "-(~a << 3)", a })
    end
  end)

  it("give f32 for / and ^ of small integers, and otherwise NumPy's float", function()
    for _, type in ipairs(SCALARS) do
      local a = samples.buffer(ctx, type)
      local float = (type:find "^[ui]8" or type:find "^[ui]16") and "np.float32(a)" or "a"
      numpy.check(a / 300, { float .. " / 300", a })
      numpy.check(0.1 * a, { "0.1 * " .. float, a })
      numpy.check(a ^ 2, { float .. " ** 2.0", a, rtol = 1e-15 })
    end
    local a, b = pair("f32", "i8", function() return math.random(9) end)
    numpy.check(a ^ b, { "a ** b", a, b, rtol = 1e-6 })
    numpy.check(2 ^ a, { "2 ** a", a, rtol = 1e-6 })
    assert.equal("f32", (ctx:upload("u16", { 1 }) / ctx:upload("i16", { 2 })).type)
  end)

  it("follow Lua where it differs from NumPy: shifts and float division", function()
    local integers, floats = ctx:upload("i64", { -8, 1 }), ctx:upload("f64", { 1, -5.5 })
    assert.same({ -8 >> 1, 0 }, (integers >> 1):totable())
    assert.same(
      { { 1 // 0.1, -5.5 // 0.1 }, { 1 % 2, -5.5 % 2 } },
      { (floats // 0.1):totable(), (floats % 2):totable() }
    )
  end)

  it("refuse to divide integers by the number 0, at once", function()
    local a, pixels = ctx:upload("i32", { 4, 5 }), ctx:upload("u8x2", { { 4, 5 } })
    assert.same(
      { { 2, 2 }, { 0, -1 }, { math.huge, math.huge } },
      { (a // 2):totable(), (a % -2):totable(), (a // 0.0):totable() }
    )
    raises.argument("#2 to '//' (integer division by zero, of a buffer of i32)", function() return a // 0 end)
    raises.argument("#2 to '%' (integer division by zero, of a buffer of u8)", function() return pixels % { 1, 0 } end)
  end)

  it("name the user's line when a check fails on the device, and need no other kernel for another line", function()
    local a, b = ctx:upload("u64", { 4, 5 }), ctx:upload("u8", { 1, 0 })
    local function check(text, expression, lines_before)
      local result = load(
        ("\n"):rep(lines_before) .. "local gpu, a, b = ... local c = " .. expression .. " return c",
        "@my script.lua"
      )(gpu, a, b)
      raises.text(("my script.lua:%d: %s"):format(lines_before + 1, text), result.read, result)
    end
    local function check_all(lines_before)
      check("integer division by zero in 'a // b': the buffer b holds a 0", "a // b", lines_before)
      check("integer division by zero in 'a % b'", "7 % b", lines_before)
      check("index 4 is out of bounds for take's buffer", "b:take(a)", lines_before)
      check("histogram: the values include NaN or an infinity", "(a / b):histogram(2)", lines_before)
      check("integer division by zero", "gpu.map(math.fmod, nil, a, b)", lines_before)
    end
    check_all(2)
    local before = device.compilations()
    check_all(40)
    assert.equal(before, device.compilations())
    local _, err = pcall(function() gpu.map(math.atan, nil, a, true) end)
    assert.matches("^[^:]*operators_spec.lua:%d+: cannot compile", err)
  end)

  it("take a number for each channel, or one channel for all", function()
    local image, grey = samples.buffer(ctx, "u8x3", { 5, 4 }), samples.buffer(ctx, "f32", { 5, 4 })
    numpy.check(image + { 1, 2, 250 }, { "a + np.uint8(b)", image, { 1, 2, 250 } })
    numpy.check({ 0.5, 2, -1 } * image, { "np.float32(b) * a", image, { 0.5, 2, -1 } })
    numpy.check(image - grey, { "a - b[..., None]", image, grey })
    numpy.check(image:gt({ 100, -1, 300 }):where(image, 7), { "np.where(a > b, a, 7)", image, { 100, -1, 300 } })
    numpy.check(image:channel(2), { "a[..., 1]", image })
    numpy.check(image:astype "f32", { "np.float32(a)", image })
  end)

  it("compare and choose as NumPy does", function()
    local symbols = { lt = "<", le = "<=", gt = ">", ge = ">=", eq = "==", ne = "!=" }
    local function odd(type) return type:find "f" and math.random(9) == 1 and 0 / 0 or samples.number(type) end
    for _, name in ipairs { "lt", "le", "gt", "ge", "eq", "ne" } do
      for _, both in ipairs { { "u64", "i64" }, { "i8", "u64" }, { "u64", "u64" }, { pick(SCALARS), "f32" } } do
        local a, b = pair(both[1], both[2], odd)
        numpy.check(a[name](a, b), { "a " .. symbols[name] .. " b", a, b })
      end
      local a, number = samples.buffer(ctx, pick { "u8", "i16", "f16" }), pick { 3, -1, 70000, 2.5 }
      numpy.check(a[name](a, number), { "a " .. symbols[name] .. " b", a, number })
    end
    for _ = 1, 8 do
      local mask, a = pair(pick(SCALARS), pick(SCALARS))
      local b = samples.buffer(ctx, pick(SCALARS), { mask.width })
      numpy.check(mask:where(a, b), { "np.where(a, b, c)", mask, a, b })
    end
    local mask = ctx:upload("u8", { 0, 2 })
    numpy.check(mask:where(1, -1), { "np.where(a, 1, -1)", mask })
    numpy.check(mask:where(1, 0.5), { "np.where(a, 1, 0.5)", mask })
  end)

  it("convert as NumPy does, and round or saturate on request", function()
    for _, from in ipairs(SCALARS) do
      local a, to = samples.buffer(ctx, from), pick(from:find "f" and { "i8", "i64", "f16", "f32" } or SCALARS)
      numpy.check(a:astype(to), { ("a.astype(dtype %s)"):format("('" .. to .. "')"), a })
    end
    local wide = samples.buffer(ctx, "u64", { 300 })
    numpy.check(wide:astype "f32", { "np.float32(a)", wide })
    for _, from in ipairs(samples.INTEGERS) do
      local a, to = samples.buffer(ctx, from), pick(samples.INTEGERS)
      local clipped = "np.clip(a.astype(object), np.iinfo(t := dtype('%s')).min, np.iinfo(t).max).astype(t)"
      numpy.check(a:astype(to, { saturate = true }), { clipped:format(to), a })
    end
    for _, from in ipairs { "f64", "f32", "i32", "u64" } do
      local a = from:find "f" and ctx:upload(from, { 1.5, 65520, -1e30, math.huge, 0 / 0 }) or samples.buffer(ctx, from)
      for _, to in ipairs { "f16", "f32" } do
        local clipped = "np.clip(a.astype(t := dtype('%s')), np.finfo(t).min, np.finfo(t).max)"
        numpy.check(a:astype(to, { saturate = true }), { clipped:format(to), a })
      end
    end
    local floats = ctx:upload("f32", { 0.5, 1.5, 2.7, -3, 300, 0 / 0 })
    assert.same({ 0, 2, 3, 0, 255, 0 }, floats:astype("u8", { round = true }):totable())
    assert.same({ 0, 1, 2, 0, 255, 0 }, floats:astype("bf16"):astype("u8"):totable())
  end)

  it("give the same results when a thread takes vectors, in any type and pitch", function()
    local usual = elementwise.max_without_vectors
    finally(function() elementwise.max_without_vectors = usual end)
    elementwise.max_without_vectors = 0
    for _, extents in ipairs { { 1024 }, { 3 }, { 7, 5, 3 } } do
      local a = ctx:alloc("f32", table.unpack(extents)):fill_random { seed = 1 }
      local b = a:like("i16"):fill_random { seed = 2 }
      numpy.check(a:lt(0.5):where(a * b + 1, b), { "np.where(a < 0.5, a * b + 1, b)", a, b })
    end
    for _, type in ipairs { "u8", "u8x3", "f16", "f32x2" } do
      for _, extents in ipairs { { 70 }, { 37, 3 }, { 32, 2, 3 } } do
        local a =
          ctx[extents[2] and "alloc_pitch" or "alloc"](ctx, type, table.unpack(extents)):fill_random { seed = 3 }
        local before = a:clone()
        numpy.check(a * a + 1, { "a * a + 1", a })
        numpy.check((a // 2):astype(type, { out = a }), { "a // 2", before })
      end
    end
    local unaligned = ctx:alloc("f64", 99):fill_random():view(1, 98)
    numpy.check(unaligned + 1, { "a + 1", unaligned })
  end)

  it("load 16 bytes in each thread, if they are large and their rows are aligned", function()
    local function bytes_loaded(buffer)
      ctx:capture(function() return buffer - 1 end):close()
      local bytes = 0
      for count, bits in device.latest():gmatch "ld%.global[.%l]*%.v(%d)%.%l(%d+)" do
        bytes = bytes + count * bits // 8
      end
      return bytes
    end
    for _, type in ipairs { "f32x3", "u8", "f16" } do
      assert.equal(16, bytes_loaded(ctx:alloc(type, 1 << 21)), type)
    end
    assert.equal(16, bytes_loaded(ctx:alloc_pitch("u16", 1000, 2000)))
  end)

  it("write into `out`, which may be any memory and may overlap an input", function()
    for _ = 1, 8 do
      local a = samples.buffer(ctx, "i16", { 9, 4 })
      local out = samples.memory(ctx, "u8", { 9, 4 })
      assert.equal(out, a:ge(0, { out = out, stream = ctx:stream() }))
      numpy.check(out, { "a >= 0", a })
    end
    local data = ctx:alloc("u8", 3000):fill(1):set(0, 0)
    data:view(0, 2999):eq(0, { out = data:view(1, 2999) })
    assert.same({ 0, 1, 0, 0 }, data:view(0, 4):totable())
    data:where(5, data:view(1, 1), { out = data }):view(0, 1):eq(data, { out = data })
    assert.equal(2999, data:sum())
  end)

  it("do nothing when they are empty", function()
    local empty, row = ctx:alloc("f32", 3, 0), ctx:upload("f32", { 1, 2, 3 })
    for _ = 1, 2 do
      numpy.check((empty + row):lt(empty * 2):where(empty, 1):astype "i8", { "np.int8(a)", empty })
    end
    assert.is_true(empty:allclose(row))
  end)

  it("say where two of them are not close", function()
    local a = ctx:upload("f32", { { 1, 2 }, { 3, math.huge } })
    assert.is_true(a:allclose(a + 1e-6))
    assert.same({ false, "the buffers differ at (1, 0): 2.0 is not close to 1" }, { a:allclose(1) })
    assert.is_true(a:allclose(a * 1.1, { rtol = 0.1 }) and a:allclose(a + 1, { atol = 1 }))
    assert.is_false(a:allclose(math.huge) or (a - a):allclose(a - a))
    local pixels, large = ctx:upload("u8x2", { { 1, 2 }, { 1, 3 } }), ctx:upload("u64", { -1 })
    assert.equal("the buffers differ at (1): {1, 3} is not close to {1, 2}", select(2, pixels:allclose { 1, 2 }))
    local _, text = large:allclose(large - 1, { rtol = 0, atol = 0 })
    assert.matches("18446744073709551615 is not close to 18446744073709551614", text)
  end)

  it("are shown as text, without the middle of a large one", function()
    assert.equal("{{ 0.1, -2.0},\n {30.0,  nan}}", ctx:upload("f32", { { 0.1, -2 }, { 30, 0 / 0 } }):format())
    assert.equal("{{1, 2}, {3, 4}}", ctx:upload("u8x2", { { 1, 2 }, { 3, 4 } }):format())
    assert.equal("{{{1}},\n\n {{2}}}", ctx:alloc_array("u8", 1, 1, 2):write({ 1, 2 }):format())
    assert.equal("{7, 7, 7, ..., 7, 7, 9}", ctx:alloc("i32", 5000):fill(7):set(4999, 9):format())
    assert.equal("{{0},\n {0},\n {0},\n ...,\n {0},\n {0},\n {0}}", ctx:alloc("u8", 1, 1001):fill(0):format())
    assert.equal("{}", ctx:alloc("f32", 0):format())
  end)

  it("refuse what does not fit, naming both sides and the user's line", function()
    local a, b, image = ctx:alloc("u8", 3, 2):fill(1), ctx:alloc("f32", 4), ctx:alloc("u8x3", 3)
    assert.equal(2, (a + 1):get(0, 0))
    for text, call in pairs {
      ["#2 to '+' (its shape is 4, but another operand's is 3 x 2"] = function() return a + b end,
      ["300 does not fit u8"] = function() return a + 300 end,
      ["it needs integers, but f32 and integer give f32"] = function() return b & 1 end,
      ["it has 2 channels, but the other operand has 3"] = function() return image * ctx:alloc("u8x2", 3) end,
      ["it has 3 numbers, but the buffer has 1 channel"] = function() return a - { 1, 2, 3 } end,
      ["#2 to '*' (a buffer, a number or a number for each channel expected"] = function() return a * "2" end,
      ["the shape of out is 4, but the result's is 3 x 2"] = function() a:lt(1, { out = b }) end,
      ["the type of out is f32, but the result's is u8"] = function() b:lt(1, { out = b }) end,
      ["u8x2 has 2 channels, but the buffer's u8x3 has 3"] = function() image:astype "u8x2" end,
      ["got 'float'"] = function() a:astype "float" end,
      ["from 1 to 3 for u8x3, got 0"] = function() image:channel(0) end,
      ["belongs to another context"] = function() return a + cuda.context():alloc("u8", 3, 2) end,
    } do
      assert.matches("^[^:]*operators_spec.lua:%d+: ", raises.argument(text, call))
    end
    b:close()
    raises.cuda("invalid_handle", function() return a + b end)
    assert.equal("lt", raises.cuda("invalid_handle", function() a:lt(b) end).call)
  end)

  it("use PTX that ptxas accepts", device.assemble_once)
end)
