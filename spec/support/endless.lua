-- The start of a child script that has a kernel which runs until it is told to stop.
--
-- `spin:launch({ threads = 1 }, gate, out)` loops until `gate[0]` is not 0, and then sets `out[0]` to 7. `open()` opens
-- the gate from a non-blocking stream. That races with a running kernel on purpose, so such a spec is a #mistake.
-- `fails(fn, ...)` gives the name of the error that the call raised, or "nothing".
return [[
  local cuda, gpu = require "cuda", require "cuda.gpu"
  local ctx = cuda.context { interruptible = INTERRUPTIBLE }
  local spin = gpu.kernel(function(gate, out)
    while gpu.atomic_add(gate, 0, 0) == 0 do end
    out[0] = 7
  end)
  local gate, out = ctx:alloc("i32", 1):fill(0), ctx:alloc("i32", 1):fill(0)
  local opener = ctx:stream { non_blocking = true }
  local function open() gate:fill(1, { stream = opener }) opener:synchronize() end
  local function fails(...)
    local ok, err = pcall(...)
    return ok and "nothing" or type(err) == "table" and err.name or err, err
  end
  ctx:synchronize()
]]
