-- Random numbers with no state, from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
--
-- Philox turns a key of 64 bits and a counter of 128 bits into a block of four 32-bit words. The key is the seed, and
-- the counter's halves are the block's number and `j`. Number `i` of a sequence comes from word `i % 4` of block
-- `i // 4`, so a caller that wants four numbers in a row pays for one block.
--
-- Normal numbers come from pairs of words, by the Box-Muller transform. Every step of it is one correctly rounded f32
-- operation, so the interpreter and every device give the same bits.

local define = require "cuda.gpu.library.define"
local intrinsics = require "cuda.gpu.ir.intrinsics"

local f32, refuse, number_type, sqrt = intrinsics.public.f32, intrinsics.private.refuse, math.type, math.sqrt

local WORD <const> = 0xffffffff
local ROOT_HALF_BITS <const> = 0x3f3504f3 -- of the f32 nearest to the square root of a half

---@param seed integer
---@param block integer
---@param j integer?
---@return integer, integer, integer, integer
local function words(seed, block, j)
  j = j or 0
  local a, b, c, d = block & WORD, block >> 32, j & WORD, j >> 32
  for round = 0, 9 do
    local p, q = a * 0xd2511f53, c * 0xcd9e8d57
    a, c = (q >> 32 ~ b ~ seed + round * 0x9e3779b9) & WORD, (p >> 32 ~ d ~ (seed >> 32) + round * 0xbb67ae85) & WORD
    b, d = q & WORD, p & WORD
  end
  return a, b, c, d
end

---@param word integer
---@return number f32 in [0, 1)
local function uniform(word) return f32(word >> 8) * 2.0 ^ -24 end

---@param fma fun(x: number, y: number, z: number): number rounds once, to f32
---@param bits fun(x: number): integer of an f32
---@param from_bits fun(bits: integer): number
---@return fun(first: integer, second: integer): number, number
local function box_muller(fma, bits, from_bits)
  local function polynomial(first, ...)
    local coefficient, rest = f32(first), ... and polynomial(...)
    return function(x) return rest and fma(rest(x), x, coefficient) or coefficient end
  end
  local log_series = polynomial(2, 2 / 3, 2 / 5, 2 / 7, 2 / 9)
  local sin_series = polynomial(-1 / 6, 1 / 120, -1 / 5040, 1 / 362880)
  local cos_series = polynomial(1, -1 / 2, 1 / 24, -1 / 720, 1 / 40320, -1 / 3628800)
  local ln2, angle_step = f32(math.log(2)), f32(math.pi / 2 ^ 25)

  return function(first, second)
    -- The uniform number (first | 1) / 2^32 is m * 2^n, with m near 1. The logarithm of m is 2 atanh(s).
    local shifted = bits(f32(first | 1)) - ROOT_HALF_BITS & WORD
    local m, minus_n = from_bits((shifted & 0x7fffff) + ROOT_HALF_BITS), 32 - (shifted >> 23)
    local minus_s = f32((1 - m) / f32(m + 1))
    local minus_log = fma(f32(minus_n), ln2, f32(minus_s * log_series(f32(minus_s * minus_s))))
    local radius = f32(sqrt(minus_log * 2))
    -- The top two bits choose a multiple of pi / 2, and the next 24 an angle within pi / 4 of it.
    local angle = f32((f32((second >> 6 & 0xffffff) - 0x800000) + 0.5) * angle_step)
    local square = f32(angle * angle)
    local x, y = cos_series(square), fma(f32(angle * square), sin_series(square), angle)
    if second & 1 << 30 ~= 0 then
      x, y = -y, x
    end
    radius = second >> 31 == 0 and radius or -radius
    return f32(radius * x), f32(radius * y)
  end
end

---An f32 fused multiply-add in doubles. The product is exact. The sum is rounded to odd, so that rounding it again to
---f32 gives the same result as rounding once.
---@param x number
---@param y number
---@param z number
---@return number
local function interpreted_fma(x, y, z)
  local product = x * y
  local sum = product + z
  local part = sum - product
  local lost, bits = product - (sum - part) + (z - part), string.unpack("j", string.pack("d", sum))
  if lost ~= 0 and bits & 1 == 0 then bits = bits + ((lost > 0) == (sum > 0) and 1 or -1) end
  return f32((string.unpack("d", string.pack("j", bits))))
end

local interpreted_pair = box_muller(
  interpreted_fma,
  function(x) return (string.unpack("I4", string.pack("f", x))) end,
  function(bits) return (string.unpack("f", string.pack("I4", bits))) end
)
local compiled_pair = box_muller(intrinsics.public.fma, intrinsics.private.bits, intrinsics.private.float_from_bits)

---@param seed any
---@param i any
---@param j any
---@return integer, integer words the half of a block that number `i` comes from
local function half_block(seed, i, j)
  if not (number_type(seed) and number_type(i) and (j == nil or number_type(j))) then
    refuse "gpu.random and gpu.normal need a seed and one or two indices, all integers"
  end
  local a, b, c, d = words(seed | 0, i >> 2, j)
  if i & 2 == 0 then return a, b end
  return c, d
end

---Defines a function that needs the Box-Muller transform.
---@param make fun(pair: fun(first: integer, second: integer): number, number): function
---@return function
local function with_pair(make) return define.fn(make(interpreted_pair), make(compiled_pair)) end

local random = {}

random.random = define.fn(function(seed, i, j)
  local even, odd = half_block(seed, i, j)
  return uniform(i & 1 == 0 and even or odd)
end)

random.normal = with_pair(function(pair)
  return function(seed, i, j)
    local even, odd = pair(half_block(seed, i, j))
    return i & 1 == 0 and even or odd
  end
end)

-- The rest are for our own kernels. Each takes a seed, a block's number and an optional `j`, and gives four results.

random.words = define.fn(words)

random.uniforms = define.fn(function(seed, block, j)
  local a, b, c, d = words(seed, block, j)
  return uniform(a), uniform(b), uniform(c), uniform(d)
end)

random.normals = with_pair(function(pair)
  return function(seed, block, j)
    local a, b, c, d = words(seed, block, j)
    local x, y = pair(a, b)
    return x, y, pair(c, d)
  end
end)

return random
