-- The arithmetic and bitwise operators of buffers.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local kernels = require "cuda.array.kernels"
local operands = require "cuda.array.operands"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local layout, operate, ult = core.layout, core.operate, math.ult

---Divides as unsigned numbers, with Lua's signed division.
---@param a integer
---@param b integer
---@return integer
local function unsigned_quotient(a, b)
  if b < 0 then return ult(a, b) and 0 or 1 end
  local quotient = (a >> 1) // b << 1
  return ult(a - quotient * b, b) and quotient or quotient + 1
end

---@class cuda.array.Operator
---@field symbol string
---@field apply function
---@field unsigned function? what applies to u64. Only the divisions have this
---@field gives_floats boolean?
---@field is_bitwise boolean?

---@type table<string, cuda.array.Operator>
local OPERATORS = {
  __add = { symbol = "+", apply = function(a, b) return a + b end },
  __sub = { symbol = "-", apply = function(a, b) return a - b end },
  __mul = { symbol = "*", apply = function(a, b) return a * b end },
  __div = { symbol = "/", apply = function(a, b) return a / b end, gives_floats = true },
  __pow = { symbol = "^", apply = function(a, b) return a ^ b end, gives_floats = true },
  __idiv = { symbol = "//", apply = function(a, b) return a // b end, unsigned = unsigned_quotient },
  __mod = {
    symbol = "%",
    apply = function(a, b) return a % b end,
    unsigned = function(a, b) return a - unsigned_quotient(a, b) * b end,
  },
  __band = { symbol = "&", apply = function(a, b) return a & b end, is_bitwise = true },
  __bor = { symbol = "|", apply = function(a, b) return a | b end, is_bitwise = true },
  __bxor = { symbol = "~", apply = function(a, b) return a ~ b end, is_bitwise = true },
  __shl = { symbol = "<<", apply = function(a, b) return a << b end, is_bitwise = true },
  __shr = { symbol = ">>", apply = function(a, b) return a >> b end, is_bitwise = true },
  -- Lua passes the operand of a unary operator twice.
  __unm = { symbol = "-", apply = function(a) return -a end },
  __bnot = { symbol = "~", apply = function(a) return ~a end, is_bitwise = true },
  -- This stands for `a ^ 2`, which Lua computes as a product.
  square = { symbol = "^", apply = function(a) return a * a end, gives_floats = true },
}

---@param scalar string
---@return boolean
local function is_small(scalar) return scalar == "integer" or types.as_float(scalar) == "f32" end

---@param operator cuda.array.Operator
---@param a string
---@param b string
---@return string scalar
local function result_scalar(operator, a, b)
  local scalar = types.promote(a, b)
  if not operator.gives_floats or types.is_float(scalar) then return scalar end
  return is_small(a) and is_small(b) and "f32" or "f64"
end

local mapping_for = kernels.memoize(function(key, a, b, channels)
  local operator = OPERATORS[key]
  local scalar = result_scalar(operator, a, b)
  local apply = scalar == "u64" and operator.unsigned or operator.apply
  local from_a, from_b = types.converter(a, scalar), types.converter(b, scalar)
  local is_checked = operator.unsigned and not types.is_float(scalar) and b ~= "integer"
  local is_remainder = key == "__mod"
  return elementwise.each_channel(channels, function(x, y)
    if is_checked and is_remainder then
      assert(y ~= 0, "integer division by zero in 'a % b': the buffer b holds a 0")
    elseif is_checked then
      assert(y ~= 0, "integer division by zero in 'a // b': the buffer b holds a 0")
    end
    return apply(from_a(x), from_b(y))
  end, is_checked)
end)

---@param op cuda.array.Operation
---@param dividend string its scalar
---@param divisor any a buffer is left for the kernel to check
local function check_divisor(op, dividend, divisor)
  for _, number in ipairs(type(divisor) == "table" and divisor or { divisor }) do
    if number == 0 then op:refuse(2, "integer division by zero, of a buffer of %s", dividend) end
  end
end

---@param key string
---@param a any
---@param b any
---@return cuda.Buffer
---@return table? shortcut for a later call with operands of the same types, as lua_kernel/shortcut.c defines it
local function apply(key, a, b)
  local operator, is_first = OPERATORS[key], layout(a) ~= nil
  local op = operation.begin(operator.symbol, is_first and a or b, nil, {}, 2, is_first and 1 or 2)
  local a_scalar, a_channels = operands.classify(op, 1, a)
  local b_scalar, b_channels = operands.classify(op, 2, b)
  operands.check_length(op, 1, a, b_channels)
  operands.check_length(op, 2, b, a_channels)
  local scalar = result_scalar(operator, a_scalar, b_scalar)
  local channels, is_float = operands.channels(op, 2, a_channels, b_channels), types.is_float(scalar)
  if operator.is_bitwise and is_float then
    op:refuse(
      types.is_float(a_scalar) and 1 or 2,
      "it needs integers, but %s and %s give %s",
      a_scalar,
      b_scalar,
      scalar
    )
  end
  local divides = operator.unsigned and not is_float
  if divides then check_divisor(op, a_scalar, b) end
  local mapping, type = mapping_for(key, a_scalar, b_scalar, channels), types.name(scalar, channels)
  local out = op:output(type, elementwise.common_shape(op, 1, a, b))
  elementwise.run(op, mapping, out, operands.source(op, 1, a, scalar), operands.source(op, 2, b, scalar))
  if mapping.checked then return op:finish() end
  local plain, element = elementwise.kernel(mapping, "plain", 2), elements[scalar]
  local min, max = is_float and math.mininteger or element.lo, is_float and math.maxinteger or element.hi
  if divides then min = 1 end
  return op:finish(), { plain.kernel, plain.subject, type, min, max }
end

---@param key string
---@return function
local function metamethod(key)
  local shortcuts = {}
  return function(a, b)
    local result, types_key = operate(shortcuts, elementwise.max_without_vectors, a, b)
    if result then return result end
    local out, shortcut = apply(key, a, b)
    if types_key then shortcuts[types_key] = shortcut end
    return out
  end
end

local metamethods = {}

for key in pairs(OPERATORS) do
  metamethods[key] = metamethod(key)
end

local power, square = metamethods.__pow, metamethods.square

function metamethods.__pow(a, b) return (b == 2 and square or power)(a, b) end

return metamethods
