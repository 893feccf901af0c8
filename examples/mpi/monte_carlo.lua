-- Estimates pi from random points: mpiexec -n 4 lua5.4 monte_carlo.lua [POINTS].
--
-- A point depends only on its number, and the count is an integer, so any number of ranks gives the same result.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local world = require("cuda.mpi").world()

local SEED, THREADS = 2026, 4096
local points = math.tointeger(tonumber(arg[1] or "1000000"))

local count_hits = gpu.kernel(function(total, first, last)
  local hits = 0
  for i = first + gpu.index(), last, THREADS do
    local x, y = gpu.random(SEED, i, 1), gpu.random(SEED, i, 2)
    if x * x + y * y < 1 then hits = hits + 1 end
  end
  gpu.atomic_add(total, 0, hits)
end)

local ctx <close> = cuda.context { device = world.local_rank % #cuda.devices() }
local total = ctx:alloc("i64", 1):fill(0)
local first, last = points * world.rank // world.size, points * (world.rank + 1) // world.size - 1
count_hits:launch({ grid = THREADS // 256, block = 256 }, total, first, last)

local hits = world:allreduce(total, "sum"):get(0)
if world.rank == 0 then print(("pi is about %.6f (%d hits of %d)"):format(4 * hits / points, hits, points)) end
