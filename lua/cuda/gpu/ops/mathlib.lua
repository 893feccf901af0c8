-- The transcendental functions and the float remainder, for f32 and f64. They are kernel code: the compiler turns each
-- into a PTX function the first time that a kernel needs it.
--
-- Every polynomial is a Taylor series cut off below the last bit. Literals give way to f32, so most of the code serves
-- both precisions.

local intrinsics = require "cuda.gpu.ir.intrinsics"

local abs, min, sqrt, ult, huge, pi = math.abs, math.min, math.sqrt, math.ult, math.huge, math.pi
local fma, f32, f64, i32 = intrinsics.public.fma, intrinsics.public.f32, intrinsics.public.f64, intrinsics.public.i32
local bits, nearest, double = intrinsics.private.bits, intrinsics.private.nearest, intrinsics.private.double_from_bits
local high_product, leading_zeros = intrinsics.private.high_product, intrinsics.private.leading_zeros

local NAN = 0 / 0
local FRACTION <const> = (1 << 52) - 1

-- Constants as sums of doubles, largest first.
local LN2, LN2_LOW = 0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56
local LOG2_E, LOG2_E_LOW = 0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56
local LOG10_E, LOG10_E_LOW = 0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57
local TWO_THIRDS, TWO_THIRDS_LOW = 0x1.5555555555555p-1, 0x1.5555555555555p-55
local HALF_PI = { 0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110 }

---The bits of 2 / pi, after a word of zeros that stands for its integer part.
-- stylua: ignore
local TWO_OVER_PI = {
  0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
  0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
  0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
  0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
}

---@param count integer
---@param term fun(k: integer): number
---@return fun(x: number): number sum of term(k) * x ^ k, for k from 0 below `count`
local function series(count, term)
  local first, rest = term(0), count > 1 and series(count - 1, function(k) return term(k + 1) end)
  return function(x) return rest and fma(rest(x), x, first) or first end
end

---@param n integer
---@return number
local function factorial(n) return n < 2 and 1.0 or n * factorial(n - 1) end

---@param parts number[]
---@param round fun(x: number): number
---@return number[] parts the same sum in three parts that `round` leaves alone
local function split(parts, round)
  local first = round(parts[1])
  local second = round(parts[1] - first + parts[2])
  return { first, second, round(parts[1] - first - second + parts[2] + parts[3]) }
end

---Payne and Hanek's reduction: multiplies by just those bits of 2 / pi that decide the quadrant and the remainder.
---@param x number a large, finite double
---@return number remainder within pi / 4 of zero
---@return integer quadrant
local function reduce_large(x)
  local mantissa, skipped = bits(x) & FRACTION | 1 << 52, (bits(x) >> 52 & 0x7ff) - 1013
  local word, shift = skipped >> 6, skipped & 63
  local a, b, c, d = 0, 0, 0, 0
  for k = 0, 15 do
    if k == min(word, 15) then
      a, b, c, d = TWO_OVER_PI[k + 1], TWO_OVER_PI[k + 2], TWO_OVER_PI[k + 3], TWO_OVER_PI[k + 4]
    end
  end
  if word == 16 then
    a, b, c, d = b, c, d, TWO_OVER_PI[20]
  end
  a, b, c = a << shift | b >> 64 - shift, b << shift | c >> 64 - shift, c << shift | d >> 64 - shift
  local carried = high_product(mantissa, c)
  local low = mantissa * b + carried
  local high = mantissa * a + high_product(mantissa, b) + (ult(low, carried) and 1 or 0)
  local quadrant = high + (1 << 61) >> 62
  high, low = high << 2 | low >> 62, low << 2
  local negative = high < 0
  if negative then
    high, low = ~high, ~low
  end
  local zeros = leading_zeros(high)
  local top = high << zeros | low >> 64 - zeros
  local upper, lower = f64(top >> 11) * 2048, f64(top & 2047)
  local size = fma(upper, HALF_PI[1], fma(lower, HALF_PI[1], upper * HALF_PI[2])) * double(959 - zeros << 52)
  return negative ~= (x < 0) and -size or size, x < 0 and -quadrant or quadrant
end

---@param x number a positive, finite double
---@return integer mantissa with bit 52 set
---@return integer exponent biased
local function normalise(x)
  local exponent = bits(x) >> 52
  if exponent > 0 then return bits(x) & FRACTION | 1 << 52, exponent end
  local shift = leading_zeros(bits(x)) - 11
  return bits(x) << shift, 1 - shift
end

