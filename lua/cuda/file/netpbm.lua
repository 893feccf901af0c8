-- Reads and writes Netpbm's PGM and PPM images.
local input = require "cuda.file.input"
local samples = require "cuda.file.samples"
local target = require "cuda.file.target"

local netpbm = {}

local KINDS = {
  P2 = { channels = 1, plain = true },
  P3 = { channels = 3, plain = true },
  P5 = { channels = 1 },
  P6 = { channels = 3 },
}
local SAVED_AS = {
  u8 = { magic = "P5", extension = "pgm", size = 1 },
  u16 = { magic = "P5", extension = "pgm", size = 2 },
  u8x3 = { magic = "P6", extension = "ppm", size = 1 },
  u16x3 = { magic = "P6", extension = "ppm", size = 2 },
}
local NEXT_IMAGE = "^[ \t-\r]*P[1-7]"
local TEXT_BLOCK_BYTES = 1 << 14

---@class cuda.file.NetpbmHeader
---@field width integer
---@field height integer
---@field maxval integer
---@field ends_in_cr boolean
---@field has_crlf boolean
---@field has_lone_cr boolean

---@param size integer
---@return integer
local function full_scale(size) return (1 << 8 * size) - 1 end

---@param source cuda.file.Input
---@param header table receives has_crlf and has_lone_cr
---@return fun(): string next_character gives a comment as the line end that closes it
local function header_characters(source, header)
  local count, previous = 0, nil
  local function next_byte()
    local byte = source:read_header(1)
    count = count + 1
    if count > source.MAX_HEADER_BYTES then source:unsupported("the header is longer than 1 MiB") end
    if previous == "\r" then header[byte == "\n" and "has_crlf" or "has_lone_cr"] = true end
    previous = byte
    return byte
  end
  return function()
    local character = next_byte()
    if character ~= "#" then return character end
    repeat
      character = next_byte()
    until character == "\n" or character == "\r"
    return character
  end
end

---Reads up to the one white-space character after the maxval.
---@param source cuda.file.Input
---@return cuda.file.NetpbmHeader
local function read_header(source)
  local header = {}
  local next_character = header_characters(source, header)
  for _, field in ipairs { "width", "height", "maxval" } do
    local word, character = "", " "
    while #word <= 40 and (word == "" or character:find("[^ \t-\r]")) do
      character = next_character()
      word = word .. character:match("[^ \t-\r]?")
    end
    local value = #word <= 40 and word:find("^%d+$") and math.tointeger(tonumber(word))
    if not value or value == 0 then
      source:damaged("expected the %s, a positive integer, and found %s", field, input.excerpt(word))
    end
    header[field], header.ends_in_cr = value, character == "\r"
  end
  if header.maxval > 65535 then source:damaged("the maxval is %d, and at most 65535 is allowed", header.maxval) end
  return header
end

