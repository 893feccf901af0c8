-- Moves bodies under their own gravity, and checks them against the interpreter: nbody.lua [BODIES [STEPS]].
--
-- Every body pulls on every other. The threads of a block therefore copy the bodies into shared memory one tile at a
-- time, and each body is read from device memory once for each block instead of once for each thread.
local cuda = require "cuda"
local gpu = require "cuda.gpu"

local TILE = 64
local SOFTENING = 0.05 -- keeps the force finite when two bodies meet, and makes a body's pull on itself zero
local TIME_STEP = 0.01

-- A body is {x, y, z, mass}. These two functions run both on the device and in the interpreter.

---Adds the pull of `other` on `body` to `acceleration`.
---@param acceleration number[]
---@param body number[]
---@param other number[]
local function attract(acceleration, body, other)
  local offset = { other[1] - body[1], other[2] - body[2], other[3] - body[3] }
  local inverse = gpu.rsqrt(gpu.dot(offset, offset) + SOFTENING ^ 2)
  local strength = other[4] * inverse * inverse * inverse
  for axis, distance in ipairs(offset) do
    acceleration[axis] = acceleration[axis] + strength * distance
  end
end

---Changes the velocity, and returns where the body is one step later.
---@param body number[]
---@param velocity number[]
---@param acceleration number[]
---@return number[]
local function advance(body, velocity, acceleration)
  local moved = { table.unpack(body) }
  for axis = 1, 3 do
    velocity[axis] = velocity[axis] + acceleration[axis] * TIME_STEP
    moved[axis] = body[axis] + velocity[axis] * TIME_STEP
  end
  return moved
end

local step = gpu.kernel(function(after, before, velocities)
  local tile = gpu.shared("f32x4", TILE)
  local i, thread = gpu.index(), gpu.thread_idx()
  local body, acceleration = gpu.at(before, i), { 0.0, 0.0, 0.0 }
  for first = 0, before.width - 1, TILE do
    tile[thread] = gpu.at(before, first + thread, "zero") -- beyond the last body, one with no mass
    gpu.sync_threads()
    for k = 0, TILE - 1 do
      attract(acceleration, body, tile[k])
    end
    gpu.sync_threads()
  end
  if i < before.width then -- the other threads were only needed to fill the tiles
    local velocity = velocities[i]
    after[i] = advance(body, velocity, acceleration)
    velocities[i] = velocity
  end
end)

local count, steps = math.tointeger(tonumber(arg[1] or "200")), math.tointeger(tonumber(arg[2] or "10"))
assert(count and count >= 1 and steps and steps >= 1, "the numbers of bodies and steps must be at least 1")

-- A flat cloud that turns about the z axis.
local bodies, velocities = {}, {}
for i = 1, count do
  local x, y, z = gpu.normal(1, i), gpu.normal(2, i), gpu.normal(3, i) / 8
  bodies[i], velocities[i] = { x, y, z, 1 / count }, { -y / 2, x / 2, 0.0 }
end

local ctx <close> = cuda.context()
local before, speeds = ctx:upload("f32x4", bodies), ctx:upload("f32x3", velocities)
local after = before:like()
for _ = 1, steps do
  step:launch({ threads = count, block = TILE }, after, before, speeds)
  before, after = after, before
end

for _ = 1, steps do
  local moved = {}
  for i, body in ipairs(bodies) do
    local acceleration = { 0.0, 0.0, 0.0 }
    for _, other in ipairs(bodies) do
      attract(acceleration, body, other)
    end
    moved[i] = advance(body, velocities[i], acceleration)
  end
  bodies = moved
end

-- The device computes in f32 and the interpreter in doubles, so they differ by rounding, and more so with every step.
local worst = 0.0
for i, body in ipairs(bodies) do
  for axis, got in ipairs { before:get(i - 1) } do
    local difference = math.abs(got - body[axis])
    assert(difference < 1e-6 * steps ^ 2, "a body is not where the interpreter puts it")
    worst = math.max(worst, difference)
  end
end
local summary = "nbody: after %d steps, all %d bodies are within %.1e of the interpreter's, on %s"
print(summary:format(steps, count, worst, ctx.device.name))
