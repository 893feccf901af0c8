-- The buffers that one call of file.load makes. A decoder asks for its buffer before it reads the data, so that a file
-- too large for the device is refused at once. If the load fails, the buffers are closed.
local core = require "cuda.core"

local target = {}

local DRIVER_ALIGNMENT = 512 -- of the rows of ctx:alloc_pitch
local TEXTURE_ALIGNMENT = 32 -- of the rows that a texture can read
local MAX_GROWTH = 4

---@class cuda.file.Target
---@field options cuda.file.LoadOptions
---@field is_complete boolean
---@field private ctx cuda.Context
---@field private buffers cuda.Buffer[]
local Target = {}
Target.__index = Target

---@param ctx cuda.Context
---@param options cuda.file.LoadOptions
---@return cuda.file.Target
function target.new(ctx, options)
  return setmetatable({ ctx = ctx, options = options, buffers = {}, is_complete = false }, Target)
end

function Target:__close()
  if self.is_complete then return end
  for _, buf in ipairs(self.buffers) do
    buf:close()
  end
end

---Rows get the best alignment that takes at most four times their data.
---@param ctx cuda.Context
---@param type string
---@param extents integer[]
---@param packed? boolean
---@return cuda.Buffer
local function allocate(ctx, type, extents, packed)
  local bits, channels = type:match("(%d+)x?(%d?)")
  local most = MAX_GROWTH * extents[1] * tonumber(bits) // 8 * (tonumber(channels) or 1)
  if packed or #extents == 1 or most < TEXTURE_ALIGNMENT then return ctx:alloc(type, table.unpack(extents)) end
  if most >= DRIVER_ALIGNMENT then return ctx:alloc_pitch(type, table.unpack(extents)) end
  return core.alloc_aligned(ctx, TEXTURE_ALIGNMENT, type, table.unpack(extents))
end

---@param source cuda.file.Input
---@param type string
---@param extents integer[] width [, height [, depth]]
---@return cuda.Buffer
function Target:allocate(source, type, extents)
  local ok, result = pcall(allocate, self.ctx, type, extents, self.options.packed)
  if not ok and core.is_error(result, "out_of_memory") then
    local reason = (result --[[@as any]]).message
    source:raise(
      "out_of_memory",
      ("there is no room for %s, %s: %s"):format(type, table.concat(extents, " x "), reason)
    )
  end
  if not ok then error(result, 0) end
  self.buffers[#self.buffers + 1] = result
  return result
end

---Allocates an image, after comparing its channels with the option.
---@param source cuda.file.Input
---@param type string
---@param width integer
---@param height integer
---@return cuda.Buffer
function Target:allocate_image(source, type, width, height)
  local wanted, channels = self.options.channels, tonumber(type:match("x(%d)")) or 1
  if wanted and wanted ~= channels then
    source:unsupported("channels = %d was asked for, and the image has %d", wanted, channels)
  end
  return self:allocate(source, type, { width, height })
end

---@param buf cuda.Buffer
---@return fun(bytes: string) append writes the buffer's next packed bytes
function target.writer(buf)
  local offset = 0
  return function(bytes)
    core.write_part(buf, offset, bytes)
    offset = offset + #bytes
  end
end

return target
