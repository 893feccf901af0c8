-- The variants for grids past 2^30 threads. Launching that many takes the CPU driver too long, so most of these specs
-- run a few blocks of such a variant, whose PTX is changed to see them as the last of a huge grid.
local device = require "spec.cuda.gpu.device"
local compile = require "cuda.gpu.compile"
local core = require "cuda.core"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local rehearsal = require "spec.gpu_check.rehearsal"

local BLOCKS, BLOCK = 2, 1024

local function at_end_of_grid(fn, blocks_before, checked)
  return core.lua_kernel(fn, function(subject, arguments)
    local guard = core.upvalue_guard(subject)
    local name, ptx, parameters = compile { guard = guard, arguments = arguments, checked = checked, wide = true }
    local shifted = ptx:gsub("mov%.u32 (%%r%d+), %%n?ctaid%.x;", "%0\n  add.u32 %1, %1, " .. blocks_before .. ";")
    return guard, name, shifted, parameters
  end)
end

describe("a Lua kernel in a grid past 2^30 threads", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function facts(i, by_hand, total) return i, by_hand, total - i, i // 3 + i % 7 + (i < total - 5 and 1 or 0) end

  for _, before in ipairs { (1 << 20) - 1, (1 << 21) - 1, (1 << 22) - 1, 0x7fffffff - BLOCKS } do
    it(("has exact indices after %d blocks"):format(before), function()
      local out, first, wanted = ctx:alloc("i64x4", BLOCKS * BLOCK), before * BLOCK, {}
      for i = first, first + out.width - 1 do
        table.move({ facts(i, i, first + out.width) }, 1, 4, #wanted + 1, wanted)
      end
      local function record(results, start)
        local i, size = gpu.index(), gpu.block_dim()
        results[i - start] = { facts(i, gpu.block_idx() * size + gpu.thread_idx(), gpu.grid_dim() * size) }
      end
      for _, checked in ipairs { true, false } do
        at_end_of_grid(record, before, checked):launch({ grid = BLOCKS, block = BLOCK }, out:fill(0), first)
        assert.is_true(table.concat(wanted, " ") == table.concat(out:totable(), " "))
      end
    end)
  end

  it("does not take an index past 2^32 for a small one", function()
    local out = ctx:alloc("u8", BLOCK):fill(0)
    local kernel = at_end_of_grid(function(data) data[gpu.index()] = 1 end, 1 << 22, true)
    kernel:launch({ block = 1024 }, out)
    assert.matches("index 42949%d%d%d%d%d is out of bounds", select(2, pcall(out.read, out)).message)
    assert.equal(("\0"):rep(BLOCK), out:read())
  end)

  it("runs in full on a GPU", function()
    local last = ctx:alloc("i64", 1):fill(0)
    local kernel = gpu.kernel(function(cell)
      if gpu.thread_idx() == 255 then gpu.atomic_max(cell, 0, (gpu.index())) end
    end)
    kernel:launch({ threads = 512, block = 256 }, last)
    assert.equal(511, last:get(0))
    if rehearsal(ctx.device) then pending("2^32 threads need a GPU") end
    kernel:launch({ threads = (1 << 32) + 256, block = 256 }, last)
    assert.equal((1 << 32) + 255, last:get(0))
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
