-- The builtins: functions such as math.sqrt and gpu.index, whose calls the compiler translates itself.
--
-- The table is keyed by the function object, so a builtin is recognised under any name. Its value is a function that
-- takes the translator, the name used in the call and the arguments, and returns the results as intermediate code. A
-- table that serves as an element arrives as its channels. The functions that take other tables are in stdlib.lua.

local convert = require "cuda.gpu.ops.convert"
local elements = require "cuda.gpu.ir.elements"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local library = require "cuda.gpu.library"
local memory = require "cuda.gpu.ops.memory"
local mixed = require "cuda.gpu.ops.mixed"
local numbers = require "cuda.gpu.ops.numbers"
local tables = require "cuda.gpu.translate.tables"
local textures = require "cuda.gpu.ops.textures"
local threads = require "cuda.gpu.ops.threads"
local values = require "cuda.gpu.ir.values"

local NIL = values.NIL
local public, private = intrinsics.public, intrinsics.private

---@alias cuda.gpu.Builtin fun(t: cuda.gpu.Translator, name: string, ...: cuda.gpu.Value): ...

---@type table<function, cuda.gpu.Builtin>
local builtins = {}

for name, builtin in pairs(threads) do
  builtins[public[name]] = builtin
end

---Defines a function of `min` to `max` numbers, which applies to each channel of an element.
---@param fn function?
---@param min integer
---@param max number
---@param operation fun(b: cuda.gpu.Builder, ...: cuda.gpu.Value): cuda.gpu.Value
local function numeric(fn, min, max, operation)
  builtins[fn or false] = function(t, name, ...)
    local given, operands = { ... }, {}
    for i = 1, math.max(min, math.min(max, #given)) do
      operands[i] = given[i] or NIL
    end
    return values.each_channel(t.b, name, operation, operands)
  end
end

-- Lua's math library.

for fn, rounding in pairs { [math.floor] = "rmi", [math.ceil] = "rpi" } do
  numeric(fn, 1, 1, function(b, x) return convert.integer(b, x, rounding) end)
end

for _, name in ipairs { "min", "max" } do
  numeric(math[name], 1, math.huge, function(b, best, ...)
    for _, x in ipairs { ... } do
      best = mixed[name](b, best, x)
    end
    return best
  end)
end

for _, name in ipairs { "exp", "sin", "cos", "tan", "asin", "acos" } do
  numeric(math[name], 1, 1, numbers.routine(name, math[name]))
end

numeric(math.abs, 1, 1, mixed.abs)
numeric(math.sqrt, 1, 1, numbers.sqrt)
numeric(math.fmod, 2, 2, mixed.fmod)

for fn, factor in pairs { [math.deg] = 180 / math.pi, [math.rad] = math.pi / 180 } do
  numeric(fn, 1, 1, function(b, x) return numbers.mul(b, x, b:constant("float", factor)) end)
end

local atan = numbers.routine("atan", math.atan)
numeric(math.atan, 1, 2, function(b, y, x) return atan(b, y, x or b:int(1)) end)

local log, log_in_base = numbers.routine("log", math.log), numbers.routine("log_in_base", math.log)
numeric(math.log, 1, 2, function(b, x, base) return base and log_in_base(b, x, base) or log(b, x) end)

builtins[math.ult] = function(t, name, x, y)
  local b = t.b
  return integers.below(b, convert.integer(b, values.number(b, x, name)), convert.integer(b, values.number(b, y, name)))
end

-- Casts, and what the math library is written with.

for name, element in pairs(elements) do
  numeric(public[name], 1, 1, function(b, x)
    local result = convert.cast(b, x, element)
    result.cast_to = element
    return result
  end)
end

numeric(public.fma, 3, 3, numbers.fma)
numeric(private.nearest, 1, 1, numbers.nearest)
numeric(private.bits, 1, 1, convert.bits)

for fn, type in pairs { [private.float_from_bits] = "f32", [private.double_from_bits] = "f64" } do
  numeric(fn, 1, 1, function(b, bits) return convert.from_bits(b, bits, type) end)
end

numeric(
  private.high_product,
  2,
  2,
  function(b, x, y) return b:ranged(form("mul.hi.u64", "lll"), math.mininteger, math.maxinteger, x, y) end
)

numeric(private.leading_zeros, 1, 1, function(b, x) return b:ranged(form("clz.b64", "rl"), 0, 64, x) end)

-- The functions of library/, and what they are written with.

for fn, body in pairs(library.compiled) do
  builtins[fn] = function(t, _, ...) return t:call_library(body, { ... }) end
end

local sample_buffer = builtins[library.public.sample]

builtins[library.public.sample] = function(t, name, source, ...)
  if source and source.type == "texture" then return textures.fetch(t.b, source, { ... }) end
  return sample_buffer(t, name, source or NIL, ...)
end

---Behind a branch, the argument may be wrong on some paths only, as an item that may be nil is. That is a failed check.
builtins[private.refuse] = function(t, _, reason)
  if t.b.block == t.library_block then t.b:refuse("%s", reason.text) end
  t.b:check(t.b:bool(false), "raised", reason.text)
  t:end_in_failure()
end

builtins[private.is_f32] = function(t, _, x) return t.b:bool(x.type == "f32") end
builtins[private.rsqrt_f32] = function(t, _, x) return (t.b:pure(form("rsqrt.approx.f32", "ff"), "f32", x)) end

-- What gpu.map and gpu.reduce are written with.

---Applies `access` to the element at x, y, z. The shapes were compared before the launch, so no index needs a check.
---@param b cuda.gpu.Builder
---@param access function `memory.index` or `memory.assign`
---@param buffer cuda.gpu.Value
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@param z cuda.gpu.Value
---@param value cuda.gpu.Value?
---@return cuda.gpu.Value?
local function unchecked(b, access, buffer, x, y, z, value)
  buffer = buffer.rank == 3 and memory.unchecked(b, memory.index, buffer, z) or buffer
  buffer = buffer.rank == 2 and memory.unchecked(b, memory.index, buffer, y) or buffer
  return memory.unchecked(b, access, buffer, x, value)
end

---gather(x, y, z, ...) gives each buffer's element there, and any other argument as it is.
builtins[private.gather] = function(t, _, x, y, z, ...)
  local list = { ... }
  for i, value in ipairs(list) do
    if value.type == "buffer" then list[i] = unchecked(t.b, memory.index, value, x, y, z) end
  end
  return table.unpack(list)
end

---scatter(buffer, x, y, z, ...) stores one value, or one for each channel.
builtins[private.scatter] = function(t, _, buffer, x, y, z, ...)
  local results = { ... }
  if not results[1] then t.b:refuse("the function given to gpu.map returns nothing; return the new element") end
  local value = results[2] and values.channels(results) or results[1]
  tables.store(t, value, function(element) unchecked(t.b, memory.assign, buffer, x, y, z, element) end)
end

---describe(k, value) reports the type of a function's k-th result, or that of the cast which gave it.
builtins[private.describe] = function(_, _, k, value)
  local cast = value.cast_to
  local fits = cast and (value.type ~= "int" or value.lo >= cast.lo and value.hi <= cast.hi)
  intrinsics.described[k.constant] = fits and cast.name or value.type
end

builtins[false] = nil

return builtins
