-- Loads and saves buffers as PNG, JPEG, PGM, PPM and NumPy files.
local ascii = require "cuda.ascii"
local check = require "cuda.check"
local check_access = require "cuda.file.permission"
local core = require "cuda.core"
local input = require "cuda.file.input"
local jpeg = require "cuda.file.jpeg"
local netpbm = require "cuda.file.netpbm"
local npy = require "cuda.file.npy"
local npz = require "cuda.file.npz"
local picture = require "cuda.file.picture"
local png = require "cuda.file.png"
local target = require "cuda.file.target"

---@class cuda.file
local file = {}

---@class cuda.file.LoadOptions: cuda.Options
---@field channels? integer .npy and .npz: the channels of an element, 1 to 4. Above 1, they are the last axis.
---@field scale? boolean PGM, PPM and grey PNG of under 8 bits: false keeps samples as they stand.
---@field packed? boolean Rows have no padding.

---@class cuda.file.SaveOptions: cuda.Options
---@field colormap? "gray"|"viridis"|"coolwarm" Images: the colours in which to draw the values.
---@field min? number Images: the value that gets the first colour. The default is the least finite one.
---@field max? number Images: the value that gets the last colour. The default is the greatest finite one.
---@field quality? integer JPEG: 1 to 100. The default is 90.
---@field complex? boolean .npy and .npz: f32x2 and f64x2 become NumPy's complex types.
---@field compress? boolean .npz: the arrays are deflated, as by numpy.savez_compressed.

---@param min integer
---@param max integer
---@return fun(value: any): boolean
local function whole_between(min, max)
  return function(n) return type(n) == "number" and n >= min and n <= max and n % 1 == 0 end
end

---@param n any
---@return boolean
local function is_finite(n) return type(n) == "number" and math.abs(n) < math.huge end

local LOAD_OPTIONS = {
  { key = "channels", expected = "1, 2, 3 or 4", accepts = whole_between(1, 4) },
  check.flag "scale",
  check.flag "packed",
}

local SAVE_OPTIONS = {
  { key = "colormap", expected = "'gray', 'viridis' or 'coolwarm'", accepts = picture.is_colormap },
  { key = "min", expected = "a finite number", accepts = is_finite },
  { key = "max", expected = "a finite number", accepts = is_finite },
  { key = "quality", expected = "an integer from 1 to 100", accepts = whole_between(1, 100) },
  check.flag "complex",
  check.flag "compress",
}

-- Each has `recognises`, `decode`, `obstacle` and `encode`. A format of images also has `holds`.
local FORMATS = { png = png, jpg = jpeg, jpeg = jpeg, pgm = netpbm, ppm = netpbm, pnm = netpbm, npy = npy, npz = npz }
local EXTENSIONS = ".png, .jpg, .jpeg, .pgm, .ppm, .pnm, .npy or .npz"

-- The options of `save` that each format takes.
local DRAWING = "colormap min max"
local TAKES =
  { [png] = DRAWING, [jpeg] = DRAWING .. " quality", [netpbm] = DRAWING, [npy] = "complex", [npz] = "complex compress" }

local CONVERT = "; convert it with `ffmpeg -i FILE image.png`"
local OTHER_FORMATS = {
  { "^$", "the file is empty" },
  { "^P[147Ff]", "this is a PBM, PAM or PFM image" .. CONVERT },
  { "^GIF8", "this is a GIF image" .. CONVERT },
  { "^RIFF....WEBP", "this is a WebP image" .. CONVERT },
  { "^II%*\0", "this is a TIFF image" .. CONVERT },
  { "^MM\0%*", "this is a TIFF image" .. CONVERT },
  { "^BM....\0\0", "this is a BMP image" .. CONVERT },
  { "^....ftyp", "this is a HEIC or AVIF image, or a video; convert it to PNG first" },
  { "^\x1f\x8b", "this is compressed with gzip; gunzip it first" },
  { "^\xff\xfe", "this is UTF-16 text; save it as ASCII or UTF-8" },
  { "^\xfe\xff", "this is UTF-16 text; save it as ASCII or UTF-8" },
}

---@param name string
---@param path any the second argument
local function check_path(name, path)
  if type(path) ~= "string" then check.refuse(name, 2, "path expected, got " .. check.kind(path), 1) end
  if path:find("\0", 1, true) then check.refuse(name, 2, "the path contains a zero byte", 1) end