---@param source cuda.file.Input
---@param header cuda.file.NetpbmHeader
---@param size integer
---@param emit fun(bytes: string)
local function read_raw(source, header, size, emit)
  local rest
  if header.ends_in_cr then
    local data = source:read(size)
    rest = source:read(16)
    -- After a CR, an LF is the end of a CRLF or a first sample of 10. The earlier lines tell, or else the length.
    if data:byte() == 10 and (header.has_crlf or (not header.has_lone_cr and rest ~= "")) then
      data, rest = data:sub(2) .. rest:sub(1, 1), rest:sub(2)
    end
    source:check_whole(#data, size)
    emit(data)
  else
    for piece in source:pieces(size) do
      emit(piece)
    end
    rest = source:read(16)
  end
  source:check_end(rest, "^\r?\n$", NEXT_IMAGE)
end

---@param source cuda.file.Input
---@return fun(): string? blocks of the text that is left, without comments, each ending between two words
local function text_blocks(source)
  local unfinished = ""
  return function()
    local block = source:read(TEXT_BLOCK_BYTES)
    local text = unfinished .. block
    if text == "" then return nil end
    local line_start = text:match("^.*[\r\n]()") or 1
    local comment_start = text:find("#", line_start, true)
    if block == "" then
      unfinished = ""
    elseif comment_start then
      text, unfinished = text:sub(1, comment_start - 1), "#"
    else
      local word_start = text:match("^.*[ \t-\r]()") or 1
      text, unfinished = text:sub(1, word_start - 1), text:sub(word_start)
      if #unfinished > TEXT_BLOCK_BYTES then source:damaged("%s is not a sample", input.excerpt(unfinished)) end
    end
    return (text:gsub("#[^\r\n]*", ""))
  end
end

---@param source cuda.file.Input
---@param maxval integer
---@param count integer
---@param option string how string.pack writes one sample
---@param emit fun(bytes: string)
local function read_plain(source, maxval, count, option, emit)
  local total = 0
  local known = {}
  for text in text_blocks(source) do
    local values, n = {}, 0
    local finished = false
    for word in text:gmatch("[^ \t-\r]+") do
      if total + n == count then
        source:check_end(word, NEXT_IMAGE, "^\26$") -- or DOS's end-of-file mark
        finished = true
        break
      end
      local value = known[word] or word:find("^%d+$") and tonumber(word)
      if not value or value > maxval then
        source:damaged("sample %d is %s; expected 0 to %d", total + n + 1, input.excerpt(word), maxval)
      end
      n = n + 1
      values[n], known[word] = value, value
    end
    emit(string.pack(option:rep(n), table.unpack(values)))
    total = total + n
    if finished then break end
  end
  if total < count then source:damaged("the file is cut off: it has %d of its %d samples", total, count) end
end

---Checks each sample against the maxval, and moves the maxval to `white`.
---@param source cuda.file.Input
---@param bytes string
---@param option string
---@param maxval integer
---@param white integer
---@return string
local function rescale(source, bytes, option, maxval, white)
  return samples.convert(bytes, "=" .. option, "=" .. option, function(values, count)
    for i = 1, count do
      local value = values[i]
      if value > maxval then source:damaged("a sample is %d; expected 0 to %d", value, maxval) end
      values[i] = (value * white + maxval // 2) // maxval
    end
  end)
end

---@param magic string the first two bytes of a file
---@return boolean
function netpbm.recognises(magic) return KINDS[magic] ~= nil end

---@param source cuda.file.Input just after the magic
---@param into cuda.file.Target
---@param magic string
---@return cuda.Buffer
function netpbm.decode(source, into, magic)
  local kind, header = KINDS[magic], read_header(source)
  local sample_size = header.maxval > 255 and 2 or 1
  local option = sample_size == 1 and "B" or "H"
  local size = source:data_size({ header.width, header.height }, kind.channels * sample_size)
  if kind.plain then
    -- A file that is only a little short gets the better message, which counts its samples.
    source:check_claim(header.width, header.height, size / sample_size - TEXT_BLOCK_BYTES)
  else
    source:check_whole(source:remaining(), size)
  end
  local type = "u" .. 8 * sample_size .. (kind.channels == 3 and "x3" or "")
  local buf = into:allocate_image(source, type, header.width, header.height)
  local white, append = into.options.scale == false and header.maxval or full_scale(sample_size), target.writer(buf)
  local function emit(bytes)
    append(header.maxval < full_scale(sample_size) and rescale(source, bytes, option, header.maxval, white) or bytes)
  end
  if kind.plain then
    read_plain(source, header.maxval, size // sample_size, option, emit)
  else
    read_raw(source, header, size, function(bytes) emit(samples.reorder(bytes, sample_size, ">")) end)
  end
  return buf
end

---Numbers are drawn as a picture only on request, since these formats are used for data too.
---@return boolean
function netpbm.holds() return true end

---Why this image cannot be saved with this extension, if it cannot.
---@param image cuda.file.Image
---@param _ cuda.file.SaveOptions
---@param extension string
---@return string?
function netpbm.obstacle(image, _, extension)
  local saved = SAVED_AS[image.type]
  if not saved then
    return ("PGM holds u8 or u16, and PPM u8x3 or u16x3; save %s as .npy, or as .png"):format(image.type)
  end
  if extension ~= saved.extension and extension ~= "pnm" then
    return ("a .%s file cannot hold %s; save it as .%s"):format(extension, image.type, saved.extension)
  end
end

---@param image cuda.file.Image
---@return string header, string data
function netpbm.encode(image)
  local saved = SAVED_AS[image.type]
  local header = ("%s\n%d %d\n%d\n"):format(saved.magic, image.width, image.height, full_scale(saved.size))
  return header, samples.reorder(image:read(), saved.size, ">")
end

return netpbm
