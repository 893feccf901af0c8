-- The comparisons of buffers, and mask:where and allclose.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local format = require "cuda.array.format"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local operands = require "cuda.array.operands"
local operation = require "cuda.array.operation"
local totals = require "cuda.array.totals"
local types = require "cuda.array.types"

local f64, abs, max, huge, ult = intrinsics.public.f64, math.abs, math.max, math.huge, math.ult

local compare = {}

---The scalar in which two operands are compared. Integers are compared exactly, whatever their types.
---@param a string
---@param b string
---@return string
local function common_scalar(a, b) return (types.is_float(a) or types.is_float(b)) and types.promote(a, b) or "i64" end

---Returns two functions for a kernel, which tell whether x < y and whether x == y, for operands of these scalars.
---@param a string
---@param b string
---@return function less
---@return function equal
local function relations(a, b)
  local scalar = common_scalar(a, b)
  if scalar ~= "i64" or a ~= "u64" and b ~= "u64" then
    local from_a, from_b = types.converter(a, scalar), types.converter(b, scalar)
    return function(x, y) return from_a(x) < from_b(y) end, function(x, y) return from_a(x) == from_b(y) end
  end
  -- A Lua integer beside a u64 stands for its 64 bits, as it does in buf:set.
  local a_is_signed, b_is_signed = a ~= "u64" and a ~= "integer", b ~= "u64" and b ~= "integer"
  local function less(x, y) return a_is_signed and x < 0 or not (b_is_signed and y < 0) and ult(x, y) end
  return less, function(x, y) return x == y and not ((a_is_signed or b_is_signed) and x < 0) end
end

local comparison = kernels.memoize(function(name, a, b, channels)
  local less, equal = relations(a, b)
  local greater = relations(b, a)
  local holds = ({
    lt = less,
    le = function(x, y) return less(x, y) or equal(x, y) end,
    gt = function(x, y) return greater(y, x) end,
    ge = function(x, y) return greater(y, x) or equal(x, y) end,
    eq = equal,
    ne = function(x, y) return not equal(x, y) end,
  })[name]
  return elementwise.each_channel(channels, function(x, y) return holds(x, y) and 1 or 0 end)
end)

---Checks the operands of a comparison.
---@param op cuda.array.Operation
---@param a cuda.Buffer
---@param b any
---@return string a_scalar
---@return string b_scalar
---@return integer channels
local function classify_pair(op, a, b)
  local a_scalar, a_channels = operands.classify(op, 0, a)
  local b_scalar, b_channels = operands.classify(op, 1, b)
  operands.check_length(op, 1, b, a_channels)
  return a_scalar, b_scalar, operands.channels(op, 1, a_channels, b_channels)
end

for _, name in ipairs { "lt", "le", "gt", "ge", "eq", "ne" } do
  compare[name] = function(a, b, options)
    local op = operation.begin(name, a, options, operation.BUFFER_OPTIONS, 2)
    local a_scalar, b_scalar, channels = classify_pair(op, a, b)
    local out = op:output(types.name("u8", channels), elementwise.common_shape(op, 0, a, b))
    local other = operands.source(op, 1, b, common_scalar(a_scalar, b_scalar))
    elementwise.run(op, comparison(name, a_scalar, b_scalar, channels), out, a, other)
    return op:finish()
  end
end

local selection = kernels.memoize(function(a, b, channels)
  local from_a, from_b = types.converter(a, types.promote(a, b)), types.converter(b, types.promote(a, b))
  return elementwise.each_channel(channels, function(mask, x, y) return mask ~= 0 and from_a(x) or from_b(y) end)
end)

---@param mask cuda.Buffer
---@param a cuda.Operand
---@param b cuda.Operand
---@param options cuda.OutputOptions?
---@return cuda.Buffer
function compare.where(mask, a, b, options)
  local op = operation.begin("where", mask, options, operation.BUFFER_OPTIONS, 3)
  local a_scalar, a_channels = operands.classify(op, 1, a)
  local b_scalar, b_channels = operands.classify(op, 2, b)
  local channels = operands.channels(op, 0, operands.channels(op, 2, a_channels, b_channels), mask.channels)
  local scalar = types.promote(a_scalar, b_scalar)
  local out = op:output(types.name(scalar, channels), elementwise.common_shape(op, 0, mask, a, b))
  a, b = operands.source(op, 1, a, scalar), operands.source(op, 2, b, scalar)
  elementwise.run(op, selection(a_scalar, b_scalar, channels), out, mask, a, b)
  return op:finish()
end

local closeness = kernels.memoize(function(a, b, channels)
  local _, equal = relations(a, b)
  local from_a, from_b = types.converter(a, "f64"), types.converter(b == "integer" and a == "u64" and a or b, "f64")
  local least = common_scalar(a, b) == "i64" and 1.0 or 0.0 -- two integers that differ may round to one double
  local each = types.each_channel(channels, function(x, y, rtol, atol)
    local wanted = f64(from_b(y))
    local is_near = max(abs(f64(from_a(x)) - wanted), least) <= atol + rtol * abs(wanted) and abs(wanted) < huge
    return (is_near or equal(x, y)) and 1 or 0
  end)
  return elementwise.new(function(x, y, rtol, atol)
    local close = each(x, y, rtol, atol)
    if channels == 1 then return close end
    return math.min(table.unpack(close))
  end)
end)

---@param key string
---@return cuda.check.Option
local function tolerance(key)
  return { key = key, expected = "a number of at least 0", accepts = function(n) return math.type(n) and n >= 0 end }
end

local CLOSE_OPTIONS = { operation.STREAM, tolerance "rtol", tolerance "atol" }

---@param operand any
---@param place integer[]
---@return string
local function value_text(operand, place)
  local type, width, height, depth = core.layout(operand)
  if not type then return format.element(math.type(operand) and { operand } or operand) end
  local x, y, z = place[1] % width, (place[2] or 0) % height, (place[3] or 0) % depth
  return format.element({ operand:get(x, y, z) }, elements[type].scalar)
end

---@param a cuda.Buffer
---@param b cuda.Operand
---@param options cuda.AllcloseOptions?
---@return boolean
---@return string? difference
function compare.allclose(a, b, options)
  local op = operation.begin("allclose", a, options, CLOSE_OPTIONS, 2)
  local a_scalar, b_scalar, channels = classify_pair(op, a, b)
  op:will_wait_for(a)
  if core.layout(b) then
    op:will_wait_for(b --[[@as cuda.Buffer]])
  end
  local close = op:scratch("u8", elementwise.common_shape(op, 0, a, b))
  local rtol, atol = (op.options.rtol or 1e-5) + 0.0, (op.options.atol or 1e-8) + 0.0
  local other = operands.source(op, 1, b, common_scalar(a_scalar, b_scalar))
  elementwise.run(op, closeness(a_scalar, b_scalar, channels), close, a, other, rtol, atol)
  local place = operation.count(close) > 0 and { totals.argmin(close, { stream = op.stream }) }
  local differs = place and close:get(table.unpack(place)) == 0
  op:finish()
  if not (place and differs) then return true end
  local text = "the buffers differ at (%s): %s is not close to %s"
  return false, text:format(table.concat(place, ", "), value_text(a, place), value_text(b, place))
end

return compare
