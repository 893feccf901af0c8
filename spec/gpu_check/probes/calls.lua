-- Probes of single driver calls: their cost, their need of a context, deprecated ones, and occupancy.
local cuda = require "cuda"
local probe = require "spec.gpu_check.probes.probe"
local ptx = require "spec.gpu_check.probes.ptx"

local parts = {}

-- The contenders take turns, so that a clock that is still rising favours none.
function parts.push_and_pop()
  local TURNS <const> = 10
  local ctx <close> = cuda.context()
  local launch, count = ctx:load_module(ptx.EMPTY):kernel("empty"):bind { grid = 1 }, probe.size.launches // TURNS
  local function through_binding()
    for _ = 1, count do
      launch()
    end
    ctx:synchronize()
  end
  local plain, pushed, ours = 0, 0, 0
  for _ = 1, TURNS do
    ours = ours + probe.time(through_binding)
    local _ <close> = ctx:push()
    plain = plain + probe.raw.launches(ptx.EMPTY, count, false)
    pushed = pushed + probe.raw.launches(ptx.EMPTY, count, true)
  end
  local total = count * TURNS
  probe.figure("empty launch from C", "%.0f ns each of %d", plain / total * 1e9, total)
  probe.figure("the same between a push and a pop", "%.0f ns (%.2f times)", pushed / total * 1e9, pushed / plain)
  probe.figure("a bound launch from Lua", "%.0f ns (%.2f times)", ours / total * 1e9, ours / plain)
end

local function without_context(acquire, release, what)
  local ctx <close> = cuda.context()
  local guard = ctx:push()
  local thing = probe.raw.acquire(acquire, what)
  guard:close()
  assert(not cuda.current_context(), "a context is still current")
  probe.behaviour(release, probe.result(probe.raw.release(release, thing)))
end

function parts.free() without_context("cuMemAlloc", "cuMemFree", 1 << 20) end

function parts.free_host() without_context("cuMemAllocHost", "cuMemFreeHost", 1 << 20) end

function parts.unload() without_context("cuModuleLoadData", "cuModuleUnload", ptx.EMPTY) end

-- What `call(out)` leaves in a buffer of zeros, or why it failed.
local function report_output(label, ctx, count, call)
  local out = ctx:alloc("u32", count):fill(0)
  ctx:synchronize()
  local _ <close> = ctx:push()
  local outcome = probe.result(call(out.address))
  probe.behaviour(label, outcome == "success" and table.concat(out:totable(), " ") or outcome)
end

local function texref(label, from_array)
  local ctx <close> = cuda.context()
  local texels = ctx:alloc("u32", 4):write { 11, 22, 33, 44 }
  report_output(
    ("texture reference to 11 22 33 44 in %s"):format(label),
    ctx,
    4,
    function(out) return probe.raw.fetch(ptx.fetch(from_array), from_array, texels.address, out) end
  )
end

function parts.linear_texref() texref("linear memory", false) end

function parts.array_texref() texref("an array", true) end

function parts.launch_grid()
  local ctx <close> = cuda.context()
  report_output(
    "threads run by cuLaunchGrid, of 24",
    ctx,
    1,
    function(out) return probe.raw.launch_grid(ptx.COUNT, out) end
  )
end

function parts.attach()
  local ctx <close> = cuda.context()
  local _ <close> = ctx:push()
  probe.behaviour("cuCtxAttach, cuCtxDetach, then use of the context", probe.result(probe.raw.attach()))
end

-- The CPU driver has no register file, so the driver's answers are figures. Ours must be a power of two on any.
function parts.occupancy()
  local ctx <close> = cuda.context()
  local data = ctx:alloc("u32", 256):fill(0)
  for _, registers in ipairs { 32, 56, 72, 96 } do
    local source, label = ptx.heavy(registers), registers .. " registers"
    for _, limit in ipairs { 1024, 256 } do
      local _ <close> = ctx:push()
      local used, block, grid = probe.raw.occupancy(source, limit)
      probe.figure(("%s, blocks of at most %d"):format(label, limit), "%d x %d threads, %d used", grid, block, used)
    end
    ctx:load_module(source):kernel("heavy"):launch({ threads = 1024 }, data)
    local block = data:get(0)
    probe.figure(label .. ", the block for `threads`", "%d", block)
    assert(block & (block - 1) == 0, "the block that luacuda chooses must be a power of two")
  end
end

return parts
