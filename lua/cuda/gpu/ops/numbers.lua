-- Lua's operators on numbers whose types are known: chooses between integers and floats, and does the float half.
-- A number that may be either is taken as a float here. mixed.lua has the operators for which that is not enough.

local convert = require "cuda.gpu.ops.convert"
local division = require "cuda.gpu.ops.division"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local values = require "cuda.gpu.ir.values"

local PTX, LETTER, RANK = convert.PTX, convert.LETTER, values.RANK

local numbers = {}

---The type of float in which an operation on these numbers is done. Integers from 64-bit data count as doubles.
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value?
---@param z cuda.gpu.Value?
---@return string
local function float_type(x, y, z)
  local type = x.long and (x.lo < -(1 << 24) or x.hi > 1 << 24) and "f64" or x.type == "int" and "float" or x.type
  local other = y and float_type(y, z) or type
  return RANK[other] > RANK[type] and other or type
end

numbers.float_type = float_type

---Makes an operation on floats out of a way to fold constants and a way to find its form.
---@param fold (fun(...: number): number)?
---@param form_for fun(ptx: string, signature: string, strict: boolean): cuda.gpu.Form
---@return fun(b: cuda.gpu.Builder, x: cuda.gpu.Value, y: cuda.gpu.Value?, z: cuda.gpu.Value?): cuda.gpu.Value
local function float_operation(fold, form_for)
  local forms = { [true] = {}, [false] = {} }
  return function(b, x, y, z)
    local type = float_type(x, y, z)
    x, y, z = convert.float(b, x, type), y and convert.float(b, y, type), z and convert.float(b, z, type)
    if fold and x.constant and (not y or y.constant) then
      return convert.constant(b, type, fold(x.constant, y and y.constant))
    end
    local known = forms[b.strict]
    known[type] = known[type] or form_for(PTX[type], LETTER[type]:rep(z and 4 or y and 3 or 2), b.strict)
    return (b:pure(known[type], type, x, y, z))
  end
end

---@param mnemonic string with `#` for the type
---@param fold (fun(...: number): number)?
---@param fusable boolean? whether the assembler may fuse the f32 operation, which it does unless a rounding is named
local function instruction(mnemonic, fold, fusable)
  return float_operation(fold, function(ptx, signature, strict)
    local text = fusable and ptx == "f32" and not strict and mnemonic:gsub("%.rn", "") or mnemonic
    return form((text:gsub("#", ptx)), signature)
  end)
end

---An operation done by a routine of cuda.gpu.ops.mathlib.
---@param name string
---@param fold? fun(...: number): number
function numbers.routine(name, fold)
  return float_operation(fold, function(ptx, signature)
    local routine = "lua_" .. name .. "_" .. ptx
    local second = #signature == 3 and ".param .# y;\n  st.param.# [y], $2;\n  " or ""
    local text = (
      "{\n  .param .# x;\n  st.param.# [x], $1;\n  %s.param .# r;\n  call (r), %s, (%s);\n"
      .. "  ld.param.# $0, [r];\n  }"
    ):format(second, routine, second == "" and "x" or "x, y")
    local call = form((text:gsub("#", ptx)), signature, "call")
    call.routine = routine
    return call
  end)
end

local add = instruction("add.rn.#", function(x, y) return x + y end, true)
local sub = instruction("sub.rn.#", function(x, y) return x - y end, true)
local mul = instruction("mul.rn.#", function(x, y) return x * y end, true)
local div = instruction("div.rn.#", function(x, y) return x / y end)
local neg = instruction("neg.#", function(x) return -x end)
local floor = instruction("cvt.rmi.#.#", function(x) return x // 1 end)
local mod = numbers.routine("mod", function(x, y) return x % y end)
local pow = numbers.routine("pow", function(x, y) return x ^ y end)
local abs, fmod = instruction("abs.#", math.abs), numbers.routine("fmod", math.fmod)

numbers.sqrt, numbers.fma = instruction("sqrt.rn.#", math.sqrt), instruction("fma.rn.#")
numbers.nearest = instruction("cvt.rni.#.#")

---@param on_integers cuda.gpu.Binary
---@param on_floats cuda.gpu.Binary
---@return cuda.gpu.Binary
local function either(on_integers, on_floats)
  return function(b, x, y) return (x.type == "int" and y.type == "int" and on_integers or on_floats)(b, x, y) end
end

---@type cuda.gpu.Binary
function numbers.div(b, x, y)
  local n = y.constant
  if n and n > 2.0 ^ -100 and n < 2.0 ^ 100 and 2.0 ^ math.floor(math.log(n, 2)) == n then
    return mul(b, x, b:constant(float_type(y), 1 / n)) -- exact, since n is a power of two
  end
  return div(b, x, y)
end

---@type cuda.gpu.Binary
function numbers.pow(b, x, y)
  if y.constant == 2 then -- as Lua does
    x = convert.float(b, x, float_type(x, y))
    return mul(b, x, x)
  end
  return pow(b, x, y)
end

numbers.add, numbers.sub, numbers.mul = either(integers.add, add), either(integers.sub, sub), either(integers.mul, mul)
numbers.mod, numbers.fmod = either(division.mod, mod), either(division.fmod, fmod)
numbers.idiv = either(division.idiv, function(b, x, y) return floor(b, numbers.div(b, x, y)) end)

for _, name in ipairs { "band", "bor", "bxor", "shl", "shr" } do
  numbers[name] = function(b, x, y) return integers[name](b, convert.integer(b, x), convert.integer(b, y)) end
end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
function numbers.unm(b, x) return x.type == "int" and integers.sub(b, b:int(0), x) or neg(b, x) end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
function numbers.bnot(b, x) return numbers.bxor(b, x, b:int(-1)) end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
function numbers.abs(b, x) return x.type == "int" and integers.abs(b, x) or abs(b, x) end

---Compares exactly, as Lua does: an integer that the float type cannot hold is rounded in the direction that keeps
---the answer.
---@param b cuda.gpu.Builder
---@param relation "lt"|"le"|"eq"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function numbers.compare(b, relation, x, y)
  if x.type == "int" and y.type == "int" then return integers.compare(b, relation, x, y) end
  local type = float_type(x, y)
  local integer = x.type == "int" and x or y.type == "int" and y
  if integer and not convert.is_exact(b, integer, type) then
    if relation == "eq" then return integers.both(b, numbers.compare(b, "le", x, y), numbers.compare(b, "le", y, x)) end
    local rounded = convert.rounded(b, integer, type, (integer == x) == (relation == "lt") and "rm" or "rp")
    x, y = integer == x and rounded or x, integer == y and rounded or y
  end
  return convert.compare(b, relation, convert.float(b, x, type), convert.float(b, y, type))
end

return numbers
