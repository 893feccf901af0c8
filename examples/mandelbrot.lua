-- Draws the Mandelbrot set with a kernel written in Lua, and checks it: mandelbrot.lua [OUTPUT.png [WIDTH]].
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"

local LIMIT = 200

---Ordinary Lua, which runs on the device and, for the check, on the host.
---@param x integer
---@param y integer
---@param width integer
---@return integer red
---@return integer green
---@return integer blue
local function colour(x, y, width)
  local real, imaginary = 3.2 * x / width - 2.2, 3.2 * y / width - 1.2
  local zr, zi = 0.0, 0.0
  for n = 0, LIMIT - 1 do
    if zr * zr + zi * zi > 4 then
      local heat = math.sqrt(n / LIMIT)
      return math.floor(math.min(255, 700 * heat * heat)), math.floor(255 * heat), math.floor(90 + 120 * heat)
    end
    zr, zi = zr * zr - zi * zi + real, 2 * zr * zi + imaginary
  end
  return 0, 0, 0
end

local draw = gpu.kernel(function(image)
  local x, y = gpu.index()
  if x < image.width and y < image.height then image[y][x] = { colour(x, y, image.width) } end
end)

local output = arg[1] or (file.available "png" and "mandelbrot.png" or "mandelbrot.ppm")
local width = math.tointeger(tonumber(arg[2] or "960"))
assert(width and width >= 2, "the width must be a whole number from 2 up")

local ctx <close> = cuda.context()
local image = ctx:alloc_pitch("u8x3", width, width * 3 // 4)
draw:launch({ threads = { image.width, image.height } }, image)

-- Doubles round on the device as they do in Lua, so even this chaotic loop must agree exactly.
local pixels = image:read()
for i = 0, image.width * image.height - 1, 37 do
  local wanted = string.char(colour(i % width, i // width, width))
  assert(pixels:sub(3 * i + 1, 3 * i + 3) == wanted, "a pixel is wrong")
end

file.save(image, output)
print(("mandelbrot: the pixels checked are right, on %s; wrote %s"):format(ctx.device.name, output))