---Long division, ten bits at a time. The result is exact, so doubles serve f32 too.
---@param x number
---@param y number
---@return number
local function remainder(x, y)
  local size, divisor = abs(x), abs(y)
  if not (size < huge and divisor > 0) then
    return NAN
  elseif size < divisor then
    return x
  elseif size < divisor * 2 ^ 52 and divisor < 2 ^ 1023 then -- the quotient is exact but for its last unit
    local rest = fma(-(size / divisor // 1), divisor, size)
    return double(bits(rest < 0 and rest + divisor or rest) | bits(x) & 1 << 63)
  end
  local rest, exponent = normalise(size)
  local unit, minimum = normalise(divisor)
  rest = rest % unit
  while exponent > minimum do
    local step = min(exponent - minimum, 10)
    rest, exponent = (rest << step) % unit, exponent - step
  end
  local half = minimum // 2
  local result = f64(rest) * double(half + 486 << 52) * double(minimum - half + 485 << 52)
  return double(bits(result) | bits(x) & 1 << 63)
end

---@class cuda.gpu.Precision
---@field round fun(x: number): number
---@field from_bits function
---@field digits integer bits of fraction
---@field bias integer
---@field reducible number the largest angle that three parts of pi / 2 reduce well enough
---@field terms table<string, integer>

---@param p cuda.gpu.Precision
---@return table<string, function>
local function library(p)
  local round, from_bits, digits, bias = p.round, p.from_bits, p.digits, p.bias
  local ln2, half_pi = split({ LN2, LN2_LOW, 0 }, round), split(HALF_PI, round)
  local sign_bit = 1 << (digits == 23 and 31 or 63)
  local exp_series = series(p.terms.exp, function(k) return 1 / factorial(k + 2) end)
  local log_series = series(p.terms.log, function(k) return 2 / (2 * k + 3) end)
  local sin_series = series(p.terms.sin, function(k) return (-1) ^ (k + 1) / factorial(2 * k + 3) end)
  local cos_series = series(p.terms.sin + 1, function(k) return (-1) ^ (k + 1) / factorial(2 * k + 2) end)
  local atan_series = series(p.terms.atan, function(k) return (-1) ^ (k + 1) / (2 * k + 3) end)
  local lib = {}

  ---e ^ (x + low), for a `low` far smaller than `x`.
  function lib.exp_sum(x, low)
    if abs(x) > (bias + digits + 2) * LN2 then return round(x > 0 and huge or 0.0) end
    local n = nearest(x * LOG2_E)
    local r = fma(n, -ln2[2], fma(n, -ln2[1], x))
    r = low and r + low or r
    local whole = i32(n)
    local half = whole // 2 -- two factors, so that neither overflows and a subnormal result is rounded once
    return (fma(r * r, exp_series(r), r) + 1)
      * from_bits(half + bias << digits)
      * from_bits(whole - half + bias << digits)
  end

  function lib.exp(x) return lib.exp_sum(x) end

  ---Splits a positive, finite `x` into (1 + f) * 2 ^ n, with 1 + f between the square roots of a half and of two.
  function lib.near_one(x)
    local small = x < 2.0 ^ (1 - bias)
    local word = bits(small and x * 2.0 ^ digits or x)
    local n = (word - bits(round(sqrt(0.5)))) // (1 << digits)
    return from_bits(word - (n << digits)) - 1, round(i32(small and n - digits or n))
  end

  function lib.log(x)
    if not (x > 0 and x < huge) then return x == 0 and -huge or x > 0 and x or NAN end
    local f, n = lib.near_one(x)
    local s = f / (f + 2) -- log(1 + f) is 2 atanh(s), and 2 s is f - s f
    return fma(n, ln2[1], f + fma(s, fma(s * s, log_series(s * s), -f), n * ln2[2]))
  end

  ---The sine and the cosine, as the series give them near the closest multiple of pi / 2, and that multiple.
  local function near_axis(x)
    local n = nearest(x * (2 / pi))
    local r, quadrant = fma(n, -half_pi[3], fma(n, -half_pi[2], fma(n, -half_pi[1], x))), i32(n)
    if abs(x) > p.reducible and abs(x) < huge then
      local large, turns = reduce_large(f64(x))
      r, quadrant = round(large), turns
    end
    local z = r * r
    return x == 0 and x or fma(r * z, sin_series(z), r), fma(z, cos_series(z), 1), quadrant
  end

  local function sine(x, quarter_turns)
    local sin, cos, quadrant = near_axis(x)
    local size = quadrant + quarter_turns & 1 == 0 and sin or cos
    return quadrant + quarter_turns & 2 == 0 and size or -size
  end

  function lib.sin(x) return sine(x, 0) end

  function lib.cos(x) return sine(x, 1) end

  function lib.tan(x)
    local sin, cos, quadrant = near_axis(x)
    if quadrant & 1 == 1 then
      sin, cos = -cos, sin
    end
    return sin / cos
  end

  ---The angle is a multiple of pi / 4, plus or minus the arctangent of at most a half.
  function lib.atan(y, x)
    local rise, run = abs(y), abs(x)
    local steep = rise > run
    local low, high = steep and run or rise, steep and rise or run
    if high > 2.0 ^ (bias - 1) and low > 1 then
      low, high = low * 0.25, high * 0.25
    end
    local diagonal = low + low > high or low == huge
    local t = (diagonal and low - high or low) / (diagonal and low + high or high)
    t = low == high and 0.0 or t
    local angle, eighths = fma(t * (t * t), atan_series(t * t), t), round(diagonal and 0.5 or 0.0)
    if steep then
      angle, eighths = -angle, 1 - eighths
    end
    if bits(x) & sign_bit ~= 0 then
      angle, eighths = -angle, 2 - eighths
    end
    return from_bits(bits(abs(fma(eighths, half_pi[1], fma(eighths, half_pi[2], angle)))) | bits(y) & sign_bit)
  end

  function lib.asin(x) return lib.atan(x, sqrt(fma(-x, x, 1))) end

  function lib.acos(x) return lib.atan(sqrt(fma(-x, x, 1)), x) end

  function lib.fmod(x, y) return round(remainder(f64(x), f64(y))) end

  function lib.mod(x, y)
    local rest = lib.fmod(x, y)
    return (rest > 0 and y < 0 or rest < 0 and y > 0) and rest + y or rest
  end

  return lib
end

local single = library {
  round = f32,
  from_bits = intrinsics.private.float_from_bits,
  digits = 23,
  bias = 127,
  reducible = 2.0 ^ 16,
  terms = { exp = 6, log = 4, sin = 4, atan = 11 },
}

local wide = library {
  round = f64,
  from_bits = double,
  digits = 52,
  bias = 1023,
  reducible = 2.0 ^ 30,
  terms = { exp = 12, log = 10, sin = 8, atan = 25 },
}

---A sum and the error of rounding it, for abs(x) >= abs(y) or x == 0.
local function exact_sum(x, y)
  local sum = x + y
  return sum, x - sum + y
end

---The product of two numbers that are each a sum of two doubles, as another such sum.
local function long_product(x, x_low, y, y_low)
  local product = x * y
  return product, fma(x, y_low, fma(x_low, y, fma(x, y, -product)))
end

-- stylua: ignore
local long_log_series = series(11, function(k) return 2 / (2 * k + 5) end)

---The logarithm of a positive, finite double to some 64 bits, as a sum of two.
local function long_log(x)
  local f, n = wide.near_one(x)
  local divisor, divisor_low = exact_sum(2, f)
  local s = f / divisor
  local s_low = fma(-s, divisor_low, fma(-s, divisor, f)) / divisor
  local z, z_low = long_product(s, s_low, s, s_low)
  local cube, cube_low = long_product(z, z_low, s, s_low)
  local tail, tail_low = long_product(cube, cube_low, exact_sum(TWO_THIRDS, fma(z, long_log_series(z), TWO_THIRDS_LOW)))
  local part, part_low = exact_sum(s + s, tail)
  local whole, whole_low = long_product(n, 0, LN2, LN2_LOW)
  local sum, sum_low = exact_sum(whole, part)
  return exact_sum(sum, sum_low + whole_low + (part_low + tail_low + (s_low + s_low)))
end

---C's pow, with its special cases, from a way to raise a positive, finite number.
---@param raise fun(size: number, y: number): number
---@return fun(x: number, y: number): number
local function power(raise)
  return function(x, y)
    local size, whole = abs(x), y // 1 == y
    if y == 0 or x == 1 or size == 1 and abs(y) == huge then
      return 1.0
    elseif y == 2 then
      return x * x
    elseif x ~= x or y ~= y or x < 0 and x > -huge and not whole then
      return NAN
    end
    local result = (size > 1) == (y > 0) and huge or 0.0
    if size > 0 and size < huge and abs(y) < huge then result = raise(size, y) end
    return bits(f64(x)) < 0 and whole and (y * 0.5) // 1 ~= y * 0.5 and -result or result
  end
end

wide.pow = power(function(size, y) return wide.exp_sum(long_product(y, 0, long_log(size))) end)

single.pow = power(function(size, y) return f32(wide.exp(wide.log(f64(size)) * y)) end)

---As in Lua, bases 2 and 10 are special, so that their powers give whole numbers.
function wide.log_in_base(x, base)
  if (base == 2 or base == 10) and x > 0 and x < huge then
    local factor, factor_low = base == 2 and LOG2_E or LOG10_E, base == 2 and LOG2_E_LOW or LOG10_E_LOW
    local high, low = long_product(factor, factor_low, long_log(x))
    return high + low
  end
  return wide.log(x) / wide.log(base)
end

function single.log_in_base(x, base) return f32(wide.log(f64(x)) / wide.log(f64(base))) end

local TENTH, TENTH_LOW = 0.1, -0x1.999999999999ap-58

---Gives 1 if 15 significant digits tell a double from its neighbours, and otherwise 0. print needs this in Lua 5.5.
function wide.fits_15_digits(x)
  local size = abs(x)
  if not (size > 0 and size < huge) then return 1.0 end
  local high, low, gap = size, 0.0, size - double(bits(size) - 1)
  while high < 1e14 do
    high, low = exact_sum(long_product(10.0, 0.0, high, low))
    gap = gap * 10
  end
  while high >= 1e15 do
    high, low = exact_sum(long_product(TENTH, TENTH_LOW, high, low))
    gap = gap / 10
  end
  local excess = high - nearest(high) + low
  local reach = excess < 0 and bits(size) & FRACTION == 0 and gap or gap / 2 -- doubles lie wider above a power of two
  local tie = bits(size) & 1 == 0 and 1 + 1e-12 or 1 - 1e-12 -- which is read as the even neighbour
  return f64(abs(excess) < reach * tie and 1.0 or 0.0)
end

return { f32 = single, f64 = wide }
