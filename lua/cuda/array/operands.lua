-- The operands of operators and comparisons. Each is a buffer, a number, or a sequence with a number for each channel.

local check = require "cuda.check"
local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local types = require "cuda.array.types"

local operands = {}

---Checks an operand, and returns its scalar, which is weak unless it is a buffer, and its number of channels.
---@param op cuda.array.Operation
---@param position integer
---@param value any
---@return string scalar
---@return integer channels
function operands.classify(op, position, value)
  if type(value) == "number" then return math.type(value), 1 end
  if core.layout(value) then
    local element = elements[op:buffer(position, value).type]
    return element.scalar, element.channels
  elseif type(value) ~= "table" or #value < 1 or #value > 4 then
    local got = type(value) == "table" and ("a table of %d items"):format(#value) or check.kind(value)
    op:refuse(position, "a buffer, a number or a number for each channel expected, got %s", got)
  end
  local scalar = "integer"
  for channel = 1, #value do
    local number = value[channel]
    if type(number) ~= "number" then op:refuse(position, "channel %d is a %s, not a number", channel, type(number)) end
    if math.type(number) == "float" then scalar = "float" end
  end
  return scalar, #value
end

---Checks that the numbers of channels agree, and returns the result's. One channel stands for any number.
---@param op cuda.array.Operation
---@param position integer of the second operand
---@param first integer
---@param second integer
---@return integer
function operands.channels(op, position, first, second)
  if first == second or first == 1 or second == 1 then return math.max(first, second) end
  return op:refuse(position, "it has %d channels, but the other operand has %d", second, first)
end

---Checks that a sequence is as long as a buffer's element. Unlike a buffer of one channel, it never broadcasts, since
---`row + {1, 2, 3}` is far more likely to be a mistake.
---@param op cuda.array.Operation
---@param position integer
---@param value any
---@param channels integer of the buffer beside it
function operands.check_length(op, position, value, channels)
  if type(value) ~= "table" or #value == channels then return end
  local message = "it has %d numbers, but the buffer has %d channel%s; ctx:upload makes a buffer of a sequence"
  op:refuse(position, message, #value, channels, channels == 1 and "" or "s")
end

---Returns an operand as a kernel takes it, after checking that `scalar` holds its integers. A sequence becomes a buffer
---of one element.
---@param op cuda.array.Operation
---@param position integer
---@param value any
---@param scalar string what the kernel converts it to
---@return any
function operands.source(op, position, value, scalar)
  if type(value) == "userdata" then return value end
  local element = elements[scalar]
  for _, number in ipairs(element.type ~= "int" and {} or type(value) == "table" and value or { value }) do
    if number < element.lo or number > element.hi then
      op:refuse(position, "%d does not fit %s; convert the buffer with astype first", number, scalar)
    end
  end
  if type(value) == "number" then return value end
  local numbers = table.move(value, 1, #value, 1, {})
  return op:scratch(types.name(scalar, #value), 1):fill(#value == 1 and value[1] or numbers, { stream = op.stream })
end

return operands
