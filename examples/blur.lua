-- Blurs a pitched image, spot-checks it against plain Lua, and saves it: blur.lua [OUTPUT.png [INPUT.jpg]].
local cuda = require "cuda"
local file = require "cuda.file"

local SOURCE = [[
#include <luacuda/pitched.cuh>

using Image = luacuda::pitched<uchar3>;

__constant__ int weights[5];

// A 5 x 5 Gaussian. Beyond the image's edge, the nearest pixel stands in.
extern "C" __global__ void blur(Image out, Image in) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (!out.contains(x, y)) return;

  int red = 128, green = 128, blue = 128; // half of the divisor, to round
  for (int j = 0; j < 5; j++) {
    for (int i = 0; i < 5; i++) {
      uchar3 pixel = in(min(max(x + i - 2, 0), in.width - 1), min(max(y + j - 2, 0), in.height - 1));
      int weight = weights[i] * weights[j];
      red += weight * pixel.x;
      green += weight * pixel.y;
      blue += weight * pixel.z;
    }
  }
  out(x, y) = make_uchar3(red / 256, green / 256, blue / 256);
}
]]

local WEIGHTS = { 1, 4, 6, 4, 1 }

---A chequerboard whose colours change from corner to corner.
---@param ctx cuda.Context
---@return cuda.Buffer
local function draw_board(ctx)
  local board = ctx:alloc_pitch("u8x3", 300, 200):fill { 255, 255, 255 }
  for row = 0, 9 do
    for column = row % 2, 14, 2 do
      board:view(20 * column, 20 * row, 20, 20):fill { 17 * column, 25 * row, 160 }
    end
  end
  return board
end

---What the kernel should give for one channel of one pixel.
---@param image cuda.Buffer
---@param x integer
---@param y integer
---@param channel integer
---@return integer
local function blur_in_lua(image, x, y, channel)
  local sum = 128
  for j, down in ipairs(WEIGHTS) do
    for i, across in ipairs(WEIGHTS) do
      local near_x = math.min(math.max(x + i - 3, 0), image.width - 1)
      local near_y = math.min(math.max(y + j - 3, 0), image.height - 1)
      sum = sum + across * down * select(channel, image:get(near_x, near_y))
    end
  end
  return sum // 256
end

local output, input = arg[1] or (file.available "png" and "blur.png" or "blur.ppm"), arg[2]

local ctx <close> = cuda.context()
local image = input and file.load(ctx, input) or draw_board(ctx)
assert(image.type == "u8x3", "the input must be an RGB image of 8 bits")
local blurred = ctx:alloc_pitch(image.type, image.width, image.height)

local module = ctx:compile(SOURCE)
module:global("weights", "i32"):write(WEIGHTS)
module:kernel("blur"):launch({ threads = { image.width, image.height } }, blurred, image)

-- Along the diagonal, from corner to corner.
for step = 0, 100 do
  local x, y, channel = (image.width - 1) * step // 100, (image.height - 1) * step // 100, step % 3 + 1
  assert(select(channel, blurred:get(x, y)) == blur_in_lua(image, x, y, channel), "a pixel is wrong")
end

file.save(blurred, output)
print(("blur: the pixels checked are right, on %s; wrote %s"):format(ctx.device.name, output))
