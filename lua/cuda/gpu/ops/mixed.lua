-- Lua's operators on any numbers, including those that are an integer on some paths and a float on others.
--
-- Such a number is called mixed. It has three parts: a boolean that says whether it is an integer, that integer, and a
-- float, which holds the integer's nearest value when it is one. An operator computes all three, and whichever of them
-- nothing needs is dropped later. In the usual case, a sum that starts at 0, the integer's range shows that the float
-- alone gives Lua's answer, so the number costs no more than a float.

local convert = require "cuda.gpu.ops.convert"
local integers = require "cuda.gpu.ops.integers"
local logic = require "cuda.gpu.ir.logic"
local numbers = require "cuda.gpu.ops.numbers"
local values = require "cuda.gpu.ir.values"

local mixed = { div = numbers.div, pow = numbers.pow, bnot = numbers.bnot }
for _, name in ipairs { "band", "bor", "bxor", "shl", "shr" } do
  mixed[name] = numbers[name]
end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value a number
---@return cuda.gpu.Value is_integer
---@return cuda.gpu.Value? integer none for a float
function mixed.integer_part(b, x) return x.is_integer or b:bool(x.type == "int"), x.type == "int" and x or x.integer end

---@param b cuda.gpu.Builder
---@param n cuda.gpu.Value
---@return boolean
local function may_be_zero(b, n)
  local lo, hi = b:range(n)
  return lo <= 0 and hi >= 0
end

---For each operator, whether floats that hold two integers exactly give the integers' result, provided that a float
---holds that too. What stands in the way is -0.0, which no integer is.
---@type table<string, fun(b: cuda.gpu.Builder, m: cuda.gpu.Value, n: cuda.gpu.Value): boolean>
local SAME_IN_FLOATS = {
  add = function() return true end,
  sub = function() return true end,
  abs = function() return true end,
  unm = function(b, m) return not may_be_zero(b, m) end,
  mul = function(b, m, n) return not (may_be_zero(b, m) and b:range(n) < 0 or may_be_zero(b, n) and b:range(m) < 0) end,
}

for _, name in ipairs { "add", "sub", "mul", "unm", "abs", "mod", "idiv", "fmod" } do
  local operator, same_in_floats = numbers[name], SAME_IN_FLOATS[name]
  mixed[name] = function(b, x, y)
    local result, other = operator(b, x, y), y or x
    if not (x.integer or other.integer) then return result end
    local x_is_integer, m = mixed.integer_part(b, x)
    local y_is_integer, n = mixed.integer_part(b, other)
    if not (m and n) then return result end
    local is_integer, type = logic.both(b, x_is_integer, y_is_integer), result.type
    if not same_in_floats and may_be_zero(b, n) then n = integers.select(b, is_integer, n, b:int(1)) end -- a divisor
    local integer = operator(b, m, n)
    local exact = convert.is_exact(b, m, type) and convert.is_exact(b, n, type) and convert.is_exact(b, integer, type)
    if not (exact and same_in_floats and same_in_floats(b, m, n)) then
      result = convert.select(b, is_integer, convert.float(b, integer, type), result)
    end
    return values.mixed(b, is_integer, integer, result)
  end
end

---Compares exactly, as Lua does.
---@param b cuda.gpu.Builder
---@param relation "lt"|"le"|"eq"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function mixed.compare(b, relation, x, y)
  local split = x.integer and x or y.integer and y
  if not split then return numbers.compare(b, relation, x, y) end
  local function with(part) return mixed.compare(b, relation, split == x and part or x, split == y and part or y) end
  local as_float = with(split.float)
  if
    convert.is_exact(b, split.integer, split.type) and convert.is_exact(b, split.integer, numbers.float_type(x, y))
  then
    return as_float
  end
  return logic.select(b, split.is_integer, with(split.integer), as_float)
end

---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function mixed.select(b, condition, x, y)
  if x.type == "int" and y.type == "int" then
    return integers.select(b, condition, x, y)
  elseif condition.constant ~= nil and x.constant and y.constant then
    return condition.constant and x or y
  end
  local type = numbers.float_type(x, y)
  local float = convert.select(b, condition, convert.float(b, x, type), convert.float(b, y, type))
  local x_is_integer, m = mixed.integer_part(b, x)
  local y_is_integer, n = mixed.integer_part(b, y)
  local integer = m and n and integers.select(b, condition, m, n) or m or n
  return integer and values.mixed(b, logic.select(b, condition, x_is_integer, y_is_integer), integer, float) or float
end

-- Lua keeps the first argument unless the second beats it, which settles NaN and -0.0 otherwise than PTX's min does.

---@type cuda.gpu.Binary
function mixed.min(b, x, y)
  if x.type == "int" and y.type == "int" then return integers.min(b, x, y) end
  return mixed.select(b, mixed.compare(b, "lt", y, x), y, x)
end

---@type cuda.gpu.Binary
function mixed.max(b, x, y)
  if x.type == "int" and y.type == "int" then return integers.max(b, x, y) end
  return mixed.select(b, mixed.compare(b, "lt", x, y), y, x)
end

return mixed
