-- The kinds of value that a kernel's variables can hold: how to tell them apart, and how messages name them.

local logic = require "cuda.gpu.ir.logic"
local unions = require "cuda.gpu.ir.unions"

local values = {}

---@type cuda.gpu.Value
values.NIL = { type = "nil" }

---Where two types of number meet, the higher rank wins.
values.RANK = { int = 1, float = 2, f32 = 3, f64 = 4 }

local SPACES = { global = "buffer", shared = "shared array", ["local"] = "array" }

local DESCRIPTIONS = {
  int = "an integer",
  float = "a float",
  f32 = "a float",
  f64 = "a float",
  bool = "a boolean",
  ["nil"] = "nil",
  closure = "a function",
  own = "a table",
  spent = "an element changed in stripped code",
}

---@param value cuda.gpu.Value
---@return string
function values.describe(value)
  if value.type == "buffer" then
    return ("a %dD %s %s"):format(value.rank, value.element.name, SPACES[value.space])
  elseif value.type == "union" then
    return values.describe(value[1].value)
  elseif value.type == "channels" then
    return ("an element of %d channels"):format(#value.parts)
  end
  return DESCRIPTIONS[value.type] or ("a " .. value.type)
end

---@param value cuda.gpu.Value
---@return string? what to write instead, for a value found where a number should be
local function remedy(value)
  if value.type == "buffer" then
    return "index it down to an element, as in " .. ({ "buf[i]", "buf[y][x]", "buf[z][y][x]" })[value.rank]
  elseif value.type == "channels" then
    return "pick a channel, as in p.x or p[1]"
  elseif value.type == "own" or value.type == "table" then
    return "pick a field, or list 2 to 4 numbers in a table with no metatable, as in {v.x, v.y, v.z}"
  elseif value.type == "bool" then
    return "write `c and 1 or 0`"
  elseif value.type == "string" then
    return "convert it to a number outside the kernel"
  elseif value.parameter_name then
    return ("'%s' was given no argument"):format(value.parameter_name)
  end
  if value.type ~= "nil" then return nil end
  return value.name and ("'%s' is not defined"):format(value.name) or "give the variable or field a value first"
end

---Leaves out the cases of a union that an operation cannot take. Lua would raise an error on those, so they fail a
---check. If none is left, the first is returned for the caller to refuse.
---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@param accepted table<string, any> by type
---@param message string with a %s for the description of what was found
---@return cuda.gpu.Value
function values.restrict(b, value, accepted, message)
  if value.type ~= "union" then return value end
  local cases = {}
  for _, case in ipairs(value) do
    cases[#cases + 1] = accepted[case.value.type] and case or nil
  end
  if not cases[1] then return value[1].value end
  for _, case in ipairs(b.checked and value or {}) do
    if not accepted[case.value.type] then
      b:check(logic.negate(b, case.guard), "raised", message:format(values.describe(case.value)))
      b:assume(case.guard, 0, 0)
    end
  end
  return unions.new(b, cases)
end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value?
---@param role string what needs the number
---@return cuda.gpu.Value
function values.number(b, value, role)
  value = value or values.NIL
  if value.type == "union" then
    value = values.restrict(b, value, values.RANK, role:gsub("%%", "%%%%") .. " needs a number, not %s")
  end
  if not values.RANK[value.type] then
    local advice = remedy(value)
    b:refuse("%s needs a number, not %s%s", role, values.describe(value), advice and "; " .. advice or "")
  end
  return value
end

local strings = setmetatable({}, { __mode = "v" })

---@param text string
---@return cuda.gpu.Value the same for the same text
function values.string(text)
  local value = strings[text] or { type = "string", text = text }
  strings[text] = value
  return value
end

---A number, boolean, nil or string written in the code.
---@param b cuda.gpu.Builder
---@param constant any
---@return cuda.gpu.Value
function values.literal(b, constant)
  local kind = math.type(constant) or type(constant)
  if kind == "integer" then
    return b:int(constant)
  elseif kind == "float" or kind == "boolean" then
    return b:constant(kind == "float" and "float" or "bool", constant)
  end
  return kind == "string" and values.string(constant) or values.NIL
end

---An element, as operations take and give it. A variable holds a table instead; see translate/tables.lua.
---@param parts cuda.gpu.Value[]
---@return cuda.gpu.Value
function values.channels(parts) return { type = "channels", layout = #parts, parts = parts } end

---A number that is an integer on some paths and a float on others; see ops/mixed.lua.
---@param b cuda.gpu.Builder
---@param is_integer cuda.gpu.Value
---@param integer cuda.gpu.Value what it is if `is_integer` is true
---@param float cuda.gpu.Value what it is otherwise, and else the integer as a float
---@return cuda.gpu.Value
function values.mixed(b, is_integer, integer, float)
  local lo, hi = b:range(is_integer)
  if lo == hi then return lo == 1 and integer or float end
  return { type = float.type, is_integer = is_integer, integer = integer, float = float }
end

values.truth = unions.truth

---Applies an operation on numbers to each channel in turn, if an operand has channels.
---@param b cuda.gpu.Builder
---@param role string
---@param operation fun(b: cuda.gpu.Builder, ...: cuda.gpu.Value): cuda.gpu.Value
---@param operands cuda.gpu.Value[]
---@return cuda.gpu.Value
function values.each_channel(b, role, operation, operands)
  local count
  for i, operand in ipairs(operands) do
    if operand.type ~= "channels" then
      operands[i] = values.number(b, operand, role)
    elseif count and count ~= #operand.parts then
      b:refuse("%s mixes elements of %d and %d channels; pick channels, as in p.x", role, count, #operand.parts)
    else
      count = #operand.parts
    end
  end
  if not count then return operation(b, table.unpack(operands)) end
  local parts = {}
  for channel = 1, count do
    local picked = {}
    for i, operand in ipairs(operands) do
      picked[i] = operand.parts and operand.parts[channel] or operand
    end
    parts[channel] = operation(b, table.unpack(picked))
  end
  return values.channels(parts)
end

return values
