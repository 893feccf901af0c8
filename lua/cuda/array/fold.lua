-- gpu.reduce, which folds a buffer with a user's function.
--
-- The device combines the elements in pairs, in an order of its own, and the initial value is folded in last. That
-- gives the result of a plain fold only if the function is commutative and associative, so it is tried on a few numbers
-- first.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local kernels = require "cuda.array.kernels"
local map = require "cuda.array.map"
local operation = require "cuda.array.operation"
local reduction = require "cuda.array.reduction"
local types = require "cuda.array.types"

local gpu, report = intrinsics.public, kernels.report

local fold = {}

local MAP = { key = "map", expected = "a function", accepts = function(value) return type(value) == "function" end }
local OPTIONS = { operation.STREAM, map.UNCHECKED, operation.OUT, operation.AXIS, MAP }

---@param fn function
---@param a number?
---@param b number?
---@return number? result none if the function does not give one in ordinary Lua
local function try(fn, a, b)
  if not (a and b) then return nil end
  local ok, result = pcall(fn, a, b)
  return ok and math.type(result or false) and result or nil
end

---@param a number?
---@param b number?
---@return boolean differ by more than rounding, even to a 16-bit float
local function differ(a, b)
  if not (a and b) then return false end
  return math.abs(a * 1.0 - b) > 0.02 * math.max(math.abs(a * 1.0), math.abs(b * 1.0))
end

local INTEGER_SAMPLES, FLOAT_SAMPLES = { { 2, 3, 7 }, { 12, 1, 6 } }, { { 2.0, 3.0, 7.0 }, { 0.75, 0.125, 0.5 } }

local ADVICE = "the function combines partial results too, so it must be commutative and associative, but %s; "
  .. "to transform each element first, pass {map = function(v) ... end}"

---A function such as a greatest common divisor is right for the data that it is meant for, but gives negative numbers
---an arbitrary sign. So with those, only the sizes of the results are compared.
---@param op cuda.array.Operation
---@param fn function
---@param scalar string of the values
local function check_laws(op, fn, scalar)
  for _, sample in ipairs(types.is_float(scalar) and FLOAT_SAMPLES or INTEGER_SAMPLES) do
    local a, b, c = table.unpack(sample)
    local forward, backward = try(fn, a, b), try(fn, b, a)
    if not differ(forward, backward) and not types.is_unsigned(scalar) then
      local negative, swapped = try(fn, a, -c), try(fn, -c, a)
      if negative and swapped and differ(math.abs(negative), math.abs(swapped)) then
        b, forward, backward = -c, negative, swapped
      end
    end
    if differ(forward, backward) then
      op:refuse(1, ADVICE, ("f(%s, %s) is %s and f(%s, %s) is %s"):format(a, b, forward, b, a, backward))
    end
    local left, right = try(fn, forward, c), try(fn, a, try(fn, b, c))
    if differ(left, right) then
      op:refuse(1, ADVICE, ("f(f(%s, %s), %s) is %s and f(%s, f(%s, %s)) is %s"):format(a, b, c, left, a, b, c, right))
    end
  end
end

---@param op cuda.array.Operation
---@param initial any
---@param channels integer
---@return number[] initials one for each channel
local function initial_values(op, initial, channels)
  local initials = {}
  for channel = 1, channels do
    local value = initial
    if type(initial) == "table" then value = initial[channel] end
    if not math.type(value or false) then
      op:refuse(2, "a number, or one for each channel, expected, got %s", type(value))
    end
    initials[channel] = value
  end
  return initials
end

---Whether integers stay integers in a fold from this value. They do from an infinity with math.max, but not from 0.0
---with a sum.
---@param fn function
---@param initial number
---@return boolean
local function keeps_integers(fn, initial)
  if math.type(initial) == "integer" then return true end
  local high, low = try(fn, initial, math.maxinteger), try(fn, initial, math.mininteger)
  return math.type(high or false) == "integer" or math.type(low or false) == "integer"
end

---Returns the scalar that the function gives for two numbers of this one.
---@param op cuda.array.Operation
---@param fn function
---@param bytecode string
---@param scalar string
---@return string
local function result_scalar(op, fn, bytecode, scalar)
  local store = kernels.store(bytecode)
  store[scalar] = store[scalar]
    or kernels.probe(function(subject)
      local pair = gpu.shared(scalar, 2)
      return report((subject(pair[0], pair[1])))
    end)
  local element = elements[kernels.ask(store[scalar], fn)]
  if not element or element.channels > 1 then op:refuse(1, "the function must return one number") end
  return types.loaded(element.scalar)
end

---Whether a function has no upvalues, so that any function with its bytecode computes the same.
---@param fn function
---@param bytecode string
---@return boolean
local function is_self_contained(fn, bytecode)
  local store = kernels.store(bytecode)
  if store.is_self_contained == nil then
    local guard = core.upvalue_guard(fn)
    store.is_self_contained = not pcall(guard.upvalue, guard, 0, 1)
  end
  return store.is_self_contained
end

