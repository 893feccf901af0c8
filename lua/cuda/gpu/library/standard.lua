-- Functions of Lua's own library, written in Lua for the compiler. translate/stdlib.lua calls them.

local intrinsics = require "cuda.gpu.ir.intrinsics"

local refuse, floor, number_type, ult = intrinsics.private.refuse, math.floor, math.type, math.ult
local rawequal, type = rawequal, type

---@type table<string, function>
local standard = {}

local TWO_TO_63 <const> = 2.0 ^ 63

function standard.tonumber(x, base)
  if base ~= nil or type(x) == "string" then refuse "a kernel cannot read a string; convert it outside the kernel" end
  return number_type(x) and x or nil
end

function standard.tointeger(x)
  local number = standard.tonumber(x)
  if number_type(number) ~= "float" then return number end
  return number // 1 == number and number >= -TWO_TO_63 and number < TWO_TO_63 and floor(number) or nil
end

function standard.modf(x)
  if number_type(x) == "integer" then return x, 0.0 end
  local whole = x < 0 and -(-x // 1) or x // 1
  return standard.tointeger(whole) or whole, x == whole and 0.0 or x - whole
end

function standard.insert(list, position, value)
  local length = #list
  if not ult(position - 1, length + 1) then
    refuse "the position given to table.insert is out of bounds; it must be from 1 to the length plus 1"
  end
  for i = length, 1, -1 do
    if i >= position then list[i + 1] = list[i] end
  end
  list[position] = value
end

function standard.remove(list, position)
  local length = #list
  if position ~= length and not ult(position - 1, length + 1) then
    refuse "the position given to table.remove is out of bounds; it must be from 1 to the length plus 1"
  end
  local removed = list[position]
  for i = 1, length - 1 do
    if i >= position then list[i] = list[i + 1] end
  end
  if position <= length then list[length] = nil end
  return removed
end

function standard.move(source, first, last, to, target)
  target = target or source
  if to > last or to <= first or source ~= target then
    for i = first, last do
      target[to + i - first] = source[i]
    end
  else
    for i = last, first, -1 do
      target[to + i - first] = source[i]
    end
  end
  return target
end

local function ascending(x, y) return x < y end

---Sorts each series of items that lie `gap` apart, by insertion.
---@param list any[]
---@param length integer
---@param gap integer
---@param less function
local function sort_series(list, length, gap, less)
  for i = gap + 1, length do
    for j = i, gap + 1, -gap do
      local earlier, later = list[j - gap], list[j]
      if not less(later, earlier) then break end
      list[j - gap], list[j] = later, earlier
    end
  end
end

---Shell's sort. A short table needs only the last round, whose keys are constants once its loops are unrolled.
function standard.sort(list, less)
  local length = #list
  less = less or ascending
  if length > 32 then
    local gap = length // 3
    while gap > 1 do
      sort_series(list, length, gap, less)
      gap = gap // 3 | 1
    end
  end
  sort_series(list, length, 1, less)
  for i = 2, length do
    if not less(list[i - 1], list[i]) and not rawequal(list[i - 1], list[i]) then
      refuse "table.sort met NaN or two different items that tie, whose order Lua leaves open; make the order total"
    end
  end
end

return standard
