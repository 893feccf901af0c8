-- Presents a buffer to MPI as a series of *chunks*: ranges of packed memory that hold its elements in row order.
--
-- Where MPI can take the buffer's own memory, the chunks are parts of it. Otherwise each is copied through a *slot*: a
-- staging buffer with a stream of its own. Two slots take turns, so one is copied while MPI works on the other.

local cuda = require "cuda"
local native = require "cuda.mpi.native"

local CHUNK_BYTES <const> = 4 << 20

---@class cuda.mpi.Slot
---@field memory cuda.Buffer
---@field stream cuda.Stream

---@class cuda.mpi.Chunks
---@field count integer
---@field private buffer cuda.Buffer?
---@field private slots cuda.mpi.Slot[]? none if the chunks are the buffer's own memory
---@field private size integer
---@field private chunk_size integer
---@field private fetched integer the last chunk whose copy into a slot has been queued
local Chunks = {}
Chunks.__index = Chunks

-- For each purpose, the slots of the context that had them last. There are at most four purposes, so 32 MiB in all.
---@type table<string, table<cuda.Context, cuda.mpi.Slot[]>>
local kept = {}

---@param ctx cuda.Context
---@param purpose string
---@param on_device boolean
---@return cuda.mpi.Slot[]
local function slots_for(ctx, purpose, on_device)
  purpose = purpose .. (on_device and " on the device" or "")
  local by_context = kept[purpose] or {}
  if by_context[ctx] then return by_context[ctx] end
  for _, slots in pairs(by_context) do
    slots[1].memory:close()
    slots[2].memory:close()
  end
  local slots = {}
  for i = 1, 2 do
    local memory = on_device and ctx:alloc_pitch("u8", CHUNK_BYTES, 1) or ctx:alloc_host("u8", CHUNK_BYTES)
    slots[i] = { memory = memory, stream = ctx:stream { non_blocking = true } }
  end
  kept[purpose] = setmetatable({ [ctx] = slots }, { __mode = "k" })
  return slots
end

---@param buffer cuda.Buffer
---@return boolean
local function is_packed_device_memory(buffer)
  local kind = buffer.memory_type
  return (kind == "device" or kind == "unified") and select(2, native.layout(buffer)) == buffer.size
end

--- The caller has waited for the buffer's queued work.
---@param buffer cuda.Buffer
---@param purpose "outgoing"|"incoming"
---@param on_device boolean whether MPI may be given device memory
---@return cuda.mpi.Chunks
function Chunks.of(buffer, purpose, on_device)
  local size, chunk_size = buffer.size, CHUNK_BYTES // buffer.element_size * buffer.element_size
  local is_staged = size > 0 and not (on_device and is_packed_device_memory(buffer))
  local chunks = { buffer = buffer, size = size, chunk_size = chunk_size, count = -(-size // chunk_size), fetched = 0 }
  chunks.slots = is_staged and slots_for(buffer.context, purpose, on_device) or nil
  return setmetatable(chunks, Chunks)
end

--- Chunks that take in a message and drop it.
---@param ctx cuda.Context
---@param size integer
---@param element_size integer
---@return cuda.mpi.Chunks
function Chunks.discarding(ctx, size, element_size)
  local chunk_size = CHUNK_BYTES // element_size * element_size
  local slots = slots_for(ctx, "incoming", false)
  return setmetatable({ slots = slots, size = size, chunk_size = chunk_size, count = -(-size // chunk_size) }, Chunks)
end

--- Gives views that hold the elements from `at` up to `last` in row order, each with the number of its first element.
--- They are at most five boxes: parts of rows, rows and planes.
---@param buffer cuda.Buffer
---@param at integer
---@param last integer
---@return fun(): cuda.Buffer?, integer?
function Chunks.boxes(buffer, at, last)
  local width, height = buffer.width, buffer.height
  return function()
    if at >= last then return nil end
    local first, x, y, z, left = at, at % width, at // width % height, at // width // height, last - at
    local w = math.min(width - x, left)
    local h = w == width and math.min(height - y, left // width) or 1
    local d = w == width and h == height and left // (width * height) or 1
    at = at + w * h * d
    return buffer:view(x, y, z, w, h, d), first
  end
end

--- Copies chunk `k` between the buffer and its slot.
---@private
---@param k integer
---@param into_slot boolean
function Chunks:copy(k, into_slot)
  local buffer, slot = self.buffer, self.slots[k % 2 + 1]
  if not buffer then return end
  local element_size, options = buffer.element_size, { stream = slot.stream }
  local first = (k - 1) * self.chunk_size // element_size
  for view, at in Chunks.boxes(buffer, first, math.min(k * self.chunk_size, self.size) // element_size) do
    local box <close> = view
    local bytes <close> = slot.memory:view((at - first) * element_size, box.size)
    local staged = bytes:cast(buffer.type):reshape(box.width, box.height, box.depth)
    cuda.copy(into_slot and staged or box, into_slot and box or staged, options)
  end
end

--- The range for chunk `k`, once nothing is being copied to or from it.
---@param k integer
---@return cuda.Buffer memory
---@return integer offset
---@return integer size
function Chunks:range(k)
  local offset = (k - 1) * self.chunk_size
  local size = math.min(self.chunk_size, self.size - offset)
  if not self.slots then return self.buffer, offset, size end
  local slot = self.slots[k % 2 + 1]
  slot.stream:synchronize()
  return slot.memory, 0, size
end

--- The same, holding the buffer's elements. MPI must be done with the chunk before it, since the next takes that slot.
---@param k integer
---@return cuda.Buffer memory
---@return integer offset
---@return integer size
function Chunks:fetch(k)
  while self.slots and self.fetched < math.min(k + 1, self.count) do
    self.fetched = self.fetched + 1
    self:copy(self.fetched, true)
  end
  return self:range(k)
end

--- Puts what MPI has left in chunk `k` into the buffer. After the last chunk, it waits for all of them.
---@param k integer
function Chunks:store(k)
  if not self.slots then return end
  self:copy(k, false)
  for _, slot in ipairs(k == self.count and self.slots or {}) do
    slot.stream:synchronize()
  end
end

return Chunks
