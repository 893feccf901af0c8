-- Solves Poisson's equation on a square by conjugate gradients. An iteration keeps its scalars on the device, so it is
-- captured once as a graph, and Lua waits only to test for convergence.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()

local function stencil(x, y, u)
  local function at(dx, dy) return gpu.at(u, x + dx, y + dy, "zero") end
  return 4 * at(0, 0) - at(-1, 0) - at(1, 0) - at(0, -1) - at(0, 1)
end
local function laplacian(u) return gpu.generate(stencil, u:like(), u) end
local function dot(a, b) return a:dot(b, { out = ctx:alloc("f64", 1) }) end

local charge = ctx:alloc("f64", 24, 24):fill_random { seed = 1 }
local potential, residual, direction = charge:like():fill(0), charge:clone(), charge:clone()
local iteration = ctx:capture(function()
  local product, before = laplacian(direction), dot(residual, residual)
  local step = before / dot(direction, product)
  cuda.copy(potential, potential + step * direction)
  cuda.copy(residual, residual - step * product)
  cuda.copy(direction, residual + dot(residual, residual) / before * direction)
end)

local iterations = 0
while residual:dot(residual) > 1e-16 and iterations < 1000 do
  iteration:launch()
  iterations = iterations + 1
end

print(("%d iterations, mean potential %.7f, greatest %.7f"):format(iterations, potential:mean(), potential:max()))
assert(laplacian(potential):allclose(charge, { rtol = 0, atol = 1e-8 }))
