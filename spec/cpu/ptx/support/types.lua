-- PTX's types: how their bits read as Lua values, and the edge values at which instructions are tried.
local ieee = require "spec.cpu.ptx.support.ieee"

local types = {}

-- The low bits of n, extended to a Lua integer.
function types.extend(n, bits, signed)
  n = n & (1 << bits) - 1
  return signed and n >> bits - 1 == 1 and n - (1 << bits) or n
end

-- Edge values are given as bits, the most telling first: instructions of many operands take only the first few.
local function integer_edges(bits)
  local top, half = 1 << bits - 1, 1 << bits // 2
  local edges =
    { 0, 1, -1, top - 1, top, 0x9e3779b97f4a7c15, 0x3c6ef372fe94f82b, 2, -2, top + 1, 7, -7, half, half - 1 }
  for _, narrower in ipairs { 8, 16, 24, 32 } do
    if narrower < bits then table.move({ 1 << narrower - 1, ~(1 << narrower - 1) }, 1, 2, #edges + 1, edges) end
  end
  return edges
end

local function float_edges(f)
  local function bits(x) return ieee.encode(f, x) end
  local one, infinity, normal, minus = bits(1), bits(math.huge), bits(f.min_normal), f.sign
  local half_step = 2.0 ^ (-f.fraction_bits - 1)
  -- stylua: ignore
  return {
    0, minus, one + 1, minus | one, infinity, infinity | normal >> 1, minus | 1, infinity - 1, bits(1 / 3), normal,
    one, minus | infinity, minus | infinity | 1, 1, normal - 1, minus | normal + 1, minus | infinity - 1, one - 1,
    bits(half_step), minus | bits(half_step) + 1, bits(0.5), bits(-1.5), bits(3), bits(1 / half_step),
  }
end

local function random_bits(random, bits) return random() >> 64 - bits + random() % 2 * (random() % bits) end

-- Floats of like size, so that sums and products keep digits from every operand.
local function random_float(random, f)
  local exponent = f.exponent_mask // 2 + random() % 9 - 4
  return random() & (f.sign | (1 << f.fraction_bits) - 1) | exponent << f.fraction_bits
end

local function define(t) types[t.name] = t end

for _, bits in ipairs { 8, 16, 32, 64 } do
  for _, letter in ipairs { "u", "s", "b" } do
    local signed = letter == "s"
    define {
      name = letter .. bits,
      bits = bits,
      register = letter .. math.max(bits, 16),
      signed = signed,
      least = signed and -(1 << bits - 1) or 0,
      greatest = (1 << (signed and bits - 1 or bits)) - 1,
      edges = integer_edges(bits),
      decode = function(n) return types.extend(n, bits, signed) end,
      random = function(random) return random_bits(random, bits) end,
    }
  end
end

for name, f in pairs(ieee.formats) do
  local bits = tonumber(name:match "%d+")
  define {
    name = name,
    bits = bits,
    register = bits == 16 and "b16" or name,
    format = f,
    edges = float_edges(f),
    decode = function(n) return ieee.decode(f, n) end,
    random = function(random) return random_float(random, f) end,
  }
end

for _, name in ipairs { "f16", "bf16", "u16" } do
  define { name = name .. "x2", bits = 32, register = "b32", half = types[name] }
end

define {
  name = "pred",
  bits = 32,
  register = "pred",
  edges = { 0, 1 },
  decode = function(n) return n & 0xffffffff ~= 0 end,
  random = function(random) return random() & 1 end,
}

-- A type like t that takes these values and no others: numbers for a float type, bits for an integer type.
function types.only(t, values)
  local edges = {}
  for i, value in ipairs(values) do
    edges[i] = not t.format and value or value ~= value and t.format.sign - 1 or ieee.encode(t.format, value)
  end
  local function random_edge(random) return edges[random() % #edges + 1] end
  return setmetatable({ edges = edges, exhaustive = true, random = random_edge }, { __index = t })
end

-- Iterates over the types that a string names.
function types.each(names)
  local next_name = names:gmatch "%S+"
  return function()
    local name = next_name()
    return name and assert(types[name], name)
  end
end

-- Whether a < b, for integers of type t.
function types.less(t, a, b)
  if t.signed then return a < b end
  return math.ult(a, b)
end

-- The upper half of the double-width product of integers of type t.
function types.high_product(t, a, b)
  if t.bits < 64 then return t.decode(a * b >> t.bits) end
  local a1, a0, b1, b0 = a >> 32, a & 0xffffffff, b >> 32, b & 0xffffffff
  local middle = a1 * b0 + (a0 * b0 >> 32)
  local high = a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xffffffff) >> 32)
  if t.signed then return high - (a < 0 and b or 0) - (b < 0 and a or 0) end
  return high
end

return types
