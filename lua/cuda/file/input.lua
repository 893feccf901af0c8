-- A file being read, whose errors name it. It may be a pipe, or a member of an archive.
local check_access = require "cuda.file.permission"
local core = require "cuda.core"

local input = {}

local ENOENT = 2
local MAX_DATA_BYTES = 1 << 40
-- file:read(n) allocates n bytes first, and n comes from a header that may be wrong.
local BLOCK_BYTES = 1 << 26
local PIECE_BYTES = 1 << 18 -- a multiple of every item's size

---@class cuda.file.Input
---@field handle file*
---@field path string
---@field size? integer unknown for a pipe
local Input = { MAX_HEADER_BYTES = 1 << 20, MAX_DEFLATE_RATIO = 1032 }
Input.__index = Input

---@param handle any with the methods `read` and `seek` of a file
---@param path string what errors call it
---@param size? integer
---@return cuda.file.Input
function input.new(handle, path, size) return setmetatable({ handle = handle, path = path, size = size }, Input) end

---@param path string
---@return cuda.file.Input
function input.open(path)
  check_access("cuda.file.load")
  local handle, reason, code = io.open(path, "rb")
  if code and core.reclaim_descriptors(code) then
    handle, reason, code = io.open(path, "rb")
  end
  if not handle then
    core.raise(code == ENOENT and "file_not_found" or "operating_system", "cuda.file.load", "cannot read " .. reason)
  end
  ---@cast handle file*
  local start = handle:seek()
  local size = start and handle:seek("end")
  if size then handle:seek("set", start) end
  return input.new(handle, path, size ~= 0 and size or nil) -- a device may claim to be empty
end

function Input:__close() self.handle:close() end

---@param name string
---@param text string
---@return any never
function Input:raise(name, text) core.raise(name, "cuda.file.load", ("%s: %s"):format(self.path, text)) end

---Raises for a file that breaks its format's rules.
---@param template string
---@return any never
function Input:damaged(template, ...) self:raise("invalid_value", template:format(...)) end

---Raises for a file that may be valid, but that no buffer can hold.
---@param template string
---@return any never
function Input:unsupported(template, ...) self:raise("not_supported", template:format(...)) end

---Up to `count` bytes: fewer only at the end of the file.
---@param count integer
---@return string
function Input:read(count)
  local blocks = {}
  while count > 0 do
    local block, reason = self.handle:read(math.min(count, BLOCK_BYTES))
    if reason then self:raise("operating_system", reason) end
    if not block then break end
    blocks[#blocks + 1] = block
    count = count - #block
  end
  return #blocks == 1 and blocks[1] or table.concat(blocks)
end

---Exactly `count` bytes.
---@param count integer
---@return string
function Input:read_header(count)
  local bytes = self:read(count)
  if #bytes < count then self:damaged("the file is cut off in its header") end
  return bytes
end

---The bytes that have not been read yet. For a pipe, this is as many as could be.
---@return integer
function Input:remaining() return self.size and self.size - self.handle:seek() or math.maxinteger end

---Refuses a compressed image that the rest of the file is too short to hold.
---@param width integer
---@param height integer
---@param min_bytes number
function Input:check_claim(width, height, min_bytes)
  if self:remaining() >= min_bytes then return end
  self:damaged("the file is cut off or damaged: %d bytes cannot hold an image of %d x %d", self.size, width, height)
end

---Gives the next `size` bytes in pieces, each of whole items.
---@param size integer
---@return fun(): string?
function Input:pieces(size)
  local done = 0
  return function()
    if done == size then return nil end
    local wanted = math.min(size - done, PIECE_BYTES)
    local piece = self:read(wanted)
    done = done + #piece
    if #piece < wanted then self:check_whole(done, size) end
    return piece
  end
end

---The bytes in an array of this shape.
---@param shape integer[]
---@param item_size integer
---@return integer
function Input:data_size(shape, item_size)
  local size, is_empty = item_size, false
  for _, extent in ipairs(shape) do
    if extent > MAX_DATA_BYTES // size then self:unsupported("the header declares more than 1 TiB of data") end
    size, is_empty = size * math.max(extent, 1), is_empty or extent == 0
  end
  return is_empty and 0 or size
end

---@param found integer
---@param size integer
function Input:check_whole(found, size)
  if found < size then self:damaged("the file is cut off: it has %d of the %d bytes of its data", found, size) end
end

---Refuses bytes after the data, unless they match one of the patterns. They mean that the data is not where or what
---the header says.
---@param rest string
---@param ... string
function Input:check_end(rest, ...)
  for _, pattern in ipairs { "^$", ... } do
    if rest:find(pattern) then return end
  end
  self:damaged("there is more data than the header declares; were the file's line ends converted?")
end

---A piece of a file, fit to quote in a message.
---@param text string
---@return string
function input.excerpt(text) return "'" .. text:sub(1, 40):gsub("[^ -~]", "?") .. (#text > 40 and "...'" or "'") end

return input
