-- The functions of cuda.gpu that are called inside a kernel. The compiler knows them by identity. The casts also work
-- in ordinary Lua, so that a function can be tried out, or folded by gpu.reduce, on the host.

local elements = require "cuda.gpu.ir.elements"

---@alias cuda.gpu.Array any a buffer, a shared array, or a row of either
---@alias cuda.gpu.Atomic fun(array: cuda.gpu.Array, index: integer, value: number): number
---@alias cuda.gpu.Triple fun(): integer, integer, integer
---@alias cuda.gpu.Shuffle fun(value: number, lanes: integer): number
---@alias cuda.gpu.Cast fun(value: number): number

---@class cuda.gpu.Intrinsics
---@field index cuda.gpu.Triple The thread's x, y and z in the whole grid.
---@field thread_idx cuda.gpu.Triple
---@field block_idx cuda.gpu.Triple
---@field block_dim cuda.gpu.Triple
---@field grid_dim cuda.gpu.Triple
---@field shared fun(type: cuda.ElementType, width: integer, height: integer?, depth: integer?): cuda.gpu.Array
---@field array fun(type: cuda.ElementType, width: integer, height: integer?, depth: integer?): cuda.gpu.Array
---@field sync_threads fun()
---@field sync_warp fun()
---@field sync_grid fun() Waits for all threads of the grid, and makes the launch cooperative.
---@field fence fun() Orders the thread's earlier writes before its later ones, for the whole device.
---@field atomic_add cuda.gpu.Atomic Each atomic operation returns the element's old value.
---@field atomic_sub cuda.gpu.Atomic
---@field atomic_min cuda.gpu.Atomic
---@field atomic_max cuda.gpu.Atomic
---@field atomic_and cuda.gpu.Atomic
---@field atomic_or cuda.gpu.Atomic
---@field atomic_xor cuda.gpu.Atomic
---@field atomic_exchange cuda.gpu.Atomic
---@field atomic_cas fun(array: cuda.gpu.Array, index: integer, expected: number, value: number): number
---@field shuffle cuda.gpu.Shuffle The value held by the given lane of the warp.
---@field shuffle_up cuda.gpu.Shuffle
---@field shuffle_down cuda.gpu.Shuffle
---@field shuffle_xor cuda.gpu.Shuffle
---@field ballot fun(condition: boolean): integer A bit for each lane whose condition holds.
---@field fma fun(x: number, y: number, z: number): number `x * y + z`, rounded once.
---@field u8 cuda.gpu.Cast
---@field i8 cuda.gpu.Cast
---@field u16 cuda.gpu.Cast
---@field i16 cuda.gpu.Cast
---@field u32 cuda.gpu.Cast
---@field i32 cuda.gpu.Cast
---@field u64 cuda.gpu.Cast
---@field i64 cuda.gpu.Cast
---@field f16 cuda.gpu.Cast
---@field bf16 cuda.gpu.Cast
---@field f32 cuda.gpu.Cast
---@field f64 cuda.gpu.Cast
local public = {}

---For our own kernels and the math library.
---@type table<string, function>
local private = {}

---@param into table
---@param names string
local function device_only(into, names)
  for name in names:gmatch("%S+") do
    into[name] = function() error(("gpu.%s can only be called inside a kernel; see gpu.kernel"):format(name), 2) end
  end
end

device_only(public, "index thread_idx block_idx block_dim grid_dim shared sync_threads sync_warp fence ballot")
device_only(public, "atomic_add atomic_sub atomic_min atomic_max atomic_and atomic_or atomic_xor atomic_exchange")
device_only(public, "atomic_cas shuffle shuffle_up shuffle_down shuffle_xor sync_grid array")
device_only(private, "bits float_from_bits double_from_bits nearest high_product leading_zeros gather scatter describe")
device_only(private, "rsqrt_f32")

---Rejects a library function's arguments. In a kernel this is a refusal, or a failed check if it depends on the path.
---@param reason string
function private.refuse(reason) error(reason, 0) end

---Whether a number is an f32, which only a kernel has.
---@return boolean
function private.is_f32(_) return false end

---@param element cuda.gpu.Element
---@return cuda.gpu.Cast
local function integer_cast(element)
  local lo, hi = element.lo, element.hi
  return function(x)
    if math.type(x) == "integer" then
      return (x - lo & hi - lo) + lo
    elseif element.scalar == "u64" then
      return x >= 2 ^ 64 and -1 or x >= 2 ^ 63 and math.floor(x - 2 ^ 64) or x > 0 and math.floor(x) or 0
    end
    return x ~= x and 0 or x <= lo and lo or x >= hi and hi or x < 0 and math.ceil(x) or math.floor(x)
  end
end

---@param digits integer bits of precision
---@param largest integer the largest exponent
---@return cuda.gpu.Cast
local function float_cast(digits, largest)
  return function(x)
    -- An integer that no double holds is rounded to odd first, so that it cannot land on a tie.
    if math.type(x) == "integer" and (x > 1 << 53 or x < -(1 << 53)) and x & 0x7ff ~= 0 then x = x & ~0x7ff | 0x800 end
    x = x * 1.0
    local exponent = (string.unpack("j", string.pack("d", x)) >> 52 & 0x7ff) - 1023
    local magic = 2.0 ^ (math.min(math.max(exponent, 1 - largest), largest) - digits + 53)
    local size = math.abs(x) + magic - magic -- the addition does the rounding
    size = size >= 2.0 ^ (largest + 1) and math.huge or size
    return x == 0 and x or x < 0 and -size or size
  end
end

local casts = { f16 = float_cast(11, 15), bf16 = float_cast(8, 127), f32 = float_cast(24, 127) }

function casts.f64(x) return x * 1.0 end

for name, element in pairs(elements) do
  if element.channels == 1 then
    local cast = casts[name] or integer_cast(element)
    public[name] = function(x)
      if not math.type(x or false) then
        error(("bad argument #1 to '%s' (number expected, got %s)"):format(name, type(x)), 2)
      end
      return cast(x)
    end
  end
end

---@param x number
---@return number, number halves whose products with those of another number are exact
local function split(x)
  local scaled = x * (2 ^ 27 + 1)
  local high = scaled - (scaled - x)
  return high, x - high
end

---@param x number
---@param y number
---@return number sum
---@return number lost what rounding the sum dropped
local function exact_sum(x, y)
  local sum = x + y
  local part = sum - x
  return sum, x - (sum - part) + (y - part)
end

---In doubles, by Boldo and Melquiond's method: the small terms are added with rounding to odd. It is exact unless an
---intermediate result overflows or underflows.
function public.fma(x, y, z)
  x, y, z = public.f64(x), public.f64(y), public.f64(z)
  local product, x_high, x_low = x * y, split(x)
  local y_high, y_low = split(y)
  local sum, sum_lost = exact_sum(z, product)
  local small, lost = exact_sum(sum_lost, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low)
  if small == 0 or small - small ~= 0 then return sum end
  local bits = string.unpack("j", string.pack("d", small))
  if lost ~= 0 and bits & 1 == 0 then bits = bits + ((lost > 0) == (small > 0) and 1 or -1) end
  return sum + string.unpack("d", string.pack("j", bits))
end

-- `described` gets the types that private.describe reports while a kernel is compiled.
return { public = public, private = private, described = {} }
