-- Lets heat spread over a plate whose rows the ranks share: mpiexec -n 4 lua5.4 heat.lua [OUTPUT.npy [STEPS]].
--
-- Each rank keeps one extra row above and below its own, the halo, and swaps those with its neighbours at each step.
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"
local world = require("cuda.mpi").world()

local WIDTH, HEIGHT, RATE = 96, 67, 0.2
local output, steps = arg[1] or "heat.npy", math.tointeger(tonumber(arg[2] or "100"))

local ignite = gpu.kernel(function(strip, first_row)
  local x, y = gpu.index()
  if x >= strip.width or y >= strip.height then return end
  local dx, dy = x - WIDTH // 3, first_row + y - HEIGHT // 2
  strip[y][x] = math.exp(gpu.f32(dx * dx + dy * dy) / -200)
end)

-- Row 0 and the last row of `before` are the halo.
local diffuse = gpu.kernel(function(after, before)
  local x, y = gpu.index()
  if x >= after.width or y >= after.height then return end
  local row = before[y + 1]
  local around = row[math.max(x - 1, 0)] + row[math.min(x + 1, WIDTH - 1)] + before[y][x] + before[y + 2][x]
  after[y][x] = row[x] + RATE * (around - 4 * row[x])
end)

local ctx <close> = cuda.context { device = world.local_rank % #cuda.devices() }
local first = HEIGHT * world.rank // world.size
local rows = HEIGHT * (world.rank + 1) // world.size - first
local above = world.rank > 0 and world.rank - 1 or nil
local below = world.rank < world.size - 1 and world.rank + 1 or nil

local function new_strip()
  local all = ctx:alloc_pitch("f32", WIDTH, rows + 2)
  return { all = all, own = all:view(0, 1, WIDTH, rows), top = all:slice(1), bottom = all:slice(rows) }
end

local strip, spare, everywhere = new_strip(), new_strip(), { threads = { WIDTH, rows } }
ignite:launch(everywhere, strip.own, first)
for _ = 1, steps do
  local upper, lower = strip.all:slice(0), strip.all:slice(rows + 1)
  world:exchange(strip.top, above, lower, below)
  world:exchange(strip.bottom, below, upper, above)
  if not above then cuda.copy(upper, strip.top) end -- no heat crosses an edge
  if not below then cuda.copy(lower, strip.bottom) end
  diffuse:launch(everywhere, spare.own, strip.all)
  strip, spare = spare, strip
end

local plate = world:gather(world.rank == 0 and ctx:alloc("f32", WIDTH, HEIGHT) or nil, strip.own, 0)
if plate then
  file.save(plate, output)
  print(("heat: %d steps on %d ranks of %s; wrote %s"):format(steps, world.size, world.library, output))
end
