-- buf:sum, mean, dot, min, max, argmin and argmax.

local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local operands = require "cuda.array.operands"
local operation = require "cuda.array.operation"
local reduction = require "cuda.array.reduction"
local types = require "cuda.array.types"

local f64 = intrinsics.public.f64

local totals = {}

local OPTIONS = { operation.STREAM, operation.OUT, operation.AXIS }

local function add(_, a, b) return a + b end
local function first(_, value) return value end

---@param scalar string the partial results'
---@param channels integer
---@param prepare function of one channel of each source
---@param finish function
---@return cuda.array.Recipe
local function summing(scalar, channels, prepare, finish)
  local each = types.each_channel(channels, prepare)
  local function prepare_element(_, a, b) return each(a, b) end
  return { type = types.name(scalar, channels), prepare = prepare_element, combine = add, finish = finish, store = {} }
end

---Each of these returns a recipe and the result's scalar, for the scalars of the sources and a number of channels.
---@type table<string, fun(scalar: string, channels: integer, other: string): cuda.array.Recipe, string>
local RECIPES = {}

---@param scalar string of a total
---@param channels integer
---@return function finish
local function storing(scalar, channels)
  if scalar ~= "u64" then return first end
  local to_float = types.each_channel(channels, types.converter(scalar, "f64"))
  return function(_, total, _, _, is_float)
    if is_float then return to_float(total) end
    return total
  end
end

function RECIPES.sum(scalar, channels)
  local total = types.total(scalar)
  return summing(types.loaded(scalar), channels, function(value) return value end, storing(total, channels)), total
end

-- A sum of narrow integers is exact in 64 bits, and cheaper than one of doubles.
function RECIPES.mean(scalar, channels)
  local is_wide = not types.is_float(scalar) and elements[scalar].bytes == 8
  local partial = is_wide and "f64" or types.loaded(scalar)
  local convert = types.converter(is_wide and scalar or partial, partial)
  local function finish(_, total, _, count) return f64(total) / count end
  local recipe = summing(partial, channels, function(value) return convert(value) end, finish)
  return recipe, types.is_float(scalar) and scalar or "f64"
end

function RECIPES.dot(scalar, channels, other)
  local product = types.promote(scalar, other)
  local from_a, from_b, total = types.converter(scalar, product), types.converter(other, product), types.total(product)
  local function multiply(a, b) return from_a(a) * from_b(b) end
  return summing(types.loaded(product), channels, multiply, storing(total, channels)), total
end

for name, is_max in pairs { min = false, max = true } do
  ---Returns a function that tells whether `a` wins outright over `b`. NaN wins over any number.
  local function order(scalar)
    local less = types.less(scalar)
    return function(a, b) return is_max and less(b, a) or not is_max and less(a, b) or a ~= a and b == b end
  end

  RECIPES[name] = function(scalar, channels)
    local wins = order(scalar)
    local best = types.each_channel(channels, function(a, b) return wins(b, a) and b or a end)
    local recipe = { type = types.name(types.loaded(scalar), channels), prepare = first, store = {} }
    recipe.combine, recipe.finish = function(_, a, b) return best(a, b) end, storing(scalar, channels)
    return recipe, scalar
  end

  RECIPES["arg" .. name] = function(scalar, channels)
    local wins = order(scalar)
    local function takes_second(a, b, i, j) return wins(b, a) or j < i and not wins(a, b) end
    local value = types.each_channel(channels, function(a, b, i, j) return takes_second(a, b, i, j) and b or a end)
    local place = types.each_channel(channels, function(a, b, i, j) return takes_second(a, b, i, j) and j or i end)
    local recipe = { type = types.name(types.loaded(scalar), channels), prepare = first, store = {} }
    recipe.combine = function(_, a, b, i, j) return value(a, b, i, j), place(a, b, i, j) end
    recipe.place_type, recipe.finish = types.name("i64", channels), function(_, _, where) return where end
    return recipe, "i64"
  end
end

local recipe_for = kernels.memoize(function(name, ...)
  local recipe, scalar = RECIPES[name](...)
  return { recipe = recipe, scalar = scalar }
end)

