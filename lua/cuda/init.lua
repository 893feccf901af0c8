--- The module "cuda". Requiring it does not load the driver.
local core = require "cuda.core"

-- An install replaces this argument with its text, so that the installed files refuse another release's C module.
core.mark_library(core.version)
core.set_require(require) -- a host may take the global away once it has loaded us

---@class cuda
local cuda = {
  version = core.version,

  load = core.load,
  available = core.available,
  device = core.device,
  devices = core.devices,

  Result = core.Result,
  MemoryType = core.MemoryType,
  is_error = core.is_error,
  raise = core.raise,
  describe_result = core.describe_result,
  type = core.type,

  context = core.context,
  primary_context = core.primary_context,
  current_context = core.current_context,

  source = core.source,

  copy = core.copy,
  memcpy2d = core.memcpy2d,
  delete_dlpack = core.delete_dlpack,

  elapsed = core.elapsed,
  poll = core.poll,
  pollfd = core.pollfd,
  set_waiter = core.set_waiter,
  range = core.range,
}

return cuda
