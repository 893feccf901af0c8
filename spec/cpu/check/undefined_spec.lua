local cases = require "spec.cpu.check.cases"

local UNSET, ABSENT = "uninitialized memory is used", "absent lane is used"
local HEADER = [[
struct __align__(8) Padded { char c; short h; };
struct Fields { unsigned low : 3, high : 20; };
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ Padded same(Padded p) { return p; }
]]
local SUM = "int sum = 1; for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0, sum, d);"
local ADD_ONE = "gpu.kernel(function(out, a) out[0] = a[gpu.thread_idx()] + 1 end)"
local FETCH = [=[
local array = ctx:alloc_array("f32", 4, 4)
%s
ctx:compile([[__global__ void k(cudaTextureObject_t t, float *out) { *out = tex2D<float>(t, 1, 1) + 1; }]]):kernel("k")
  :launch({ block = 1 }, ctx:texture(array), ctx:alloc("f32", 1))]=]

describe(
  "strict mode, of undefined values,",
  function()
    cases.define(it, "strict", {
      header = HEADER,
      {
        "a result computed from unset memory",
        "a[0] = unset[3] + 1;",
        UNSET .. " in a result",
        "at offset 12 ",
        "cases.cu:",
      },
      { "a branch on it", "if (unset[0] == 5) a[0] = 1;", UNSET .. " in a branch" },
      { "an address from it", "a[unset[0] & 7] = 1;", UNSET .. " in an address" },
      { "a choice by it", "a[0] = unset[0] > 0 ? a[1] : 4;", UNSET },
      { "an atomic on it", "atomicAdd(unset, 1);", UNSET .. " by an atomic" },
      { "printing it", 'printf("%.0d", unset[0] == 1);', UNSET .. " by printf" },
      { "a loop that it bounds", "for (long i = 0; i < ((unsigned *)unset)[0] * 99L; i++) atomicAdd(a, 1);", UNSET },
      {
        "unset shared memory",
        "if (t < 31) s[t] = t; __syncthreads(); a[t] = s[31 - t] + 1;",
        UNSET,
        "offset 124 of 's'",
        block = 32,
      },
      {
        "shared memory that only an earlier block wrote",
        "if (b == 0) s[a[0]] = 1; a[1 + b] = s[a[0]] + 1;",
        UNSET,
        grid = 2,
      },
      { "new heap memory", "a[0] = *(volatile int *)malloc(4) + 1;", UNSET },
      { "a copy of it", "a[t] = unset[t]; ((int4 *)a)[64 + t] = ((int4 *)unset)[t];", block = 64 },
      {
        "a use of that copy",
        "s[t] = unset[t]; __syncthreads(); a[t] = s[t ^ 1]; __syncthreads(); a[9 + t] = a[t ^ 1] * 3;",
        UNSET,
        block = 2,
      },
      {
        "a result that is discarded",
        "s[t] = unset[t] * 3; if (t == 0) s[0] = 1; __syncthreads(); a[t] = s[a[9]] + 1;",
        block = 2,
      },
      { "a path through a call and local memory", "int l[9] = {0}; l[a[0]] = twice(unset[0]); a[1] = l[a[2]];", UNSET },
      {
        "a register that is set again",
        "int v = unset[0]; for (int i = 0; i <= a[0]; i++) v = twice(i); a[1] = v + 1;",
      },
      {
        "a struct with padding",
        [[Padded *p = (Padded *)unset; p->c = 1; p->h = 2; __syncthreads(); p[1] = same(p[0]); __syncthreads();
        long whole = ((volatile long *)p)[1]; a[0] = (char)whole + (short)(whole >> 16);]],
      },
      { "a use of its padding", "*(char *)unset = 1; __syncthreads(); a[0] = (unset[0] >> 8 & 255) + 1;", UNSET },
      { "a bit field", "Fields *f = (Fields *)unset; f->low = 5; __syncthreads(); a[0] = f->low + 1;" },
      {
        "a sum over lanes that do not exist",
        SUM .. "if (t == 32) a[0] = sum;",
        ABSENT,
        "read lane",
        "thread (32, 0, 0)",
        block = 45,
      },
      {
        "the same sum where it is not used",
        SUM .. "s[t] = sum; __syncthreads(); if (t == 0) a[0] = s[a[1]];",
        block = 45,
      },
      {
        "the same sum through shared memory",
        SUM .. "s[t] = sum; __syncthreads(); if (t == 0) a[0] = s[32];",
        ABSENT,
        block = 45,
      },
      {
        "a shuffle from a lane that has exited",
        "if (t == 3) return; a[t] = __shfl_sync(~8, t, 3);",
        ABSENT,
        "read lane 3",
        block = 32,
      },
      {
        "a shuffle whose absent values are left out",
        "int v = __shfl_down_sync(0xfff, t, 4); a[t] = t + (t < 8 ? v : 0);",
        block = 12,
      },
      {
        "unset memory passed by a shuffle",
        "a[t] = __shfl_xor_sync(3, t ? unset[0] : 1, 1) + 1;",
        UNSET,
        "thread (0, 0, 0)",
        block = 2,
      },
      { "a vote that a defined lane decides", "a[t] = __any_sync(3, t ? unset[0] : 1);", block = 2 },
      { "a vote that an unset lane decides", "a[t] = __all_sync(3, t ? unset[0] : 1);", UNSET, block = 2 },
      {
        "unset bytes after a copy between buffers",
        ([[local a, b = ctx:alloc("i32", 2), ctx:alloc("i32", 2):fill(0)
        a:set(0, 1)
        cuda.copy(b, a)
        b:read()
        %s:launch({ block = 2 }, ctx:alloc("i32", 1), b)]]):format(
          ADD_ONE:gsub("out%[0%] = (.*) end", "if %1 > 5 then out[0] = 1 end end"),
          nil
        ),
        UNSET,
        "thread (1, 0, 0)",
        lua = true,
      },
      {
        "managed memory, which the host writes unseen",
        ADD_ONE .. ':launch({ block = 1 }, ctx:alloc("i32", 1), ctx:alloc_managed("i32", 1))',
        lua = true,
      },
      { "a fetch from an unset array", FETCH:format "", UNSET, lua = true },
      { "a fetch from a written array", FETCH:format 'array:write(("\\0"):rep(64))', lua = true },
    })
  end
)

