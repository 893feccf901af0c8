-- cuda.source, and what any kernel tells of its code: kernel:ptx and kernel:resources.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local images = require "spec.support.images"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local ONE = { block = 1 }
local COUNTER = [[
__device__ int total;
extern "C" __global__ void add(int n, int *out) { *out = total += n * GAIN; }
__global__ void bump() { total++; }
template <class T> __global__ void put(T *out) { *out = GAIN; }]]

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

local function counter()
  needs.nvrtc()
  return cuda.source(COUNTER, { defines = { GAIN = 2 } })
end

describe("cuda.source", function()
  it("runs in the context of the first buffer or of the stream, with one module for each context", function()
    local source, other <close> = counter(), cuda.context()
    local add, here, there = source:kernel "add", ctx:alloc("i32", 1), other:alloc("i32", 1)
    local bound = source:kernel("add"):bind(ONE)
    add:launch(ONE, 1, here)
    bound(10, there)
    source:kernel("bump"):launch { block = 1, stream = ctx:stream() }
    bound(2, here)
    assert.same({ 7, 20 }, { here:get(0), there:get(0) })
    assert.equal(20, source:module(other):global("total", "i32"):get(0))
    assert.same({ "source", "kernel", "add" }, { cuda.type(source), cuda.type(add), add.name })
  end)

  it("keeps the options that it was given, and compiles templates", function()
    needs.nvrtc()
    local options, out = { defines = { GAIN = 5 } }, ctx:alloc("f64", 1)
    local put = cuda.source(COUNTER, options):kernel "put<double>"
    options.defines.GAIN = 6
    collectgarbage()
    put:launch(ONE, out)
    assert.equal(5, out:get(0))
  end)

  it("lets the instances that were named before its first use share variables, in any order of launches", function()
    needs.nvrtc()
    local source = cuda.source(
      COUNTER .. "template <class T> __global__ void get(T *out) { *out = total; }",
      { defines = { GAIN = 1 } }
    )
    local as_int, as_float = source:kernel "get<int>", source:kernel "get<float>"
    local int, float = ctx:alloc("i32", 1), ctx:alloc("f32", 1)
    source:kernel("add"):launch(ONE, 3, int)
    as_float:launch(ONE, float)
    as_int:launch(ONE, int:fill(0))
    assert.same({ 3, 3 }, { int:get(0), float:get(0) })
  end)

  it("raises for a wrong instance only when that one is used", function()
    local source, out = counter(), ctx:alloc("i32", 1)
    local wrong = source:kernel "put<nothing>"
    source:kernel("put<int>"):launch(ONE, out)
    assert.equal(2, out:get(0))
    raises.cuda("not_found", wrong.launch, wrong, ONE, out)
  end)

  it("keeps no context alive, and compiles again for a module that was closed", function()
    local source, seen = counter(), setmetatable({}, { __mode = "k" })
    local add, out = source:kernel "add", ctx:alloc("i32", 1)
    local function use_another()
      local other = cuda.context()
      seen[other] = true
      add:launch(ONE, 1, other:alloc("i32", 1))
      other:synchronize()
    end
    use_another()
    for _ = 1, 4 do
      collectgarbage()
    end
    assert.is_nil(next(seen))
    add:launch(ONE, 4, out)
    source:module(ctx):close()
    add:launch(ONE, 1, out)
    assert.equal(2, out:get(0))
  end)

  it("raises at the caller's line for what is wrong", function()
    raises.argument("#2 to 'source' (option 'name' must be", function() cuda.source("", { name = 1 }) end)
    raises.argument("#1 to 'source' (the source is UTF-16", function() cuda.source "\xFF\xFE" end)
    raises.argument("unknown option 'define'", cuda.source, "", { define = {} })
    local source, out = counter(), ctx:alloc("i32", 1)
    local add, bound = source:kernel "add", source:kernel("add"):bind(ONE)
    raises.text("pass a buffer, or give the `stream` option", source:kernel("bump"):bind(ONE))
    raises.argument("#2 to 'launch' (parameter 1 (i32)", function() add:launch(ONE, 0.5, out) end)
    raises.cuda("not_found", source:kernel("missing"):bind(ONE), out)
    local err = raises.cuda("invalid_source", function() cuda.source("oops"):kernel("k"):launch(ONE, out) end)
    assert.matches("source_spec.lua:%d+:", tostring(err))
    source:close()
    raises.text("closed", add.launch, add, ONE, 1, out)
    raises.text("closed", bound, 1, out)
  end)

  it("answers for the context of a buffer, or for the last one used", function()
    local source = counter()
    local add, ordinary = source:kernel "add", source:module(ctx):kernel "add"
    raises.argument("belongs to no context yet", add.attribute, add, "num_regs")
    assert.equal(ordinary:attribute "max_threads_per_block", add:attribute("max_threads_per_block", ctx:alloc("u8", 1)))
    assert.same({ ordinary:occupancy() }, { add:occupancy() })
  end)
end)

