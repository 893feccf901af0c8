-- Lua's 64-bit integer operations as intermediate code. Each folds constants, works out the range of its result, and
-- picks a 32-bit instruction where the ranges prove that it gives the same answer.

local bounds = require "cuda.gpu.ir.bounds"
local form = require "cuda.gpu.ir.opcode"
local limits = require "cuda.gpu.ir.limits"
local logic = require "cuda.gpu.ir.logic"

local MIN, MAX = math.mininteger, math.maxinteger
local S32_MIN, S32_MAX, U32_MAX = -0x80000000, 0x7fffffff, 0xffffffff
local min, max = math.min, math.max

local ADD, SUB, MUL = form("add.s#", "iii", "add"), form("sub.s#", "iii"), form("mul.lo.s#", "iii")
local AND, OR, XOR = form("and.b#", "iii"), form("or.b#", "iii"), form("xor.b#", "iii")
local SHL, SELECT = form("shl.b#", "iir"), form("selp.b#", "iiip")
local MUL_WIDE = { s32 = form("mul.wide.s32", "lrr"), u32 = form("mul.wide.u32", "lrr") }

---@alias cuda.gpu.Binary fun(b: cuda.gpu.Builder, x: cuda.gpu.Value, y: cuda.gpu.Value): cuda.gpu.Value

local integers = { negate = logic.negate, both = logic.both }

---@param mnemonic string
---@param signature string with `i` for integers of the mode's size
---@param opcode cuda.gpu.Opcode?
---@return table<string, cuda.gpu.Form>
local function by_mode(mnemonic, signature, opcode)
  local forms = {}
  for mode, letter in pairs { s32 = "r", u32 = "r", s64 = "l", u64 = "l" } do
    forms[mode] = form(mnemonic .. "." .. mode, (signature:gsub("i", letter)), opcode)
  end
  return forms
end

integers.by_mode = by_mode

local SHR = by_mode("shr", "iir")
local SMALLER, LARGER, ABS = by_mode("min", "iii", "min"), by_mode("max", "iii", "max"), by_mode("abs", "ii")
local COMPARE = { lt = by_mode("setp.lt", "pii", "lt"), le = by_mode("setp.le", "pii", "le") }
COMPARE.eq = by_mode("setp.eq", "pii", "eq")
local BELOW = by_mode("setp.lo", "pii")

---The narrowest PTX type that holds a range.
---@param lo integer
---@param hi integer
---@return "s32"|"u32"|"s64"
local function mode_of(lo, hi)
  if lo >= S32_MIN and hi <= S32_MAX then return "s32" end
  return lo >= 0 and hi <= U32_MAX and "u32" or "s64"
end
integers.mode = mode_of

---The least 2^k - 1 that is at least `n`.
---@param n integer
---@return integer
local function mask_over(n)
  for shift = 0, 5 do
    n = n | n >> (1 << shift)
  end
  return n
end

---Puts a constant second, and otherwise the older value first, so that `x + y` and `y + x` are shared.
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
---@return cuda.gpu.Value
local function ordered(x, y)
  if x.constant or (not y.constant and y.id < x.id) then return y, x end
  return x, y
end

---@param result cuda.gpu.Value
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value result which is taken for a u64 if an operand is, and the other is not signed
local function keep_unsigned(result, x, y)
  if (x.unsigned or y.unsigned) and (x.unsigned or x.lo >= 0) and (y.unsigned or y.lo >= 0) and result.lo < 0 then
    result.unsigned = not result.constant
  end
  return result
end

---@type cuda.gpu.Binary
function integers.add(b, x, y)
  x, y = ordered(x, y)
  if x.constant then
    return b:int(x.constant + y.constant)
  elseif y.constant == 0 then
    return x
  end
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  local lo, hi = xlo + ylo, xhi + yhi
  if (xlo ~ lo) & (ylo ~ lo) < 0 or (xhi ~ hi) & (yhi ~ hi) < 0 then
    lo, hi = MIN, MAX
  end
  return keep_unsigned(b:ranged(ADD, lo, hi, x, y), x, y)
end

---@type cuda.gpu.Binary
function integers.sub(b, x, y)
  if y.constant then return integers.add(b, x, b:int(-y.constant)) end
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  local lo, hi = xlo - yhi, xhi - ylo
  if (xlo ~ yhi) & (xlo ~ lo) < 0 or (xhi ~ ylo) & (xhi ~ hi) < 0 then
    lo, hi = MIN, MAX
  end
  return b:ranged(SUB, lo, hi, x, y)
