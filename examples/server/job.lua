-- The script that server.lua runs for each "run" request. Edit it while the server runs.
local gpu = require "cuda.gpu"

-- How many steps the Collatz sequence takes from each start. Begin at 0 in place of 1, and it never ends.
local count_steps = gpu.kernel(function(steps)
  local x = gpu.index()
  if x >= steps.width then return end
  local n, count = x + 1, 0
  while n ~= 1 do
    n, count = n % 2 == 0 and n // 2 or 3 * n + 1, count + 1
  end
  steps[x] = count
end)

---@param ctx cuda.Context
---@param stream cuda.Stream
---@return string answer
return function(ctx, stream)
  local steps = ctx:alloc("i32", 100, { stream = stream })
  count_steps:launch({ threads = steps.width, stream = stream }, steps)
  stream:await()
  return ("at most %d steps"):format(math.max(table.unpack(steps:totable())))
end
