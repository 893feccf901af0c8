-- Renders spheres by path tracing, and checks the picture: path_tracer.lua [OUTPUT.png [WIDTH [SAMPLES]]].
--
-- All but the kernel at the end is ordinary Lua. It runs on the device and, for the check, in the interpreter.
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"

local BOUNCES = 6

---@class example.Vector
---@field x number
---@field y number
---@field z number
---@operator add(example.Vector): example.Vector
---@operator sub(example.Vector): example.Vector
---@operator mul(example.Vector|number): example.Vector
local Vector = {}
Vector.__index = Vector

---@return example.Vector
local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end

function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end

function Vector.__mul(a, b)
  if type(b) == "number" then return vector(a.x * b, a.y * b, a.z * b) end
  return vector(a.x * b.x, a.y * b.y, a.z * b.z)
end

function Vector:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
function Vector:unit() return self * (1 / math.sqrt(self:dot(self))) end

local SCENE = gpu.constant {
  { centre = vector(0, -1000, 0), radius = 1000, colour = vector(0.5, 0.5, 0.5) },
  { centre = vector(-2.1, 1, 0), radius = 1, colour = vector(0.8, 0.25, 0.2) },
  { centre = vector(0, 1, -0.5), radius = 1, colour = vector(0.9, 0.9, 0.9), mirror = true },
  { centre = vector(2.1, 1, 0), radius = 1, colour = vector(0.2, 0.4, 0.8) },
  { centre = vector(0.9, 0.35, 1.6), radius = 0.35, colour = vector(5, 3.5, 1.5), glows = true },
}

---The distance along the ray to the sphere, or nil if the ray misses it.
---@return number?
local function distance_to(sphere, ray)
  local offset = sphere.centre - ray.origin
  local along = offset:dot(ray.direction)
  local square = along * along - offset:dot(offset) + sphere.radius ^ 2
  if square < 0 then return nil end
  local distance = along - math.sqrt(square)
  return distance > 1e-3 and distance or nil
end

---@return table? hit the sphere, the point and the normal there
local function first_hit(ray)
  local nearest, closest = math.huge, nil
  for _, sphere in ipairs(SCENE) do
    local distance = distance_to(sphere, ray)
    if distance and distance < nearest then
      nearest, closest = distance, sphere
    end
  end
  if not closest then return nil end
  local point = ray.origin + ray.direction * nearest
  return { sphere = closest, point = point, normal = (point - closest.centre):unit() }
end

---A pixel's own stream of random numbers. Doubles round on the device as they do in Lua, so each path is the same in
---both. Without gpu.f64 the paths would be traced in f32, which is much faster on most cards.
---@param pixel integer
---@return fun(distribution: function): number
local function random_stream(pixel)
  local drawn = 0
  return function(distribution)
    drawn = drawn + 1
    return gpu.f64(distribution(2024, drawn, pixel))
  end
end

---@return example.Vector light that arrives along the ray
local function trace(ray, draw)
  local filter = vector(1, 1, 1)
  for _ = 1, BOUNCES do
    local hit = first_hit(ray)
    if not hit then return filter * (vector(0.8, 0.8, 0.8) - vector(0.6, 0.4, 0.1) * math.abs(ray.direction.y)) end
    filter = filter * hit.sphere.colour
    if hit.sphere.glows then return filter end
    ray.origin = hit.point
    if hit.sphere.mirror then
      ray.direction = ray.direction - hit.normal * (2 * ray.direction:dot(hit.normal))
    else
      ray.direction = (hit.normal + vector(draw(gpu.normal), draw(gpu.normal), draw(gpu.normal)):unit()):unit()
    end
  end
  return vector(0, 0, 0)
end

---@param view {width: integer, height: integer, samples: integer, eye: number[]}
---@return number[] red, green and blue, from 0 to 255
local function shade(x, y, view)
  local draw, total = random_stream(y * view.width + x), vector(0, 0, 0)
  for _ = 1, view.samples do
    local right, down = x + draw(gpu.random) - view.width / 2, y + draw(gpu.random) - view.height / 2
    local ray = { origin = vector(table.unpack(view.eye)), direction = vector(right, -down, -view.width):unit() }
    total = total + trace(ray, draw)
  end
  local function level(sum) return gpu.round(255 * math.sqrt(gpu.clamp(sum / view.samples, 0.0, 1.0))) end
  return { level(total.x), level(total.y), level(total.z) }
end

local render = gpu.kernel(function(image, view)
  local x, y = gpu.index()
  if x < image.width and y < image.height then image[y][x] = shade(x, y, view) end
end)

local output = arg[1] or (file.available "png" and "path_tracer.png" or "path_tracer.ppm")
local width, samples = math.tointeger(tonumber(arg[2] or "240")), math.tointeger(tonumber(arg[3] or "8"))
assert(width and width >= 2 and samples and samples >= 1, "the width must be at least 2, and the samples at least 1")

local ctx <close> = cuda.context()
local view = { width = width, height = width * 2 // 3, samples = samples, eye = { 0, 1.2, 7.5 } }
local image = ctx:alloc_pitch("u8x3", view.width, view.height)
render:launch({ threads = { view.width, view.height } }, image, view)

local pixels, count = image:read(), view.width * view.height
for i = 0, count - 1, count // 500 + 1 do
  local wanted = string.char(table.unpack(shade(i % width, i // width, view)))
  assert(pixels:sub(3 * i + 1, 3 * i + 3) == wanted, "a pixel differs from the interpreter's")
end

file.save(image, output)
print(("path_tracer: the pixels checked equal the interpreter's, on %s; wrote %s"):format(ctx.device.name, output))
