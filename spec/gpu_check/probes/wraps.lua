-- What `wrap` and a launch make of memory that belongs to another context, or to two allocations.
local cuda = require "cuda"
local probe = require "spec.gpu_check.probes.probe"
local ptx = require "spec.gpu_check.probes.ptx"

local parts = {}

local INITIAL, THREADS = 7, 32

-- `address` holds INITIAL as an i32, in the primary context. With none, such memory is allocated here.
local function use_from_created_context(label, address)
  local primary <close> = cuda.primary_context()
  local owner = not address and primary:alloc("i32", 1):fill(INITIAL) or nil
  address = address or owner.address
  local seen = primary:wrap(address, "i32", 1, { owner = owner })
  assert(seen:get(0) == INITIAL, "a wrap in the primary context must read the owner's value")
  local function launch(where, ctx, target)
    local before = seen:get(0)
    local outcome = probe.outcome(function()
      ctx:load_module(ptx.COUNT):kernel("count"):launch({ block = THREADS }, target)
      ctx:synchronize()
    end)
    if outcome == "success" and seen:get(0) ~= before + THREADS then outcome = "success, but the result is wrong" end
    probe.behaviour(("%s: launch %s"):format(label, where), outcome)
  end
  launch("in the primary context", primary, seen)
  local created <close> = cuda.context()
  local wrapped
  local outcome = probe.outcome(function() wrapped = created:wrap(address, "i32", 1) end)
  probe.behaviour(label .. ": wrap in a created context", outcome)
  launch("there (by address if refused)", created, wrapped or address) -- last, since it may fault
end

function parts.primary() use_from_created_context "primary memory" end

--- Runs inside Python; see pytorch.py.
function parts.pytorch(address) use_from_created_context("tensor in Python", tonumber(address)) end

function parts.neighbours()
  local ctx <close> = cuda.context()
  local SIZE <const> = 512
  local addresses = {}
  do
    local _ <close> = ctx:push()
    for i = 1, 64 do
      addresses[i] = probe.raw.acquire("cuMemAlloc", SIZE)
    end
  end
  table.sort(addresses)
  local first, distance = nil, math.maxinteger
  for i = 2, #addresses do
    local step = addresses[i] - addresses[i - 1]
    if step < distance then
      first, distance = addresses[i - 1], step
    end
  end
  probe.figure("the nearest two allocations of 512 bytes", "%d bytes apart", distance)
  probe.behaviour("wrap of 1,024 bytes at the first", probe.outcome(ctx.wrap, ctx, first, "u8", 2 * SIZE))
end

return parts
