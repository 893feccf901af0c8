local cuda = require "cuda"
local images = require "spec.support.images"
local needs = require "spec.support.needs"
local picky_driver = require "spec.support.picky_driver"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local RESULT = { 12, 24, 36 }

describe("a module", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  describe("of PTX", function()
    local commented = "// café\n/* naïve .entry ghost() */\n" .. images.saxpy .. '.file 1 "é // .cu"\n'
    for name, text in pairs {
      ["as it is"] = images.saxpy,
      ["with accented comments and file names"] = commented,
      ["with CRLF and a byte-order mark"] = "\xEF\xBB\xBF" .. commented:gsub("\n", "\r\n"),
      ["with CR alone"] = commented:gsub("\n", "\r"),
      ["with the NUL that NVRTC counts"] = images.saxpy .. "\0",
    } do
      it("loads from a string and a file " .. name, function()
        assert.same(RESULT, images.run_saxpy(ctx:load_module(text)))
        assert.same(RESULT, images.run_saxpy(ctx:load_module_file(scratch.file("é k.ptx", text))))
      end)
    end

    it("names the cause when the text cannot be PTX", function()
      for text, cause in pairs {
        [images.ptx "\0.entry k() {}"] = "line 4 of the PTX holds a NUL",
        [images.ptx "\r\n.entry\xC2\xA0k() {}"] = "line 5 of the PTX holds a non-ASCII byte (0xC2)",
        ["\xFF\xFE.\0v\0"] = "UTF-16",
        ["__global__ void k() {}"] = "ctx:compile",
        ["kernel.ptx"] = "ctx:load_module_file",
        [""] = "neither a cubin",
      } do
        assert.matches(cause, raises.cuda("invalid_image", ctx.load_module, ctx, text).message, 1, true)
      end
      raises.argument("string expected", ctx.load_module, ctx, 42)
    end)

    it("carries the driver's log, with the line, when it does not load", function()
      local text = images.ptx ".entry k() {\r\n  frobnicate;\r\n}"
      local err = raises.cuda("invalid_ptx", ctx.load_module, ctx, text)
      assert.matches("line 5", err.log)
      assert.matches(err.log, tostring(err), 1, true)
      assert.matches("line 5", raises.cuda("invalid_ptx", ctx.load_module_file, ctx, scratch.file("k.ptx", text)).log)
    end)

    it("lists its kernels when asked for one that it lacks", function()
      local entries = {}
      for i = 1, 30 do
        entries[i] = (".visible .entry k%d() { ret; }\n"):format(i)
      end
      local mod = ctx:load_module(images.ptx("// .entry ghost()\n" .. table.concat(entries)))
      assert.matches("it has k1, k2, .*k20, %.%.%.$", raises.cuda("not_found", mod.kernel, mod, "ghost").message)
      raises.cuda("not_found", mod.kernel, mod, "k1<float>")
      assert.equal("cuda.module (30 kernels)", tostring(mod))
      assert.equal("", mod.log)
    end)
  end)

  it("says why a file cannot be read", function()
    local missing = scratch.path("none.ptx")
    assert.matches(missing, raises.cuda("file_not_found", ctx.load_module_file, ctx, missing).message, 1, true)
    raises.text("not a regular file", ctx.load_module_file, ctx, scratch.dir())
    raises.text("empty.ptx: this is neither", ctx.load_module_file, ctx, scratch.file("empty.ptx", ""))
    raises.argument("NUL", ctx.load_module_file, ctx, "a\0b")
  end)

  describe("of binary code", function()
    it("loads from a fatbin, whose PTX gives the signature", function()
      local fatbin = images.fatbin(images.saxpy, { cubin = true })
      local mod = ctx:load_module(fatbin)
      assert.equal("b32, f32, b64, b64", mod:kernel("saxpy").signature)
      assert.same(RESULT, images.run_saxpy(mod))
      assert.same(RESULT, images.run_saxpy(ctx:load_module_file(scratch.file("k.fatbin", fatbin))))
      raises.cuda("not_found", mod.kernel, mod, "absent")
    end)

    it("is refused wherever it is cut off", function()
      for _, image in ipairs { images.cubin(images.saxpy), images.fatbin(images.saxpy, { cubin = true }) } do
        for length = #image - 1, 4, -7 do
          local ok, err = coroutine.wrap(pcall)(ctx.load_module, ctx, image:sub(1, length)) -- a short traceback
          if ok or not err.message:find("cut off") then error(("%d bytes gave %s"):format(length, err)) end
        end
      end
    end)

    it("is refused when a size inside it points past its end", function()
      local function patched(image, offset, bytes)
        return image:sub(1, offset) .. bytes .. image:sub(offset + #bytes + 1)
      end
      local cubin, fatbin = images.cubin(images.saxpy), images.fatbin(images.saxpy, { cubin = true })
      local segments, sections = ("<I8I8"):unpack(cubin, 33)
      local names, names_size = ("<I8I8"):unpack(cubin, sections + 64 + 25)
      local huge = ("<i8"):pack(-8)
      for cause, image in pairs {
        ["a section"] = patched(cubin, sections + 64 + 32, huge),
        ["a segment"] = patched(cubin, segments + 32, huge),
        ["section table"] = patched(cubin, 60, "\xFF\x7F"),
        ["has no end"] = patched(cubin, names + names_size - 1, "x"),
        ["not a 64-bit cubin"] = patched(cubin, 18, "\x3E"),
        ["a member"] = patched(fatbin, 16 + 8, huge),
        ["the header of a fatbin member"] = patched(fatbin, 8, ("<I8"):pack(8)),
        ["program table"] = patched(fatbin, fatbin:find("\x7FELF") - 1 + 32, huge),
      } do
        assert.matches(cause, raises.cuda("invalid_image", ctx.load_module, ctx, image).message, 1, true)
      end
    end)

    it("reaches the driver when whole, however it was built", function()
      needs.cpu_driver("it has no use for a cubin without PTX")
      local big = images.saxpy .. ".visible .global .b8 big[1000000]; .visible .shared .b8 tile[40000];"
      for _, flags in ipairs { {}, { "-c" }, { "-arch=sm_100" }, { "-arch=sm_100", "-c" } } do
        raises.cuda("no_binary_for_gpu", ctx.load_module, ctx, images.cubin(big, flags))
      end
      assert.same(
        { 12, 24, 36 },
        images.run_saxpy(ctx:load_module(images.cubin(big, { "-g" })), "i32, f32, f32*, f32*")
      )
    end)

    local function with_cubin(env, source)
      env.PICKY_CUBIN = env.PICKY_CUBIN or images.saxpy
      local start = 'local images = require "spec.support.images"; local mod = ctx:load_module(%q); '
      return picky_driver(env, start:format(images.cubin(env.PICKY_CUBIN)) .. source)
    end

    it("asks for a signature, and holds it against the driver's sizes", function()
      local output = with_cubin(
        {},
        [[
        print(select(2, pcall(mod.kernel, mod, "saxpy")))
        print(select(2, pcall(mod.kernel, mod, "saxpy", "i64, f32, f32*, f32*")))
        print(table.unpack(images.run_saxpy(mod, "i32, f32, f32*, f32*")))]]
      )
      assert.matches("kernel 'saxpy' needs a signature.*its parameter 1 is i64.*12.0\t24.0\t36.0", output)
    end)

    it(
      "takes a signature on trust from a driver that gives no sizes, but not a struct without its alignment",
      function()
        local output = with_cubin(
          { PICKY_OLD = "1" },
          [[
        print(select(2, pcall(mod.kernel, mod, "saxpy", "i32, struct<4>, f32*, f32*")))
        print(select(2, pcall(mod.kernel, mod, "saxpy", "u8, struct<32764, 4>")))
        print(table.unpack(images.run_saxpy(mod, "i32, f32, f32*, f32*")))]]
        )
        assert.matches("layout of parameter 2 is unknown.*more than 32764 bytes.*12.0\t24.0\t36.0", output)
      end
    )

    it("needs no signature for a C++ kernel", function()
      local env = { PICKY_CUBIN = images.saxpy:gsub("saxpy", "_Z5saxpy1SfPKfPf") }
      assert.matches("struct<4>, f32, f32%*, f32%*", with_cubin(env, 'print(mod:kernel("_Z5saxpy1SfPKfPf").signature)'))
    end)

    local WITH_CPP_NAMES = images.saxpy:gsub("saxpy", "_Z5saxpyifPKfPf")
      .. ".visible .func _Z5saxpyv() { ret; }"
      .. ".visible .entry _Z4twinv() { ret; } .entry _Z4twini(.param .u32 n) { ret; }"

    it("knows the C++ kernels of a cubin by their plain names", function()
      local script = [[
        print(mod, table.unpack(images.run_saxpy(mod)))
        print(select(2, pcall(mod.kernel, mod, "twin")))]]
      local output = with_cubin({ PICKY_CUBIN = WITH_CPP_NAMES }, script)
      assert.matches("%(3 kernels%)\t12.0\t24.0\t36.0\n.*several kernels are named 'twin'", output)
    end)

    it("knows them in a fatbin whose PTX is compressed, as nvcc leaves it", function()
      local fatbin = images.fatbin(WITH_CPP_NAMES, { cubin = true, compress = true })
      assert.is_nil(fatbin:find(".entry _Z5saxpy", 1, true))
      assert.same(RESULT, images.run_saxpy(ctx:load_module(fatbin)))
    end)
  end)

  describe("with C++ names", function()
    local function signature(entry, parameters)
      return ctx
        :load_module(images.ptx((".visible .entry %s(%s) { ret; }"):format(entry, parameters)))
        :kernel(entry).signature
    end

    it("finds a kernel by its plain name, and reads its types", function()
      local mod = ctx:load_module((images.saxpy:gsub("saxpy", "_ZN4blas5saxpyIfEEviT_PKS1_PS1_")))
      assert.equal("i32, f32, f32*, f32*", mod:kernel("blas::saxpy").signature)
      assert.equal("f32*", signature("_Z1kIJidEEvPf", ".param .u64 p"))
      assert.equal("f16*", signature("_Z1kB3tagPDF16_", ".param .u64 p"))
      assert.equal("void*", signature("_Z1kPSt4pairIiSsE", ".param .u64 p"))
      assert.equal("void*", signature("_Z1kIiEvPNT_4typeE", ".param .u64 p"))
    end)

    it("falls back on the PTX for a name that is malformed, too deep or at odds with it", function()
      local deep, many = ("P"):rep(100) .. "f", "P1AI" .. ("1B"):rep(1100) .. "E"
      for _, entry in ipairs {
        "_Z9k",
        "_Z1kPS5_",
        "_Z1kPT_",
        "_Z1kPA4f",
        "_Z1kPN1a",
        "_Z1kd",
        "_Z1kPfi",
        "_Z1k" .. deep,
        "_Z1k" .. many,
      } do
        assert.equal("b64", signature(entry, ".param .u64 p"))
      end
    end)

    it("refuses a kernel with more parameters than it can check", function()
      local parameters = {}
      for i = 1, 1025 do
        parameters[i] = ".param .u8 p" .. i
      end
      assert.equal(("b8, "):rep(1023) .. "b8", signature("k", table.concat(parameters, ",", 1, 1024)))
      raises.text("more than 1024 parameters", signature, "k", table.concat(parameters, ","))
    end)
  end)

  describe("with variables", function()
    local PTX = images.ptx [[
      .visible .const .align 4 .u32 step = 5;
      .visible .global .align 4 .u32 _ZN2ns6totalsE[3] = {1, 2, 3};
      .visible .entry add() {
        .reg .b32 %r<2>;
        ld.const.u32 %r0, [step];
        ld.global.u32 %r1, [_ZN2ns6totalsE+4];
        add.u32 %r1, %r1, %r0;
        st.global.u32 [_ZN2ns6totalsE+4], %r1;
        ret;
      }]]

    it("hands them out as buffers that its kernels share", function()
      local mod = ctx:load_module(PTX)
      local totals, add = mod:global("ns::totals", "u32"), mod:kernel("add")
      assert.equal("\5\0\0\0", mod:global("step"):read())
      mod:global("step", "u32"):set(0, 100)
      add:launch { block = 1, stream = ctx:stream { non_blocking = true } }
      assert.same({ 1, 102, 3 }, totals:totable())
    end)

    it("refuses a missing name, and a type that does not fit", function()
      local mod = ctx:load_module(PTX)
      assert.matches("'absent'", raises.cuda("not_found", mod.global, mod, "absent").message)
      raises.argument("12 bytes, which is not a whole number of f64", mod.global, mod, "ns::totals", "f64")
    end)

    it("lives while one of them does, and closes them and its kernels with itself", function()
      local step = ctx:load_module(PTX):global("step", "u32")
      collectgarbage()
      collectgarbage()
      assert.equal(5, step:get(0))
      local mod = ctx:load_module(PTX)
      local add, variable = mod:kernel("add"), mod:global("step")
      local bound = add:bind { block = 1 }
      mod:close()
      raises.cuda("invalid_handle", variable.read, variable)
      raises.cuda("invalid_handle", add.launch, add, { block = 1 })
      raises.cuda("invalid_handle", bound)
      raises.cuda("invalid_handle", mod.kernel, mod, "add")
    end)

    it("is collected when dropped, before another fails for want of memory", function()
      needs.cpu_driver("its memory can be made small")
      local script = [[
        local ctx = require("cuda").context()
        local text = require("spec.support.images").ptx ".visible .global .b8 big[3000000];"
        for _ = 1, 12 do io.write(ctx:load_module(text):global("big").size // 1000000) end]]
      assert.equal(("3"):rep(12), process.lua_output(script, { env = { LUACUDA_CPU_MEMORY = "8M" } }))
    end)

    it("gives their memory back when closed", function()
      needs.cpu_driver("a GPU's free memory is not ours alone")
      local free = ctx:memory_info()
      local mod = ctx:load_module(images.ptx ".visible .global .b8 big[4194304];")
      assert.is_true(ctx:memory_info() <= free - 4194304)
      mod:close()
      assert.equal(free, (ctx:memory_info()))
    end)
  end)

  describe("linked from several images", function()
    local CALLER = images.ptx [[
      .extern .func (.param .b32 result) twice(.param .b32 value);
      .visible .entry run(.param .u64 out, .param .u32 n) {
        .reg .b32 %r; .reg .b64 %d;
        .param .b32 given; .param .b32 taken;
        ld.param.u32 %r, [n];
        st.param.b32 [given], %r;
        call.uni (taken), twice, (given);
        ld.param.b32 %r, [taken];
        ld.param.u64 %d, [out];
        st.u32 [%d], %r;
        ret;
      }]]
    local CALLEE = images.ptx [[
      .visible .func (.param .b32 result) twice(.param .b32 value) { // ×2
        .reg .b32 %r;
        ld.param.b32 %r, [value];
        add.u32 %r, %r, %r;
        st.param.b32 [result], %r;
        ret;
      }]]

    it("calls from one into another", function()
      local out = ctx:alloc("u32", 1)
      ctx:link({ CALLER, CALLEE }):kernel("run"):launch({ block = 1 }, out, 21)
      assert.equal(42, out:get(0))
    end)

    it(
      "takes a fatbin among them",
      function() assert.same(RESULT, images.run_saxpy(ctx:link { CALLEE, images.fatbin(images.saxpy) })) end
    )

    it("names what is unresolved, and the image that is wrong", function()
      assert.matches("twice", raises.text("twice", ctx.link, ctx, { CALLER }).log)
      raises.text("image 2: this is neither", ctx.link, ctx, { CALLER, "int main() {}" })
      raises.argument("image 2 must be a string", ctx.link, ctx, { CALLER, 7 })
      raises.argument("at least one image", ctx.link, ctx, {})
    end)
  end)
end)
