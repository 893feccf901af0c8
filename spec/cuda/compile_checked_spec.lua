local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local ONE = { block = 1 }
local SOURCE = [[
#include <luacuda/pitched.cuh>
using luacuda::pitched;
__device__ __noinline__ int &at(pitched<int> p, long long x, int y, int z) { return p(x, y, z); }
extern "C" __global__ void call(int *done, pitched<int> p, long long x, int y, int z) { at(p, x, y, z) = 1; *done = 1; }
__global__ void brackets(pitched<int> p, int x, unsigned y) { p[y][x] = 1; }
__global__ void rows(pitched<const int> p, int y, int z, int *out) { *out = *p.row(y, z); }
__global__ void all(pitched<int> p) { p(blockIdx.x * blockDim.x + threadIdx.x) = 2; }
__global__ void as_pointer(pitched<int> p) {
  int *row = p[1];
  row[0] = 5, *(p[0] + 1) = 6, ((int2 *)p[1])[1] = make_int2(7, *p[1]), p[0][threadIdx.x] += p.contains(3, 1);
}
template <class T> __global__ void late(pitched<T> p) { p(p.width) = 0; }
__constant__ pitched<int> in_a_variable;]]

describe("a compile with checked = true", function()
  local ctx, mod, grid
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  local function start()
    needs.nvrtc()
    mod = ctx:compile(SOURCE, { checked = true, name = "grid.cu", defines = { index = 1, line = 2 } })
    grid = ctx:alloc("i32", 6, 4, 3):fill(0)
    return grid:view(1, 1, 1, 4, 2, 1)
  end

  local function failure(name, ...)
    mod:kernel(name):launch(ONE, ...)
    return raises.cuda("invalid_value", ctx.synchronize, ctx).message
  end

  it("stops a thread before it leaves a view, and names the line, the index and the extent", function()
    local view = start()
    local done = ctx:alloc("i32", 1):fill(0)
    for text, index in pairs {
      ["4 is out of bounds for parameter 2, whose width is 4"] = { 4, 0, 0 },
      ["-1 is out of bounds for parameter 2, whose width is 4"] = { -1, 0, 0 },
      ["4294967296 is out of bounds for parameter 2, whose width is 4"] = { 1 << 32, 0, 0 },
      ["2 is out of bounds for parameter 2, whose height is 2"] = { 0, 2, 0 },
      ["1 is out of bounds for parameter 2, whose depth is 1"] = { 0, 0, 1 },
    } do
      local expected = ("grid.cu:3: index %s (block 0, 0, 0; thread 0, 0, 0)"):format(text)
      assert.matches(expected, failure("call", done, view, table.unpack(index)), 1, true)
    end
    assert.matches("grid.cu:5: index 4 .*width", failure("brackets", view, 4, 0))
    assert.matches("grid.cu:5: index 2 .*height", failure("brackets", view, 0, 2))
    assert.matches("grid.cu:6: index %-1 .*parameter 1, whose depth", failure("rows", view, 0, -1, done))
    assert.matches("grid.cu:12: index 4", failure("late<int>", view))
    assert.same({ ("\0"):rep(4 * 72), 0 }, { grid:read(), done:get(0) })
    mod:kernel("call"):launch(ONE, done, view, 3, 1, 0)
    assert.same({ 1, 1 }, { grid:get(4, 2, 1), done:get(0) })
  end)

  it("gives the results and the signatures of an unchecked one", function()
    start()
    for _, module in ipairs { mod, ctx:compile(SOURCE) } do
      local image, kernel = ctx:alloc("i32", 4, 2):fill(0), module:kernel "as_pointer"
      kernel:launch(ONE, image)
      assert.same({ "pitched<i32>", { 1, 6, 0, 0, 5, 0, 7, 5 } }, { kernel.signature, image:totable() })
    end
  end)

  it("raises once for a launch, from a read that depends on it and not from another", function()
    start()
    local row, other = ctx:alloc("i32", 100), ctx:alloc("i32", 1):fill(3)
    mod:kernel("all"):launch({ grid = 8, block = 64 }, row)
    assert.equal(3, other:get(0))
    assert.matches("grid.cu:7:", raises.cuda("invalid_value", row.get, row, 0).message)
    ctx:synchronize()
    assert.equal(2, row:get(99))
  end)

  it("reports from each launch of a graph, and from a cooperative launch", function()
    start()
    local row, all = ctx:alloc("i32", 3), mod:kernel "all"
    local graph = ctx:capture(function() all:launch({ block = 4 }, row) end)
    for _ = 1, 2 do
      graph:launch()
      assert.matches("index 3 .*thread 3", raises.cuda("invalid_value", ctx.synchronize, ctx).message)
    end
    all:launch({ block = 4, cooperative = true }, row)
    raises.cuda("invalid_value", ctx.synchronize, ctx)
  end)

  it("traps on a pitched<T> that the kernel made itself #mistake", function()
    needs.nvrtc()
    local script = [[
      local ctx = require("cuda").context()
      local source = "__global__ void k(int *p, int x) { luacuda::pitched<int>{p, 8, 8, 2, 1, 1}(x) = 1; }"
      local k, data = ctx:compile(source, { checked = true }):kernel "k", ctx:alloc("i32", 8)
      for x = 1, 2 do k:launch({ block = 1 }, data, x) print((pcall(ctx.synchronize, ctx))) end]]
    assert.equal("true\nfalse\n", process.lua_output(script))
  end)

  it(
    "takes only a boolean",
    function() raises.argument("'checked' must be a boolean", ctx.compile, ctx, "", { checked = 1 }) end
  )
end)
