-- What the parsers find out about the memory that a kernel may write, judged by the output of NVIDIA's compilers.
local cc = require "spec.support.cc"
local core = require "cuda.core"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local PROGRAM = [[
#include "binding/image/cubin.h"
#include "binding/image/demangle.h"
#include "binding/image/variables.h"
#include <stdio.h>

int main(int count, char **words) {
  static Signature signature;
  static char bytes[1 << 22];
  Problem problem;
  if (count != 3) return 2;
  const char *text = words[2];
  if (!strcmp(words[1], "variables")) {
    Span image = {bytes, fread(bytes, 1, sizeof bytes, fopen(text, "rb"))};
    Span ptx = {bytes, luacuda_image_kind(image) == IMAGE_PTX ? image.length : 0};
    return printf("%s", luacuda_has_variables(ptx, image) ? "true" : "false") < 0;
  }
  if (!(strcmp(words[1], "mangled") ? luacuda_signature_parse(text, strlen(text), &signature, &problem)
                                    : luacuda_mangled_signature(text, strlen(text), &signature)))
    return 1;
  for (int i = 0; i < signature.count; i++) putchar(signature.parameters[i].read_only ? 'r' : '-');
  return 0;
}
]]

local program

local function ask(question, text)
  if not program then
    local files = {}
    for name in ("cubin demangle ptx_scan signature variables"):gmatch "%S+" do
      files[#files + 1] = "src/binding/image/" .. name .. ".c"
    end
    program = cc.program { source = PROGRAM, files = files, flags = { "-O0" } }
  end
  return process.output { program, question, text }
end

local function ptx_of(source)
  needs.nvrtc()
  assert(core.nvrtc())
  local build, failure = core.nvrtc_compile(source, "effects.cu", {}, {}, {})
  return assert(build, failure and failure.log).ptx
end

describe("a read-only parameter", function()
  it("is a pointer to const in a written signature", function()
    local written = "const f32*, f32 const*, f32*, const i32, pitched<const u8x3>, pitched<u8 const>, pitched<u8>"
    assert.equal("rr--rr-r-", ask("written", written .. ", const void*, struct<8, 8>"))
  end)

  it("is a pointer to const in NVRTC's names, those of probes too", function()
    local cases = {
      { "const float *, float *, const float *, float *const, const float *__restrict__, const int", "r-r-r-" },
      { "float *const *, const float **, const float *const *, float **, const float *", "r-r-r" },
      { "const volatile int *, volatile int *, const S *, S *, const void *, const S", "r-r-r-" },
      { "const float (*)[4], float (*)[4], float *__restrict__ *, const float4 *, float4 *", "r--r-" },
      { "pitched<const uchar3>, pitched<uchar3>, const pitched<float>, pitched<const uchar3>", "r--r" },
    }
    local source = {
      "namespace luacuda { template <class T> struct pitched { T *data; }; } using luacuda::pitched;",
      "struct S { int x; }; template <class F> __global__ void luacuda_probe() {}",
      "template <class T, class U> __global__ void generic(T *, U *, const U *, T, U *const) {}",
      "template __global__ void generic<const int, int>(const int *, int *, const int *, int, int *);",
    }
    for i, case in ipairs(cases) do
      source[#source + 1] = ('__global__ void k%d(%s) {} extern "C" __global__ void c%d(%s) {}'):format(
        i,
        case[1],
        i,
        case[1]
      )
      source[#source + 1] = ("template __global__ void luacuda_probe<decltype(c%d)>();"):format(i)
    end
    local ptx, probed, wanted = ptx_of(table.concat(source, "\n")), {}, {}
    for i, case in ipairs(cases) do
      assert.equal(case[2], ask("mangled", ptx:match("%.entry (_Z2k" .. i .. "[%w_]+)")), case[1])
      wanted[case[2]] = true
    end
    for name in ptx:gmatch "%.entry (_Z13luacuda_probe[%w_]+)" do
      probed[ask("mangled", name)] = true
    end
    assert.same(wanted, probed)
    assert.equal("r-r--", ask("mangled", ptx:match "%.entry (_Z7generic[%w_]+)"))
  end)
end)

describe("a module's writable variables", function()
  local function has_variables(ptx) return ask("variables", scratch.file("module.ptx", ptx)) == "true" end

  local function check(wanted, source)
    local ptx = ptx_of(source)
    assert.matches("\n[.%a ]*%.global ", ptx)
    assert.equal(wanted, has_variables(ptx), source)
    local cubin, target = scratch.path "module.cubin", ptx:match "%.target (%S+)"
    process.output { needs.ptxas(), "-arch", target, "-o", cubin, scratch.file("module.ptx", ptx) }
    assert.equal(tostring(wanted), ask("variables", cubin), source)
  end

  it("are found in NVRTC's PTX and in its cubin", function()
    check(true, "__device__ int count; __global__ void k() { count++; }")
    check(true, "__global__ void k(int *out) { static int calls = 3; *out = calls++; }")
  end)

  it(
    "do not include constants, shared memory or the compiler's own data",
    function()
      check(
        false,
        [[
      struct Shape { __device__ virtual int sides() { return 3; } };
      __constant__ int scale;
      __global__ void k(double *out, Shape **shape, int i) {
        __shared__ int tile[32];
        tile[i] = scale;
        __syncthreads();
        *shape = new Shape;
        printf("%s %d", __func__, tile[0]);
        assert(i > 0);
        *out = sin(*out) + sinf(i);
      }]]
      )
    end
  )

  it("are told from other uses of .global in PTX written by hand", function()
    local inert = [[
      .version 7.0 // .global .u32 comment;
      .global .texref picture; .global .align 1 .b8 fault_names[2] = {1, 0}; .const .u32 limit;
      .global .align 1 .b8 _ZN17_INTERNAL_0a_1_cu4cuda3std3__48in_placeE[1];
      .global .u64 __T20[2] = {generic(limit), limit};
      .entry k(.param .u64 .ptr .global .align 4 p) { ld.global.u32 %r1, [%rd1]; }
    ]]
    assert.is_false(has_variables(inert))
    for _, declaration in ipairs {
      ".visible.global.u32 x;",
      ".extern .global .b8 x[];",
      ".global .attribute(.managed) .align 4 .u32 __Total;",
      ".global .u32 $str = 1, x;",
      ".func f() {.global .u32 %x;}",
    } do
      assert.is_true(has_variables(inert .. declaration), declaration)
    end
  end)
end)
