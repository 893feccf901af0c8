local cuda = require "cuda"
local images = require "spec.support.images"
local raises = require "spec.support.raises"

local ONE = { block = 1 }

describe("a kernel's arguments", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  -- A function that launches a kernel with one parameter of this PTX type and returns the bytes that arrived. A byte
  -- before it and one after it show a wrong offset.
  local function echo(declaration, size, signature)
    local copies = {}
    for i = 0, size - 1 do
      copies[i + 1] = ("ld.param.u8 %%h, [v+%d]; st.u8 [%%d+%d], %%h;"):format(i, i)
    end
    local kernel = ctx
      :load_module(images.ptx(([[
        .visible .entry echo(.param .u64 out, .param .u8 before, .param %s, .param .u8 after) {
          .reg .b16 %%h; .reg .b64 %%d; ld.param.u64 %%d, [out]; %s
          ld.param.u8 %%h, [after]; st.u8 [%%d+%d], %%h; ret;
        }]]):format(declaration, table.concat(copies), size)))
      :kernel("echo", signature and "u8*, u8, " .. signature .. ", u8")
    local out = ctx:alloc("u8", size + 1)
    return function(value)
      kernel:launch(ONE, out, 1, value, 200)
      assert.equal(200, out:get(size))
      return out:read():sub(1, size)
    end
  end

  for _, size in ipairs { 1, 2, 4 } do
    local bits = size * 8
    local half = 1 << bits - 1
    for type, range in pairs { i = { -half, half - 1 }, u = { 0, 2 * half - 1 }, b = { -half, 2 * half - 1 } } do
      it(("take the whole range of %s%d and no more"):format(type, bits), function()
        local pass = echo((".u%d v"):format(bits), size, type ~= "b" and type .. bits or nil)
        for _, value in ipairs { range[1], range[2], 3.0 } do
          assert.equal(("<i8"):pack(value):sub(1, size), pass(value))
        end
        local text = ("parameter 3 (%s%d) of kernel 'echo' must be an integer from %d to %d, got "):format(
          type,
          bits,
          range[1],
          range[2]
        )
        for _, value in ipairs { range[1] - 1, range[2] + 1, 1.5, 0 / 0, 2.0 ^ 70, "1", {}, ctx:alloc("u8", 1) } do
          raises.argument(text, pass, value)
        end
        raises.argument(text .. "nil", pass, nil)
      end)
    end
  end

  it("take 64-bit integers whole, and no buffer where the type is known", function()
    local pass = echo(".u64 v", 8, "i64")
    assert.equal(("<i8"):pack(math.mininteger), pass(math.mininteger))
    raises.argument("must be an integer, got cuda.buffer", pass, ctx:alloc("u8", 1))
    raises.argument("must be an integer, got cuda.stream", pass, ctx:stream())
    raises.argument("a buffer or an integer", echo(".u64 v", 8), "x")
  end)

  it("take a buffer or a negative integer for PTX's .s64, which may be a pointer", function()
    local pass, buffer = echo(".s64 v", 8), ctx:alloc("u8", 1)
    assert.same({ ("<i8"):pack(buffer.address), ("<i8"):pack(-5) }, { pass(buffer), pass(-5) })
  end)

  it("take an open texture of their own context for 64 bits", function()
    local pass, other = echo(".u64 v", 8, "u64"), cuda.context()
    local first, second = ctx:texture(ctx:alloc_array("f32", 4, 4)), ctx:texture(ctx:alloc_array("f32", 4, 4))
    assert.not_equal(pass(first), pass(second))
    raises.argument("got a texture of another context", pass, other:texture(other:alloc_array("f32", 4, 4)))
    raises.argument("got cuda.texture", echo(".u32 v", 4), first)
    first:close()
    raises.cuda("invalid_handle", pass, first)
  end)

  it("take 2 and 2.0 alike for a float", function()
    local single, double = echo(".f32 v", 4), echo(".f64 v", 8)
    assert.equal(("<f"):pack(2), single(2.0))
    assert.equal(("<f"):pack(2), single(2))
    assert.equal(("<d"):pack(0.1), double(0.1))
    assert.equal("\0\x3C", echo(".align 2 .b8 v[2]", 2, "f16")(1))
    assert.equal("\x80\x3F", echo(".align 2 .b8 v[2]", 2, "bf16")(1))
    raises.argument("parameter 3 (f32) of kernel 'echo' must be a number, got '2'", single, "2")
    raises.argument("must be a number, got true", double, true)
  end)

  it("are not guessed where PTX does not tell float from integer", function()
    assert.equal(("<i4"):pack(2), echo(".b32 v", 4)(2))
    raises.argument("give mod:kernel a signature", echo(".b32 v", 4), 2.0)
    assert.equal(("<f"):pack(2), echo(".b32 v", 4, "f32")(2))
  end)

  it("take booleans for bool, and for a byte that may be one", function()
    local pass = echo(".u8 v", 1, "bool")
    assert.same({ "\1", "\0", "\1" }, { pass(true), pass(false), pass(1) })
    raises.argument("must be a boolean, got 2", pass, 2)
    assert.equal("\1", echo(".u8 v", 1)(true))
    raises.argument("got true", echo(".u8 v", 1, "u8"), true)
  end)

  it("take a string of exactly its size for a struct, at any alignment", function()
    local bytes = ("0123456789abcdef"):rep(4)
    assert.equal(bytes, echo(".align 64 .b8 v[64]", 64)(bytes))
    local pass = echo(".align 4 .b8 v[12]", 12, "struct<12>")
    assert.equal("twelve bytes", pass("twelve bytes"))
    raises.argument("a string of 12 bytes (see string.pack), got 5 bytes", pass, "short")
    raises.argument("got 123456789012", pass, 123456789012)
  end)

  it("take a sequence or a string for a vector", function()
    local pass, bytes = echo(".align 8 .b8 v[8]", 8, "i16x4"), ("<i2i2i2i2"):pack(1, -2, 3, 4)
    assert.same({ bytes, bytes }, { pass { 1, -2, 3, 4 }, pass(bytes) })
    for _, value in ipairs { { 1, 2, 3 }, { 1, 2, 3, 1 << 15 }, { 1, 2, 3, "4" }, 1 } do
      raises.argument("a sequence of 4 numbers", pass, value)
    end
  end)

  it("must be as many as the parameters", function()
    local saxpy, x = ctx:load_module(images.saxpy):kernel("saxpy"), ctx:alloc("f32", 1):fill(1)
    local text = "kernel 'saxpy' takes 4 arguments (b32, f32, b64, b64), got "
    raises.argument(text .. 3, saxpy.launch, saxpy, ONE, 1, 2, x)
    raises.argument(text .. 5, saxpy:bind(ONE), 1, 2, x, x, nil)
    raises.argument("from -2147483648 to 4294967295, got 1099511627776", saxpy:bind(ONE), 1 << 40, 2, x, x)
    assert.equal(1, x:get(0))
    assert.equal("cuda.kernel (saxpy(b32, f32, b64, b64))", tostring(saxpy))
    assert.same({ "saxpy", ctx }, { saxpy.name, saxpy.context })
  end)

  describe("that are pointers", function()
    local function takes(signature, buffer)
      assert.equal(buffer.address, (("<i8"):unpack(echo(".u64 v", 8, signature)(buffer))))
    end

    it("take a buffer of their element type", function()
      for signature, type in pairs {
        ["const f32 *"] = "f32",
        ["u8*"] = "u8x3",
        ["char*"] = "i8",
        ["f32x4*"] = "f32x4",
        ["void*"] = "f64",
      } do
        takes(signature, ctx:alloc(type, 4))
      end
      takes("f32*", ctx:alloc("f64", 4):cast("f32"))
      takes("f32*", ctx:alloc("f32", 4):view(1, 2))
    end)

    it("refuse another element type, and offer a cast", function()
      local text = [[parameter 3 (f32*) of kernel 'echo' must be a buffer of f32, got one of f64; buf:cast("f32")]]
      raises.argument(text, echo(".u64 v", 8, "f32*"), ctx:alloc("f64", 4))
      raises.argument("of f32x4, got one of f32", echo(".u64 v", 8, "f32x4*"), ctx:alloc("f32", 4))
      raises.argument("of u8, got one of u16", echo(".u64 v", 8, "char*"), ctx:alloc("u16", 4))
    end)

    it("refuse a buffer that is misaligned, closed or out of reach", function()
      local pass, buffer = echo(".u64 v", 8, "f32x4*"), ctx:alloc("f32x4", 4)
      raises.argument("multiples of 16 bytes", pass, buffer:cast("f32"):view(1, 4):cast("f32x4"))
      buffer:close()
      raises.cuda("invalid_handle", pass, buffer)
      local other <close> = cuda.context()
      local label = "parameter 3 (f32x4*) of kernel 'echo': "
      raises.argument(label .. "the buffer belongs to another context", pass, other:alloc("f32x4", 1))
      raises.argument(label .. "a kernel cannot take a CUDA array", pass, ctx:alloc_array("f32x4", 1))
    end)

    it("take null and an address, but not a count or nil", function()
      local pass, buffer = echo(".u64 .ptr .global .align 4 v", 8), ctx:alloc("f32", 1)
      assert.equal(("<i8"):pack(0), pass(0))
      assert.equal(("<i8"):pack(buffer.address), pass(buffer.address))
      raises.argument("(void*) of kernel 'echo' must be a buffer, got 1000000", pass, 1000000)
      raises.argument("must be a buffer, got nil", pass, nil)
    end)

    it("refuse padded rows unless the pitch travels with them", function()
      local PTX = images.ptx ".visible .entry k(.param .u64 p, .param .u32 a, .param .u32 b, .param .f32 c) { ret; }"
      local launch = ctx:load_module(PTX):kernel("k"):bind(ONE)
      local memory = ctx:alloc("f32x2", 60)
      local whole = ctx:wrap(memory.address, "f32x2", 5, 4, 3, { owner = memory })
      local narrow, short = whole:view(0, 0, 0, 4, 4, 1), whole:view(0, 0, 0, 5, 2, 3)
      raises.argument("rows of 32 bytes lie 40 apart", launch, narrow, 4, 4, 5)
      raises.argument("pass buf.pitch too, or pass buf:flat()", launch, narrow, 0, -1, 0)
      raises.argument("slices of 2 rows lie 4 rows apart", launch, short, 5, 2, 0)
      for _, pitch in ipairs { 40, 10, 5 } do
        assert.has_no.errors(function() launch(narrow, 0, pitch, 0) end)
      end
      for _, buffer in ipairs { whole, narrow:flat(), whole:view(1, 1, 1, 2, 1, 1) } do
        assert.has_no.errors(function() launch(buffer, 0, 0, 0) end)
      end
      assert.has_no.errors(function() launch(short, 4, 0, 0) end)
    end)

    it("do not take one of a padded buffer's sizes for its pitch", function()
      local PTX =
        ".visible .entry k(.param .u64 p, .param .u32 a, .param .u32 b, .param .u32 c, .param .u32 d) { ret; }"
      local launch = ctx:load_module(images.ptx(PTX)):kernel("k"):bind(ONE)
      -- A type, the shape allocated, the shape viewed, the sizes passed, and the stride that one of them equals.
      for _, case in ipairs {
        { "u8", { 16, 16, 1 }, { 12, 16, 1 }, { 12, 16, 0 }, 16 },
        { "f32", { 16, 16, 1 }, { 12, 16, 1 }, { 12, 16, 0 }, 16 },
        { "u8", { 16, 16, 16 }, { 12, 16, 16 }, { 12, 16, 16 }, 16 },
        { "u8", { 16, 4, 1 }, { 4, 4, 1 }, { 16, 0, 0 }, 16 },
        { "f32", { 16, 3, 1 }, { 4, 3, 1 }, { 16, 3, 0 }, 16 },
        { "f32x2", { 12, 3, 1 }, { 4, 3, 1 }, { 24, 0, 0 }, 24 },
        { "u8", { 12, 4, 3 }, { 5, 4, 3 }, { 5, 12, 0 }, 12 },
        { "u8", { 8, 8, 3 }, { 8, 5, 3 }, { 8, 5, 3 }, 8 },
        { "u8", { 16, 16, 2 }, { 7, 5, 2 }, { 7, 5, 16 }, 16 },
      } do
        local type, whole, part, sizes, stride = table.unpack(case)
        local memory = ctx:alloc(type, whole[1] * whole[2] * whole[3])
        local view = ctx
          :wrap(memory.address, type, whole[1], whole[2], whole[3], { owner = memory })
          :view(0, 0, 0, table.unpack(part))
        local a, b, c = table.unpack(sizes)
        raises.argument("pass buf:flat(), or take a luacuda::pitched<T>", launch, view, a, b, c, 0)
        assert.has_no.errors(function() launch(view, a, b, c, stride) end)
      end
      local rows = ctx:alloc_pitch("f32", 512, 3)
      local stride = rows.pitch // 4
      assert.has_no.errors(function() launch(rows:view(0, 0, stride // 4, 3), stride // 4, 3, stride, 0) end)
    end)
  end)

  it("fill a pitched<T> with a view's address, pitches and shape", function()
    local pass, volume = echo(".align 8 .b8 v[40]", 40, "pitched<u8x3>"), ctx:alloc_pitch("u8x3", 10, 6, 4)
    local pitch = volume.pitch
    local expected = { volume.address + 3 + 2 * pitch + 6 * pitch, pitch, 6 * pitch, 7, 3, 2, 37 }
    assert.same(expected, { ("<i8i8i8i4i4i4"):unpack(pass(volume:view(1, 2, 1, 7, 3, 2))) })
    raises.argument("of u8x3, got one of u8", pass, ctx:alloc("u8", 3))
    raises.argument("must be a buffer, got 0", pass, 0)
  end)

  it("follow a signature only if it can be read and fits the kernel", function()
    local mod = ctx:load_module(images.saxpy)
    assert.equal("i32, f32, f32*, void*", mod:kernel("saxpy", " i32,f32 ,\n const f32 *, void* ").signature)
    for signature, text in pairs {
      [""] = "it has 0 parameters and the kernel has 4",
      ["i64, f32, f32*, f32*"] = "its parameter 1 is i64 and the kernel's is b32",
      ["i32, i32, f32*, f32*"] = "its parameter 2 is i32 and the kernel's is f32",
      ["i32, f32, f64, f32*"] = "its parameter 3 is f64",
      ["int, float"] = "cannot read parameter 1",
      ["i32, f32x5"] = "cannot read parameter 2",
      ["i32,"] = "cannot read parameter 2",
      ["void"] = "cannot read",
      ["pitched<u8"] = "cannot read",
      ["struct<12, 3>"] = "cannot read",
      ["struct<99999999999>"] = "cannot read",
      [("u8,"):rep(1024) .. "u8"] = "more than 1024 parameters",
    } do
      raises.argument(text, mod.kernel, mod, "saxpy", signature)
    end
  end)
end)
