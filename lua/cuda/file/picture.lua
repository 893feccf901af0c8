-- Makes an image that a format can hold of any buffer, by drawing its values in grey, in a colour map or in colour.
local core = require "cuda.core"

local picture = {}

---A buffer, or a picture drawn from one.
---@class cuda.file.Image
---@field type string
---@field width integer
---@field height integer
---@field read fun(self: any): string

-- Evenly spaced colours, between which we interpolate. They are least-squares fits, within 3 levels of 255, to viridis
-- by Nathaniel Smith, Stefan van der Walt and Eric Firing (CC0), and to Kenneth Moreland's "cool to warm" map.
local COLORMAPS = {
  gray = "000000 ffffff",
  viridis = [[440154 471164 481f71 472d7b 443a83 404688 3b528b 355d8d 31688e 2c728e 287c8e 24868e 21908d
    1e9a8a 20a486 27ae80 35b779 47c06f 5cc963 74d054 8fd744 abdc32 c7e020 e3e416 fde725]],
  coolwarm = [[3b4cc0 475fd0 5471de 6282ea 7092f3 7ea2fa 8db0fe 9cbcff aac7fd b8d0f9 c5d6f2 d2dbe9 dddddd
    e7d7cd efcfbd f5c4ad f7b89c f7aa8b f49a7b ef886b e8755b de614d d24a3f c43132 b40426]],
}

---@param name any
---@return boolean
function picture.is_colormap(name) return COLORMAPS[name] ~= nil end

---@param name string
---@return string palette 256 colours of three bytes
local function palette_of(name)
  local levels, palette = {}, {}
  for digits in COLORMAPS[name]:gmatch("%x%x") do
    levels[#levels + 1] = tonumber(digits, 16)
  end
  local steps = #levels // 3 - 1
  for shade = 0, 255 do
    local step = math.min(shade * steps // 255, steps - 1)
    local fraction = shade * steps / 255 - step
    for at = 3 * step + 1, 3 * step + 3 do
      palette[#palette + 1] = math.floor(levels[at] + fraction * (levels[at + 3] - levels[at]) + 0.5)
    end
  end
  return string.char(table.unpack(palette))
end

---@param buf cuda.Buffer
---@param options cuda.file.SaveOptions
---@param needs_color boolean
---@return cuda.file.Image
local function draw(buf, options, needs_color)
  local colormap, min, max = options.colormap, options.min, options.max
  if buf.type:find("^u16") and not (colormap or min or max) then
    min, max = 0, 0xffff -- it is an image already, for a format of 8 bits
  end
  if not colormap and needs_color and not buf.type:find("x[34]$") then colormap = "gray" end
  -- With no palette, one value is drawn in one channel, and three in their own colours.
  local is_plain = not colormap or (colormap == "gray" and not needs_color and not buf.type:find("x[34]$"))
  local height, palette = buf.height * buf.depth, colormap and not is_plain and palette_of(colormap) or nil
  local bytes, channels = core.render(buf:read(), buf.type, buf.width, height, min, max, palette)
  local type = channels > 1 and "u8x" .. channels or "u8"
  return { type = type, width = buf.width, height = height, read = function() return bytes end }
end

---The buffer itself, if the format holds its type and no option asks for a picture, and otherwise a picture of it.
---@param buf cuda.Buffer
---@param options cuda.file.SaveOptions
---@param is_held boolean
---@param needs_color boolean whether the format cannot be grey
---@return (cuda.Buffer|cuda.file.Image)? image, string? obstacle
function picture.of(buf, options, is_held, needs_color)
  if buf.size == 0 then return nil, "an image cannot be empty; save the buffer as .npy" end
  if not is_held or options.colormap or options.min or options.max then return draw(buf, options, needs_color) end
  if buf.depth == 1 then return buf end
  return nil,
    ("an image has no depth; save one slice of the %d, or .npy, or name a colormap to draw them all"):format(buf.depth)
end

return picture
