-- Sends more than 2 GiB from rank 0 to rank 1, and prints how much memory the staging took.
local cuda = require "cuda"
local ctx <close> = cuda.context()
local guard = ctx:push()
local world = require("cuda.mpi").world()
guard:close()

local count, step = (1 << 29) + 1000003, 1000003
local data = ctx:alloc("u32", count)
for i = 0, count - 1, step do
  data:set(i, world.rank == 0 and i or 0)
end
if world.rank == 0 then return world:send(data:set(count - 1, 7), 1) end

local function peak()
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match("VmHWM:%s*(%d+)")) << 10
end

data:fill(0):synchronize()
local before = peak()
world:receive(data, 0)
for i = 0, count - 2, step do
  assert(data:get(i) == i)
end
assert(data:get(count - 1) == 7)
print(data.size, peak() - before)
