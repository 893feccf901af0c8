-- Which calls wait for a kernel that has nothing to do with them.
local cuda = require "cuda"
local probe = require "spec.gpu_check.probes.probe"
local ptx = require "spec.gpu_check.probes.ptx"

local parts = {}

local SMALL, LARGE = 512, 64 << 20

-- Gives a function that times a call while a kernel runs, and one that queues such a kernel in any stream.
local function watch(ctx)
  local kernel, busy = ctx:load_module(ptx.SPIN):kernel "spin", ctx:stream()
  local function spin(stream, seconds) kernel:launch({ grid = 1, stream = stream }, math.floor(seconds * 1e9)) end
  spin(busy, 0) -- a driver may load a kernel only when it is first launched
  local function measure(label, fn, ...)
    ctx:synchronize()
    spin(busy, probe.size.busy_seconds)
    local call = probe.time(fn, ...)
    local rest = probe.time(busy.synchronize, busy)
    probe.behaviour(
      label,
      call > rest and "waits" or "no wait",
      ("(%.3f ms of %.0f)"):format(call * 1e3, (call + rest) * 1e3)
    )
  end
  return measure, spin
end

function parts.binding()
  local ctx <close> = cuda.context()
  local measure, spin = watch(ctx)
  local stream = ctx:stream()
  local garbage = { ctx:alloc("u8", LARGE), ctx:alloc_host("u8", SMALL) }
  measure("collecting garbage in use, then query", function()
    spin(stream, probe.size.busy_seconds / 20) -- so that the collector finds the buffers still in use
    cuda.copy(garbage[1]:view(0, SMALL), garbage[2], { stream = stream })
    garbage = nil
    collectgarbage()
    collectgarbage() -- the first pass finalized only the view
    repeat
    until stream:query()
  end)
  for _, size in ipairs { SMALL, LARGE } do
    local buffer = ctx:alloc("u8", size):fill(0)
    measure(("closing a buffer of %d bytes"):format(size), buffer.close, buffer)
  end
  local module
  measure("load_module", function() module = ctx:load_module(ptx.COUNT) end)
  module:kernel("count"):launch({ grid = 1 }, ctx:alloc("u32", 1):fill(0))
  measure("closing a module", module.close, module)
  measure("alloc_host of 1 MiB", ctx.alloc_host, ctx, "u8", 1 << 20)
end

-- The binding defers some of these calls, so only the driver can say whether that is needed.
function parts.driver()
  local ctx <close> = cuda.context()
  local measure = watch(ctx)
  local _ <close> = ctx:push()
  for _, pair in ipairs {
    { "cuMemAlloc", "cuMemFree", SMALL },
    { "cuMemAlloc", "cuMemFree", LARGE },
    { "cuMemAllocHost", "cuMemFreeHost", 1 << 20 },
    { "cuModuleLoadData", "cuModuleUnload", ptx.EMPTY },
  } do
    local acquire, release, what = table.unpack(pair)
    local suffix, thing = math.type(what) and (" of %d bytes"):format(what) or "", nil
    measure(acquire .. suffix, function() thing = probe.raw.acquire(acquire, what) end)
    measure(release .. suffix, function() assert(probe.raw.release(release, thing) == 0, release .. " failed") end)
  end
end

return parts