---@param scalar string of the partial results
---@param channels integer
---@param fixed function? the folding function. Without it that is the subject, and with it the subject is the map
---@return cuda.array.Recipe
local function new_recipe(scalar, channels, fixed)
  local cast, is_float = gpu[scalar], types.is_float(scalar)
  local widen = is_float and gpu.f64 or cast
  local function channel(value, k)
    if channels == 1 then return value end
    return value[k]
  end
  ---Gives an element of `fn(subject, k, ...)` for each channel k.
  local function each(fn, subject, ...)
    if channels == 1 then return fn(subject, 1, ...) end
    if channels == 2 then return { fn(subject, 1, ...), (fn(subject, 2, ...)) } end
    if channels == 3 then return { fn(subject, 1, ...), fn(subject, 2, ...), (fn(subject, 3, ...)) } end
    return { fn(subject, 1, ...), fn(subject, 2, ...), fn(subject, 3, ...), (fn(subject, 4, ...)) }
  end
  ---A function such as math.max keeps a NaN only as its first argument, where a fold never puts an element.
  local function combine_channel(subject, k, a, b)
    local fn = fixed or subject
    local result = cast((fn(channel(a, k), channel(b, k))))
    if is_float and result ~= result then result = cast((fn(channel(b, k), channel(a, k)))) end
    return result
  end
  local function finish_channel(subject, k, total, ...)
    if select("#", ...) == 0 then return channel(total, k) end
    return widen(((fixed or subject)(widen((select(k, ...))), widen(channel(total, k)))))
  end
  local function as_value(first, ...)
    if type(first) == "boolean" then return first and 1 or 0 end
    if select("#", ...) == 0 then return first end
    return { first, ... }
  end
  return {
    type = types.name(scalar, channels),
    prepare = function(subject, element)
      if fixed then return cast(as_value(subject(element))) end
      return cast(element)
    end,
    combine = function(subject, a, b) return each(combine_channel, subject, a, b) end,
    finish = function(subject, total, _, ...) return each(finish_channel, subject, total, ...) end,
    store = {},
  }
end

---Folds a buffer's elements with `fn`, which must be associative and commutative.
---@param fn fun(a: number, b: number): number
---@param initial number|number[] folded in once
---@param buffer cuda.Buffer
---@param options cuda.gpu.ReduceOptions?
---@return any ... a number for each channel, after waiting; or a buffer, with `axis` or `out`
function fold.reduce(fn, initial, buffer, options)
  local subject, bytecode = map.subject("reduce", 1, fn)
  local op = operation.begin("reduce", buffer, options, OPTIONS, 4, 3)
  local axis, checked, element = op:axis(), kernel.is_checked(op.options), elements[buffer.type]
  local gives_numbers = not axis and not op.options.out
  local mapper, mapper_bytecode
  if op.options.map then
    mapper, mapper_bytecode = map.subject("reduce", 4, op.options.map)
    element = elements[map.result_type(mapper, mapper_bytecode, buffer)]
      or op:refuse_option "map must return a number, a boolean or up to 4 channels"
  end
  local channels, scalar = element.channels, types.loaded(element.scalar)
  local initials = initial_values(op, initial, channels)

  -- An integer fold from a float ends on the host, which can compare the two exactly.
  local ends_on_host = false
  for channel, value in ipairs(scalar == "i64" and initials or {}) do
    local whole = math.tointeger(value) or value >= 2 ^ 63 and math.maxinteger or value < -2 ^ 63 and math.mininteger
    if not keeps_integers(fn, value) or not (whole or gives_numbers) then scalar = "f64" end
    ends_on_host = ends_on_host or gives_numbers and math.type(value) == "float"
    if scalar == "i64" and not gives_numbers then initials[channel] = whole or value end
  end
  for _ = 1, 2 do -- from integers to f32, and from that to f64
    local result = result_scalar(op, subject, bytecode, scalar)
    if result == scalar or result == "i64" or scalar == "f64" then break end
    scalar = result
  end
  ends_on_host = ends_on_host and scalar == "i64"
  check_laws(op, fn, types.is_float(scalar) and types.is_float(element.scalar) and scalar or element.scalar)

  if gives_numbers then op:will_wait_for(buffer) end
  local wide = types.name(scalar == "i64" and scalar or "f64", channels)
  local out = reduction.output(op, axis, types.name(scalar, channels), wide)
  if operation.count(buffer) == 0 then
    if not gives_numbers then out:fill(channels == 1 and initials[1] or initials, { stream = op.stream }) end
    op:finish()
    if gives_numbers then return table.unpack(initials) end
    return op.result
  end

  -- A launch has one subject. So the map runs in the same pass only if the folding function can never change.
  local is_fused = mapper and (subject ~= fn or is_self_contained(subject, bytecode))
  if mapper and not is_fused then
    local mapped = op:scratch(element.name, operation.extents(buffer))
    elementwise.run(op, map.mapping(mapper, mapper_bytecode, checked), mapped, buffer)
    buffer = mapped
  end
  local store = kernels.store(is_fused and mapper_bytecode or bytecode)
  local key = ("%s %d %s %s"):format(scalar, channels, checked, not is_fused and "" or subject ~= fn and fn or "")
    .. (is_fused and bytecode or "")
  store[key] = store[key] or new_recipe(scalar, channels, is_fused and subject or nil)
  local recipe = setmetatable({ subject = is_fused and mapper or subject, checked = checked }, { __index = store[key] })
  reduction.run(op, recipe, axis, out, buffer, nil, table.unpack(ends_on_host and {} or initials))
  if not gives_numbers then return op:finish() end
  local results = { out:get(0) }
  op:finish()
  for channel = 1, ends_on_host and channels or 0 do
    results[channel] = fn(initials[channel], results[channel])
  end
  return table.unpack(results)
end

return fold
