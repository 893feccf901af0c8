-- buf:cumsum. lines.lua defines the terms.
--
-- A first pass sums each segment. The running totals of those sums, found by the same method, are the *offsets* from
-- which a second pass starts each segment. No step depends on timing, so a float result is the same from run to run.

local check = require "cuda.check"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local lines = require "cuda.array.algorithms.lines"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local gpu, groups, min, warp_total = intrinsics.public, kernels.groups, math.min, lines.warp_total

local cumsum = {}

local OPTIONS = { operation.STREAM, operation.OUT, operation.AXIS, check.flag "exclusive" }

local WARP <const> = 32

---A float's error grows with the number of steps in a segment.
local MAX_STEPS <const> = 16

-- A pass writes either `out` or `sums`. With `vectors`, the source and the output have four elements to each of theirs.
local pass_kernel = kernels.memoize(function(scalar, channels, by_warp, vectors, exclusive)
  local cast = gpu[scalar]
  local zero = types.each_channel(channels, function() return cast(0) end)

  local function load_four(source, at, stride, left)
    local a, b, c, d = zero(), zero(), zero(), zero()
    if vectors then
      if left > 0 then
        a, b, c, d = table.unpack(source[at >> 2])
      end
      return a, b, c, d
    end
    if left > 0 then a = source[at] end
    if left > 1 then b = source[at + stride] end
    if left > 2 then c = source[at + 2 * stride] end
    if left > 3 then d = source[at + 3 * stride] end
    return a, b, c, d
  end

  local function store_four(out, at, stride, left, before, a, b, c, d)
    a, b, c, d = before + a, before + b, before + c, before + d
    if exclusive then
      a, b, c, d = before, a, b, c
    end
    if vectors then
      if left > 0 then out[at >> 2] = { a, b, c, d } end
      return
    end
    if left > 0 then out[at] = a end
    if left > 1 then out[at + stride] = b end
    if left > 2 then out[at + 2 * stride] = c end
    if left > 3 then out[at + 3 * stride] = d end
  end

  return kernels.new(function(out, sums, source, offsets, inner, length, span, segments, workers)
    local worker, lane = gpu.index(), 0
    if by_warp then
      worker, lane, inner = worker // WARP, worker % WARP, 1
    end
    if worker >= workers then return end
    local across, segment, group = worker % inner, worker // inner % segments, worker // inner // segments
    local carried = zero()
    if offsets then carried = offsets[worker] end
    local last = min((segment + 1) * span, length)
    for first = segment * span, last - 1, by_warp and 4 * WARP or 4 do
      local i = first + 4 * lane
      local at, left = (group * length + i) * inner + across, last - i
      local a, b, c, d = load_four(source, at, inner, left)
      local pair = a + b
      local before, total = carried, pair + (c + d)
      b, c, d = pair, pair + c, total
      if by_warp then
        total = warp_total(total, lane, cast)
        local earlier = gpu.shuffle_up(total, 1)
        if lane > 0 then before = carried + earlier end
        total = gpu.shuffle(total, WARP - 1)
      end
      if out then store_four(out, at, inner, left, before, a, b, c, d) end
      carried = carried + total
    end
    if sums and lane == 0 then sums[worker] = carried end
  end)
end)

---Queues the running totals of the lines of a row that is not empty. `out` may be the source itself.
---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param source cuda.Buffer
---@param shape cuda.array.Lines
---@param exclusive boolean?
function cumsum.queue(op, out, source, shape, exclusive)
  local element, inner, length = elements[source.type], shape.inner, shape.length
  local scalar, by_warp = types.loaded(element.scalar), inner == 1 and length > WARP
  local lanes = by_warp and WARP or 1
  local span = lines.segment_length(source, lanes, 4 * lanes, WARP // lanes // 4 + 4, MAX_STEPS)
  local segments = groups(length, span)
  local workers = inner * segments * shape.outer
  local vectors = by_warp and length % 4 == 0 and elementwise.has_vectors(source) and elementwise.has_vectors(out)
  if vectors then
    out, source = elementwise.split(out), elementwise.split(source)
  end
  local kernel, offsets = pass_kernel(scalar, element.channels, by_warp, vectors, exclusive), nil
  local size = { threads = workers * lanes, block = kernels.BLOCK }
  if segments > 1 then
    offsets = op:scratch(types.name(scalar, element.channels), workers)
    op:launch(kernel, size, nil, offsets, source, nil, inner, length, span, segments, workers)
    cumsum.queue(op, offsets, offsets, { inner = inner, length = segments, outer = shape.outer }, true)
  end
  op:launch(kernel, size, out, nil, source, offsets, inner, length, span, segments, workers)
end

---@param buffer cuda.Buffer
---@param options cuda.CumsumOptions?
---@return cuda.Buffer
function cumsum.cumsum(buffer, options)
  local op = operation.begin("cumsum", buffer, options, OPTIONS)
  local element, shape = elements[buffer.type], lines.along(buffer, op:axis() or 1)
  local out = op:packed_output(types.name(types.total(element.scalar), element.channels), operation.extents(buffer))
  if operation.count(buffer) > 0 then
    cumsum.queue(op, operation.as_row(out), operation.as_row(op:packed(buffer)), shape, op.options.exclusive)
  end
  return op:finish()
end

return cumsum
