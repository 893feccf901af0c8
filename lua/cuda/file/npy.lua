-- Reads and writes NumPy's .npy arrays.
local input = require "cuda.file.input"
local samples = require "cuda.file.samples"
local target = require "cuda.file.target"

local npy = {}

local MAGIC = "\x93NUMPY"
local LENGTH_FORMATS = { "<I2", "<I4", "<I4" } -- by major version
local DATA_ALIGNMENT = 64
local MAX_AXES = 64 -- as in NumPy
local ITEMS_PER_PIECE = 4096

local TYPES = {}
for _, code in ipairs { "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8" } do
  TYPES[code] = code:sub(1, 1) .. 8 * tonumber(code:sub(2))
end
TYPES.b1, TYPES.c8, TYPES.c16 = "u8", "f32x2", "f64x2"

---@class cuda.file.Array
---@field type string
---@field extents integer[] of the buffer: width [, height [, depth]]
---@field shape integer[] as in NumPy
---@field size integer in bytes
---@field item_size integer
---@field scalar_size integer half of the item's, for a complex number
---@field byte_order string
---@field fortran_order boolean

---@param source cuda.file.Input just after the first two bytes
---@return string dictionary in Python's syntax, without white space and with one kind of quote
local function read_dictionary(source)
  local magic, major, minor = string.unpack("c4BB", source:read_header(6))
  if magic ~= MAGIC:sub(3) then source:damaged("the file does not start as a .npy file does") end
  local format = minor == 0 and LENGTH_FORMATS[major]
    or source:unsupported("the .npy version is %d.%d; versions 1.0, 2.0 and 3.0 can be read", major, minor)
  local length = string.unpack(format, source:read_header(string.packsize(format)))
  if length > source.MAX_HEADER_BYTES then source:unsupported("the header is longer than 1 MiB") end
  local text = source:read_header(length)
  if not text:find("\n$") then source:damaged("the header does not end in a newline; were line ends converted?") end
  return (text:gsub("[ \t-\r]+", ""):gsub('"', "'"))
end

---@param source cuda.file.Input
---@param header string
---@return string descr, boolean fortran_order, string shape
local function parse_header(source, header)
  if header:find("'descr':[%[(]") then source:unsupported("a structured array has no element type; save each field") end
  local fields = {}
  local function take(key, pattern)
    header = header:gsub(("'%s':%s,?"):format(key, pattern), function(value)
      fields[key] = value
      return ""
    end, 1)
    return fields[key] or source:damaged("the header has no valid '%s'", key)
  end
  -- No pattern may scan past a quote, or a header of repeated keys would take quadratic time.
  local descr, order, shape = take("descr", "'([^']*)'"), take("fortran_order", "(%a+)"), take("shape", "%(([^')]*)%)")
  if order ~= "True" and order ~= "False" then source:damaged("the header has no valid 'fortran_order'") end
  if header ~= "{}" then source:damaged("the header has more than its three keys: %s", input.excerpt(header)) end
  return descr, order == "True", shape
end

