-- Measures the cases of footprint_cases.lua, each time in a new process.
local process = require "spec.support.process"

local footprint = {}

--- For each case, a list of its name and arguments, gives { seconds, bytes }: the least CPU time and the least growth
--- in peak memory of `tries` turns.
function footprint.measure(tries, ...)
  local results = {}
  for _ = 1, tries do
    for i, case in ipairs { ... } do
      local output = process.succeeded(process.script("spec/bench/footprint_cases.lua", { args = case }))
      local seconds, bytes = output:match "(%S+)\t(%S+)"
      local min = results[i] or { seconds = math.huge, bytes = math.huge }
      results[i] = { seconds = math.min(min.seconds, tonumber(seconds)), bytes = math.min(min.bytes, tonumber(bytes)) }
    end
  end
  return table.unpack(results)
end

return footprint