describe("kernel:ptx", function()
  it("gives PTX that loads and runs, with or without a context", function()
    local source = counter()
    for _, kernel in ipairs { source:kernel "put<int>", source:module(ctx):kernel "put<int>" } do
      local out = ctx:alloc("i32", 1)
      ctx:load_module(kernel:ptx()):kernel("put"):launch(ONE, out)
      assert.equal(2, out:get(0))
    end
  end)

  it("gives what was loaded, and refuses for linked code", function()
    assert.equal(images.saxpy, ctx:load_module(images.saxpy):kernel("saxpy"):ptx())
    local linked = ctx:link({ images.saxpy }):kernel "saxpy"
    raises.cuda("not_supported", linked.ptx, linked)
  end)
end)

describe("kernel:resources", function()
  local HEAVY = [[
    __global__ void light() {}
    extern "C" __global__ void __launch_bounds__(1024, 2) heavy(float *x, int n) {
      __shared__ float tile[__CUDA_ARCH__];
      float own[50], kept[40];
      #pragma unroll
      for (int k = 0; k < 40; k++) kept[k] = x[k];
      #pragma unroll 1
      for (int i = 0; i < n; i++) {
        own[i] = tile[i] = x[i];
        #pragma unroll
        for (int k = 0; k < 40; k++) kept[k] += kept[(k + 7) % 40] * tile[i / 2];
      }
      x[0] = kept[0] + own[n / 2];
    }]]

  local function by_ptxas(ptx, entry, arch)
    local command = { needs.ptxas(), "-v", "-arch=" .. arch, "-e", entry, "-o", scratch.path "a.cubin" }
    table.insert(command, scratch.file("a.ptx", ptx))
    local report = process.run(command).stderr
    return {
      registers = tonumber(report:match "Used (%d+) registers"),
      spills = tonumber(report:match "(%d+) bytes spill stores"),
      shared_bytes = tonumber(report:match "(%d+) bytes smem" or 0),
      local_bytes = tonumber(report:match "(%d+) bytes stack frame"),
    }
  end

  it("compiles CUDA C for that architecture, and agrees with ptxas", function()
    needs.nvrtc()
    local ptx = ctx:compile_ptx(HEAVY, { options = { "-arch=compute_90" } })
    local expected = by_ptxas(ptx, "heavy", "sm_90")
    assert.same({ true, true, 3600 }, { expected.spills > 0, expected.local_bytes >= 200, expected.shared_bytes })
    for _, owner in ipairs { ctx:compile(HEAVY, { options = { "-arch=compute_75" } }), cuda.source(HEAVY) } do
      assert.same(expected, owner:kernel("heavy"):resources { arch = "sm_90" })
      assert.equal(0, owner:kernel("light"):resources({ arch = "sm_90" }).local_bytes)
    end
    assert.is_true(counter():module(ctx):kernel("put<int>"):resources().registers > 0)
  end)

  it("agrees with ptxas for PTX and for kernels in Lua", function()
    needs.nvrtc()
    local ptx = ctx:compile_ptx(HEAVY, { options = { "-arch=compute_80", "-lineinfo" } })
    assert.same(by_ptxas(ptx, "heavy", "sm_90"), ctx:load_module(ptx):kernel("heavy"):resources { arch = "sm_90" })
    local kernel = gpu.kernel(function(x)
      local tile, own = gpu.shared("f32", 100), gpu.array("f32", 30)
      local i = gpu.index()
      tile[i], own[i] = x[i], math.sin(x[i])
      gpu.sync_threads()
      x[i] = tile[i + 1] + own[i // 2]
    end)
    local x = ctx:alloc("f32", 8)
    ptx = kernel:ptx(x)
    local expected = by_ptxas(ptx, ptx:match "%.entry ([^(%s]+)", "sm_80")
    assert.equal(400, expected.shared_bytes)
    assert.same(
      { expected, expected },
      { kernel:resources({ arch = "sm_80" }, x), kernel:resources { arch = "sm_80" } }
    )
  end)

  it("refuses an architecture that is unknown or missing", function()
    local source = counter()
    local add, missing = source:kernel "add", source:kernel "missing"
    raises.argument("sm_90", add.resources, add, { arch = "sm_90 -I/" })
    raises.argument("give an `arch`", add.resources, add)
    raises.argument("unknown option 'arc'", add.resources, add, { arc = "sm_90" })
    raises.cuda("not_found", missing.resources, missing, { arch = "sm_90" })
  end)
end)