---@param source cuda.file.Input
---@param text string such as "3,4" or "5,"
---@return integer[]
local function parse_shape(source, text)
  local shape = {}
  for word in (text:gsub("[^,]$", "%0,")):gmatch("([^,]*),") do
    local extent = math.tointeger(tonumber(word:match("^(%d+)L?$") or "")) -- Python 2 wrote an L
    if not extent then source:damaged("the shape is %s; expected integers", input.excerpt(text)) end
    if #shape == MAX_AXES then source:unsupported("the array has more than %d axes", MAX_AXES) end
    shape[#shape + 1] = extent
  end
  return shape
end

---The buffer for the axes from `first` on, if there is one.
---@param shape integer[]
---@param first integer
---@param channels? integer
---@return integer[]? extents, integer? channels
local function fit(shape, first, channels)
  local axes, last = #shape + 1 - first, shape[#shape]
  channels = channels or axes >= 3 and last >= 1 and last <= 4 and last or 1
  if channels > 1 or (axes == 4 and last == 1) then axes = axes - 1 end
  if axes > 3 then return nil end
  local extents = { 1 }
  for i = 1, axes do
    extents[i] = shape[first + axes - i]
  end
  return extents, channels
end

---Leading axes of length 1 are dropped only until the rest fits.
---@param source cuda.file.Input
---@param shape integer[]
---@param channels? integer
---@return integer[] extents, integer? channels
local function as_buffer(source, shape, channels)
  local text = table.concat(shape, ", ")
  if (channels or 1) > 1 and shape[#shape] ~= channels then
    source:unsupported("channels = %d was asked for, and the shape is (%s)", channels, text)
  end
  for first = 1, #shape + 1 do
    local extents, found = fit(shape, first, channels)
    if extents then return extents, found end
    if shape[first] ~= 1 then break end
  end
  return source:unsupported(
    "the shape is (%s), and a buffer has three axes and a fourth axis of 1 to 4 channels at most; "
      .. "save each array[i] by itself, or merge the leading axes with array.reshape(-1, *array.shape[-2:])",
    text
  )
end

---@param bytes string with the first axis varying fastest
---@param shape integer[]
---@param size integer of one item
---@param append fun(bytes: string) receives the items with the last axis varying fastest
local function from_fortran_order(bytes, shape, size, append)
  local items, count = {}, 0
  local sub = string.sub
  local function gather(axis, first, stride)
    local span = stride * shape[axis]
    for at = first, first + span - 1, stride do
      if axis < #shape then
        gather(axis + 1, at, span)
      else
        count = count + 1
        items[count] = sub(bytes, at, at + size - 1)
        if count == ITEMS_PER_PIECE then
          append(table.concat(items))
          count = 0
        end
      end
    end
  end
  gather(1, 1, size)
  append(table.concat(items, "", 1, count))
end

---@param magic string the first two bytes of a file
---@return boolean
function npy.recognises(magic) return magic == MAGIC:sub(1, 2) end

---@param source cuda.file.Input just after the first two bytes
---@param options cuda.file.LoadOptions
---@return cuda.file.Array
function npy.read_header(source, options)
  local descr, fortran_order, shape_text = parse_header(source, read_dictionary(source))
  local order, code = descr:match("^([<>|=]?)(.*)")
  local type = TYPES[code]
    or source:unsupported(
      "the dtype is %s; booleans, integers and floats up to 64 bits, complex64 and complex128 can be read",
      input.excerpt(descr)
    )
  local is_complex = code:find("^c")
  if is_complex and (options.channels or 2) > 2 then
    source:unsupported("channels = %d was asked for, and a complex number has 2", options.channels)
  end
  local shape = parse_shape(source, shape_text)
  local extents, channels = as_buffer(source, shape, is_complex and 1 or options.channels)
  local item_size = tonumber(code:sub(2)) --[[@as integer]]
  local size = source:data_size(shape, item_size)
  source:check_whole(source:remaining(), size)
  return {
    type = channels > 1 and type .. "x" .. channels or type,
    extents = extents,
    shape = shape,
    size = size,
    item_size = item_size,
    scalar_size = is_complex and item_size // 2 or item_size,
    byte_order = order,
    fortran_order = fortran_order,
  }
end

---@param source cuda.file.Input just after the header
---@param array cuda.file.Array
---@param buf cuda.Buffer
function npy.read_data(source, array, buf)
  local append = target.writer(buf)
  local function emit(bytes)
    local is_swapped = array.byte_order == ">"
    append(is_swapped and samples.reorder(bytes, array.scalar_size, ">") or bytes)
  end
  if array.fortran_order and #array.shape > 1 and array.size > 0 then
    local bytes = source:read(array.size)
    source:check_whole(#bytes, array.size)
    from_fortran_order(bytes, array.shape, array.item_size, emit)
  else
    for piece in source:pieces(array.size) do
      emit(piece)
    end
  end
  source:check_end(source:read(#MAGIC), MAGIC) -- several arrays may share a file
end

---@param source cuda.file.Input just after the first two bytes
---@param into cuda.file.Target
---@return cuda.Buffer
function npy.decode(source, into)
  local array = npy.read_header(source, into.options)
  local buf = into:allocate(source, array.type, array.extents)
  npy.read_data(source, array, buf)
  return buf
end

---@param type string
---@return boolean
function npy.can_be_complex(type) return type == TYPES.c8 or type == TYPES.c16 end

---Why this buffer cannot be saved, if it cannot.
---@param buf cuda.Buffer
---@param options cuda.file.SaveOptions
---@return string?
function npy.obstacle(buf, options)
  if buf.type:find("^bf16") then return "NumPy has no bf16; cast the buffer to u16 to save its bits" end
  if options.complex and not npy.can_be_complex(buf.type) then
    return ("complex numbers are f32x2 or f64x2, got %s"):format(buf.type)
  end
end

---@param buf cuda.Buffer
---@param options cuda.file.SaveOptions
---@return string header, string data
function npy.encode(buf, options)
  local kind, bits, channels = buf.type:match("^(%a)(%d+)x?(%d?)$")
  local size = tonumber(bits) // 8
  local shape = { table.unpack({ buf.depth, buf.height, buf.width }, 4 - buf.rank) }
  if options.complex then
    kind, size = "c", 2 * size
  elseif channels ~= "" then
    shape[#shape + 1] = channels
  end
  local text = ("{'descr': '%s%s%d', 'fortran_order': False, 'shape': (%s%s), }"):format(
    size == 1 and "|" or samples.NATIVE_ORDER,
    kind,
    size,
    table.concat(shape, ", "),
    #shape == 1 and "," or ""
  )
  local padding = (" "):rep(-(#MAGIC + 4 + #text + 1) % DATA_ALIGNMENT)
  return MAGIC .. string.pack("<BBs2", 1, 0, text .. padding .. "\n"), buf:read()
end

return npy
