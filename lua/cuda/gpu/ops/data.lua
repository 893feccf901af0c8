-- Constant data: lists of numbers that are compiled into the module, and read with a computed index.

local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"

local data = {}

local ADDRESS, STEP = form("mov.u64", "l"), form("mul.wide.s32", "lrr")
local LOADS = {
  u8 = form("ld.global.nc.u8", "rl", "load"),
  s32 = form("ld.global.nc.s32", "rl", "load"),
  s64 = form("ld.global.nc.s64", "ll", "load"),
  f32 = form("ld.global.nc.f32", "fl", "load"),
  f64 = form("ld.global.nc.f64", "dl", "load"),
}
local PACKED = { u8 = "<B", s32 = "<i4", s64 = "<i8", f32 = "<f", f64 = "<d" }

---The address of some bytes in the module. They are left out if no code needs them.
---@param b cuda.gpu.Builder
---@param bytes string
---@return cuda.gpu.Value
function data.address(b, bytes)
  if not b.data[bytes] then
    local address = b:input("lua_constants_" .. #b.data + 1, ADDRESS, "int")
    address.bytes, b.data[bytes], b.data[#b.data + 1] = bytes, address, address
  end
  return b.data[bytes]
end

---@param b cuda.gpu.Builder
---@param index cuda.gpu.Value
---@param list table<integer, number>
---@param count integer
---@param ptx string
---@param type string
---@return cuda.gpu.Value
local function load(b, index, list, count, ptx, type)
  local format, packed, filler = PACKED[ptx], {}, select(2, next(list))
  for i = 1, count do
    packed[i] = format:pack(list[i] or filler)
  end
  local rest, term = integers.split(index)
  local address = data.address(b, table.concat(packed))
  if rest then address = integers.add(b, address, (b:pure(STEP, "int", rest, b:int(format:packsize())))) end
  local value = b:append(LOADS[ptx], type, address)
  value.offset = term * format:packsize()
  return value
end

---`list[index + 1]`, for a list of integers. The index is never that of a gap in the list.
---@param b cuda.gpu.Builder
---@param index cuda.gpu.Value from 0 to `count - 1`
---@param list table<integer, integer>
---@param count integer
---@return cuda.gpu.Value
function data.integer(b, index, list, count)
  local place, first = next(list)
  assert(place and first, "the list must have an integer")
  local lo, hi, counts_up = first, first, true
  for i, n in pairs(list) do
    lo, hi, counts_up = math.min(lo, n), math.max(hi, n), counts_up and n - i == first - place
  end
  if lo == hi then return b:int(lo) end
  if counts_up then
    local sum = integers.add(b, index, b:int(first - place + 1))
    return integers.min(b, integers.max(b, sum, b:int(lo)), b:int(hi))
  end
  local ptx = lo >= 0 and hi <= 0xff and "u8" or integers.mode(lo, hi) == "s32" and "s32" or "s64"
  local value = load(b, index, list, count, ptx, "int")
  value.lo, value.hi = lo, hi
  return value
end

---The same, for a list of 0 and 1 that stand for booleans.
---@param b cuda.gpu.Builder
---@param index cuda.gpu.Value
---@param list table<integer, integer>
---@param count integer
---@return cuda.gpu.Value
function data.boolean(b, index, list, count)
  return integers.compare(b, "eq", data.integer(b, index, list, count), b:int(1))
end

---The same, for a list of floats. Where it meets f32 data, the result is read from a list of f32 instead.
---@param b cuda.gpu.Builder
---@param index cuda.gpu.Value
---@param list table<integer, number>
---@param count integer
---@return cuda.gpu.Value
function data.float(b, index, list, count)
  local first, same = select(2, next(list)), true
  for _, x in pairs(list) do
    same = same and x == first and 1 / x == 1 / first
  end
  if same then return b:constant("float", first) end
  local value = load(b, index, list, count, "f64", "float")
  value.single = load(b, index, list, count, "f32", "f32")
  return value
end

return data
