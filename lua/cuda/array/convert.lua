-- buf:astype and buf:channel.

local check = require "cuda.check"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local nearest, min, max = intrinsics.private.nearest, math.min, math.max

local convert = {}

local OPTIONS = { operation.STREAM, operation.OUT, check.flag "round", check.flag "saturate" }

---Returns a function for a kernel that clamps an integer of one type to the range of another.
---@param from string
---@param to string
---@return fun(value: integer): integer
local function clamp(from, to)
  local lo, hi = types.is_unsigned(to) and 0 or elements[to].lo, elements[to].hi
  if from == "u64" then
    return function(value) return value < 0 and hi or min(value, hi) end
  end
  return function(value) return min(max(value, lo), hi) end
end

local MAX_FINITE = { f16 = 65504.0, bf16 = 0x1.fep127, f32 = 0x1.fffffep127, f64 = 0x1.fffffffffffffp1023 }

---Returns a function for a kernel that converts a number to a float type, but never to an infinity.
---@param from string
---@param to string
---@return fun(value: number): number
local function to_finite(from, to)
  local cast, largest = types.converter(from, to), MAX_FINITE[to]
  return function(value)
    value = cast(value)
    return value > largest and largest or value < -largest and -largest or value
  end
end

-- A store to an integer clamps a float in any case.
local conversion = kernels.memoize(function(from, to, channels, round, saturate)
  local cast = (saturate and types.is_float(to) and to_finite or types.converter)(from, to)
  local adjust = types.is_float(from) and round and nearest
    or saturate and from ~= to and not types.is_float(from) and not types.is_float(to) and clamp(from, to)
  return elementwise.each_channel(channels, function(value)
    if adjust then return cast(adjust(value)) end
    return cast(value)
  end)
end)

---@param buffer cuda.Buffer
---@param name cuda.ElementType
---@param options cuda.AstypeOptions?
---@return cuda.Buffer
function convert.astype(buffer, name, options)
  local op = operation.begin("astype", buffer, options, OPTIONS, 2)
  local from, to = elements[buffer.type], elements[name]
  if not to then
    local valid = "u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64, with an optional x2, x3 or x4"
    op:refuse(1, "the type must be one of %s, got %s", valid, check.describe(name))
  elseif to.channels > 1 and from.channels > 1 and to.channels ~= from.channels then
    op:refuse(1, "%s has %d channels, but the buffer's %s has %d", name, to.channels, from.name, from.channels)
  end
  local out = op:output(types.name(to.scalar, max(from.channels, to.channels)), operation.extents(buffer))
  elementwise.run(
    op,
    conversion(from.scalar, to.scalar, from.channels, op.options.round, op.options.saturate),
    out,
    buffer
  )
  return op:finish()
end

local extraction = kernels.memoize(function(channel)
  return elementwise.new(function(element)
    if math.type(element) then return element end
    return element[channel]
  end)
end)

---@param buffer cuda.Buffer
---@param channel integer
---@param options cuda.OutputOptions?
---@return cuda.Buffer
function convert.channel(buffer, channel, options)
  local op = operation.begin("channel", buffer, options, operation.BUFFER_OPTIONS, 2)
  local element, number = elements[buffer.type], math.type(channel) and math.tointeger(channel)
  if not number or number < 1 or number > element.channels then
    local message = "the channel must be an integer from 1 to %d for %s, got %s"
    op:refuse(1, message, element.channels, element.name, check.describe(channel))
  end
  elementwise.run(op, extraction(number), op:output(element.scalar, operation.extents(buffer)), buffer)
  return op:finish()
end

return convert
