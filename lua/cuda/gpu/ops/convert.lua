-- Conversions between the types of number, and to and from the element types of buffers.

local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local logic = require "cuda.gpu.ir.logic"
local parameters = require "cuda.gpu.ops.parameters"

local MIN, MAX = math.mininteger, math.maxinteger

local convert = {}

---Each type of float's name in PTX, and its letter in a form's signature.
local PTX = { float = "f64", f32 = "f32", f64 = "f64" }
local LETTER = { float = "d", f32 = "f", f64 = "d" }
convert.PTX, convert.LETTER = PTX, LETTER

local FROM_F16 = form("cvt.u16.u32 %half, $1;\n  cvt.f32.f16 $0, %half;", "fr")
local F32_BITS, F32_FROM_BITS = form("mov.b32 $0, $1; // bits", "rf"), form("mov.b32 $0, $1; // float", "fr")
local F64_BITS, F64_FROM_BITS = form("mov.b64 $0, $1; // bits", "ld"), form("mov.b64 $0, $1; // float", "dl")

---A constant of a float type, rounded as that type rounds.
---@param b cuda.gpu.Builder
---@param type string
---@param n number
---@return cuda.gpu.Value
function convert.constant(b, type, n)
  return b:constant(type, type == "f32" and string.unpack("f", string.pack("f", n)) or n * 1.0)
end

---Whether a float type holds every value that the integer `x` can have.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param type string
---@return boolean
function convert.is_exact(b, x, type)
  local lo, hi = b:range(x)
  local bound = type == "f32" and 1 << 24 or 1 << 53
  return lo >= -bound and hi <= bound
end

local NEGATIVE_U64 = "a u64 of 2^63 or more is a negative integer in Lua, and cannot be used as a float; "
  .. "shift it right first, or take it as signed with gpu.i64"

---Checks that an integer which is about to become a float is not a u64 that would turn negative.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param unless cuda.gpu.Value? true if the float is not used
function convert.check_signed(b, x, unless)
  if x.unsigned and b.checked then
    b:check(logic.either(b, integers.compare(b, "le", b:int(0), x), unless or b:bool(false)), "raised", NEGATIVE_U64)
  end
end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value an integer
---@param type string
---@param rounding "rn"|"rm"|"rp"|"rz"
---@return cuda.gpu.Value
function convert.rounded(b, x, type, rounding)
  convert.check_signed(b, x)
  local mode = integers.mode(b:range(x))
  local text = "cvt." .. rounding .. "." .. PTX[type] .. "." .. mode
  return (b:pure(form(text, LETTER[type] .. (mode == "s64" and "l" or "r")), type, x))
end

---Either of two floats of one type.
---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function convert.select(b, condition, x, y)
  if condition.constant ~= nil or x == y then return condition.constant and x or y end
  return (b:pure(form("selp." .. PTX[x.type], LETTER[x.type]:rep(3) .. "p"), x.type, x, y, condition))
end

---Any number as a float of the given type, to the nearest.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param type string
---@return cuda.gpu.Value
function convert.float(b, x, type)
  if x.integer then
    local float = convert.float(b, x.float, type)
    if type == x.type or convert.is_exact(b, x.integer, x.type) then return float end
    return convert.select(b, x.is_integer, convert.float(b, x.integer, type), float)
  elseif x.type == type then
    return x
  elseif type == "f32" and x.single then
    return x.single
  elseif x.constant and (x.type ~= "int" or type ~= "f32" or convert.is_exact(b, x, "f64")) then
    return convert.constant(b, type, x.constant)
  elseif x.scalar_argument then
    return parameters.scalar(b, x.scalar_argument, type) -- converted once on the host, not by every thread
  elseif x.type == "int" then
    return convert.rounded(b, x, type, "rn")
  elseif type == "f32" then
    return (b:pure(form("cvt.rn.f32.f64", "fd"), type, x))
  end
  return (b:pure(x.type == "f32" and form("cvt.f64.f32", "df") or form("mov.f64", "dd"), type, x))
end

---A comparison of two floats of one type.
---@param b cuda.gpu.Builder
---@param relation "lt"|"le"|"eq"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function convert.compare(b, relation, x, y)
  local p, q = x.constant, y.constant
  if p and q then return b:bool(relation ~= "eq" and p < q or relation ~= "lt" and p == q) end
  local letter = LETTER[x.type]
  return (b:pure(form("setp." .. relation .. "." .. PTX[x.type], "p" .. letter .. letter), "bool", x, y))
end

