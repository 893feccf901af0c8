-- Reads and writes JPEG images, with TurboJPEG.
--
-- A JPEG file is a list of segments, each with a marker and a length, and then the compressed scans. We walk the
-- segments, since TurboJPEG does not read EXIF, and cannot give the size of an image whose subsampling is unusual.
local core = require "cuda.core"
local read_orientation = require "cuda.file.exif"

local jpeg = { library = "TurboJPEG" }

local START = "\xff\xd8"
local EXIF = "Exif\0\0"
local START_OF_SCAN, JFIF_MARKER, EXIF_MARKER, ADOBE_MARKER = 0xda, 0xe0, 0xe1, 0xee
local FRAMES =
  { [0xc0] = "Huffman", [0xc1] = "Huffman", [0xc2] = "Huffman", [0xc9] = "arithmetic", [0xca] = "arithmetic" }
local PROGRESSIVE_FRAMES = { [0xc2] = true, [0xca] = true }
local ALL_COEFFICIENTS = "\0\63\0"
local OTHER_FRAMES = "[\xc3\xc5-\xc7\xcb\xcd-\xcf\xf7]"
local CONVERT = "; convert it with `ffmpeg -i FILE image.png`"
local MAX_SIDE = 65500
local MAX_MARKERS = 1 << 16
local DEFAULT_QUALITY = 90
-- Huffman coding takes at least a bit for each block of 64 samples, and there is a block for every 128 pixels or fewer.
local MAX_PIXELS_PER_BYTE = 8 * 128
-- Arithmetic coding has no such bound, so this many pixels are allowed on top.
local ARITHMETIC_ALLOWANCE = 1 << 25

---@param magic string the first two bytes of a file
---@return boolean
function jpeg.recognises(magic) return magic == START end

---@param source cuda.file.Input
---@return fun(): integer, string next_segment gives a marker and its segment's contents
local function segments(source)
  local count, padding = 0, 0
  return function()
    local byte = source:read_header(1)
    while byte == "\0" and padding < source.MAX_HEADER_BYTES do -- some cameras pad their segments
      byte, padding = source:read_header(1), padding + 1
    end
    if byte ~= "\xff" then source:damaged("the JPEG image is damaged: a marker is missing") end
    local marker
    repeat -- any number of 0xff may come before a marker
      marker, count = source:read_header(1):byte(), count + 1
      if count > MAX_MARKERS then source:unsupported("the header has more than %d markers", MAX_MARKERS) end
    until marker ~= 0xff
    local length = string.unpack(">I2", source:read_header(2))
    if length < 2 or marker < 0xc0 or (marker >= 0xd0 and marker < START_OF_SCAN) then
      source:damaged("the JPEG image is damaged: its header has a bad segment")
    end
    return marker, source:read_header(length - 2)
  end
end

---Corrects the fields that have no bearing on the samples, but of which TurboJPEG warns as it does of damage.
---@param marker integer
---@param contents string
---@param is_progressive boolean?
---@return string
local function corrected(marker, contents, is_progressive)
  if marker == JFIF_MARKER then return (contents:gsub("^JFIF\0.", "JFIF\0\1")) end -- the major version
  -- Only a progressive scan can hold a part of the coefficients, so some phones leave that range as zeros.
  if marker == START_OF_SCAN and not is_progressive then return (contents:gsub("...$", ALL_COEFFICIENTS)) end
  return contents
end

---@class cuda.file.JpegHeader
---@field frame string the contents of the segment that has the size
---@field coding string
---@field is_progressive boolean
---@field orientation? integer
---@field bytes string the file so far, without the metadata that decoding does not need

---@param source cuda.file.Input
---@return cuda.file.JpegHeader
local function read_header(source)
  local header, kept, size = {}, { START }, 0
  for marker, contents in segments(source) do
    if string.char(marker):find(OTHER_FRAMES) then
      source:unsupported("this is a lossless or hierarchical JPEG image" .. CONVERT)
    elseif FRAMES[marker] and not header.frame then
      header.frame, header.coding, header.is_progressive = contents, FRAMES[marker], PROGRESSIVE_FRAMES[marker] or false
    elseif marker == EXIF_MARKER and contents:sub(1, #EXIF) == EXIF and not header.orientation then
      header.orientation = read_orientation(contents:sub(#EXIF + 1))
    end
    if marker <= JFIF_MARKER or marker == ADOBE_MARKER then
      contents = corrected(marker, contents, header.is_progressive)
      kept[#kept + 1], size = string.pack(">BBI2", 0xff, marker, #contents + 2) .. contents, size + #contents
      if size > source.MAX_HEADER_BYTES then source:unsupported("the header is longer than 1 MiB") end
    end
    if marker == START_OF_SCAN then break end
  end
  if #(header.frame or "") < 6 then source:damaged("the JPEG image is damaged: its header gives no size") end
  header.bytes = table.concat(kept)
  return header
end

---@param source cuda.file.Input just after the first two bytes
---@param into cuda.file.Target
---@return cuda.Buffer
function jpeg.decode(source, into)
  local header = read_header(source)
  local bits, height, width, components = string.unpack(">BI2I2B", header.frame)
  if components == 4 then source:unsupported("this is a CMYK image, and only grey and RGB can be read" .. CONVERT) end
  if bits ~= 8 or (components ~= 1 and components ~= 3) then
    source:unsupported("this JPEG image has %d components of %d bits, not 1 or 3 of 8" .. CONVERT, components, bits)
  end
  if math.min(width, height) == 0 or math.max(width, height) > MAX_SIDE then
    source:unsupported("the size is %d x %d, and a side must be 1 to %d pixels", width, height, MAX_SIDE)
  end
  local allowance = header.coding == "arithmetic" and ARITHMETIC_ALLOWANCE or 0
  source:check_claim(width, height, (width * height - allowance) / MAX_PIXELS_PER_BYTE)
  local orientation = header.orientation or 1
  if orientation > 4 then
    width, height = height, width
  end
  local buf = into:allocate_image(source, components == 3 and "u8x3" or "u8", width, height)
  return core.decode_jpeg(buf, source.handle, source.path, header.bytes, orientation)
end

---Whether an image of this type is encoded without being drawn first.
---@param type string
---@return boolean
function jpeg.holds(type) return type:find("^u8") ~= nil end

---Why this image cannot be saved, if it cannot.
---@param image cuda.file.Image
---@return string?
function jpeg.obstacle(image)
  if image.type:find("x[24]$") then return "JPEG has no alpha channel; save it as .png" end
  if math.max(image.width, image.height) > MAX_SIDE then
    return ("a side of a JPEG image is at most %d pixels; save it as .png"):format(MAX_SIDE)
  end
end

---@param image cuda.file.Image
---@param options cuda.file.SaveOptions
---@return string
function jpeg.encode(image, options)
  return core.encode_jpeg(image:read(), image.type, image.width, image.height, options.quality or DEFAULT_QUALITY)
end

return jpeg