end

---Splits off a small constant term, which an address can carry for free.
---@param x cuda.gpu.Value
---@return cuda.gpu.Value? rest none when `x` is that constant
---@return integer term
function integers.split(x)
  local rest, term = x, 0
  if x.constant then return x.constant >> 16 ~= 0 and x or nil, x.constant >> 16 ~= 0 and 0 or x.constant end
  while rest.form == ADD and rest[2].constant and math.ult(term + rest[2].constant + 0x10000, 0x20000) do
    rest, term = rest[1], term + rest[2].constant
  end
  return rest, term
end

---@type cuda.gpu.Binary
function integers.mul(b, x, y)
  x, y = ordered(x, y)
  if x.constant then
    return b:int(x.constant * y.constant)
  elseif y.constant == 1 then
    return x
  end
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  if max(-(xlo + 0.0), xhi + 0.0) * max(-(ylo + 0.0), yhi + 0.0) > 9e18 then return b:ranged(MUL, MIN, MAX, x, y) end
  local p, q, r, s = xlo * ylo, xlo * yhi, xhi * ylo, xhi * yhi
  local maximum = x.grid_factor and y.grid_factor and x.grid_factor ~= y.grid_factor and limits.narrow or MAX
  local product = b:ranged(MUL, min(p, q, r, s), min(max(p, q, r, s), maximum), x, y)
  if product.form == MUL then product.widening = MUL_WIDE[mode_of(min(x.lo, y.lo), max(x.hi, y.hi))] end
  return product
end

---@param operation cuda.gpu.Form
---@param fold fun(x: integer, y: integer): integer
---@param neutral integer
---@return cuda.gpu.Binary
local function bitwise(operation, fold, neutral)
  return function(b, x, y)
    x, y = ordered(x, y)
    if x.constant then
      return b:int(fold(x.constant, y.constant))
    elseif y.constant == neutral then
      return x
    end
    local xlo, xhi = b:range(x)
    local ylo, yhi = b:range(y)
    if operation == AND and (xlo >= 0 or ylo >= 0) then
      return b:ranged(AND, 0, min(xlo >= 0 and xhi or MAX, ylo >= 0 and yhi or MAX), x, y)
    end
    local mask = mask_over(max(xhi, yhi, ~xlo, ~ylo))
    return b:ranged(operation, xlo >= 0 and ylo >= 0 and 0 or ~mask, mask, x, y)
  end
end

integers.band = bitwise(AND, function(x, y) return x & y end, -1)
integers.bor = bitwise(OR, function(x, y) return x | y end, 0)
integers.bxor = bitwise(XOR, function(x, y) return x ~ y end, 0)

---@param forms table<string, cuda.gpu.Form>
---@param pick fun(x: integer, y: integer): integer
---@return cuda.gpu.Binary
local function extreme(forms, pick)
  return function(b, x, y)
    local xlo, xhi = b:range(x)
    local ylo, yhi = b:range(y)
    if xhi <= ylo or yhi <= xlo then return (xhi <= ylo) == (pick == min) and x or y end
    local operation = forms[mode_of(min(xlo, ylo), max(xhi, yhi))]
    return keep_unsigned(b:ranged(operation, pick(xlo, ylo), pick(xhi, yhi), x, y), x, y)
  end
end

integers.min, integers.max = extreme(SMALLER, min), extreme(LARGER, max)

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
function integers.abs(b, x)
  local lo, hi = b:range(x)
  if lo >= 0 then
    return x
  elseif hi <= 0 then
    return integers.sub(b, b:int(0), x)
  elseif lo == MIN then
    return b:ranged(ABS.s64, MIN, MAX, x)
  end
  hi = max(-lo, hi)
  return b:ranged(hi <= S32_MAX and ABS.s32 or ABS.s64, 0, hi, x)
end

---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function integers.select(b, condition, x, y)
  if condition.constant ~= nil or x == y then return condition.constant and x or y end
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  return keep_unsigned(b:ranged(SELECT, min(xlo, ylo), max(xhi, yhi), x, y, condition), x, y)
end

---@param b cuda.gpu.Builder
---@param relation "lt"|"le"|"eq"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function integers.compare(b, relation, x, y)
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  if x == y or (xlo == xhi and ylo == yhi and xlo == ylo) then
    return b:bool(relation ~= "lt")
  elseif xhi < ylo or (xhi == ylo and relation == "le") then
    return b:bool(relation ~= "eq")
  elseif yhi < xlo or (yhi == xlo and relation == "lt") then
    return b:bool(false)
  end
  return (b:pure(COMPARE[relation][mode_of(min(xlo, ylo), max(xhi, yhi))], "bool", x, y))
