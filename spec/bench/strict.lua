-- Measures what LUACUDA_CPU_CHECK=strict costs in time and in touched memory. `make bench-strict` runs it.
local process = require "spec.support.process"

local TARGET = 10
local QUICK = arg[1] == "quick"

local function measure(name, checks)
  local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_THREADS = 1, LUACUDA_CPU_CHECK = checks }
  local result = process.script("spec/bench/strict_cases.lua", { args = { name, QUICK and 64 or 1024 }, env = env })
  local seconds, bytes = process.succeeded(result):match "(%S+)\t(%S+)"
  return { seconds = math.max(tonumber(seconds), 1e-6), bytes = math.max(tonumber(bytes), 1) }
end

local function least(a, b)
  return a and { seconds = math.min(a.seconds, b.seconds), bytes = math.min(a.bytes, b.bytes) } or b
end

for name in (QUICK and "tiled" or arg[1] or "saxpy matmul tiled reduce transpose histogram blur rgb"):gmatch "%S+" do
  local off, on
  for _ = 1, QUICK and 1 or 3 do
    off, on = least(off, measure(name, false)), least(on, measure(name, "strict"))
  end
  local time, memory = on.seconds / off.seconds, on.bytes / off.bytes
  local verdict = (time > TARGET or memory > TARGET) and ", a MISS" or ""
  local line = "%-9s %6.1f ms and %5.1f MB when off; strict takes %4.1fx the time and %4.1fx the memory (target %d%s)"
  print(line:format(name, off.seconds * 1e3, off.bytes / 1e6, time, memory, TARGET, verdict))
end
