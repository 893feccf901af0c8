-- Reads and writes PNG images, with libpng.
local core = require "cuda.core"

local png = { library = "libpng" }

local SIGNATURE = "\x89PNG\r\n\x1a\n"
local MAX_SIDE = (1 << 31) - 1

---@param magic string the first two bytes of a file
---@return boolean
function png.recognises(magic) return magic == SIGNATURE:sub(1, 2) end

---@param source cuda.file.Input just after the first two bytes
---@param into cuda.file.Target
---@return cuda.Buffer
function png.decode(source, into)
  if source:read_header(#SIGNATURE - 2) ~= SIGNATURE:sub(3) then
    source:damaged("the file does not start as a PNG image does; were its line ends converted?")
  end
  return core.decode_png(source.handle, source.path, into.options.scale ~= false, function(type, width, height, stored)
    source:check_claim(width, height, stored / source.MAX_DEFLATE_RATIO)
    source:data_size({ width, height }, 1)
    return into:allocate_image(source, type, width, height)
  end)
end

---Whether an image of this type is stored as it is.
---@param type string
---@return boolean
function png.holds(type) return (type:find("^u8") or type:find("^u16")) ~= nil end

---Why this image cannot be saved, if it cannot.
---@param image cuda.file.Image
---@return string?
function png.obstacle(image)
  if math.max(image.width, image.height) > MAX_SIDE then return "a side of a PNG image is less than 2^31 pixels" end
end

---@param image cuda.file.Image
---@return string
function png.encode(image) return core.encode_png(image:read(), image.type, image.width, image.height) end

return png
