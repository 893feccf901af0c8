-- gpu.at and gpu.sample: reads at coordinates that may lie outside a buffer, or between its elements.

local check = require "cuda.check"
local define = require "cuda.gpu.library.define"
local intrinsics = require "cuda.gpu.ir.intrinsics"

local floor, max, min, number_type = math.floor, math.max, math.min, math.type
local each_channel, refuse = define.each_channel, intrinsics.private.refuse

---@alias cuda.gpu.Fetch fun(buffer: any, x: integer, y: integer?, z: integer?): any

---@type cuda.gpu.Fetch
local function index(buffer, x, y, z)
  if z then return buffer[z][y][x] end
  if y then return buffer[y][x] end
  return buffer[x]
end

---Outside a kernel, a table with the fields and indices of a buffer can stand in for one.
---@type cuda.gpu.Fetch
local function get(buffer, x, y, z)
  if type(buffer) == "table" then return index(buffer, x, y, z) end
  local channels = { buffer:get(table.unpack({ x, y, z }, 1, buffer.rank)) }
  return channels[2] and channels or channels[1]
end

---@param buffer any
---@param x any
---@param y any
---@param z any
local function check_coordinates(buffer, x, y, z)
  if type(buffer) ~= "userdata" and type(buffer) ~= "table" or not buffer.width then
    refuse "the first argument of gpu.at and gpu.sample must be a buffer"
  end
  local count = z ~= nil and 3 or y ~= nil and 2 or 1
  local numbers = number_type(x) and (count < 2 or number_type(y)) and (count < 3 or number_type(z))
  if not numbers or count ~= (buffer.rank or count) then
    refuse "gpu.at and gpu.sample need one number for each of the buffer's dimensions, x first"
  end
end

---@param i integer
---@param extent integer
---@param mode any
---@return integer
local function fold(i, extent, mode)
  if mode == "wrap" then
    return i % extent
  elseif mode == "mirror" then
    local phase = i % (2 * extent)
    return min(phase, 2 * extent - 1 - phase)
  elseif mode ~= "clamp" and mode ~= "zero" then
    refuse 'the mode of gpu.at must be "clamp", "wrap", "mirror" or "zero"'
  end
  return max(min(i, extent - 1), 0)
end

---@param value number
---@param wanted integer 1 or 0
---@return number
local function value_or_zero(value, wanted)
  local zero = number_type(value) == "integer" and 0 or 0.0
  return wanted == 1 and value or zero
end

---@param fetch cuda.gpu.Fetch
---@return function
local function at(fetch)
  return function(buffer, x, y, z, mode)
    if type(y) == "string" and z == nil and mode == nil then
      y, mode = nil, y
    elseif type(z) == "string" and mode == nil then
      z, mode = nil, z
    end
    check_coordinates(buffer, x, y, z)
    x, y, z, mode = x | 0, y and y | 0, z and z | 0, mode or "clamp"
    local column = fold(x, buffer.width, mode)
    local row, plane = y and fold(y, buffer.height, mode), z and fold(z, buffer.depth, mode)
    local value = fetch(buffer, column, row, plane)
    if mode ~= "zero" then return value end
    return each_channel(value_or_zero, value, column == x and row == y and plane == z and 1 or 0, 0)
  end
end

---As in a texture, element `i` is centred at `i + 0.5`, and a NaN counts as 0.
---@param coordinate number
---@param extent integer
---@return integer before the element at or before the coordinate
---@return integer after the one at or after it
---@return number weight of the second
local function neighbours(coordinate, extent)
  local position = min(max(0.0, coordinate - 0.5), 2.0 ^ 62)
  local whole, weight = floor(position), position - position // 1
  return min(whole, extent - 1), min(weight > 0 and whole + 1 or whole, extent - 1), weight
end

---@param p number
---@param q number
---@param weight number
---@return number
local function mix(p, q, weight)
  local start = number_type(p) == "integer" and p + weight * 0 or p -- a float, so that the difference cannot wrap
  return start + (q - start) * weight
end

---@param fetch cuda.gpu.Fetch
---@return function
local function sample(fetch)
  return function(buffer, x, y, z)
    check_coordinates(buffer, x, y, z)
    local left, right, across = neighbours(x, buffer.width)
    local function in_row(row, plane)
      return each_channel(mix, fetch(buffer, left, row, plane), fetch(buffer, right, row, plane), across)
    end
    if not y then return in_row() end
    local top, bottom, down = neighbours(y, buffer.height)
    local function in_plane(plane) return each_channel(mix, in_row(top, plane), in_row(bottom, plane), down) end
    if not z then return in_plane() end
    local front, back, deep = neighbours(z, buffer.depth)
    return each_channel(mix, in_plane(front), in_plane(back), deep)
  end
end

local sample_on_host = sample(get)

---The compiler fetches from a texture itself, and so inlines the other body only for a buffer.
---@param source any
---@param ... number
---@return any
local function interpreted_sample(source, ...)
  if check.is(source, "texture") then refuse "a texture can be sampled only inside a kernel; sample its buffer" end
  return sample_on_host(source, ...)
end

return { at = define.fn(at(get), at(index)), sample = define.fn(interpreted_sample, sample(index)) }
