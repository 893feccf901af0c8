-- Rank 1 ends in the way that arg[1] names, while the others wait for it.
local world = require("cuda.mpi").world()
local ctx <close> = require("cuda").context()
if world.rank == 1 then return arg[1] == "error" and error("rank 1 gives up") end
if arg[1] == "error" then world:receive(ctx:alloc("u8", 1), 1) end
world:barrier()
