-- The verdicts follow the "Memory Consistency Model" chapter of the PTX ISA. Most right kernels have a wrong twin.
local cases = require "spec.cpu.check.cases"

local RACE = "data race"
local HEADER = [[
#define V(x) (*(volatile int *)&(x))
#define BAR(text) asm volatile(text ";" ::: "memory")
#define STORE(how, x, v) asm volatile("st." how ".s32 [%0], %1;" :: "l"(&(x)), "r"(v) : "memory")
#define LOAD(how, x, v) asm volatile("ld." how ".s32 %0, [%1];" : "=r"(v) : "l"(&(x)) : "memory")
#define FENCE __threadfence()
#define NONE BAR("{}pmevent 0")
]]

-- Block 0 passes a[1] to block 1 behind the flag a[0].
local function message(release, acquire)
  local text = "if (b == 0) { a[1] = 7; %s; V(a[0]) = 1; } else { while (!V(a[0])); %s; a[2] = a[1]; }"
  return text:format(release, acquire)
end

local function ordered_message(store, load)
  local text =
    'int f; if (b == 0) { a[1] = 7; STORE("%s", a[0], 1); } else { do LOAD("%s", a[0], f); while (!f); a[2] = a[1]; }'
  return text:format(store, load)
end

-- The last block to finish adds up what all threads of all blocks wrote, and resets the counter.
local function last_block(before, after)
  local text = [[a[64 + b * 64 + t] = t; %s; if (t == 0) s[0] = atomicAdd(a, 1) == gridDim.x - 1; __syncthreads();
    if (s[0]) { %s; int sum = 0; for (int i = 0; i < gridDim.x; i++) sum += a[127 + i * 64 - t];
      unset[t] = sum; if (t == 0) a[0] = 0; }]]
  return text:format(before, after)
end

local function locked(acquire, release)
  local text =
    "for (bool done = false; !done;) if (!atomicCAS(a, 0, 1)) { %s; a[1]++; %s; atomicExch(a, 0); done = true; }"
  return text:format(acquire, release)
end

local BARRIER = "__syncthreads()"

