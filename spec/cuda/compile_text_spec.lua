-- CUDA C as people write it: odd defines and names, headers, variables, complex types, and headers that change.
local cc = require "spec.support.cc"
local cuda = require "cuda"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local ONE, MARK = { block = 1 }, "\xEF\xBB\xBF"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

local function compile(source, options)
  needs.nvrtc()
  return ctx:compile(source, options)
end

local function run(kernel)
  local out = ctx:alloc("f64", 1)
  kernel:launch(ONE, out)
  return out:get(0)
end

local function value_of(preamble, expression, options)
  return run(
    compile(("%s\n__global__ void k(double *out) { *out = %s; }"):format(preamble, expression), options):kernel "k"
  )
end

--- A new folder with these files, by relative path.
local function tree(files)
  local root = scratch.dir()
  for path, text in pairs(files) do
    for stop in path:gmatch("()/") do
      lfs.mkdir(root .. "/" .. path:sub(1, stop))
    end
    scratch.write(root .. "/" .. path, text)
  end
  return root
end

describe("a define", function()
  it("keeps the value of any number or text", function()
    local defines = {
      " SPACED = 5",
      LEAST = math.mininteger,
      _LEAST = math.mininteger,
      TINY = 5e-324,
      URL = [["http://a/*\"\\"]],
      QUOTE = [['"' /* a comment */]],
      TAIL = "1'000 // the rest /*",
    }
    local expression = "(LEAST < 0) + (_LEAST / 2 == -(1LL << 62)) + (TINY > 0) + sizeof(URL) + QUOTE + TAIL + SPACED"
    assert.equal(3 + #'http://a/*"\\' + 1 + ('"'):byte() + 1000 + 5, value_of("", expression, { defines = defines }))
  end)

  it("is refused if it would reach into the next line, or has no name", function()
    for text, options in pairs {
      ["defines.A opens a comment"] = { defines = { A = "1 /*", B = "*/" } },
      ["defines[1] opens a comment"] = { defines = { 'A="x" /*/' } },
      ["options[1] opens a comment"] = { options = { "-DA=/*" } },
      ["defines.A must not end in a backslash"] = { defines = { A = "1 \\ " } },
      ["defines[1] must be NAME or NAME=value"] = { defines = { "=1" } },
      ["defines[2] must be NAME or NAME=value"] = { defines = { "A", "B C" } },
    } do
      raises.argument(text, ctx.compile, ctx, "", options)
    end
  end)
end)

describe("a source's name", function()
  it("may look like an option, hold a quote, or be that of a header", function()
    local root = tree { ['a"b/near.h'] = "__device__ __noinline__ int near() { return 4; }" }
    local options = { headers = { ["h.h"] = "__device__ int near() { return 4; }" }, options = { "-lineinfo" } }
    for name, header in pairs { ["--x.cu"] = "h.h", ["h.h"] = "h.h", [root .. '/a"b/"c".cu'] = "near.h" } do
      options.name = name
      assert.equal(4, value_of(('#include "%s"'):format(header), "near()", options))
    end
    assert.matches("%-x%.cu%(1%): error", raises.cuda("invalid_source", compile, "oops", { name = "-x.cu" }).log)
  end)
end)

describe("a header", function()
  it("that is given as text includes others by relative paths, as a file would", function()
    local texts = {
      ["lib/x.h"] = '#include "y.h"\n#include "./detail/z.h"\n#if __has_include("detail/z.h")\n#define H 1000\n#endif',
      ["lib/y.h"] = "#pragma once\nconst int NEAR = 1;",
      ["lib/detail/z.h"] = '#include "../y.h"\n  #  include "../../y.h"\n#include <y.h>\nconst int Z = 100;',
      ["y.h"] = "#pragma once\nconst int FAR = 20;",
    }
    local source, sum = '#include "./lib/x.h"', "NEAR + FAR + Z + H"
    assert.equal(1121, value_of(source, sum, { include_dirs = { tree(texts) } }))
    assert.equal(1121, value_of(source, sum, { headers = texts }))
  end)

  it("may start with a byte-order mark, however it is reached", function()
    local root = tree {
      ['q"d/a/util.h'] = MARK .. "#pragma once\r\nconst int A = 1;\r\n",
      ['q"d/a/all.h'] = '#include "util.h"\n#include "../b/all.h"\n#include "../a/util.h"',
      ['q"d/b/util.h'] = MARK .. "const int B = 20;",
      ['q"d/b/all.h'] = MARK .. '#include "util.h"\n#include <stdint.h>',
      ['q"d/named.h'] = MARK .. "const int C = 300;",
      ['q"d/first.h'] = MARK .. "const int D = 4000;",
    }
    local options = { include_dirs = { root .. '/q"d' }, defines = { NAME = "<named.h>" } }
    options.options = { "--pre-include=first.h" }
    assert.equal(4321, value_of("#include <a/all.h>\n#include NAME", "uint16_t(A + B + C + D)", options))
  end)

  it("with a byte-order mark keeps its name and lines in messages", function()
    local root = tree { ["bad.h"] = MARK .. "\r\n\r\nint n = oops;" }
    local err = raises.cuda("invalid_source", compile, '#include "bad.h"', { include_dirs = { root } })
    assert.matches(root .. "/bad.h(3): error", err.log, 1, true)
  end)

  it("may end its lines with CR alone", function()
    local root = tree { ["old.h"] = "// a comment\r#undef V\r#define V 2\r" }
    assert.equal(2, value_of('#define V 1\n#include "old.h"', "V", { include_dirs = { root } }))
  end)

  it("is found in a folder whose name ends in a blank, and not in its neighbour", function()
    local root = tree { ["inc /v.h"] = "#define V 1", ["inc/v.h"] = "#define V 2" }
    assert.equal(1, value_of('#include "v.h"', "V", { include_dirs = { root .. "/inc " } }))
  end)

  it("of the standard library that NVRTC lacks has its substitute named", function()
    for header, text in pairs { type_traits = "<cuda/std/type_traits>", iostream = "printf", map = "__CUDACC_RTC__" } do
      local err = raises.cuda("invalid_source", compile, ("#include <%s>"):format(header))
      assert.matches(text, err.message, 1, true)
    end
  end)

  it("is said to be in libcu++ only if it is", function()
    needs.libcudacxx()
    local tests = {}
    for _, advice in pairs(require "cuda.compile.substitutes") do
      for header in advice:gsub("some versions.*", ""):gmatch("<cuda/std/.->") do
        tests[#tests + 1] = ("#if !__has_include(%s)\n#warning %s\n#endif"):format(header, header)
      end
    end
    assert.is_true(#tests > 30)
    if require("cuda.core").nvrtc().version >= 13000 then assert.equal("", compile(table.concat(tests, "\n")).log) end
  end)
end)

describe("the stand-ins for C's headers", function()
  local HEADERS = { "float.h", "inttypes.h", "limits.h", "math.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h" }
  -- These are no numbers. The next ones differ by right: a device has no long double, no errno and its own fast types.
  local NO_NUMBERS = { "^PRI", "^SCN", "^NULL$", "^std[a-z]+$" }
  local OWN_VALUES = { "^LDBL_", "^DECIMAL_DIG$", "FAST16", "FAST32", "^math_errhandling$", "^FP_ILOGB", "^WCHAR_" }

  local function matches(name, patterns)
    for _, pattern in ipairs(patterns) do
      if name:find(pattern) then return true end
    end
  end

  it("have every constant of the host's C11 headers, with its value", function()
    local start = ("#include <%s>\n"):rep(#HEADERS):format(table.unpack(HEADERS))
    local checks, stores, names = {}, {}, {}
    for name in
      cc.preprocess({ source = start, flags = { "-dM", "-U_REENTRANT" } }):gmatch("#define ([A-Za-z][0-9A-Za-z_]*) ")
    do
      if not name:find("^std") and not name:find("^LUACUDA") and not name:find("^FP_FAST") then
        checks[#checks + 1] = ("#ifndef %s\n#error %s\n#endif\n"):format(name, name)
        if not matches(name, NO_NUMBERS) and not matches(name, OWN_VALUES) then names[#names + 1] = name end
      end
    end
    for i, name in ipairs(names) do
      stores[i] = ("*out++ = %s; *out++ = sizeof(%s) > 8 ? 8 : sizeof(%s);"):format(name, name, name)
    end
    assert.is_true(#names > 100)
    local body, out = table.concat(stores, "\n"), ctx:alloc("f64", 2 * #names)
    compile(("%s%s__global__ void k(double *out) { %s }"):format(start, table.concat(checks), body))
      :kernel("k")
      :launch(ONE, out)
    local main = "%sint main(void) { double all[%d], *out = all; %s return !fwrite(all, sizeof all, 1, stdout); }"
    local expected = process.output { cc.program { source = main:format(start, 2 * #names, body), flags = { "-w" } } }
    for i, name in ipairs(names) do
      local value, size = ("dd"):unpack(expected, 16 * i - 15)
      local ours = out:get(2 * i - 2)
      assert.same({ name, value ~= value or value, size }, { name, ours ~= ours or ours, out:get(2 * i - 1) })
    end
  end)

  it("have their types, and an offsetof that is a constant", function()
    local preamble = [[
      #include <cmath>
      #include <cstddef>
      #include <device_functions.h>
      #include <iso646.h>
      #include <malloc.h>
      #include <memory.h>
      #include <stdalign.h>
      #include <sys/types.h>
      struct S { char a; ushort b[3]; std::double_t c; std::nullptr_t d; };
      static_assert(offsetof(S, b[1]) == 4 and offsetof(S, d) == 16 and alignof(std::max_align_t) >= 8, "");
      static_assert(sizeof(float_t) == 4 and (uint)-1 == 0xFFFFFFFF and (ssize_t)-1 < 0, "");]]
    assert.equal(8, value_of(preamble, "offsetof(S, c)"))
    assert.equal("", compile(preamble).log)
  end)

  it("are named when source uses a name that nvcc would have included", function()
    needs.nvrtc()
    for name, header in pairs { M_PI = "math.h", INT_MAX = "limits.h", uint = "sys/types.h", uint8_t = "stdint.h" } do
      local err = raises.cuda("invalid_source", value_of, "", ("sizeof(%s)"):format(name))
      assert.matches(("for %s, include <%s>"):format(name, header), err.message, 1, true)
    end
  end)

  it("serve in #if and in constant expressions", function()
    local preamble = [[
      #include <limits.h>
      #include <cinttypes>
      #include <math.h>
      #if ULONG_MAX < UINT_MAX || LONG_MIN >= 0 || CHAR_MAX - CHAR_MIN != UCHAR_MAX || SIZE_MAX < PTRDIFF_MAX
      #error
      #endif
      static_assert(CHAR_MIN == ((char)-1 < 0 ? -128 : 0) && LONG_MAX == ~0UL >> 1, "");
      static_assert(INT_FAST16_MAX == (uint_fast16_t)-1 >> 1 && (wchar_t)WCHAR_MAX == WCHAR_MAX, "");
      __device__ float missing = NAN;]]
    assert.equal(1 + #"%lld" + 1, value_of(preamble, 'isnan(missing) + sizeof("%" PRId64)'))
  end)
end)

describe("mod:global", function()
  local SOURCE = [[
    namespace { __constant__ int hidden; }
    static __device__ int own;
    namespace a { namespace { __device__ int deep; } static __device__ int file; }
    namespace a { inline namespace v1 { __device__ int x; } }
    template <class T> __device__ T of_type;
    template <int N> __constant__ int of_size[N];
    __global__ void k(double *out) { *out = hidden + own + a::deep + a::file + a::x + of_type<int> + of_size<2>[1]; }]]

  local function sum(mod, names)
    for i, name in ipairs(names) do
      mod:global(name, "i32"):fill(1 << i - 1)
    end
    return run(mod:kernel "k")
  end

  it("finds variables in every kind of namespace, and those of templates", function()
    local names = { "hidden", "::own", "a::deep", "a::file", "a::x", "of_type<int>", "of_size<1 + 1>" }
    assert.equal(127, sum(compile(SOURCE), names))
  end)

  it("finds those in namespaces in PTX that was loaded too", function()
    needs.nvrtc()
    local names = { "hidden", "own", "a::deep", "a::file", "a::v1::x" }
    assert.equal(31, sum(ctx:load_module((ctx:compile_ptx(SOURCE))), names))
  end)

  it("refuses a name that no variable has, and a second copy of the module", function()
    local mod = compile(SOURCE)
    for _, name in ipairs { "deep", "a::missing", "of_type" } do
      assert.matches(name, raises.cuda("not_found", mod.global, mod, name).message)
    end
    mod:kernel "k"
    assert.matches("`kernels`", raises.cuda("not_supported", mod.global, mod, "of_type<float>").message)
  end)
end)

describe("a complex parameter", function()
  it("is checked as two channels, in any library's spelling", function()
    local mod = compile [[
      namespace cuda { namespace std { inline namespace __4 { template <class T> struct complex { T r, i; }; } } }
      namespace thrust { template <class T> struct complex { T r, i; }; }
      namespace std { template <class T> struct complex { T r, i; }; }
      namespace mine { template <class T> struct complex { T r, i, extra; }; }
      #include <luacuda/pitched.cuh>
      extern "C" __global__ void k(cuda::std::complex<float>, const cuda::std::complex<double> *,
        cuda::std::complex<float> *, luacuda::pitched<thrust::complex<float>>,
        std::complex<double> *, std::complex<int> *, mine::complex<float> *) {}]]
    assert.equal("f32x2, f64x2*, f32x2*, pitched<f32x2>, f64x2*, void*, void*", mod:kernel("k").signature)
  end)

  it("of libcu++ takes a pair of numbers", function()
    needs.libcudacxx()
    local turn = compile([[#include <cuda/std/complex>
      __global__ void turn(char, cuda::std::complex<double> k, decltype(k) *a) { *a *= k; }]]):kernel "turn"
    local data = ctx:alloc("f64x2", 1):write { 1, 2 }
    turn:launch(ONE, 0, { 0, 1 }, data)
    assert.same({ -2, 1 }, data:totable())
  end)
end)

describe("a late template instance", function()
  local KERNEL = "\ntemplate <class T> __global__ void f(T *out) { *out = V; }"

  it("is refused once a header of its module has changed, come or gone", function()
    for _, include in ipairs { '#include "t.h"', '#define A "t.h"\n#define B A\n#include B' } do
      local first, second = scratch.dir(), tree { ["t.h"] = "#define V 1" }
      local mod = compile(include .. KERNEL, { include_dirs = { first, second } })
      for _, path in ipairs { first .. "/t.h", second .. "/t.h" } do
        scratch.write(path, "#define V 2")
        assert.matches(path, raises.cuda("not_supported", mod.kernel, mod, "f<double>").message, 1, true)
        os.remove(path)
      end
      raises.cuda("not_supported", mod.kernel, mod, "f<double>")
      scratch.write(second .. "/t.h", "#define V 1")
      assert.equal(1, run(mod:kernel "f<double>"))
    end
  end)

  it("is refused if a header's name is computed, unless it was listed", function()
    local source = "#define TEXT(x) #x\n#include TEXT(t.h)" .. KERNEL
    local mod = compile(source, { include_dirs = { tree { ["t.h"] = "#define V 1" } }, kernels = { "f<double>" } })
    assert.matches("TEXT.*`kernels`", raises.cuda("not_supported", mod.kernel, mod, "f<int>").message)
    assert.equal(1, run(mod:kernel "f<double>"))
  end)

  it("never gets its own copy of a variable, whatever that is called", function()
    for _, declaration in ipairs { "__device__ int __v;\n#define V __v", "static __managed__ int v;\n#define V v" } do
      local mod = compile(declaration .. KERNEL, { kernels = { "f<int>" } })
      mod:kernel "f<int>"
      raises.cuda("not_supported", mod.kernel, mod, "f<double>")
    end
  end)

  it("may use the compiler's own tables and strings", function()
    local mod = compile(
      [[
      template <class T> __global__ void f(T *out) {
        const int table[] = {5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24};
        assert(out);
        *out = table[threadIdx.x] + __func__[threadIdx.x] + (sin(1e30 * threadIdx.x) > 2);
      }]],
      { kernels = { "f<int>" } }
    )
    mod:kernel "f<int>"
    assert.equal(5 + ("f"):byte(), run(mod:kernel "f<double>"))
  end)
end)