---A float rounded to an integer, or the nearest end of the integers' range.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param rounding "rmi"|"rpi"|"rzi"
---@return cuda.gpu.Value
function convert.saturated(b, x, rounding)
  local n = x.constant
  local whole = n and math.tointeger((rounding == "rpi" or rounding == "rzi" and n < 0) and -(-n // 1) or n // 1)
  if whole then return b:int(whole) end
  return b:ranged(form("cvt." .. rounding .. ".s64." .. PTX[x.type], "l" .. LETTER[x.type]), MIN, MAX, x)
end

---A number as an integer. Unless the kernel is unchecked, a float that no integer can stand for is a fault.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param rounding "rmi"|"rpi"|nil none when it must be whole already
---@return cuda.gpu.Value
function convert.integer(b, x, rounding)
  if x.type == "int" then
    return x
  elseif x.integer and convert.is_exact(b, x.integer, x.type) then
    return convert.integer(b, x.float, rounding)
  elseif x.integer then
    local float = convert.select(b, x.is_integer, b:constant(x.type, 0.0), x.float)
    return integers.select(b, x.is_integer, x.integer, convert.integer(b, float, rounding))
  end
  local result = convert.saturated(b, x, rounding or "rzi")
  if b.checked then
    local valid = convert.compare(b, "lt", x, b:constant(x.type, 2.0 ^ 63))
    if rounding then
      valid = integers.both(b, valid, convert.compare(b, "le", b:constant(x.type, -2.0 ^ 63), x))
    else
      valid = integers.both(b, valid, convert.compare(b, "eq", convert.float(b, result, x.type), x))
    end
    b:check(valid, "integer")
  end
  return result
end

---@param x cuda.gpu.Value a constant float
---@return integer
function convert.constant_bits(x)
  local single = x.type == "f32"
  return (string.unpack(single and "I4" or "j", string.pack(single and "f" or "d", x.constant)))
end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value a float
---@return cuda.gpu.Value
function convert.bits(b, x)
  x = x.float or x
  if x.constant then return b:int(convert.constant_bits(x)) end
  return x.type == "f32" and b:ranged(F32_BITS, 0, 0xffffffff, x) or b:ranged(F64_BITS, MIN, MAX, x)
end

---@param b cuda.gpu.Builder
---@param bits cuda.gpu.Value
---@param type string
---@return cuda.gpu.Value
function convert.from_bits(b, bits, type)
  local move = type == "f32" and F32_FROM_BITS or F64_FROM_BITS
  return (b:pure(move, type, bits))
end

---bf16 is rounded by hand, since only sm_80 has an instruction for it. Any other number is first cut to an f32
---whose last bit tells whether anything was lost, so that rounding twice does no harm.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
local function to_bf16(b, x)
  local one = b:int(1)
  local exact
  if x.type == "int" then
    local down, up = convert.rounded(b, x, "f32", "rm"), convert.rounded(b, x, "f32", "rp")
    x, exact = convert.rounded(b, x, "f32", "rz"), convert.compare(b, "eq", down, up)
  elseif x.type ~= "f32" then
    local double = convert.float(b, x, "f64")
    x = b:pure(form("cvt.rz.f32.f64", "fd"), "f32", double)
    exact = convert.compare(b, "eq", convert.float(b, x, "f64"), double)
  end
  local bits = convert.bits(b, x)
  if exact then bits = integers.bor(b, bits, integers.select(b, exact, b:int(0), one)) end
  local odd = integers.band(b, integers.shr(b, bits, b:int(16)), one)
  local sum = integers.band(b, integers.add(b, integers.add(b, bits, odd), b:int(0x7fff)), b:int(0xffffffff))
  return integers.select(b, convert.compare(b, "eq", x, x), integers.shr(b, sum, b:int(16)), b:int(0x7fff))
end

---A float cut towards zero and clamped to an integer type; NaN gives 0.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
local function clamped(b, x, element)
  local result
  if x.constant and element.scalar ~= "u64" or element.scalar == "i64" then
    result = convert.saturated(b, x, "rzi")
  elseif element.bytes >= 4 then
    local text = "cvt.rzi." .. element.ptx .. "." .. PTX[x.type]
    result = b:ranged(form(text, element.letter .. LETTER[x.type]), element.lo, element.hi, x)
  else
    result = b:ranged(form("cvt.rzi.s32." .. PTX[x.type], "r" .. LETTER[x.type]), -0x80000000, 0x7fffffff, x)
  end
  result = integers.min(b, integers.max(b, result, b:int(element.lo)), b:int(element.hi))
  if x.type == "f32" and element.bytes < 8 and not x.constant then
    return result -- the only conversions for which the hardware itself turns NaN into 0
  end
  return integers.select(b, convert.compare(b, "eq", x, x), result, b:int(0))
end

---What a store of the number `x` writes. For an integer type, bits above the element's are left for it to drop.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
function convert.encode(b, x, element)
  if x.integer and element.type ~= x.type or x.integer and element.bytes == 2 then
    local lo, hi = b:range(x.integer)
    local fits = element.type ~= "int" or lo >= element.lo and hi <= element.hi and (lo >= 0 or element.scalar ~= "u64")
    local float = convert.encode(b, x.float, element)
    if fits and convert.is_exact(b, x.integer, x.type) then return float end
    local select = float.type == "int" and integers.select or convert.select
    return select(b, x.is_integer, convert.encode(b, x.integer, element), float)
  elseif element.type == "int" then
    return x.type == "int" and x or clamped(b, x, element)
  elseif element.scalar == "bf16" then
    return to_bf16(b, x)
  elseif element.scalar == "f16" then
    x = x.type == "int" and convert.float(b, x, "f32") or x -- exact for every integer that f16 can hold
    local text = "cvt.rn.f16." .. PTX[x.type] .. " %half, $1;\n  cvt.u32.u16 $0, %half;"
    return b:ranged(form(text, "r" .. LETTER[x.type]), 0, 0xffff, x)
  end
  return convert.float(b, x, element.type)
end

---The number that a loaded channel stands for.
---@param b cuda.gpu.Builder
---@param raw cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
function convert.decode(b, raw, element)
  if element.scalar == "bf16" then return convert.from_bits(b, integers.shl(b, raw, b:int(16)), "f32") end
  return element.scalar == "f16" and (b:pure(FROM_F16, "f32", raw)) or raw
end

---The number that storing `x` in an element and loading it again would give.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
function convert.cast(b, x, element)
  local raw = convert.encode(b, x, element)
  return element.type == "int" and integers.wrap(b, raw, element) or convert.decode(b, raw, element)
end

return convert
