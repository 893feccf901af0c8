-- The long form of the differential spec, which runs random Lua functions both as kernels and in the interpreter.
-- Usage: soak.lua differential SECONDS [FIRST_SEED]
assert(arg[1] == "differential", "the only job is 'differential'")
local differential = require "spec.cuda.gpu.differential.init"

local seconds, first = assert(tonumber(arg[2]), "give a time in seconds"), tonumber(arg[3]) or os.time()
local deadline, seed = os.time() + seconds, first
local counts = { agreed = 0, refused = 0, ["failed a check"] = 0, faults = 0 }

io.stdout:setvbuf "line"
while os.time() < deadline do
  local ctx <close> = require("cuda").context()
  local ok, result = pcall(differential.try, ctx, seed)
  if not ok then print(result .. "\n") end
  result = ok and result or "faults"
  counts[result], seed = counts[result] + 1, seed + 1
end

local summary =
  "differential, seeds %d to %d, %.0f s of CPU: %d agreed, %d refused, %d always failed a check, %d faults"
print(
  summary:format(first, seed - 1, os.clock(), counts.agreed, counts.refused, counts["failed a check"], counts.faults)
)
os.exit(counts.faults == 0, true)
