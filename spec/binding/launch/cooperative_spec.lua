local cuda = require "cuda"
local gpu = require "cuda.gpu"
local images = require "spec.support.images"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

-- In each step, every element takes the value of the next one, plus one.
local function rotate(data, steps)
  local i = gpu.index()
  if i >= data.width then return end
  for _ = 1, steps do
    local next = data[(i + 1) % data.width]
    gpu.sync_grid()
    data[i] = next + 1
    gpu.sync_grid()
  end
end

local function rotated(count, steps)
  local list = {}
  for i = 0, count - 1 do
    list[i + 1] = 10 * ((i + steps) % count) + steps
  end
  return list
end

describe("a cooperative launch", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() pcall(ctx.close, ctx) end)

  local function numbers(count) return ctx:alloc("i32", count):write(rotated(count, 0)) end

  it("lets CUDA C synchronize its grid, when launched, bound or replayed", function()
    needs.libcudacxx()
    local kernel = ctx
      :compile([[#include <cooperative_groups.h>
        __global__ void k(char steps, int *data, double one) {
          auto grid = cooperative_groups::this_grid();
          for (int i = grid.thread_rank(); steps--;) {
            int next = data[(i + 1) % grid.size()];
            grid.sync();
            data[i] = next + one;
            grid.sync();
          }
        }]])
      :kernel("k")
    local data, options = numbers(6 * 40), { grid = { 3, 2 }, block = 40, cooperative = true }
    kernel:launch(options, 3, data, 1)
    kernel:bind(options)(2, data, 1)
    local graph = ctx:capture(function() kernel:launch(options, 1, data, 1) end)
    graph:launch()
    graph:launch()
    assert.same(rotated(6 * 40, 7), data:totable())
  end)

  it("needs no option for gpu.sync_grid, which does not wait for threads that have returned", function()
    local kernel, data = gpu.kernel(rotate), numbers(150)
    kernel:launch({ grid = 7, block = 48 }, data, 3)
    kernel:bind { threads = 150 }(data, 2)
    local graph = ctx:capture(function() kernel:launch({ grid = 15, block = 10 }, data, 1) end)
    graph:launch()
    graph:launch()
    assert.same(rotated(150, 7), data:totable())
  end)

  it("keeps two streams' launches of one Lua kernel apart", function()
    local kernel, buffers = gpu.kernel(rotate, { unchecked = true }), { numbers(100), numbers(100) }
    for _, data in ipairs(buffers) do
      kernel:launch({ grid = 4, block = 32, stream = ctx:stream() }, data, 20)
    end
    assert.same({ rotated(100, 20), rotated(100, 20) }, { buffers[1]:totable(), buffers[2]:totable() })
  end)

  it("reports a failed check in one thread or a whole block, and then runs again", function()
    local kernel = gpu.kernel(function(data, first, last)
      local i = gpu.index()
      gpu.sync_grid()
      data[i >= first and i <= last and -1 or i] = i
      gpu.sync_grid()
      if i == 100 then data[0] = data[127] end
    end)
    for _, failing in ipairs { { 0, 0 }, { 32, 63 }, { 0, 127 } } do
      kernel:launch({ grid = 4, block = 32 }, numbers(128), table.unpack(failing))
      raises.text("index -1 is out of bounds", function() ctx:synchronize() end)
    end
    local data = numbers(128)
    kernel:launch({ grid = 4, block = 32 }, data, 1, 0)
    assert.equal(127, data:get(0))
  end)

  it("takes the grid that occupancy gives", function()
    needs.no_stand_in "it reports more multiprocessors than the CPU driver behind it has"
    local kernel, data = gpu.kernel(rotate), numbers(100)
    local block, grid = kernel:occupancy(0, data, 1)
    kernel:launch({ grid = grid, block = block }, data, 1)
    assert.same(rotated(100, 1), data:totable())
  end)

  it("refuses a larger grid with that size", function()
    local kernel, data = gpu.kernel(rotate), numbers(100)
    local block, grid = kernel:occupancy(0, data, 1)
    local message = ("at most %d blocks of %d on this device, which is %d threads"):format(grid, block, grid * block)
    raises.text(message, function() kernel:launch({ grid = grid + 1, block = block }, data, 1) end)
    local plain = ctx:load_module(images.ptx ".visible .entry k() { ret; }"):kernel("k")
    plain:launch { block = 1, cooperative = true }
    local _, refusal = pcall(plain.bind, plain, { grid = { 0x7fffffff, 65535, 65535 }, cooperative = true })
    assert.equal("cooperative_launch_too_large", refusal.name)
    raises.text("cooperative must be", function() plain:launch { block = 1, cooperative = 1 } end)
    raises.argument("cannot be cooperative", require("cuda.legacy").launch, plain, { block = 1, cooperative = true })
  end)

  it("has PTX that NVIDIA's assembler accepts", function()
    local path = scratch.file("k.ptx", gpu.kernel(rotate):ptx(numbers(1), 1))
    assert.equal("", process.output { needs.ptxas(), "-arch=sm_90", "-o", path .. ".cubin", path })
  end)

  for _, threads in ipairs { 1, 3 } do
    it(("runs 16 blocks on each of %d host threads, and ends at a fault in one"):format(threads), function()
      local script = [[
        local gpu, ctx = require "cuda.gpu", require("cuda").context()
        local data, blocks = ctx:alloc("i32", 2):fill(0), tonumber(arg[1])
        local kernel = gpu.kernel(function(data, at)
          gpu.atomic_add(data, gpu.index() == 40 and at or 0, 1)
          gpu.sync_grid()
          gpu.atomic_add(data, 1, data[0])
        end, { unchecked = true })
        kernel:launch({ grid = blocks, block = 8 }, data, 0)
        io.write(data:get(1), " ")
        kernel:launch({ grid = blocks, block = 8 }, data, 2)
        io.write(select(2, pcall(ctx.synchronize, ctx)).name)
        pcall(ctx.close, ctx)]]
      local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_THREADS = tostring(threads) }
      local output = process.lua_output(script, { env = env, args = { 16 * threads }, timeout = 60 })
      assert.equal(("%d illegal_address"):format((128 * threads) ^ 2), output)
    end)
  end
end)
