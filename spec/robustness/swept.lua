-- For sweep.c: gives one part of the workload, to run in the host's context, with its modules loaded beforehand.
local name = ...

if name == "require" then
  return function() require "cuda" end
end

local cuda, workload = require "cuda", require "spec.robustness.workload"
if name == "legacy" then require "cuda.legacy" end
if name == "lua_kernels" or name == "failed_checks" then require "cuda.gpu" end

-- The compiler has a part of its own, so this one's kernels are compiled beforehand.
if name == "whole_buffers" then
  local other <close> = cuda.context()
  workload.parts[name](other)
end

return function() workload.parts[name](assert(cuda.current_context())) end
