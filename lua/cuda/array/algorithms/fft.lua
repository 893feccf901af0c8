-- buf:fft.

local check = require "cuda.check"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local fourier = require "cuda.array.algorithms.fourier"
local kernels = require "cuda.array.kernels"
local libraries = require "cuda.array.algorithms.libraries"
local lines = require "cuda.array.algorithms.lines"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local fft = {}

local OPTIONS = { operation.STREAM, operation.OUT, operation.AXIS, check.flag "inverse" }

local to_complex = kernels.memoize(function(from, to)
  local convert = types.converter(from, to)
  return elementwise.new(function(value)
    if math.type(value) then return { convert(value), convert(0) } end
    return { convert(value.x), convert(value.y) }
  end)
end)

local scaling = elementwise.each_channel(2, function(value, factor) return value * factor end)

---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param source cuda.Buffer which may be `out`
---@param shapes cuda.array.Lines[]
local function transform(op, out, source, shapes)
  local inverse = op.options.inverse
  if libraries.transform(op, out, source, shapes, inverse) then
    if inverse then elementwise.run(op, scaling, out, out, shapes[1].inner * shapes[#shapes].outer / out.width) end
    return
  end
  -- The steps write to the output and to a spare buffer in turn, so that the last one writes to the output.
  local spare = (#shapes > 1 or source == out) and op:scratch(out.type, out.width) or out
  if source == out and #shapes % 2 == 1 then source = op:copy(spare, out) end
  for step, shape in ipairs(shapes) do
    local target = (#shapes - step) % 2 == 0 and out or spare
    fourier.queue(op, target, source, shape, inverse)
    source = target
  end
end

---@param buffer cuda.Buffer
---@param options cuda.FftOptions?
---@return cuda.Buffer
function fft.fft(buffer, options)
  local op = operation.begin("fft", buffer, options, OPTIONS)
  local element, only = elements[buffer.type], op:axis()
  if element.channels > 2 then
    op:refuse(0, "real or complex numbers expected, got %s; transform each channel by itself", element.name)
  end
  local scalar = types.loaded(types.as_float(element.scalar))
  local type, count = types.name(scalar, 2), operation.count(buffer)
  local out = op:packed_output(type, operation.extents(buffer))
  if count == 0 then return op:finish() end

  local shapes = {}
  for axis = only or 1, only or buffer.rank do
    local shape = lines.along(buffer, axis)
    shapes[#shapes + 1] = shape.length > 1 and shape or nil
  end
  local is_converted = type ~= element.name or #shapes == 0
  if is_converted then elementwise.run(op, to_complex(element.scalar, scalar), out, buffer) end
  if #shapes > 0 then
    local row = operation.as_row(out)
    transform(op, row, is_converted and row or operation.as_row(op:packed(buffer)), shapes)
  end
  return op:finish()
end

return fft
