-- Turns a launch's arguments into values. Each property of an argument, such as a buffer's address or its width, is a
-- separate PTX parameter, and only those that the kernel uses are passed.

local elements = require "cuda.gpu.ir.elements"
local form = require "cuda.gpu.ir.opcode"
local limits = require "cuda.gpu.ir.limits"
local values = require "cuda.gpu.ir.values"

---What a kernel is specialised on, for one argument.
---@class cuda.gpu.Argument
---@field kind "buffer"|"texture"|"table"|"integer"|"float"|"true"|"false"|"nil"|"f32"|"f64"
---@field wide boolean? whether the integer, or an extent or the pitch of the buffer, passes `limits.narrow`
---@field misaligned boolean? whether a buffer's elements cannot be loaded whole
---@field type string? a buffer's element type, or the type that a texture's fetch returns
---@field rank integer? 0 for a texture that is fetched by index
---@field slot integer its number for the launcher, which also numbers the fields of tables
---@field fields table<string|integer, cuda.gpu.Argument>? a table's; one that occurs twice is the same object
---@field converted table<cuda.gpu.Builder, cuda.gpu.Value|false>? a table's value, or false while it is being made

local parameters = {}

local LETTERS = { u32 = "r", u64 = "l", f32 = "f", f64 = "d" }
local ADDRESS = form("ld.param.u64 $0, $1;\n  cvta.to.global.u64 $0, $0;", "l")
local MAX_BUFFER_BYTES = 1 << 56

---@param b cuda.gpu.Builder
---@param argument integer
---@param property string one of those that the launcher knows how to pack
---@param ptx string
---@param type string
---@param lo integer?
---@param hi integer?
---@return cuda.gpu.Value
local function parameter(b, argument, property, ptx, type, lo, hi)
  local name = "arg" .. argument .. "_" .. property .. "_" .. type
  local load = property == "address" and ADDRESS or form("ld.param." .. ptx, LETTERS[ptx])
  local value = b:input("[" .. name .. "]", load, type, lo, hi)
  value.parameter = value.parameter or { name = name, ptx = ptx, argument = argument, property = property }
  if property == "address" then value.parameter.written = false end
  return value
end

---A number argument as a float of the given type.
---@param b cuda.gpu.Builder
---@param argument integer
---@param type string
---@return cuda.gpu.Value
function parameters.scalar(b, argument, type)
  local ptx = type == "f32" and "f32" or "f64"
  return parameter(b, argument, ptx, ptx, type)
end

---@param b cuda.gpu.Builder
---@param index integer
---@param argument cuda.gpu.Argument
---@param name string
---@return cuda.gpu.Value
local function buffer(b, index, argument, name)
  local ptx, max = argument.wide and "u64" or "u32", argument.wide and MAX_BUFFER_BYTES or limits.narrow
  local rank, parts = argument.rank, { parameter(b, index, "address", "u64", "int") }
  for i, property in ipairs { "width", "height", "depth" } do
    parts[i + 1] = i <= rank and parameter(b, index, property, ptx, "int", 0, max) or b:int(1)
  end
  -- The pitch of a single row is never an index's stride, so the launcher does not ask whether it is narrow.
  parts[5] = parameter(b, index, "pitch", rank > 1 and ptx or "u64", "int", 0, rank > 1 and max or MAX_BUFFER_BYTES)
  parts[6] = rank == 3 and parameter(b, index, "slice", "u64", "int", 0, MAX_BUFFER_BYTES) or b:int(0)
  return {
    type = "buffer",
    layout = argument.type .. (argument.misaligned and " global misaligned " or " global ") .. rank,
    misaligned = argument.misaligned,
    parts = parts,
    element = elements[argument.type],
    space = "global",
    rank = rank,
    label = name,
  }
end

---@param fields table<string|integer, any>
---@return (string|integer)[] keys in a fixed order, so that the code is the same in every run
local function sorted_keys(fields)
  local keys = {}
  for key in pairs(fields) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(x, y) return type(x) == type(y) and x < y or type(x) < type(y) end)
  return keys
end

---@param b cuda.gpu.Builder
---@param argument cuda.gpu.Argument
---@param name string
---@return cuda.gpu.Value
local function table_value(b, argument, name)
  local converted = argument.converted or {}
  local known = converted[b]
  if known == false then b:refuse("%s contains itself; pass a table without cycles", name) end
  if known then
    return known --[[@as cuda.gpu.Value]]
  end
  argument.converted, converted[b] = converted, false
  local fields, keys, is_element = {}, sorted_keys(argument.fields), true
  for i, key in ipairs(keys) do
    local field, path = argument.fields[key], type(key) == "string" and "." .. key or "[" .. key .. "]"
    local label = name:sub(-1) == "'" and name:sub(1, -2) .. path .. "'" or name .. path
    fields[key] = parameters.value(b, field.slot, field, label)
    is_element = is_element and key == i and values.RANK[fields[key].type] ~= nil
  end
  local value = is_element and #keys >= 2 and #keys <= 4 and values.channels(fields)
    or { type = "record", fields = fields }
  converted[b] = value
  return value
end

---@param b cuda.gpu.Builder
---@param index integer the argument's place, from 1
---@param argument cuda.gpu.Argument
---@param name string what messages call it
---@return cuda.gpu.Value
function parameters.value(b, index, argument, name)
  local kind = argument.kind
  local value
  if kind == "buffer" then
    return buffer(b, index, argument, name)
  elseif kind == "table" then
    return table_value(b, argument, name)
  elseif kind == "texture" then
    local layout, handle = argument.type .. " texture " .. argument.rank, parameter(b, index, "handle", "u64", "int")
    return { type = kind, layout = layout, parts = { handle }, element = elements[argument.type], rank = argument.rank }
  elseif kind == "f32" or kind == "f64" then
    return parameters.scalar(b, index, kind)
  elseif kind == "float" then
    value = parameters.scalar(b, index, kind)
  elseif kind ~= "integer" then
    return kind == "nil" and values.NIL or b:bool(kind == "true")
  elseif argument.wide then
    value = parameter(b, index, "integer", "u64", "int")
  else
    value = parameter(b, index, "integer", "u32", "int", -limits.narrow, limits.narrow)
  end
  value.scalar_argument = index
  return value
end

---A number from outside the kernel that is passed as an argument; see hidden.lua.
---@param b cuda.gpu.Builder
---@param slot integer
---@param number number its value in this launch
---@return cuda.gpu.Value
function parameters.hidden(b, slot, number)
  local wide = number < -limits.narrow or number > limits.narrow
  return parameters.value(b, slot, { kind = math.type(number), wide = wide, slot = slot }, "")
end

return parameters
