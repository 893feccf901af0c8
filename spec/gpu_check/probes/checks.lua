-- What happens when threads of a Lua kernel fail a check, and so end early.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local probe = require "spec.gpu_check.probes.probe"

local parts = {}

local BLOCK, OUTSIDE = 128, 1000

-- Half the lanes of three warps fail, and all of the fourth. Lanes 2n and 2n + 1 share their fate.
local function fails(lane) return lane % 4 >= 2 or lane >= 96 end

local function some_lanes_fail(label, exchange)
  local ctx <close> = cuda.context()
  local out, zeros = ctx:alloc("i32", BLOCK):fill(-1), ctx:alloc("i32", BLOCK):fill(0)
  local kernel = gpu.kernel(function(dst, src)
    local lane = gpu.thread_idx()
    dst[lane] = exchange(lane, lane + src[fails(lane) and OUTSIDE or lane])
  end)
  kernel:launch({ grid = 1, block = BLOCK }, out, zeros)
  local outcome = probe.outcome(ctx.synchronize, ctx)
  probe.behaviour(label .. ": the kernel ends, and the wait gives", outcome)
  local wrong = 0
  for i, value in ipairs(out:totable()) do
    if value ~= (fails(i - 1) and -1 or (i - 1) ~ 1) then wrong = wrong + 1 end
  end
  probe.behaviour(label .. ": lanes with a wrong result", wrong)
  assert(outcome == "invalid_value" and wrong == 0, "a failed check must be reported, and stop only its own thread")
end

function parts.barrier()
  some_lanes_fail("barrier", function(lane, value)
    local shared = gpu.shared("i32", BLOCK)
    shared[lane] = value
    gpu.sync_threads()
    return shared[lane ~ 1]
  end)
end

function parts.shuffle()
  some_lanes_fail("shuffle", function(_, value) return gpu.shuffle_xor(value, 1) end)
end

function parts.all_at_once()
  local ctx <close> = cuda.context()
  local threads = probe.size.threads
  local data = ctx:alloc("i32", threads)
  local launch = gpu.kernel(function(dst, offset) dst[gpu.index() + offset] = 1 end):bind { threads = threads }
  local outcome
  local function run(offset)
    launch(data, offset)
    outcome = probe.outcome(ctx.synchronize, ctx)
  end
  run(0) -- compiles
  probe.figure("no thread fails", "%.3f ms for %d", probe.time(run, 0) * 1e3, threads)
  probe.figure("every thread fails", "%.3f ms for %d", probe.time(run, threads) * 1e3, threads)
  probe.behaviour("the wait gives", outcome)
  assert(outcome == "invalid_value", "a failed check must be reported")
end

return parts