local ROWS = [=[local image = ctx:alloc_pitch("f32", 90, 4):fill(0)
ctx:compile([[__global__ void k(float *p, int pitch) { p[pitch / 4 + threadIdx.x] = p[95]; }]]):kernel("k")
  :launch({ block = %d }, image, image.pitch)]=]
local REAL = "float *f = (float *)a; double *d = (double *)a;"

describe(
  "the padding and nan checks",
  function()
    cases.define(it, "padding,nan", {
      {
        "a write past a row",
        ROWS:format(96),
        "padding: 4 bytes at offset 360 of row 1",
        "thread (90, 0, 0)",
        lua = true,
      },
      { "a write of a whole row", ROWS:format(90), lua = true },
      {
        "zero divided by zero",
        REAL .. "f[9 + t] = f[0] / (t - 5);",
        "made a NaN",
        "thread (5, 0, 0)",
        "cases.cu:4 ",
        block = 32,
      },
      { "infinity minus infinity", REAL .. "d[2] = 1 / d[0] - 1 / d[1];", "made a NaN" },
      { "a NaN that is only passed on", REAL .. "f[1] = __int_as_float(~a[0]) * 2 + f[2];" },
      { "a race and unset memory, which only strict looks for", "a[0] = t + unset[0];", block = 64 },
    })
  end
)

describe("strict mode alone", function() cases.define(it, "strict", { { "a NaN", REAL .. "f[1] = f[0] / f[2];" } }) end)
