local cc = require "spec.support.cc"
local cuda = require "cuda"
local images = require "spec.support.images"
local needs = require "spec.support.needs"
local picky_driver = require "spec.support.picky_driver"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local ONE = { block = 1 }
local SAXPY = [[
extern "C" __global__ void saxpy(int n, float a, const float *__restrict__ x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}]]

describe("ctx:compile", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  local function compile(source, options)
    needs.nvrtc()
    return ctx:compile(source, options)
  end

  local function value_of(expression, options, preamble)
    local out = ctx:alloc("f64", 1)
    local source = ("%s\n__global__ void k(double *out) { *out = %s; }"):format(preamble or "", expression)
    compile(source, options):kernel("k"):launch(ONE, out)
    return out:get(0)
  end

  it("checks launches against the types in the source", function()
    local mod = compile(SAXPY)
    assert.same({ 12, 24, 36 }, images.run_saxpy(mod))
    local launch, x = mod:kernel("saxpy"):bind(ONE), ctx:alloc("f32", 1):fill(1)
    launch(1, 2.0, x, x)
    launch(1, 2, x, x)
    raises.argument("parameter 1 (i32) of kernel 'saxpy'", launch, 1.5, 2, x, x)
    raises.argument("to 2147483647, got 1099511627776", launch, 1 << 40, 2, x, x)
    raises.argument("takes 4 arguments", launch, 1, 2, x)
    raises.argument("a buffer of f32, got one of f64", launch, 1, 2, ctx:alloc("f64", 1), x)
    assert.equal(9, x:get(0))
  end)

  it("knows each kind of parameter, in C, C++, namespaced and template kernels", function()
    local types = {
      { "char", "char" },
      { "signed char", "i8" },
      { "unsigned char", "u8" },
      { "short", "i16" },
      { "unsigned short", "u16" },
      { "const int", "i32" },
      { "unsigned", "u32" },
      { "long long", "i64" },
      { "size_t", "u64" },
      { "bool", "bool" },
      { "float", "f32" },
      { "double", "f64" },
      { "Colour", "b32" },
      { "Small", "b8" },
      { "wchar_t", "b32" },
      { "char16_t", "b16" },
      { "Pair", "struct<16>" },
      { "Pair *", "void*" },
      { "Box<Pair, 3>", "struct<48>" },
      { "Box<float, 1>", "struct<4>" },
      { "std::thing", "struct<1>" },
      { "float4", "f32x4" },
      { "const float4 *", "f32x4*" },
      { "uchar3", "u8x3" },
      { "longlong2 *", "i64x2*" },
      { "dim3", "u32x3" },
      { "int1", "i32" },
      { "const volatile float *", "f32*" },
      { "float **", "void*" },
      { "float (*)[4]", "f32*" },
      { "int (*)(int, Pair *)", "void*" },
      { "void *", "void*" },
      { "cudaTextureObject_t", "u64" },
      { "luacuda::pitched<const uchar3>", "pitched<u8x3>" },
      { "luacuda::pitched<Pair>", "pitched<void>" },
      { "luacuda::pitched<const uchar3>", "pitched<u8x3>" },
      { "other::pitched<float>", "struct<4>" },
      { "const volatile float *", "f32*" },
      { "const float4 *", "f32x4*" },
      { "longlong2 *", "i64x2*" },
    }
    local declared, expected = {}, {}
    for i, type in ipairs(types) do
      declared[i], expected[i] = type[1], type[2]
    end
    local mod = compile(
      ([[
      #include <luacuda/pitched.cuh>
      enum Colour { RED }; enum class Small : char { A }; struct Pair { int a; double b; };
      template <class T, int N> struct Box { T items[N]; };
      namespace std { struct thing {}; }
      namespace other { template <class T> struct pitched { T value; }; }
      extern "C" __global__ void in_c(@) {}
      __global__ void in_cpp(@) {}
      static __global__ void internal(@) {}
      namespace a { namespace b { __global__ void nested(@) {} extern "C" { __global__ void hidden(@) {} } } }
      namespace { __global__ void anonymous(@) {} }
      namespace luacuda { __global__ void beside(@) {} }
      template <class T, bool B> __global__ void made(T, @) {}
      template __global__ void made<short, true>(short, @);
      template <class... T> __global__ void packed(T...) {}
    ]]):gsub("@", table.concat(declared, ", ")),
      nil
    )
    local signature = table.concat(expected, ", ")
    for _, name in ipairs {
      "in_c",
      "in_cpp",
      "internal",
      "a::b::nested",
      "hidden",
      "a::b::hidden",
      "anonymous",
      "luacuda::beside",
    } do
      assert.equal(name .. signature, name .. mod:kernel(name).signature)
    end
    assert.equal("i16, " .. signature, mod:kernel("made").signature)
    assert.equal("i16, " .. signature, mod:kernel("made<short, true>").signature)
    assert.equal("u32, f64*", mod:kernel("packed<unsigned, double *>").signature)
    assert.equal("", mod:kernel("packed<>").signature)
  end)

  it("knows the types of a kernel that shares its name with device functions", function()
    local mod = compile [[
      __device__ float dot(float2 a) { return a.x * a.y; }
      extern "C" __global__ void dot(float *) {}
      __device__ void blur(int *, int, int) {}
      __device__ void blur() {}
      extern "C" __global__ void blur(unsigned char *, short) {}
      __device__ void twin(int) {}
      extern "C" __global__ void twin(double *) {}
      namespace n { extern "C" __global__ void inner(unsigned *) {} }
      extern "C" __global__ void plain(int *) {}]]
    for name, signature in pairs { dot = "f32*", blur = "u8*, i16", twin = "b64", inner = "u32*", plain = "i32*" } do
      assert.equal(name .. signature, name .. mod:kernel(name).signature)
    end
  end)

  it("finds the toolkit's headers, and knows its half types", function()
    local kernel = compile([[
      #include <cuda_fp16.h>
      struct __nv_bfloat16;
      __global__ void k(__half h, __half2 *out, const __nv_bfloat16 *) { *out = __half2(h, h); }]]):kernel("k")
    local out = ctx:alloc("f16x2", 1)
    kernel:launch(ONE, 1.5, out, 0)
    assert.same({ "f16, f16x2*, bf16*", 1.5, 1.5 }, { kernel.signature, out:get(0) })
  end)

  it("says where the toolkit's headers come from when NVRTC was installed without them", function()
    needs.nvrtc()
    local script = [[
      local core, ctx = require "cuda.core", require("cuda").context()
      local nvrtc = core.nvrtc()
      function core.nvrtc() return nvrtc end
      nvrtc.include_dirs = {}
      ctx:compile "#include <cuda_runtime.h>"
      print(select(2, pcall(ctx.compile, ctx, "#include <cuda_fp16.h>")))]]
    assert.matches("cuda%-cudart%-dev.*cuda_fp16%.h", process.lua_output(script))
  end)

  it("passes a 4-wide view of a 5-wide buffer with its pitch, or not at all", function()
    local mod = compile [[
      #include <luacuda/pitched.cuh>
      #include "luacuda/pitched.cuh"
      __global__ void plain(int *p, int width) { p[threadIdx.y * width + threadIdx.x] = 1; }
      __global__ void whole(luacuda::pitched<int> p) {
        int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
        if (p.contains(x, y, z)) p(x, y, z) = 100 * z + 10 * y + x;
        __syncthreads();
        if (x + y + z == 0) p[1][0] = -p.row(1, 1)[3];
      }]]
    local memory = ctx:alloc("i32", 30):fill(7)
    local view = ctx:wrap(memory.address, "i32", 5, 3, 2):view(0, 0, 0, 4, 2, 2)
    raises.argument("buf.pitch", mod:kernel("plain"):bind { block = { 4, 2 } }, view, 4)
    mod:kernel("whole"):launch({ block = { 8, 4, 4 } }, view)
    local expected = "0 1 2 3 7 -113 11 12 13 7 7 7 7 7 7 100 101 102 103 7 110 111 112 113 7 7 7 7 7 7"
    assert.equal(expected, table.concat(memory:totable(), " "))
  end)

  describe("with templates and overloads", function()
    local SOURCE = [[
      __constant__ int gain = 2;
      template <class T> __global__ void scale(T *v) { *v *= gain; }
      template <class T> __global__ void bump(T *v) { *v += 1; if (*v < 0) printf("below"); }
      __global__ void twin(int *v) { *v = 1; }
      __global__ void twin(float *v) { *v = 2; }]]

    it("compiles an instance when it is asked for, and keeps the earlier ones", function()
      local mod, f, i = compile(SOURCE), ctx:alloc("f32", 1):fill(1), ctx:alloc("i32", 1):fill(1)
      local for_floats, for_integers = mod:kernel("bump<float>"), mod:kernel("bump<int>")
      for_floats:launch(ONE, f)
      for_integers:launch(ONE, i)
      mod:kernel("bump< int >"):launch(ONE, i)
      assert.same({ 2, 3 }, { f:get(0), i:get(0) })
      mod:close()
      assert.is_true(for_floats.closed and for_integers.closed)
    end)

    it("compiles each instance once, and none of the earlier ones with it", function()
      needs.nvrtc()
      local script = [[
        local core, ctx = require "cuda.core", require("cuda").context()
        local mod = ctx:compile "template <int N> __global__ void put(int *out) { *out = N; }"
        local build, out = core.nvrtc_compile, ctx:alloc("i32", 1)
        function core.nvrtc_compile(source, name, headers, options, expressions)
          if not source:find("luacuda_probe") then io.write(table.concat(expressions, "+"), ":") end
          return build(source, name, headers, options, expressions)
        end
        for _, name in ipairs { "put<8/2>", "put<~1>", "put<8/2>" } do
          mod:kernel(name):launch({ block = 1 }, out)
          io.write(out:get(0), " ")
        end]]
      assert.equal("put<8/2>:4 put<~1>:-2 4 ", process.lua_output(script, { env = { LUACUDA_CACHE_SIZE = "0" } }))
    end)

    it("lets an instance with variables follow ones without, and the other way round", function()
      local mod, v = compile(SOURCE), ctx:alloc("i32", 1):fill(1)
      mod:kernel("bump<int>"):launch(ONE, v)
      local scale = mod:kernel("scale<int>")
      mod:kernel("bump<unsigned>"):launch(ONE, v:cast("u32"))
      mod:global("gain", "i32"):fill(7)
      scale:launch(ONE, v)
      mod:kernel("scale< int >"):launch(ONE, v)
      assert.equal(147, v:get(0))
    end)

    it("never gives an instance its own copy of a variable", function()
      local mod, v = compile(SOURCE), ctx:alloc("i32", 1):fill(1)
      local scale = mod:kernel("scale<int>")
      mod:global("gain", "i32"):fill(7)
      scale:launch(ONE, v)
      assert.matches(
        "variable 'gain'.*`kernels`",
        raises.cuda("not_supported", mod.kernel, mod, "scale<float>").message
      )
      mod = compile(SOURCE, { kernels = { "scale<int>", "scale<unsigned>", "&gain" } })
      mod:global("gain", "i32"):fill(3)
      mod:kernel("scale<int>"):launch(ONE, v)
      mod:kernel("scale<unsigned int>"):launch(ONE, v:cast("u32"))
      assert.equal(63, v:get(0))
    end)

    it("says which names it has", function()
      local mod, v = compile(SOURCE), ctx:alloc("f32", 1)
      assert.matches("it has twin.*f<float>", raises.cuda("not_found", mod.kernel, mod, "bump").message)
      assert.matches("bumb", raises.cuda("not_found", mod.kernel, mod, "bumb<int>").log)
      raises.cuda("invalid_source", mod.kernel, mod, "scale<void>")
      raises.argument("not the name of a kernel", mod.kernel, mod, "bump<int>\n#error")
      assert.matches("_Z4twinPi, _Z4twinPf$", raises.cuda("not_found", mod.kernel, mod, "twin").message)
      mod:kernel("_Z4twinPf"):launch(ONE, v)
      assert.equal(2, v:get(0))
      assert.equal("i32*", mod:kernel("(void (*)(int *))twin").signature)
      assert.equal("f32*", mod:kernel("bump<float>").signature)
    end)
  end)

  it("reports errors and warnings at the user's own lines", function()
    local source = "\xEF\xBB\xBF// é\r\n#include <luacuda/pitched.cuh>\r\n__global__ void k() {\r\n  oops;\r\n}"
    local err = raises.cuda("invalid_source", compile, source, { name = "my blur.cu" })
    assert.matches('my blur.cu(4): error: identifier "oops"', err.log, 1, true)
    assert.matches("compile_spec.lua:%d+: nvrtcCompileProgram: invalid_source.*oops", tostring(err))
    assert.matches("source.cu%(4%): warning.*unused", compile((source:gsub("oops", "int unused"))).log)
    assert.matches("%-%-bogus", raises.cuda("invalid_value", compile, "", { options = { "--bogus" } }).log)
  end)

  it("defines macros with their exact values", function()
    local defines =
      { "A=1", N = -4, X = 0.1, W = 2.0, ON = true, OFF = false, NONE = "", ["MAX(a, b)"] = "(a > b ? a : b)" }
    local preamble = "#ifdef OFF\n#error\n#endif"
    assert.equal(
      1 - 4 + 0.1 + 1 / 2 + 1 + 9,
      value_of("A + N + X + 1 / W + ON NONE + MAX(3, 9)", { defines = defines }, preamble)
    )
  end)

  it("lets -U remove a define, and shows the defines to a pre-included header", function()
    local fallback = "#ifndef A\n#define A 7\n#endif\n"
    assert.equal(7, value_of("A", { defines = { A = 1 }, options = { "-UA" } }, fallback))
    local options = { defines = { A = 1, T = 2 }, headers = { h = fallback }, options = { "--pre-include=h" } }
    assert.equal(3, value_of("A + T", options, ""))
  end)

  it("defines a macro whose name NVRTC's own header uses, and keeps line numbers and NDEBUG", function()
    local options = { defines = { T = "unsigned short", NDEBUG = true, ["F(x)"] = "(x + 1)" }, options = { "-DON" } }
    local source = [[
      #include <luacuda/pitched.cuh>
      extern "C" __global__ void k(luacuda::pitched<T> out) { assert(false); out(0) = F(__LINE__) * 10 + ON; }]]
    local kernel, out = compile(source, options):kernel("k"), ctx:alloc("u16", 1)
    kernel:launch(ONE, out)
    assert.same({ "pitched<u16>", 31 }, { kernel.signature, out:get(0) })
    assert.matches("^source.cu%(2%): error", raises.cuda("invalid_source", compile, "\nT oops(", options).log)
  end)

  it("includes headers from memory, from folders and from beside the source, with byte-order marks", function()
    local folder, home = scratch.dir(), scratch.dir()
    scratch.write(
      folder .. "/disk.h",
      '\xEF\xBB\xBF#pragma once // é\r\n#include "sibling.h"\r\nconst int DISK = TWENTY;\r\n'
    )
    scratch.write(folder .. "/sibling.h", "#define TWENTY 20")
    scratch.write(home .. "/near.h", "\xEF\xBB\xBF#include <disk.h>\n#define NEAR 300")
    local headers = { ["lib/memory.h"] = "\xEF\xBB\xBF#define MEMORY 1" }
    local options = { name = home .. "/k.cu", headers = headers, include_dirs = { folder } }
    local preamble = '#include "lib/memory.h"\n#include <disk.h>\n#include "near.h"'
    assert.equal(321, value_of("MEMORY + DISK + NEAR", options, preamble))
    scratch.write(folder .. "/near.h", "#define NEAR 0")
    assert.equal(300, value_of("NEAR", options, preamble))
    scratch.write(folder .. "/joined.h", "\n\xEF\xBB\xBF#define J 1")
    raises.text("holds a byte-order mark", value_of, "J", options, "#include <joined.h>")
    scratch.write(folder .. "/wide.h", "\xFF\xFE" .. ("#define W 1\n"):gsub(".", "%0\0"))
    raises.text("is UTF-16", value_of, "W", options, "#include <wide.h>")
  end)

  it("ships pitched.cuh as a file too", function()
    local source = '#include "src/luacuda/pitched.cuh"\n#include <luacuda/pitched.cuh>\n'
    assert.equal(40, value_of("sizeof(luacuda::pitched<float>)", nil, source))
  end)

  it("stands in for the C headers that NVRTC lacks, with the host compiler's values", function()
    local names = "INT8_MIN UINT16_MAX INT32_MIN UINT32_MAX INT64_MAX UINT64_MAX "
      .. "sizeof(int16_t) (uint8_t)-1 (int8_t)255 M_E "
      .. "M_PI M_SQRT2 INFINITY FLT_EPSILON FLT_MAX FLT_MIN DBL_EPSILON DBL_MAX DBL_MIN CHAR_BIT UCHAR_MAX SHRT_MAX "
      .. "SHRT_MIN USHRT_MAX INT_MAX INT_MIN UINT_MAX LLONG_MAX LLONG_MIN ULLONG_MAX "
      .. "M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT1_2 HUGE_VAL HUGE_VALF SIZE_MAX "
      .. "FLT_MANT_DIG DBL_MANT_DIG SCHAR_MIN SCHAR_MAX LONG_MIN LONG_MAX ULONG_MAX UINTPTR_MAX INTPTR_MAX "
      .. "UINT64_C(1)<<63 INT64_C(1)<<40 -UINT32_C(1) -UINT8_C(1) (uintmax_t)-1 (uint_least16_t)-1"
    local stores, count = names:gsub("%S+", "*out++ = %0;")
    local start =
      "#include <stdint.h>\n#include <math.h>\n#include <float.h>\n#include <limits.h>\n#include <stdio.h>\n"
    local out = ctx:alloc("f64", count)
    compile(("%s#include <cstdint>\n__global__ void k(double *out, std::uint8_t) { %s }"):format(start, stores))
      :kernel("k")
      :launch(ONE, out, 0)
    local main = "%sint main(void) { double all[%d], *out = all; %s return !fwrite(all, sizeof all, 1, stdout); }"
    local program = cc.program { source = main:format(start, count, stores), flags = { "-D_DEFAULT_SOURCE", "-w" } }
    assert.equal(process.output { program }, out:read())
    assert.equal(5, value_of("M_PI", { headers = { ["math.h"] = "#define M_PI 5" } }, "#include <math.h>"))
  end)

  it("takes the includes that a file written for nvcc opens with", function()
    local names = "cuda.h cuda_runtime.h device_launch_parameters.h stdbool.h inttypes.h cinttypes cmath cstddef "
      .. "cstdio cstdlib cstring cassert cfloat climits"
    local preamble = names:gsub("%S+ ?", function(name) return ("#include <%s>\n"):format(name:match "%S+") end)
    local expression = "std::sqrt(16.0) + std::fabs(-1.0f) + std::abs(-2) + std::size_t(offsetof(double2, y))"
    assert.equal(15, value_of(expression .. " + (limit < 0)", nil, preamble .. "__device__ float limit = INFINITY;"))
  end)

  it("gives PTX to link", function()
    needs.nvrtc()
    local options, out = { options = { "-rdc=true" } }, ctx:alloc("i32", 1)
    local caller = ctx:compile_ptx("__device__ int f(int); __global__ void k(int *out) { *out = f(6); }", options)
    local kernel =
      ctx:link({ caller, (ctx:compile_ptx("__device__ int f(int x) { return 7 * x; }", options)) }):kernel("k")
    kernel:launch(ONE, out)
    assert.same({ "i32*", 42 }, { kernel.signature, out:get(0) })
  end)

  it("refuses bad arguments by name", function()
    for text, options in pairs {
      ["unknown option 'define'"] = { define = {} },
      ["option 'name' must be a string"] = { name = 1 },
      ["option 'options' must be a table"] = { options = "-G" },
      ["option 'options' must be a sequence"] = { options = { fast = true } },
      ["include_dirs[1] must be one line"] = { include_dirs = { "a\nb" } },
      ["no macro name"] = { defines = { ["A=B"] = 1 } },
      ["defines.A must be finite"] = { defines = { A = math.huge } },
      ["defines.A must be a string"] = { defines = { A = {} } },
      ["map include names"] = { headers = { "text" } },
      ["header 'h' is UTF-16"] = { headers = { h = "\xFF\xFE" } },
      ["not the name of a kernel"] = { kernels = { "k // x" } },
    } do
      raises.argument(text, ctx.compile, ctx, "", options)
    end
    raises.argument("line 2 of the source holds a NUL", ctx.compile, ctx, "\n\0")
    raises.argument("string expected", ctx.compile, ctx, nil)
  end)

  it(
    "is not loaded until it is used",
    function()
      assert.equal("nil\n", process.lua_output 'require "cuda".context(); print(package.loaded["cuda.compile"])')
    end
  )

  it("works without the global require, once it has been loaded", function()
    needs.nvrtc()
    local script = [[
      local ctx = require("cuda").context()
      require "cuda.compile"
      require, package, io, os = nil
      print(ctx:compile("__global__ void k(int *) {}"):kernel("k").signature)]]
    assert.equal("i32*\n", process.lua_output(script))
  end)

  describe("for other drivers and devices", function()
    local function attempt(env, options)
      needs.nvrtc()
      return picky_driver(
        env,
        ([[
        local ok, mod = pcall(ctx.compile, ctx, %q, { options = { %s } })
        print(ok and mod:kernel("saxpy").signature or mod)
        if ok then print(table.unpack(require("spec.support.images").run_saxpy(mod))) end]]):format(
          SAXPY,
          options or ""
        )
      )
    end
    local WORKS = "i32, f32, f32*, f32*\n12.0\t24.0\t36.0\n"

    it("offers a cubin first, whichever of NVRTC and the driver is newer", function()
      for _, version in ipairs { "12080", "13020" } do
        local env = { PICKY_VERSION = version, PICKY_CUBIN = images.saxpy, PICKY_REFUSES_PTX = "1" }
        assert.equal("cubin\n" .. WORKS, attempt(env))
      end
    end)

    it("offers the PTX when the cubin is refused", function()
      for _, version in ipairs { "12080", "13020" } do
        assert.equal("cubin\nptx sm_86\n" .. WORKS, attempt { PICKY_VERSION = version, PICKY_DEVICE = "86" })
      end
    end)

    it("hands the assembler its options", function()
      local output = attempt({ PICKY_CUBIN = images.saxpy }, '"--ptxas-options=--no-such-option"')
      assert.matches("no%-such%-option", output)
    end)

    it("gives the log and both versions when neither loads", function()
      local output = attempt { PICKY_VERSION = "12080", PICKY_REFUSES_PTX = "1" }
      assert.matches("unsupported_ptx_version.*NVRTC 13.0, a driver for CUDA 12.8.*this PTX is too new", output)
    end)

    it("offers only PTX to a device newer than NVRTC, and nothing to one older", function()
      assert.matches(
        "^ptx sm_121\n[^\n]*an sm_200 device",
        attempt { PICKY_VERSION = "12080", PICKY_DEVICE = "200", PICKY_REFUSES_PTX = "1" }
      )
      assert.matches("not_supported.*sm_61 device.*LUACUDA_NVRTC", attempt { PICKY_DEVICE = "61" })
    end)

    it("keeps to the architecture in the options", function()
      assert.equal("ptx sm_80\n" .. WORKS, attempt({ PICKY_VERSION = "12080" }, '"-arch=compute_80"'))
      assert.equal("cubin\nptx sm_80\n" .. WORKS, attempt({}, '"--gpu-architecture=sm_80"'))
    end)
  end)
end)