end

---@param source cuda.file.Input
---@param into cuda.file.Target
---@return any
local function decode(source, into)
  local magic = source:read(2)
  if magic == "\xef\xbb" and source:read(1) == "\xbf" then magic = source:read(2) end
  for _, format in pairs(FORMATS) do
    if format.recognises(magic) then
      local missing = format.library and core.missing_codec(format.library)
      if missing then source:unsupported("%s", missing) end
      return format.decode(source, into, magic)
    end
  end
  magic = magic .. source:read(10)
  for _, other in ipairs(OTHER_FORMATS) do
    if magic:find(other[1]) then source:unsupported("%s", other[2]) end
  end
  return source:unsupported("this is not a PNG, JPEG, PGM, PPM, .npy or .npz file")
end

---Reads an image or a NumPy file, known by its contents, into a new buffer. An .npz file gives a table of buffers.
---@param ctx cuda.Context
---@param path string
---@param options? cuda.file.LoadOptions
---@return cuda.Buffer|table<string, cuda.Buffer>
function file.load(ctx, path, options)
  check.object("load", 1, ctx, "context")
  check_path("load", path)
  options = check.options("load", 3, options, LOAD_OPTIONS)

  local source <close> = input.open(path)
  local channels = options.channels and math.floor(options.channels)
  local into <close> = target.new(ctx, { channels = channels, scale = options.scale, packed = options.packed })
  local result = decode(source, into)
  into.is_complete = true
  return result
end

---@param path string
---@return string
local function extension_of(path) return ascii.lower(path:match("%.([^./\\]+)$") or "") end

---@param options cuda.file.SaveOptions
---@param extension string
---@return string?
local function option_problem(options, extension)
  for key, value in pairs(options) do
    if value and not TAKES[FORMATS[extension]]:find("%f[%a]" .. key .. "%f[%A]") then
      return ("%s does not apply to a .%s file"):format(key, extension)
    end
  end
  if options.min and options.max and options.min > options.max then return "min must not be greater than max" end
end

---Writes a buffer in the format that the path's extension names. If that fails, an older file stays whole.
---@param buf cuda.Buffer|table<string, cuda.Buffer> a table of buffers for .npz
---@param path string ending in .png, .jpg, .jpeg, .pgm, .ppm, .pnm, .npy or .npz
---@param options? cuda.file.SaveOptions
function file.save(buf, path, options)
  if type(buf) ~= "table" then check.object("save", 1, buf, "buffer") end
  check_path("save", path)
  local extension = extension_of(path)
  local format = FORMATS[extension]
  if not format then check.refuse("save", 2, ("expected a path ending in %s, got '%s'"):format(EXTENSIONS, path)) end
  if (format == npz) ~= (type(buf) == "table") then
    check.refuse("save", 1, "an .npz file holds a table, such as { x = buf }, and any other file holds one buffer")
  end
  options = check.options("save", 3, options, SAVE_OPTIONS)
  local problem = option_problem(options, extension)
  if problem then check.refuse("save", 3, problem) end
  check_access("cuda.file.save")
  local missing = format.library and core.missing_codec(format.library)
  if missing then core.raise("not_supported", "cuda.file.save", ("%s: %s"):format(path, missing)) end

  local contents, obstacle = buf, nil ---@type any, string?
  if format.holds then
    ---@cast buf cuda.Buffer
    contents, obstacle = picture.of(buf, options, format.holds(buf.type), extension == "ppm")
  end
  obstacle = obstacle or format.obstacle(contents, options, extension)
  if obstacle then check.refuse("save", 1, obstacle) end
  core.save_file(path, format.encode(contents, options))
end

---Whether files with this extension can be read and written here, which depends on the libraries that are installed.
---@param extension string such as "png" or ".jpg", or a whole path
---@return boolean available, string? reason
function file.available(extension)
  if type(extension) ~= "string" then check.refuse("available", 1, "string expected, got " .. check.kind(extension)) end
  local format = FORMATS[extension_of("." .. extension)]
  if not format then return false, "the extension must be " .. EXTENSIONS end
  if core.restricted() then return false, "the host runs this script in restricted mode" end
  local missing = format.library and core.missing_codec(format.library)
  return not missing, missing
end

return file
