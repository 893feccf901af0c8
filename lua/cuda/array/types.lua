-- The types of results, by NumPy 2's rules, and the conversions between types inside a kernel.
--
-- A *scalar* is the type of one channel, such as "u8". A Lua number has no scalar of its own. Its *weak* type is
-- "integer" or "float", and it takes the other operand's scalar where that is of the same kind.

local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"

local casts, number_type = intrinsics.public, math.type

local types = {}

---@param scalar string
---@param channels integer
---@return string type such as "u8x3"
function types.name(scalar, channels) return channels == 1 and scalar or scalar .. "x" .. channels end

---@param scalar string which may be weak
---@return boolean
function types.is_float(scalar) return scalar == "float" or scalar ~= "integer" and elements[scalar].type ~= "int" end

---@param scalar string
---@return boolean
function types.is_unsigned(scalar) return scalar:sub(1, 1) == "u" end

local WEAK = { integer = "i64", float = "f64" }
local SIGNED, FLOAT = { "i8", "i16", [4] = "i32", [8] = "i64" }, { [4] = "f32", [8] = "f64" }

---The float type that `/`, `^` or a Lua float makes of a scalar.
---@param scalar string
---@return string
function types.as_float(scalar)
  return types.is_float(scalar) and scalar or elements[scalar].bytes <= 2 and "f32" or "f64"
end

---The scalar in which two operands are combined. Either may be weak.
---@param a string
---@param b string
---@return string
function types.promote(a, b)
  if WEAK[a] and WEAK[b] then return WEAK[a == b and a or "float"] end
  if WEAK[a] then
    a, b = b, a
  end
  if a == b or b == "integer" then return a end
  if b == "float" then return types.as_float(a) end
  local a_float, b_float, a_bytes, b_bytes = types.is_float(a), types.is_float(b), elements[a].bytes, elements[b].bytes
  if a_float and b_float then return FLOAT[math.max(a_bytes, b_bytes, 4)] end
  if not a_float and not b_float and types.is_unsigned(a) == types.is_unsigned(b) then
    return a_bytes > b_bytes and a or b
  end
  -- One side needs a type of twice its size: an integer beside a float, or else the unsigned integer.
  if a_float or not b_float and types.is_unsigned(b) then
    b, a_bytes, b_bytes = a, b_bytes, a_bytes
  end
  return b_bytes > a_bytes and b or (types.is_float(b) and FLOAT or SIGNED)[2 * a_bytes] or "f64"
end

---The scalar of a sum of such elements.
---@param scalar string
---@return string
function types.total(scalar)
  if types.is_float(scalar) then return scalar end
  return types.is_unsigned(scalar) and "u64" or "i64"
end

---The scalar that a kernel holds once it has loaded one of this type.
---@param scalar string
---@return string
function types.loaded(scalar) return types.is_float(scalar) and elements[scalar].type or "i64" end

---@param value any
---@return any
local function unchanged(value) return value end

---Returns a function for a kernel that converts one number as a store would. A u64 counts as unsigned.
---@param from string which may be weak
---@param to string
---@return fun(value: number): number
function types.converter(from, to)
  local cast = casts[to]
  if from == to then return unchanged end
  if from ~= "u64" or not types.is_float(to) then return cast end
  return function(value)
    local top = value >> 63 -- if it is set, the value is halved, and keeps a last bit that breaks ties
    return cast(cast(value >> top | value & top) * (1 + top))
  end
end

---Returns a function for a kernel that tells whether one number of this scalar is below another.
---@param scalar string
---@return fun(a: number, b: number): boolean
function types.less(scalar)
  return scalar == "u64" and math.ult or function(a, b) return a < b end
end

---@param value any
---@param channel integer
---@return any
local function pick(value, channel)
  if value == nil or number_type(value) then return value end
  return value[channel]
end

---Returns a function for a kernel that applies `fn` to each channel of up to four operands, and gives an element. A
---number stands for all channels.
---@param channels integer
---@param fn function
---@return function
function types.each_channel(channels, fn)
  if channels == 1 then return fn end
  local function at(k, a, b, c, d) return (fn(pick(a, k), pick(b, k), pick(c, k), pick(d, k))) end
  return function(a, b, c, d)
    if channels == 2 then
      return { at(1, a, b, c, d), (at(2, a, b, c, d)) }
    elseif channels == 3 then
      return { at(1, a, b, c, d), at(2, a, b, c, d), (at(3, a, b, c, d)) }
    end
    return { at(1, a, b, c, d), at(2, a, b, c, d), at(3, a, b, c, d), (at(4, a, b, c, d)) }
  end
end

return types
