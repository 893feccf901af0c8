-- The element types of buffers, by name, as the compiler needs to know them.

---@class cuda.gpu.Element
---@field name string such as "u8x3"
---@field scalar string the type of one channel, such as "u8"
---@field channels integer
---@field bytes integer of one channel
---@field type "int"|"f32"|"f64" what a channel is once loaded
---@field ptx string the PTX type with which a channel is loaded and stored
---@field letter string the kind of register that holds it, as in a form's signature
---@field lo integer
---@field hi integer

local MIN, MAX = math.mininteger, math.maxinteger

---@type table<string, any[]> bytes, type, PTX type, letter, and the range of what a load gives
local SCALARS = {
  u8 = { 1, "int", "u8", "r", 0, 0xff },
  i8 = { 1, "int", "s8", "r", -0x80, 0x7f },
  u16 = { 2, "int", "u16", "r", 0, 0xffff },
  i16 = { 2, "int", "s16", "r", -0x8000, 0x7fff },
  u32 = { 4, "int", "u32", "r", 0, 0xffffffff },
  i32 = { 4, "int", "s32", "r", -0x80000000, 0x7fffffff },
  u64 = { 8, "int", "u64", "l", MIN, MAX },
  i64 = { 8, "int", "s64", "l", MIN, MAX },
  f16 = { 2, "f32", "u16", "r", 0, 0xffff },
  bf16 = { 2, "f32", "u16", "r", 0, 0xffff },
  f32 = { 4, "f32", "f32", "f", MIN, MAX },
  f64 = { 8, "f64", "f64", "d", MIN, MAX },
}

---@type table<string, cuda.gpu.Element>
local elements = {}

for scalar, facts in pairs(SCALARS) do
  local bytes, type, ptx, letter, lo, hi = table.unpack(facts)
  for channels = 1, 4 do
    local name = channels == 1 and scalar or scalar .. "x" .. channels
    elements[name] = {
      name = name,
      scalar = scalar,
      channels = channels,
      bytes = bytes,
      type = type,
      ptx = ptx,
      letter = letter,
      lo = lo,
      hi = hi,
    }
  end
end

return elements
