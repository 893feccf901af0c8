-- Puts spec files in order, longest first, so that no core is left waiting for one long file at the end.
local order = {}

-- Rough seconds, for a build in which these have not run yet.
local ESTIMATES = {
  ["spec/bench/gpu_spec.lua"] = 15,
  ["spec/cpu/engine/settings_spec.lua"] = 10,
  ["spec/cuda/compile_cache_spec.lua"] = 13,
  ["spec/cuda/file/init_spec.lua"] = 12,
  ["spec/cuda/file/netpbm_spec.lua"] = 7,
  ["spec/cuda/locale_spec.lua"] = 13,
  ["spec/binding/embed/dlpack_reuse_spec.lua"] = 5,
  ["spec/binding/embed/threads_spec.lua"] = 10,
  ["spec/examples/cuda_c_spec.lua"] = 8,
  ["spec/cuda/gpu/differential_spec.lua"] = 24,
  ["spec/gpu_check/probes/probes_spec.lua"] = 11,
  ["spec/robustness/surface_spec.lua"] = 15,
}

--- The seconds that each file took when it last ran, from the record at `path`.
function order.load(path)
  local seconds = {}
  local file <close> = io.open(path)
  for time, name in (file and file:read("a") or ""):gmatch("([%d.]+) ([^\n]+)\n") do
    seconds[name] = tonumber(time)
  end
  return seconds
end

function order.save(path, seconds)
  local file <close> = assert(io.open(path, "w"))
  for name, time in pairs(seconds) do
    file:write(("%.2f %s\n"):format(time, name))
  end
end

function order.sort(files, seconds)
  local function length(name) return seconds[name] or ESTIMATES[name] or 1 end
  table.sort(files, function(a, b)
    if length(a) ~= length(b) then return length(a) > length(b) end
    return a < b
  end)
end

return order
