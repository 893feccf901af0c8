-- Runs scripts behind a spy driver that can keep a stream busy, and tells which of their driver calls wait.
local spy = require "spec.support.spy"

local watched = {}

-- Queries of a stream of high priority, and of the last event recorded in it, always answer not_ready.
local STALLING = [[
CUresult spied_create(CUstream *stream, unsigned flags, int priority), spied_query(CUstream stream);
CUresult spied_record(CUevent event, CUstream stream), spied_query_event(CUevent event);
static CUstream stalled;
static CUevent stalled_event;
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  CUresult result = spied_create(stream, flags, priority);
  if (priority < 0) stalled = *stream;
  return result;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (stalled && stream == stalled) stalled_event = event;
  else if (event == stalled_event) stalled_event = NULL;
  return spied_record(event, stream);
}
CUresult cuStreamQuery(CUstream stream) {
  return stalled && stream == stalled ? CUDA_ERROR_NOT_READY : spied_query(stream);
}
CUresult cuEventQuery(CUevent event) {
  return event == stalled_event ? CUDA_ERROR_NOT_READY : spied_query_event(event);
}
]]

local PRELUDE = [[
local gpu = require "cuda.gpu"
local ctx = cuda.context()
local PTX = ".version 7.0 .target sm_52 .address_size 64 .visible .entry k(.param .u64 a, .param .u64 b) { ret; }"

-- The driver calls that `fn` makes, less the pushes and pops, if `wanted` accepts their names.
local function calls(fn, wanted)
  spy.calls()
  fn()
  local names = {}
  for _, name in ipairs(spy.calls()) do
    if not name:find "^cuCtxP%a+Current$" and (not wanted or wanted(name)) then names[#names + 1] = name end
  end
  return table.concat(names, " ")
end

local function can_block(name)
  if name:find "Async$" then return false end
  for pattern in ("Synchronize$ ^cuMemcpy ^cuMemAlloc ^cuMemHostAlloc ^cuMemFree ^cuArray.*Create ^cuArrayDestroy "
    .. "^cuModuleLoad ^cuModuleUnload ^cuCtxDestroy ^cuDevicePrimaryCtxRelease ^cuMemPoolTrimTo"):gmatch "%S+" do
    if name:find(pattern) then return true end
  end
end

local function blocking(fn) return calls(fn, can_block) end

local function waits(fn)
  return calls(fn, function(name) return name == "cuStreamWaitEvent" or can_block(name) end)
end

-- A stream that looks busy for ever, and its buffer.
local function busy_stream()
  local stream = ctx:stream { non_blocking = true, priority = -1 }
  return stream, ctx:alloc("u8", 1):fill(0, { stream = stream })
end
]]

local library

--- The stdout of source that has the locals of the prelude above.
function watched.output(source, env)
  library = library
    or spy.library {
      source = STALLING,
      shared = "stalling",
      export = {
        cuStreamCreateWithPriority = "spied_create",
        cuStreamQuery = "spied_query",
        cuEventRecord = "spied_record",
        cuEventQuery = "spied_query_event",
      },
    }
  return spy.output(PRELUDE .. source, { library = library, env = env })
end

return watched
