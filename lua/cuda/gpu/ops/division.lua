-- Lua's integer division and remainder, which round down, from PTX's, which round towards zero.

local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"

local MIN, MAX, U32_MAX = math.mininteger, math.maxinteger, 0xffffffff
local min, max, mode_of = math.min, math.max, integers.mode

local DIV, REM, SHR = integers.by_mode("div", "iii"), integers.by_mode("rem", "iii"), integers.by_mode("shr", "iir")
local MOVE = form("mov.b#", "ii")

local division = {}

---@param n integer?
---@return integer?
local function exact_log2(n)
  if n and n > 0 and n & (n - 1) == 0 then return math.floor(math.log(n, 2) + 0.5) end
  return nil
end

---`x` itself, now known to lie in a range that its operands alone did not show.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param lo integer
---@param hi integer
---@return cuda.gpu.Value
local function within(b, x, lo, hi)
  local old_lo, old_hi = b:range(x)
  lo, hi = max(lo, old_lo), min(hi, old_hi)
  return (lo > hi or lo == old_lo and hi == old_hi) and x or b:ranged(MOVE, lo, hi, x)
end

---Division by 2^count, rounded down.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param count integer
---@return cuda.gpu.Value
local function shift_signed(b, x, count)
  local lo, hi = b:range(x)
  return count == 0 and x or b:ranged(SHR[mode_of(lo, hi)], lo // (1 << count), hi // (1 << count), x, b:int(count))
end

---Divides by a positive constant with a multiplication and a shift, which the assembler does not do for us. The
---multiplier is 2^count / divisor rounded up, for the least count whose error cannot reach the quotient.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param divisor integer?
---@return cuda.gpu.Value? quotient rounded down; none unless both numbers fit 31 bits
local function divide_by_constant(b, x, divisor)
  local lo, hi = b:range(x)
  if not divisor or divisor < 1 or mode_of(lo, max(hi, divisor)) ~= "s32" then return nil end
  local maximum, count = max(hi, ~lo), 0
  while -(1 << count) % divisor * maximum >= 1 << count do
    count = count + 1
  end
  local sign = shift_signed(b, x, 31) -- for a negative x, x // d is ~(~x // d)
  local size = within(b, integers.bxor(b, x, sign), 0, maximum)
  local quotient = integers.shr(b, integers.mul(b, size, b:int(-(-(1 << count) // divisor))), b:int(count))
  return within(b, integers.bxor(b, quotient, sign), lo // divisor, hi // divisor)
end

---C's division, which rounds towards zero.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value quotient
---@return cuda.gpu.Value remainder
local function divide(b, x, y)
  local zero = b:int(0)
  if b.checked then b:check(integers.negate(b, integers.compare(b, "eq", y, zero)), "division") end
  local xlo, xhi = b:range(x)
  local ylo, yhi = b:range(y)
  if xlo >= 0 and ylo >= 0 then
    local mode = max(xhi, yhi) <= U32_MAX and "u32" or "u64"
    local quotient = b:ranged(DIV[mode], xlo // max(yhi, 1), xhi // max(ylo, 1), x, y)
    return quotient, b:ranged(REM[mode], 0, min(xhi, max(yhi, 1) - 1), x, y)
  elseif xlo == MIN then
    -- The hardware leaves mininteger / -1 undefined, where Lua wraps.
    local minus_one = integers.compare(b, "eq", y, b:int(-1))
    y = integers.select(b, minus_one, b:int(1), y)
    local quotient = integers.select(b, minus_one, integers.sub(b, zero, x), b:ranged(DIV.s64, MIN, MAX, x, y))
    return quotient, b:ranged(REM.s64, MIN, MAX, x, y)
  end
  local size = max(-xlo, xhi)
  local mode = mode_of(min(ylo, 0), max(size, yhi)) == "s32" and "s32" or "s64"
  return b:ranged(DIV[mode], -size, size, x, y), b:ranged(REM[mode], min(xlo, 0), max(xhi, 0), x, y)
end

---Whether C's division rounded up, where Lua's rounds down.
---@type cuda.gpu.Binary
local function rounded_up(b, remainder, y)
  local zero = b:int(0)
  if b:range(y) >= 0 then return integers.compare(b, "lt", remainder, zero) end
  local inexact = integers.negate(b, integers.compare(b, "eq", remainder, zero))
  return integers.both(b, inexact, integers.compare(b, "lt", integers.bxor(b, remainder, y), zero))
end

---@type cuda.gpu.Binary
function division.idiv(b, x, y)
  local count = exact_log2(y.constant)
  if x.constant and y.constant and y.constant ~= 0 then
    return b:int(x.constant // y.constant)
  elseif count then
    return shift_signed(b, x, count)
  end
  local quick = divide_by_constant(b, x, y.constant)
  if quick then return quick end
  local quotient, remainder = divide(b, x, y)
  return integers.sub(b, quotient, integers.select(b, rounded_up(b, remainder, y), b:int(1), b:int(0)))
end

---@type cuda.gpu.Binary
function division.mod(b, x, y)
  if x.constant and y.constant and y.constant ~= 0 then
    return b:int(x.constant % y.constant)
  elseif exact_log2(y.constant) then
    return integers.band(b, x, b:int(y.constant - 1))
  end
  local quotient = divide_by_constant(b, x, y.constant)
  local result
  if quotient then
    result = integers.sub(b, x, integers.mul(b, quotient, y))
  else
    local _, remainder = divide(b, x, y)
    result = integers.add(b, remainder, integers.select(b, rounded_up(b, remainder, y), y, b:int(0)))
  end
  local lo, hi = b:range(y)
  return within(b, result, lo < 0 and lo + 1 or 0, hi > 0 and hi - 1 or 0)
end

---@type cuda.gpu.Binary
function division.fmod(b, x, y)
  if x.constant and y.constant and y.constant ~= 0 then return b:int(math.fmod(x.constant, y.constant)) end
  return (select(2, divide(b, x, y)))
end

return division
