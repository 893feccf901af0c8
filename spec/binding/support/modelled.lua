-- Memory of every kind beside a plain Lua table of its bytes, and random windows on both.
--
-- A block is an allocation: { buffer, bytes }, where `bytes` is keyed by the offset from its first byte. A window is a
-- view, cast, wrap or DLPack alias of a block: { buffer, block, offsets }, with its bytes' offsets in packed order.
local modelled = {}

local random = math.random

modelled.TYPES = { [1] = "u8", [2] = "u16", [4] = "u32" }

-- A block's extents in u32 elements, for each rank. Blocks are small, so that windows often overlap.
local EXTENTS = { { 48 }, { 8, 6 }, { 4, 4, 3 } }

local function of_any_rank(ctx, method) return ctx[method](ctx, "u32", table.unpack(EXTENTS[random(3)])) end

local MAKERS = {
  function(ctx) return ctx:alloc("u32", 48) end,
  function(ctx, stream) return ctx:alloc("u32", 48, { stream = stream }) end,
  function(ctx) return ctx:alloc_pitch("u32", table.unpack(EXTENTS[random(2, 3)])) end,
  function(ctx) return of_any_rank(ctx, "alloc_host") end,
  function(ctx) return of_any_rank(ctx, "alloc_managed") end,
  function(ctx) return of_any_rank(ctx, "alloc_array") end,
}

function modelled.noise(count)
  local characters = {}
  for i = 1, count do
    characters[i] = string.char(random(0, 255))
  end
  return table.concat(characters)
end

--- The offsets of the bytes of `shape` ({ width, height, depth, size of an element }), starting at `first`.
function modelled.offsets(shape, first, pitch, slice_pitch)
  local offsets = {}
  for z = 0, (shape[3] or 1) - 1 do
    for y = 0, (shape[2] or 1) - 1 do
      for x = 0, shape[1] * shape.size - 1 do
        offsets[#offsets + 1] = first + z * slice_pitch + y * pitch + x
      end
    end
  end
  return offsets
end

function modelled.load(window)
  local characters = {}
  for i, offset in ipairs(window.offsets) do
    characters[i] = window.block.bytes[offset]
  end
  return table.concat(characters)
end

function modelled.store(window, data)
  for i, offset in ipairs(window.offsets) do
    window.block.bytes[offset] = data:sub(i, i)
  end
end

function modelled.overlap(a, b)
  if a.block ~= b.block then return false end
  local taken = {}
  for _, offset in ipairs(a.offsets) do
    taken[offset] = true
  end
  for _, offset in ipairs(b.offsets) do
    if taken[offset] then return true end
  end
  return false
end

--- All of a block, padding included.
function modelled.whole(block)
  local buffer = block.is_array and block.buffer or block.buffer:flat()
  return { buffer = buffer, block = block, offsets = modelled.offsets({ buffer.size, size = 1 }, 0, 0, 0) }
end

--- A block of a random kind. `stream()` gives one stream for its allocation and another for its first contents.
function modelled.block(ctx, stream)
  local buffer = MAKERS[random(#MAKERS)](ctx, stream())
  local block = { buffer = buffer, bytes = {}, is_array = buffer.memory_type == "array" }
  block.pitch = block.is_array and 4 * buffer.width or buffer.pitch
  local whole = modelled.whole(block)
  local data = modelled.noise(#whole.offsets)
  whole.buffer:write(data, { stream = stream() })
  modelled.store(whole, data)
  return block
end

function modelled.shape()
  local rank = random(3)
  local shape = { size = random(2) == 1 and 4 or random(2) }
  for axis = 1, rank do
    shape[axis] = random(EXTENTS[rank][axis] // (random(2) == 1 and 1 or 2))
  end
  return shape
end

local function view(block, shape)
  local buffer = block.buffer
  if buffer.rank ~= #shape or block.is_array and shape.size ~= 4 then return nil end
  buffer = buffer:cast(modelled.TYPES[shape.size])
  local extents, corner = { buffer.width, buffer.height, buffer.depth }, {}
  for axis = 1, #shape do
    corner[axis] = random(0, extents[axis] - shape[axis])
  end
  local slice_pitch = block.pitch * buffer.height
  local first = corner[1] * shape.size + (corner[2] or 0) * block.pitch + (corner[3] or 0) * slice_pitch
  local part = buffer:view(table.unpack(table.move(shape, 1, #shape, #shape + 1, corner)))
  if not block.is_array and random(6) == 1 then
    part = part.context:from_dlpack(part:to_dlpack { stream = false }, { stream = false, channels = 1 })
  end
  return { buffer = part, block = block, offsets = modelled.offsets(shape, first, block.pitch, slice_pitch) }
end

-- A wrap has a rank and a pitch of its own. One with no owner is related to its block by nothing but the address.
local function wrap(block, shape)
  if block.is_array then return nil end
  local buffer, size, row = block.buffer, shape.size, shape[1] * shape.size
  local pitch = random(2) == 1 and row + size * random(0, 4) or block.pitch * random(2)
  local rows = (shape[2] or 1) * (shape[3] or 1)
  local spare = block.pitch * buffer.height * buffer.depth - (rows - 1) * pitch - row
  if pitch < row or spare < 0 then return nil end
  local first = math.min(spare, block.pitch * random(0, spare // block.pitch) + random(0, 4 * buffer.width))
  first = first - first % size
  local options = { pitch = #shape > 1 and pitch or nil, owner = random(3) > 1 and buffer or nil }
  block.must_stay = block.must_stay or not options.owner
  local arguments = { modelled.TYPES[size], table.unpack(shape) }
  arguments[#arguments + 1] = options
  return {
    buffer = buffer.context:wrap(buffer.address + first, table.unpack(arguments)),
    block = block,
    offsets = modelled.offsets(shape, first, pitch, pitch * (shape[2] or 1)),
  }
end

--- A window of that shape at a random place in the block, or nil if this attempt found none.
function modelled.window(block, shape) return random(4) > 1 and view(block, shape) or wrap(block, shape) end

return modelled
