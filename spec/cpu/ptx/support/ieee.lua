-- IEEE 754 arithmetic in any format and rounding mode, worked in integers so that it shares nothing with the host's
-- floating-point unit, on which the interpreter relies. Every format's values fit in a Lua float.
local ieee = {}

local NAN = 0 / 0

local function format(exponent_bits, fraction_bits)
  local bias = (1 << exponent_bits - 1) - 1
  return {
    fraction_bits = fraction_bits,
    exponent_mask = (1 << exponent_bits) - 1,
    sign = 1 << exponent_bits + fraction_bits,
    min_exponent = 1 - bias - fraction_bits,
    min_normal = 2.0 ^ (1 - bias),
    largest = (2 - 2.0 ^ -fraction_bits) * 2.0 ^ bias,
  }
end

ieee.formats = { f16 = format(5, 10), bf16 = format(8, 7), f32 = format(8, 23), f64 = format(11, 52) }

function ieee.is_negative(x) return x < 0 or 1 / x < 0 end

function ieee.is_finite(x) return x - x == 0 end

function ieee.with_sign(negative, x) return negative and -math.abs(x) or math.abs(x) end

local function bit_length(m)
  local length, step = 0, 32
  while step > 0 do
    if m >> step ~= 0 then
      m, length = m >> step, length + step
    end
    step = step >> 1
  end
  return length + m
end

-- A finite x as m * 2^e, where m is a signed integer of 53 bits, or 0.
local function split(x)
  local bits = string.unpack("<i8", string.pack("<d", x))
  local m, e = bits & (1 << 52) - 1, bits >> 52 & 0x7ff
  if e > 0 then
    m = m | 1 << 52
  else
    local gap = 53 - bit_length(m)
    m, e = m << gap, 1 - gap
  end
  return bits < 0 and -m or m, e - 1075
end

function ieee.decode(f, bits)
  local m, e = bits & (1 << f.fraction_bits) - 1, bits >> f.fraction_bits & f.exponent_mask
  local x
  if e == f.exponent_mask then
    x = m == 0 and math.huge or NAN
  elseif e == 0 then
    x = m * 2.0 ^ f.min_exponent
  else
    x = (m | 1 << f.fraction_bits) * 2.0 ^ (f.min_exponent + e - 1)
  end
  return bits & f.sign ~= 0 and -x or x
end

-- A result before rounding is a Lua float where it is zero, infinite or NaN. Otherwise it is m * 2^e with a sign,
-- where the last bit of m also stands for all that was cut off below it.
local function unrounded(negative, m, e) return { negative = negative, m = m, e = e, top = bit_length(m) + e } end

function ieee.exactly(x)
  if x == 0 or not ieee.is_finite(x) then return x end
  local m, e = split(x)
  return unrounded(m < 0, math.abs(m), e)
end

function ieee.integer(n, signed)
  if n == 0 then return 0.0 end
  local negative = signed and n < 0
  local m = negative and -n or n
  if m < 0 then return unrounded(negative, m >> 1 | m & 1, 1) end
  return unrounded(negative, m, 0)
end

-- Whether cutting `dropped` bits off m must be made up for by a step away from zero.
local function rounds_away(mode, negative, m, dropped)
  local rest = m & (1 << dropped) - 1
  if rest == 0 then return false end
  if mode ~= "rn" then return mode == (negative and "rm" or "rp") end
  if dropped > 63 then return false end
  local half = 1 << dropped - 1
  return rest > half or rest == half and m >> dropped & 1 == 1
end

-- Stands for x + -x, whose sign depends on the rounding mode.
local CANCELLED = {}

-- Rounds the result of any operation here to format f; mode is "rn", "rz", "rm" or "rp".
function ieee.round(f, mode, x)
  if x == CANCELLED then return mode == "rm" and -0.0 or 0.0 end
  if type(x) == "number" then return x end
  local m, e = x.m, x.e
  local dropped = math.max(x.top - f.fraction_bits - 1, f.min_exponent) - e
  if dropped > 0 then
    m, e = (m >> dropped) + (rounds_away(mode, x.negative, m, dropped) and 1 or 0), e + dropped
  end
  local magnitude = m * 2.0 ^ e
  if magnitude > f.largest then
    magnitude = (mode == "rn" or mode == (x.negative and "rm" or "rp")) and math.huge or f.largest
  end
  return x.negative and -magnitude or magnitude
end

function ieee.nearest(f, x) return ieee.round(f, "rn", ieee.exactly(x)) end

