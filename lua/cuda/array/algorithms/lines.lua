-- What the algorithms share: their view of a packed buffer, and the steps that a warp takes together.
--
-- A *line* is the elements that lie along one axis. A packed buffer is seen as one row that holds `outer` groups of
-- `inner` interleaved lines, so element i of a line is at (group * length + i) * inner + across. Long lines become
-- *segments*, so that even a single line gives work to the whole device.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local types = require "cuda.array.types"

local gpu = intrinsics.public

local lines = {}

---@class cuda.array.Lines
---@field inner integer
---@field length integer
---@field outer integer

---@param buffer cuda.Buffer
---@param axis integer
---@return cuda.array.Lines
function lines.along(buffer, axis)
  local _, width, height, depth = core.layout(buffer)
  if axis == 1 then return { inner = 1, length = width, outer = height * depth } end
  if axis == 2 then return { inner = width, length = height, outer = depth } end
  return { inner = width * height, length = depth, outer = 1 }
end

---Returns a view of the same bits as unsigned integers. Moving those changes no NaN, and types can share their kernels.
---@param buffer cuda.Buffer
---@return cuda.Buffer
function lines.as_bits(buffer)
  local element = elements[buffer.type]
  local name = types.name("u" .. 8 * element.bytes, element.channels)
  return name == element.name and buffer or buffer:cast(name)
end

---Returns the length of the segments that give each of the device's workers one, as a number of steps within bounds.
---@param buffer cuda.Buffer all the elements
---@param worker integer the threads that share a segment
---@param step integer the elements that they take at once
---@param min_steps integer
---@param max_steps integer
---@return integer length
function lines.segment_length(buffer, worker, step, min_steps, max_steps)
  local workers = math.max(kernels.resident_threads(buffer) // worker, 1)
  return step * math.min(math.max(kernels.groups(buffer.width, workers * step), min_steps), max_steps)
end

---In a kernel, returns the sum of the values of the lanes up to this one. Every lane of the warp must call it.
---@param value any
---@param lane integer
---@param cast fun(value: any): any to the type of the sum
---@return any
function lines.warp_total(value, lane, cast)
  for step = 0, 4 do
    local earlier = gpu.shuffle_up(value, 1 << step)
    if lane >= 1 << step then value = cast(value + earlier) end
  end
  return value
end

return lines