describe(
  "strict mode, among a kernel's threads,",
  function()
    cases.define(it, "strict", {
      header = HEADER,
      { "a read after another lane's write", "s[t] = t; NONE; a[t] = s[t ^ 1];", RACE, "'s' in shared", block = 32 },
      { "the same across a warp barrier", "s[t] = t; __syncwarp(); a[t] = s[t ^ 1];", block = 64 },
      {
        "a shuffle in place of a warp barrier",
        "s[t] = t; a[t] = __shfl_xor_sync(~0, t, 1); a[t] += s[t ^ 1];",
        RACE,
        block = 32,
      },
      { "a warp barrier between two warps", "s[t] = t; __syncwarp(); a[t] = s[t ^ 32];", RACE, block = 64 },
      { "a barrier of half a warp", "s[t] = t; __syncwarp(0xffff << (t & 16)); a[t] = s[t ^ 15];", block = 32 },
      { "a read across those halves", "s[t] = t; __syncwarp(0xffff << (t & 16)); a[t] = s[t ^ 16];", RACE, block = 32 },
      {
        "order that passes through a third lane",
        "s[t] = t; if (t < 2) __syncwarp(3); if (t > 0) __syncwarp(6); if (t == 2) a[0] = s[0];",
        block = 3,
      },
      { "a block barrier", "s[t] = t; __syncthreads(); a[b * 256 + t] = s[255 - t];", grid = 9, block = 256 },
      {
        "a barrier that a thread has exited before",
        "s[t] = t; if (t > 40) return; __syncthreads(); a[t] = s[95 - t];",
        block = 96,
      },
      {
        "a read that runs before the write",
        "s[t] = t; NONE; if (t == 0) a[0] = s[255] + 1;",
        RACE,
        "thread (255, 0, 0)",
        block = 256,
      },
      {
        "a write after another warp's read",
        "s[t] = t; __syncthreads(); a[t] = s[t ^ 32]; NONE; s[t] = -1; NONE; a[t] += V(s[t]);",
        RACE,
        block = 64,
      },
      {
        "a write after reads by all, with a warp barrier",
        "unset[t] = a[0]; __syncwarp(); if (t == 63) a[0] = 1;",
        RACE,
        block = 64,
      },
      {
        "a named barrier",
        's[t] = t; if (t < 64) BAR("bar.sync 1, 64"); else BAR("bar.sync 2, 64"); a[t] = s[t ^ 32];',
        block = 128,
      },
      {
        "a read across named barriers",
        's[t] = t; if (t < 64) BAR("bar.sync 1, 64"); else BAR("bar.sync 2, 64"); a[t] = s[t ^ 64];',
        RACE,
        block = 128,
      },
      {
        "a producer that only arrives",
        'if (t < 32) { s[t] = t; BAR("bar.arrive 1, 64"); } else { BAR("bar.sync 1, 64"); a[t] = s[t - 32]; }',
        block = 64,
      },
      {
        "a write after arriving",
        'if (t < 32) { BAR("bar.arrive 1, 64"); s[t] = t; } else { BAR("bar.sync 1, 64"); a[t] = s[t - 32]; }',
        RACE,
        block = 64,
      },
      {
        "a block barrier between blocks",
        "a[b] = 1; __syncthreads(); unset[b] = a[b ^ 1];",
        RACE,
        "block (0, 0, 0)",
        "block (1, 0, 0)",
        grid = 2,
      },
      {
        "threads that store the same value",
        "a[0] = 5; s[0] = 6; __syncthreads(); a[1] = s[0];",
        grid = 40,
        block = 96,
      },
      { "lanes that store different values", "a[0] = t;", RACE, block = 2 },
      { "blocks that store different values", "a[0] = b / 39;", RACE, grid = 40 },
      { "the same value after another one", "if (b == 0) a[0] = 4; NONE; a[0] = 5;", RACE, grid = 2 },
      { "neighbouring bytes", "((char *)a)[b * 33 + t]++;", grid = 5, block = 33 },
      {
        "a word that overlaps another thread's byte",
        "if (t) ((char *)a)[3] = 1; NONE; if (!t) unset[0] = a[0];",
        RACE,
        block = 2,
      },
      {
        "a vector that overlaps another thread's word",
        "if (b) ((int4 *)a)[t] = make_int4(1, 2, 3, 4); else if (t == 9) unset[0] = a[127];",
        RACE,
        "offset 508",
        "thread (31, 0, 0)",
        grid = 2,
        block = 32,
      },
      { "atomics", "atomicAdd(a + t % 3, 1); atomicMax(a, t); unset[b * 64 + t] = V(a[1]);", grid = 9, block = 64 },
      {
        "atomics after a plain write",
        "if (t == 0) s[0] = 0; NONE; atomicAdd(s, 1);",
        RACE,
        "atomic update",
        block = 2,
      },
      { "a plain read of a counter", "atomicAdd(a, 1); if (t == 0) unset[0] = a[0];", RACE, block = 64 },
      { "atomics of block scope between blocks", "atomicAdd_block(a, 1);", RACE, grid = 2 },
      {
        "a compare-and-swap loop",
        "int old = *a, seen; do old = atomicCAS(a, seen = old, old * 3 + 1); while (old != seen);",
        grid = 4,
        block = 40,
      },
      {
        "a reset of a flag that was seen",
        "if (b == 0) V(a[0]) = 1; else { while (!V(a[0])); NONE; a[0] = 0; }",
        grid = 2,
      },
      { "a flag between fences", message("FENCE", "FENCE"), grid = 2 },
      { "a flag with no fence before it", message("NONE", "FENCE"), RACE, "and this read;", grid = 2 },
      { "a flag with no fence after it", message("FENCE", "NONE"), RACE, "read, which needs a fence", grid = 2 },
      { "a fence of block scope between blocks", message("__threadfence_block()", "FENCE"), RACE, grid = 2 },
      { "a write after the fence", message("FENCE; a[1] = 8; NONE", "FENCE"), RACE, grid = 2 },
      {
        "fences of block scope within a block",
        "b = t / 32; if (t % 32) return;" .. message("__threadfence_block()", "__threadfence_block()"),
        block = 64,
      },
      { "release and acquire", ordered_message("release.gpu", "acquire.gpu"), grid = 2 },
      { "release and a relaxed read", ordered_message("release.gpu", "relaxed.gpu"), RACE, grid = 2 },
      {
        "a chain of flags",
        "if (b) while (!V(a[b - 1])); FENCE; a[99 + b] = a[99] + 1; FENCE; V(a[b]) = 1;",
        grid = 50,
      },
      { "a lock", locked("FENCE", "FENCE"), grid = 3, block = 40 },
      { "a lock with no fences", locked("NONE", "NONE"), RACE, grid = 2 },
      {
        "a last block, with a barrier and then a fence",
        last_block(BARRIER .. "; if (t == 0) FENCE", "FENCE"),
        grid = 30,
        block = 64,
      },
      {
        "a last block, with a fence and then a barrier",
        last_block("FENCE;" .. BARRIER, "FENCE"),
        grid = 30,
        block = 64,
      },
      {
        "a last block that reads with no fence",
        last_block("FENCE;" .. BARRIER, "NONE"),
        "needs a fence",
        grid = 3,
        block = 64,
      },
      { "a last block, with no barrier", last_block("FENCE", "FENCE"), RACE, grid = 30, block = 64 },
      { "a last block, with no fence", last_block(BARRIER, "FENCE"), RACE, grid = 30, block = 64 },
      {
        "heap memory that threads use in turn",
        [[for (int i = 0; i < 9; i++) { volatile int *p = (int *)malloc(1 << 20);
        ((int *)p)[0] = b + i; a[b] = *p; free((void *)p); }]],
        grid = 3,
      },
      {
        "a C++ kernel by its name as written, with both threads and both lines",
        [=[ctx:compile([[namespace demo { template <class T> __global__ void flip(T *a) { __shared__ T tile[64];
        tile[threadIdx.y * 32 + threadIdx.x] = 1;
        a[0] = tile[threadIdx.y ? 5 : threadIdx.x] * 0 + tile[threadIdx.y * 31 + threadIdx.x];
      } }]], { name = "flip.cu" }):kernel("demo::flip<int>"):launch({ block = { 32, 2 } }, ctx:alloc("i32", 1))]=],
        "at offset 124 of 'tile' in shared memory",
        "the write by block (0, 0, 0), thread (31, 0, 0), at ",
        "flip.cu:2 (PTX line",
        "this read; kernel 'demo::flip', block (0, 0, 0), thread (0, 1, 0), at ",
        "flip.cu:3 (PTX line",
        lua = true,
      },
      {
        "a Lua kernel, with both lines",
        [[gpu.kernel(function(a)
          a[gpu.thread_idx()] = 1
          a[2 + gpu.thread_idx()] = a[1 - gpu.thread_idx()]
        end):launch({ block = 2 }, ctx:alloc("i32", 4))]],
        "thread (1, 0, 0), at case.lua:2 ",
        "thread (0, 0, 0), at case.lua:3 ",
        lua = true,
      },
      {
        "a PTX kernel, with both lines",
        [=[ctx:load_module([[.version 7.0 .target sm_75 .address_size 64 .shared .u32 x; .entry k() { .reg .u32 r;
        ld.shared.u32 r, [x];
        st.shared.u32 [x], 1; }]]):kernel("k"):launch { block = 2 }]=],
        "at PTX line 2 and this write",
        "at PTX line 3",
        lua = true,
      },
    })
  end
)