---What an empty sum gives. The other reductions have no answer.
local OF_NOTHING = { sum = 0, dot = 0, mean = 0 / 0 }

---Queues a reduction, and returns the buffer that gets its results.
---@param op cuda.array.Operation
---@param a cuda.Buffer
---@param b cuda.Buffer?
---@param target cuda.Buffer? in place of the operation's output
---@return cuda.Buffer
local function queue(op, a, b, target)
  local axis, element = op:axis(), elements[a.type]
  local channels = b and operands.channels(op, 1, element.channels, b.channels) or element.channels
  local found = recipe_for(op.name, element.scalar, channels, b and elements[b.type].scalar)
  local recipe, scalar = found.recipe, found.scalar
  local length = axis and select(axis, operation.extents(a)) or operation.count(a)
  if length == 0 and not OF_NOTHING[op.name] then
    op:refuse(0, "the buffer's shape is %s, so there is nothing to choose from", operation.shape(a))
  elseif not axis and not op.options.out then
    op:will_wait_for(a)
    op:will_wait_for(b or a)
  end
  local as_number = types.is_float(scalar) and types.loaded(scalar) or scalar -- a sum of f16 keeps its digits
  local out = target or reduction.output(op, axis, types.name(scalar, channels), types.name(as_number, channels))
  if operation.count(a) > 0 then
    reduction.run(op, recipe, axis, out, a, b, length, scalar == "u64" and types.is_float(elements[out.type].scalar))
  else
    out:fill(OF_NOTHING[op.name] or 0, { stream = op.stream })
  end
  return out
end

---@param op cuda.array.Operation
---@param out cuda.Buffer
---@return any result a buffer, a number, or a sequence with a number for each channel
local function finish(op, out)
  if op.result then return op:finish() end
  local channels = { out:get(0) }
  op:finish()
  return channels[2] and channels or channels[1]
end

for _, name in ipairs { "sum", "mean", "min", "max" } do
  totals[name] = function(buffer, options)
    local op = operation.begin(name, buffer, options, OPTIONS)
    return finish(op, queue(op, buffer))
  end
end

---@param a cuda.Buffer
---@param b cuda.Buffer
---@param options cuda.ReductionOptions?
---@return any
function totals.dot(a, b, options)
  local op = operation.begin("dot", a, options, OPTIONS, 2)
  op:buffer(1, b)
  if a.width ~= b.width or a.height ~= b.height or a.depth ~= b.depth then
    op:refuse(1, "its shape is %s, but the first buffer's is %s", operation.shape(b), operation.shape(a))
  end
  return finish(op, queue(op, a, b))
end

---@param place integer
---@param width integer
---@param height integer
---@return integer, integer, integer
local function coordinates(place, width, height)
  local row = place // width
  return place - row * width, row % height, row // height
end

local coordinate_mapping = kernels.memoize(function(rank)
  return elementwise.new(function(place, width, height)
    local x, y, z = coordinates(place, width, height)
    if rank == 2 then return { x, y } end
    return { x, y, z }
  end)
end)

for _, name in ipairs { "argmin", "argmax" } do
  totals[name] = function(buffer, options)
    local op = operation.begin(name, buffer, options, OPTIONS)
    local out, rank, width, height = op.options.out, buffer.rank, buffer.width, buffer.height
    if out and not op.options.axis and rank > 1 and buffer.channels == 1 and out.channels == rank then
      local target = op:output(types.name("i64", rank), 1)
      elementwise.run(op, coordinate_mapping(rank), target, queue(op, buffer, nil, op:scratch("i64", 1)), width, height)
      return op:finish()
    end
    local result = finish(op, queue(op, buffer))
    if op.result then return result end
    if math.type(result) then return table.unpack({ coordinates(result, width, height) }, 1, rank) end
    local xs, ys, zs = {}, {}, {}
    for channel, place in ipairs(result) do
      xs[channel], ys[channel], zs[channel] = coordinates(place, width, height)
    end
    return table.unpack({ xs, ys, zs }, 1, rank)
  end
end

return totals