-- The distance from x to its neighbour away from zero.
function ieee.ulp(f, x)
  local top = x == 0 and f.min_exponent or ieee.exactly(x).top
  return 2.0 ^ math.max(top - f.fraction_bits - 1, f.min_exponent)
end

-- The bits of the value nearest to x, which is not NaN.
function ieee.encode(f, x)
  local sign, magnitude = ieee.is_negative(x) and f.sign or 0, math.abs(ieee.nearest(f, x))
  if magnitude == math.huge then return sign | f.exponent_mask << f.fraction_bits end
  local steps = math.tointeger(magnitude / ieee.ulp(f, magnitude))
  if magnitude < f.min_normal then return sign | steps end
  return sign | steps + (ieee.exactly(magnitude).top - f.fraction_bits - 1 - f.min_exponent << f.fraction_bits)
end

function ieee.flush(f, x)
  if math.abs(x) < f.min_normal then return x * 0.0 end
  return x
end

-- Adds up terms {m, e} in base 256, negated if asked. Gives nothing if the sum is negative.
local function add_digits(terms, negate, lowest, count)
  local digits, carry = {}, 0
  for i = 1, count do
    digits[i] = 0
  end
  for _, term in ipairs(terms) do
    local offset = term[2] - lowest
    local at = offset // 8 + 1
    digits[at] = digits[at] + ((negate and -term[1] or term[1]) << offset % 8)
  end
  for i = 1, count do
    carry = carry + digits[i]
    digits[i], carry = carry & 255, carry // 256
  end
  return carry == 0 and digits or nil
end

local function sum(terms)
  local lowest, highest = math.maxinteger, math.mininteger
  for _, term in ipairs(terms) do
    lowest, highest = math.min(lowest, term[2]), math.max(highest, term[2])
  end
  local count = (highest - lowest) // 8 + 10
  local digits = add_digits(terms, false, lowest, count)
  local negative = digits == nil
  digits = digits or add_digits(terms, true, lowest, count)
  local m, e = 0, lowest
  for i = count, 1, -1 do
    if m < 1 << 55 then
      m, e = m << 8 | digits[i], lowest + 8 * (i - 1)
    elseif digits[i] ~= 0 then
      return unrounded(negative, m | 1, e)
    end
  end
  return m == 0 and CANCELLED or unrounded(negative, m, e)
end

function ieee.fma(a, b, c)
  if not (ieee.is_finite(a) and ieee.is_finite(b)) then return a * b + c end
  if not ieee.is_finite(c) then return c end
  if a == 0 or b == 0 then
    if c == 0 and ieee.is_negative(a * b) ~= ieee.is_negative(c) then return CANCELLED end
    return ieee.exactly(c)
  end
  local am, ae = split(a)
  local bm, be = split(b)
  local a1, a0, b1, b0, e = am // (1 << 26), am % (1 << 26), bm // (1 << 26), bm % (1 << 26), ae + be
  return sum { { a0 * b0, e }, { a1 * b0 + a0 * b1, e + 26 }, { a1 * b1, e + 52 }, c ~= 0 and { split(c) } or nil }
end

function ieee.add(a, b) return ieee.fma(a, 1.0, b) end

function ieee.sub(a, b) return ieee.fma(a, 1.0, -b) end

function ieee.mul(a, b) return ieee.fma(a, b, ieee.with_sign(ieee.is_negative(a) ~= ieee.is_negative(b), 0.0)) end

function ieee.div(a, b)
  local x, y = ieee.exactly(a), ieee.exactly(b)
  if type(x) == "number" or type(y) == "number" then return a / b end
  local quotient, rest = 0, x.m
  for _ = 1, 6 do
    quotient, rest = (quotient << 10) + (rest << 10) // y.m, (rest << 10) % y.m
  end
  return unrounded(x.negative ~= y.negative, rest == 0 and quotient or quotient | 1, x.e - y.e - 60)
end

function ieee.rcp(a) return ieee.div(1.0, a) end

function ieee.sqrt(a)
  if a <= 0 or not ieee.is_finite(a) then return math.sqrt(a) end
  local m, e = split(a)
  m, e = m << e % 2, e - e % 2
  local root, rest = 0, 0
  for at = 52, -60, -2 do
    root, rest = root << 1, rest << 2 | m >> at & 3
    if rest > 2 * root then
      root, rest = root + 1, rest - 2 * root - 1
    end
  end
  return unrounded(false, rest == 0 and root or root | 1, e // 2 - 30)
end

return ieee