end

---Whether `x < y` with both taken as unsigned.
---@type cuda.gpu.Binary
function integers.below(b, x, y)
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  if xlo >= 0 and ylo >= 0 then
    return integers.compare(b, "lt", x, y)
  elseif x.constant and y.constant then
    return b:bool(math.ult(x.constant, y.constant))
  end
  return (b:pure(mode_of(min(xlo, ylo), max(xhi, yhi)) == "s32" and BELOW.u32 or BELOW.u64, "bool", x, y))
end

---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
local function learn_unequal(b, x, y)
  local lo, hi = b:range(x)
  if lo < hi and y.constant then b:assume(x, lo == y.constant and lo + 1 or lo, hi == y.constant and hi - 1 or hi) end
end

---Narrows ranges by what a test's outcome shows.
---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@param holds boolean
function integers.learn(b, condition, holds)
  b:assume(condition, holds and 1 or 0, holds and 1 or 0)
  local relation, x, y = condition.form and condition.form.opcode, condition[1], condition[2]
  if relation == "negate" then
    integers.learn(b, x, not holds)
  elseif relation == "both" and holds then
    integers.learn(b, x, true)
    integers.learn(b, y, true)
  elseif relation == "eq" and holds then
    b:assume(x, b:range(y))
    b:assume(y, b:range(x))
  elseif relation == "eq" then
    learn_unequal(b, x, y)
    learn_unequal(b, y, x)
  elseif relation == "lt" or relation == "le" then
    local gap = (relation == "lt") == holds and 1 or 0
    if not holds then
      x, y = y, x
    end
    local xlo, _ = b:range(x)
    local _, yhi = b:range(y)
    b:assume(x, MIN, yhi - gap)
    b:assume(y, xlo + gap, MAX)
    bounds.assume(b, x, y, -gap)
  end
end

---Shifts by a count from 0 to 64: PTX, like Lua, gives 0 once every bit is gone.
---@type cuda.gpu.Binary
local function shift_left(b, x, count)
  local lo, hi = b:range(x)
  local minimum, maximum = b:range(count)
  if maximum < 63 and lo >= ~(MAX >> maximum) and hi <= MAX >> maximum then
    return b:ranged(SHL, min(lo << minimum, lo << maximum), max(hi << minimum, hi << maximum), x, count)
  end
  return b:ranged(SHL, MIN, MAX, x, count)
end

---@type cuda.gpu.Binary
local function shift_right(b, x, count)
  local lo, hi = b:range(x)
  local minimum, maximum = b:range(count)
  if lo >= 0 then return b:ranged(hi <= U32_MAX and SHR.u32 or SHR.u64, lo >> maximum, hi >> minimum, x, count) end
  return b:ranged(SHR.u64, minimum > 0 and 0 or MIN, minimum > 0 and -1 >> minimum or MAX, x, count)
end

---@param forward cuda.gpu.Binary
---@param backward cuda.gpu.Binary what a negative count means
---@return cuda.gpu.Binary
local function shift(forward, backward)
  return function(b, x, count)
    if x.constant and count.constant then
      return b:int(forward == shift_left and x.constant << count.constant or x.constant >> count.constant)
    end
    local zero = b:int(0)
    count = integers.max(b, integers.min(b, count, b:int(64)), b:int(-64))
    local negative, size = integers.compare(b, "lt", count, zero), integers.abs(b, count)
    if size == zero then
      return x
    elseif negative.constant ~= nil then
      return (negative.constant and backward or forward)(b, x, size)
    end
    return integers.select(b, negative, backward(b, x, size), forward(b, x, size))
  end
end

integers.shl, integers.shr = shift(shift_left, shift_right), shift(shift_right, shift_left)

---The low bits of `x` as an element of an integer type would hold them.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
function integers.wrap(b, x, element)
  local lo, hi = b:range(x)
  if x.unsigned and element.scalar == "i64" then
    return b:ranged(form("mov.b#", "ii"), lo, hi, x)
  elseif lo >= element.lo and hi <= element.hi then
    return x
  elseif element.scalar == "i32" and not x.constant then
    return b:ranged(form("mov.s32", "rr"), S32_MIN, S32_MAX, x)
  end
  local shifted = integers.band(b, integers.sub(b, x, b:int(element.lo)), b:int(element.hi - element.lo))
  return integers.add(b, shifted, b:int(element.lo))
end

return integers
