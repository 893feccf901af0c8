-- Which calls work while a blocking stream is capturing, and whether the capture survives them.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local probe = require "spec.gpu_check.probes.probe"

local parts = {}

local TEXT = "abcd"

-- `prepare(ctx, out)` gives the action. One that `queues` work must leave TEXT in `out` when the graph runs.
local function inside_capture(label, queues, prepare)
  local ctx <close> = cuda.context()
  local stream, out, mark = ctx:stream(), ctx:alloc("u8", #TEXT):fill(0), ctx:alloc("u8", 1):fill(0)
  local action, outcome, graph = prepare(ctx, out), nil, nil
  ctx:synchronize()
  local captured = probe.outcome(function()
    graph = stream:capture(function()
      mark:fill(1, { stream = stream })
      outcome = probe.outcome(action, stream)
    end)
  end)
  probe.behaviour(label, outcome)
  probe.behaviour(label .. ": the capture", captured)
  if not graph then return end
  out:fill(0)
  graph:launch(stream)
  stream:synchronize()
  local right = mark:get(0) == 1 and (not queues or outcome ~= "success" or out:read() == TEXT)
  probe.behaviour(label .. ": the graph's result", right and "right" or "wrong")
  assert(right, "a graph must do what was captured without error")
end

function parts.launch()
  inside_capture("a Lua kernel's first launch", true, function(_, out)
    local first = TEXT:byte()
    local kernel = gpu.kernel(function(dst) dst[gpu.index()] = first + gpu.index() end)
    return function(stream) kernel:launch({ grid = 1, block = #TEXT, stream = stream }, out) end
  end)
end

function parts.array()
  inside_capture("alloc_array", false, function(ctx)
    return function() ctx:alloc_array("f32", 64, 64) end
  end)
end

function parts.texture()
  inside_capture("texture", false, function(ctx)
    local image = ctx:alloc_pitch("f32", 64, 64):fill(0)
    return function() ctx:texture(image) end
  end)
end

function parts.write()
  inside_capture("write of a string", true, function(_, out)
    return function(stream) out:write(TEXT, { stream = stream }) end
  end)
end

function parts.copy()
  local other <close> = cuda.context()
  local src = other:alloc("u8", #TEXT):write(TEXT)
  other:synchronize()
  inside_capture("a copy between contexts", true, function(_, out)
    return function(stream) cuda.copy(out, src, { stream = stream }) end
  end)
end

return parts
