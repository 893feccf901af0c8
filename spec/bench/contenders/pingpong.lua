-- pingpong.c's job, with cuda.mpi. The first argument is the library that has the clock.
local now = assert(package.loadlib(arg[1], "luaopen_clock"))()
local world = require("cuda.mpi").world()
local ctx <close> = require("cuda").context()
local rank, peer = world.rank, 1 - world.rank

for i = 2, #arg, 2 do
  local data, count, best = ctx:alloc("u8", math.tointeger(tonumber(arg[i]))):fill(1), tonumber(arg[i + 1]), math.huge
  for _ = 1, 5 do
    world:barrier()
    local start = now()
    for step = 0, 2 * count - 1 do
      if step % 2 == rank then
        world:send(data, peer)
      else
        world:receive(data, peer)
      end
    end
    best = math.min(best, (now() - start) / (2 * count))
  end
  if rank == 0 then print(best) end
end
