-- Lua's print, as a call of the driver's vprintf. Its arguments are laid out in local memory, 8 bytes for each.
--
-- Lua 5.4 shows 14 digits of a float. Lua 5.5 shows 15, or 17 where 15 would be read back as another number. A GPU's
-- vprintf cannot take a precision as an argument, so there the module holds a format for each combination.

local convert = require "cuda.gpu.ops.convert"
local data = require "cuda.gpu.ops.data"
local elements = require "cuda.gpu.ir.elements"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local logic = require "cuda.gpu.ir.logic"
local memory = require "cuda.gpu.ops.memory"
local numbers = require "cuda.gpu.ops.numbers"
local values = require "cuda.gpu.ir.values"

local printing = {}

printing.DECLARATION = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);\n"

local MAX_ARGUMENTS = 32 -- of vprintf
local DIGITS = 14
local IS_EXACT = _VERSION ~= "Lua 5.4"
local MAX_CHOICES = 8 -- any further floats of a line always get 17 digits

local fits_15_digits = numbers.routine "fits_15_digits"

local FROM_GLOBAL, FROM_LOCAL = form("cvta.global.u64", "ll"), form("cvta.local.u64", "ll")
local PRINT = form(
  "{\n  .param .b64 format;\n  st.param.b64 [format], $1;\n  .param .b64 arguments;\n  st.param.b64 [arguments], $2;\n"
    .. "  .param .b32 count;\n  call (count), vprintf, (format, arguments);\n  }",
  "-ll"
)

---@param b cuda.gpu.Builder
---@param text string
---@return cuda.gpu.Value
local function pointer(b, text) return (b:pure(FROM_GLOBAL, "int", data.address(b, text .. "\0"))) end

---Whether a double's first 14 digits look like an integer, to which Lua adds ".0".
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@return cuda.gpu.Value
local function looks_whole(b, x)
  local size, whole = numbers.abs(b, x), numbers.nearest(b, x)
  local function below(value, limit) return convert.compare(b, "lt", value, b:constant("f64", limit)) end
  local tolerance = b:constant("f64", 5e-324) -- only zero itself is shown as 0
  for power = -1, DIGITS - 1 do
    local half_digit = b:constant("f64", 0.5 * 10.0 ^ (power + 1 - DIGITS))
    tolerance = convert.select(b, below(size, 10.0 ^ power), tolerance, half_digit)
  end
  local close = convert.compare(b, "lt", numbers.abs(b, numbers.sub(b, x, whole)), tolerance)
  return logic.both(b, close, below(size, 10.0 ^ DIGITS - 0.5))
end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@param words cuda.gpu.Value[] to which vprintf's arguments are added
---@param short cuda.gpu.Value[] to which is added, for each precision that is left open, whether it is 15
---@return string the part of the format, with a NUL for an open precision
local function show(b, value, words, short)
  if value.constant ~= nil then
    return tostring(value.constant)
  elseif value.text and not value.text:find("%z") then
    return (value.text:gsub("%%", "%%%%"))
  elseif value.type == "nil" then
    return "nil"
  elseif value.type == "bool" then
    words[#words + 1] = integers.select(b, value, pointer(b, "true"), pointer(b, "false"))
    return "%s"
  elseif value.type == "int" then
    words[#words + 1] = value
    return "%lld"
  elseif not values.RANK[value.type] then
    b:refuse("print shows numbers, booleans, nil, elements and literal strings, not %s", values.describe(value))
  end
  local x = convert.float(b, value, "f64")
  local precision, point
  if IS_EXACT then
    local is_open = #short < MAX_CHOICES
    local fits = is_open and convert.compare(b, "eq", fits_15_digits(b, x), b:constant("f64", 1.0)) or b:bool(false)
    local limit = convert.select(b, fits, b:constant("f64", 1e15), b:constant("f64", 1e17)) -- where an exponent starts
    local is_whole = convert.compare(b, "eq", numbers.nearest(b, x), x)
    precision, short[#short + 1] = is_open and "\0" or 17, is_open and fits or nil
    point = logic.both(b, is_whole, convert.compare(b, "lt", numbers.abs(b, x), limit))
  else
    precision, point = DIGITS, looks_whole(b, x)
  end
  if value.is_integer then
    x = convert.select(b, value.is_integer, convert.float(b, value.integer, "f64"), x)
    point = logic.both(b, point, logic.negate(b, value.is_integer))
  end
  words[#words + 1] = convert.bits(b, x)
  words[#words + 1] = integers.select(b, point, pointer(b, ".0"), pointer(b, ""))
  return "%." .. precision .. "g%s"
end

---The address of the format that has the right precisions.
---@param b cuda.gpu.Builder
---@param text string
---@param short cuda.gpu.Value[]
---@return cuda.gpu.Value
local function choose_format(b, text, short)
  local formats, offset = { text }, b:int(0)
  for _, fits in ipairs(short) do
    local count = #formats
    for i = 1, count do
      formats[i], formats[count + i] = formats[i]:gsub("%z", "15", 1), (formats[i]:gsub("%z", "17", 1))
    end
    offset = integers.add(b, offset, integers.select(b, fits, b:int(0), b:int(count * (#text + #short + 1))))
  end
  return integers.add(b, pointer(b, table.concat(formats, "\0")), offset)
end

---Whether a float's format shows every digit of this integer, so that one format serves a mixed number.
---@param b cuda.gpu.Builder
---@param integer cuda.gpu.Value
---@return boolean
function printing.fits_float(b, integer)
  local lo, hi = b:range(integer)
  return lo > -10.0 ^ DIGITS and hi < 10.0 ^ DIGITS
end

---Prints values whose types are known.
---@param b cuda.gpu.Builder
---@param shown cuda.gpu.Value[]
function printing.line(b, shown)
  local parts, words, short = {}, {}, {}
  for i, value in ipairs(shown) do
    parts[i] = show(b, value, words, short)
  end
  if #words > MAX_ARGUMENTS then
    b:refuse("print shows at most %d floats at once; use several calls", MAX_ARGUMENTS // 2)
  end
  b.print_arguments = b.print_arguments or memory.array(b, elements.i64, { MAX_ARGUMENTS }, false)
  for i, word in ipairs(words) do
    memory.unchecked(b, memory.assign, b.print_arguments, b:int(i - 1), word)
  end
  local arguments = b:pure(FROM_LOCAL, "int", b.print_arguments.parts[1])
  b:effect(PRINT, "none", choose_format(b, table.concat(parts, "\t") .. "\n", short), arguments)
end

return printing
