-- Lets a hot spot spread over a plate, and compares it with theory: heat.lua [OUTPUT.png [STEPS]].
--
-- The spot is a Gaussian, and so stays one: its heat is conserved, and its variance along each axis grows by twice the
-- diffusion rate at each step.
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"

local RATE = 0.2 -- the explicit scheme is stable up to 0.25
local FIRST_VARIANCE = 9

local output = arg[1] or (file.available "png" and "heat.png" or "heat.ppm")
local steps = math.tointeger(tonumber(arg[2] or "400"))
assert(steps and steps > 0 and steps % 8 == 0, "the steps must be a positive multiple of 8")
local side = 2 * math.ceil(6 * math.sqrt(FIRST_VARIANCE + 2 * RATE * steps)) + 1 -- the edges stay cold

---@param plate any
---@param x integer
---@param y integer
---@return integer
local function squared_radius(plate, x, y)
  local dx, dy = x - plate.width // 2, y - plate.height // 2
  return dx * dx + dy * dy
end

local ignite = gpu.kernel(function(plate)
  local x, y = gpu.index()
  if x < plate.width and y < plate.height then
    plate[y][x] = math.exp(gpu.f32(squared_radius(plate, x, y)) / (-2 * FIRST_VARIANCE))
  end
end)

local diffuse = gpu.kernel(function(after, before)
  local x, y = gpu.index()
  if x >= before.width or y >= before.height then return end
  local left, right = math.max(x - 1, 0), math.min(x + 1, before.width - 1) -- no heat crosses an edge
  local up, down = math.max(y - 1, 0), math.min(y + 1, before.height - 1)
  local around = before[y][left] + before[y][right] + before[up][x] + before[down][x]
  after[y][x] = before[y][x] + RATE * (around - 4 * before[y][x])
end)

local weigh = gpu.kernel(function(moments, plate)
  local x, y = gpu.index()
  if x < plate.width and y < plate.height then moments[y][x] = plate[y][x] * squared_radius(plate, x, y) end
end)

local function add(a, b) return a + b end

local ctx <close> = cuda.context()
local plate, spare = ctx:alloc_pitch("f32", side, side), ctx:alloc_pitch("f32", side, side)
local everywhere = { threads = { side, side } }

ignite:launch(everywhere, plate)
local first_heat = gpu.reduce(add, 0, plate)

local two_steps = ctx:capture(function()
  diffuse:launch(everywhere, spare, plate)
  diffuse:launch(everywhere, plate, spare)
end)

print(" step  variance    theory  heat kept")
for quarter = 1, 4 do
  for _ = 1, steps // 8 do
    two_steps:launch()
  end
  weigh:launch(everywhere, spare, plate)
  local step, heat = quarter * steps // 4, gpu.reduce(add, 0, plate)
  local variance, theory = gpu.reduce(add, 0, spare) / heat / 2, FIRST_VARIANCE + 2 * RATE * step
  print(("%5d %9.3f %9.3f %9.4f%%"):format(step, variance, theory, 100 * heat / first_heat))
  assert(math.abs(variance / theory - 1) < 1e-3 and math.abs(heat / first_heat - 1) < 1e-3, "this is not diffusion")
end

-- An array keeps the temperatures themselves, and PGM has no colours.
local extension = output:lower():match "%.(%a+)$"
file.save(plate, output, extension ~= "npy" and { colormap = extension == "pgm" and "gray" or "viridis" } or nil)
print(("heat: the spread agrees with theory, on %s; wrote %s"):format(ctx.device.name, output))
