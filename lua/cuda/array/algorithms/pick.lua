-- buf:select and buf:take, which count a buffer's elements in the order of its rows.

local cumsum = require "cuda.array.algorithms.cumsum"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local lines = require "cuda.array.algorithms.lines"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local gpu, as_bits, as_row, warp_total = intrinsics.public, lines.as_bits, operation.as_row, lines.warp_total

local pick = {}

local WARP <const>, MIN_STEPS <const>, MAX_STEPS <const> = 32, 2, 64

-- Each warp takes a segment of the mask. Without `out` it counts what is selected there. With it, `totals` holds the
-- running totals of those counts, and the warp copies the elements.
local selecting = kernels.new(function(out, totals, source, mask, span)
  local segment, lane = gpu.index() // WARP, gpu.index() % WARP
  if segment >= totals.width then return end
  local carried, last = 0, math.min((segment + 1) * span, mask.width)
  if out and segment > 0 then carried = totals[segment - 1] end
  local function flag(i)
    local value = mask[math.min(i, last - 1)]
    return value ~= 0 and i < last and 1 or 0
  end
  for first = segment * span, last - 1, 4 * WARP do
    local i = first + lane
    local a, b, c, d = flag(i), flag(i + WARP), flag(i + 2 * WARP), flag(i + 3 * WARP)
    local counts = warp_total(a | b << 8 | c << 16 | d << 24, lane, gpu.i32) -- four sums at once, a byte for each
    local ends = gpu.shuffle(counts, WARP - 1) * 0x01010101 -- each byte is now the sum of those up to it
    if out then
      local places, own = counts + (ends << 8), math.min(i, last - 1)
      local p, q = source[own], source[math.min(i + WARP, last - 1)]
      local r, s = source[math.min(i + 2 * WARP, last - 1)], source[math.min(i + 3 * WARP, last - 1)]
      if a == 1 then out[carried + (places & 255) - 1] = p end
      if b == 1 then out[carried + (places >> 8 & 255) - 1] = q end
      if c == 1 then out[carried + (places >> 16 & 255) - 1] = r end
      if d == 1 then out[carried + (places >> 24 & 255) - 1] = s end
    end
    carried = carried + (ends >> 24 & 255)
  end
  if not out and lane == 0 then totals[segment] = carried end
end)

---@param buffer cuda.Buffer
---@param mask cuda.Buffer
---@param options cuda.OutputOptions?
---@return cuda.Buffer
function pick.select(buffer, mask, options)
  local op = operation.begin("select", buffer, options, operation.BUFFER_OPTIONS, 2)
  op:buffer(1, mask)
  if mask.width ~= buffer.width or mask.height ~= buffer.height or mask.depth ~= buffer.depth then
    op:refuse(1, "the mask's shape is %s, but the buffer's is %s", operation.shape(mask), operation.shape(buffer))
  elseif mask.channels > 1 then
    op:refuse(1, "the mask must have one channel, but its type is %s", mask.type)
  end
  op:will_wait_for(mask)
  op:will_wait_for(buffer)
  if operation.count(buffer) == 0 then
    op:output(buffer.type, 0)
    return op:finish()
  end
  local flags = op:buffer(1, as_row(op:packed(mask)))
  local span = lines.segment_length(flags, WARP, 4 * WARP, MIN_STEPS, MAX_STEPS)
  local segments = kernels.groups(flags.width, span)
  local totals, size = op:scratch("i64", segments), { threads = segments * WARP, block = kernels.BLOCK }
  op:launch(selecting, size, nil, totals, nil, flags, span)
  cumsum.queue(op, totals, totals, lines.along(totals, 1))
  local out = op:output(buffer.type, totals:get(segments - 1))
  if out.width > 0 then
    op:launch(selecting, size, as_bits(out), totals, as_bits(as_row(op:packed(buffer))), op:readable(flags), span)
  end
  return op:finish()
end

local function take(out, buffer, indices)
  local i = gpu.index()
  if i < out.width then out[i] = buffer[indices[i]] end
end

local taking = kernels.new(take, true, nil, function() return "take's buffer as one row" end)

---@param buffer cuda.Buffer
---@param indices cuda.Buffer
---@param options cuda.OutputOptions?
---@return cuda.Buffer
function pick.take(buffer, indices, options)
  local op = operation.begin("take", buffer, options, operation.BUFFER_OPTIONS, 2)
  local element = elements[op:buffer(1, indices).type]
  if element.channels > 1 or types.is_float(element.scalar) then
    op:refuse(1, "the indices must be integers with one channel, but their type is %s", element.name)
  end
  local out = as_bits(as_row(op:packed_output(buffer.type, operation.extents(indices))))
  local source, places = as_bits(as_row(op:packed(buffer))), op:buffer(1, as_row(op:packed(indices)))
  op:launch(taking, { threads = out.width, block = kernels.BLOCK }, out, source, places)
  return op:finish()
end

return pick
