-- Uploads an image, rearranges its tiles through views, outlines them with a kernel in Lua, and saves the result.
-- Usage: demo.lua FOLDER [IMAGE]
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"

local TILES = 4
local WITHOUT_LIBPNG = { u8 = "pgm", u16 = "pgm", u8x3 = "ppm", u16x3 = "ppm" }

---Colour bars over a grey ramp, each filled on the device.
---@param ctx cuda.Context
---@return cuda.Buffer
local function draw_test_card(ctx)
  local card = ctx:alloc_pitch("u8x3", 640, 480)
  for bar = 0, 7 do
    card:view(80 * bar, 0, 80, 300):fill { 255 * (~bar >> 1 & 1), 255 * (~bar >> 2 & 1), 255 * (~bar & 1) }
  end
  for step = 0, 63 do
    card:view(10 * step, 300, 10, 180):fill { 4 * step, 4 * step, 4 * step }
  end
  return card
end

-- Halves the brightness of a tile's outermost pixels, whatever their type.
local outline = gpu.kernel(function(tile)
  local x, y = gpu.index()
  if x >= tile.width or y >= tile.height then return end
  if x == 0 or y == 0 or x == tile.width - 1 or y == tile.height - 1 then tile[y][x] = tile[y][x] // 2 end
end)

---The outlined tiles in reverse order. What is left over at the right and the bottom stays where it is.
---@param image cuda.Buffer
---@return cuda.Buffer
local function reverse_tiles(image)
  local result = image.context:alloc_pitch(image.type, image.width, image.height)
  cuda.copy(result, image)
  local columns, rows = math.min(TILES, image.width), math.min(TILES, image.height)
  local width, height = image.width // columns, image.height // rows
  for row = 0, rows - 1 do
    for column = 0, columns - 1 do
      local tile = result:view((columns - 1 - column) * width, (rows - 1 - row) * height, width, height)
      cuda.copy(tile, image:view(column * width, row * height, width, height))
      outline:launch({ threads = { width, height } }, tile)
    end
  end
  return result
end

---@param folder? string
---@param path? string
local function main(folder, path)
  local driver = cuda.load()
  local ctx <close> = cuda.context()
  local image = path and file.load(ctx, path) or draw_test_card(ctx)
  if cuda.type(image) ~= "buffer" or image.rank ~= 2 or image.size == 0 then
    error(("%s is no image: it loads as %s"):format(path, type(image) == "table" and "a table" or image), 0)
  end
  local extension = file.available "png" and "png" or WITHOUT_LIBPNG[image.type] or "npy"
  local output = ("%s/demo.%s"):format(folder or ".", extension)
  file.save(reverse_tiles(image), output)

  print(("driver  %s (%s)"):format(driver.kind, driver.path))
  print(("device  %s"):format(ctx.device.name))
  print(("image   %s, %d x %d %s"):format(path or "test card", image.width, image.height, image.type))
  print(("pitch   %d bytes, for rows of %d"):format(image.pitch, image.size // image.height))
  print(("output  %s"):format(output))
end

local ok, err = pcall(main, ...)
if not ok then
  io.stderr:write("demo: ", cuda.is_error(err) and err.message or tostring(err), "\n")
  os.exit(1)
end
