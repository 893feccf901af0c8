-- a:matmul(b). Each operand is seen as a volume, whose planes are the matrices. An operand is *along* if its rows run
-- along the dimension that is summed over, as the first one's do unless it is transposed.
--
-- Our kernels cut a long sum into *segments* of `span` terms if the product is small. Each segment's products fill
-- planes of their own, and a reduction adds those. That keeps the sum accurate, and gives work to the whole device.

local check = require "cuda.check"
local convert = require "cuda.array.convert"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local libraries = require "cuda.array.algorithms.libraries"
local operation = require "cuda.array.operation"
local totals = require "cuda.array.totals"
local types = require "cuda.array.types"

local gpu, groups, min, BLOCK = intrinsics.public, kernels.groups, math.min, kernels.BLOCK

local matmul = {}

local OPTIONS = { operation.STREAM, operation.OUT, check.flag "transpose_a", check.flag "transpose_b" }

---A block of SIDE x SIDE threads computes a tile of the product, and each thread 4 x 4 of its elements.
local SIDE <const>, TILE <const>, WARP <const> = 16, 64, 32

---A product with fewer rows or columns than this would leave most of each tile empty.
local MIN_TILED <const> = 8

---A sum of up to MAX_UNCUT terms is not cut. The partial products have at most MAX_PARTIALS elements.
local MAX_UNCUT <const>, MIN_SPAN <const>, MAX_PARTIALS <const> = 2048, 256, 1 << 22

---In a kernel, tells which terms belong to a plane of the output.
---@return integer z the plane of the operands
---@return integer first
---@return integer stop the term after the last
local function segment_of(plane, depth, terms, span)
  local segment = plane // depth
  return plane - segment * depth, segment * span, min((segment + 1) * span, terms)
end

---In a kernel, reads term k of row or column i. A depth of 1 stands for any depth.
---@return number
local function term(operand, is_along, z, i, k)
  local plane = operand[min(z, operand.depth - 1)]
  if is_along then return plane[i][k] end
  return plane[k][i]
end

local tiled_kernel = kernels.memoize(function(scalar, a_along, b_along)
  local cast, vector = gpu[scalar], scalar .. "x4"
  return kernels.new(function(out, a, b, depth, terms, span, across, down)
    local a_tile, b_tile = gpu.shared(vector, SIDE + 1, SIDE), gpu.shared(vector, SIDE + 1, SIDE)
    local x, y = gpu.thread_idx()
    local block = gpu.block_idx()
    local left, top, plane = block % across * TILE, block // across % down * TILE, block // across // down
    local z, first_term, stop = segment_of(plane, depth, terms, span)

    ---Neighbouring threads read neighbouring addresses, whichever way the operand lies.
    local function share(is_along) return is_along and x or y, is_along and y or x end
    local function fetch(operand, is_along, start, count, first)
      local k, i = share(is_along)
      local function at(step) return term(operand, is_along, z, min(start + i + step * SIDE, count - 1), first + k) end
      if first + k >= stop then return cast { 0, 0, 0, 0 } end
      return { at(0), at(1), at(2), (at(3)) }
    end
    local function put(tile, is_along, values)
      local k, i = share(is_along)
      tile[k][i] = values
    end
    local function store(row, sums)
      for step = 0, 3 do
        local column = left + x + step * SIDE
        if row < out.height and column < out.width then out[plane][row][column] = sums[step + 1] end
      end
    end

    local zeros = cast { 0, 0, 0, 0 }
    local c1, c2, c3, c4 = zeros, zeros, zeros, zeros
    local a_next, b_next =
      fetch(a, a_along, top, out.height, first_term), fetch(b, b_along, left, out.width, first_term)
    for first = first_term + SIDE, stop + SIDE - 1, SIDE do
      put(a_tile, a_along, a_next)
      put(b_tile, b_along, b_next)
      gpu.sync_threads()
      -- The next terms are on their way while these are multiplied.
      a_next, b_next = fetch(a, a_along, top, out.height, first), fetch(b, b_along, left, out.width, first)
      for k = 0, SIDE - 1 do
        local p, q = a_tile[k][y], b_tile[k][x]
        c1, c2, c3, c4 = gpu.fma(p.x, q, c1), gpu.fma(p.y, q, c2), gpu.fma(p.z, q, c3), gpu.fma(p.w, q, c4)
      end
      gpu.sync_threads()
    end
    store(top + y, c1)
    store(top + y + SIDE, c2)
    store(top + y + 2 * SIDE, c3)
    store(top + y + 3 * SIDE, c4)
  end)
end)

-- Several threads, the lanes, share the terms of one element. They are neighbours if the larger operand is along.
local thin_kernel = kernels.memoize(function(scalar, a_along, b_along, lanes_are_x)
  local cast = gpu[scalar]
  return kernels.new(function(out, a, b, depth, terms, span)
    local sums = gpu.shared(scalar, BLOCK)
    local lane, item = gpu.thread_idx()
    local lanes, items = gpu.block_dim()
    local slot, stride = item * lanes + lane, 1
    if not lanes_are_x then
      lane, item, lanes, items, stride = item, lane, items, lanes, lanes
    end
    local place = gpu.block_idx() * items + item
    local x, y, plane = place % out.width, place // out.width % out.height, place // out.width // out.height
    local z, first, stop = segment_of(plane, depth, terms, span)
    local sum = cast(0)
    for k = first + lane, stop - 1, lanes do -- a plane past the last has no terms
      sum = gpu.fma(term(a, a_along, z, y, k), term(b, b_along, z, x, k), sum)
    end
    local half = lanes >> 1
    while half > 0 do
      if lane >= half and lane < 2 * half then sums[slot] = sum end
      gpu.sync_threads()
      if lane < half then sum = sum + sums[slot + half * stride] end
      half = half >> 1
    end
    if lane == 0 and plane < out.depth then out[plane][y][x] = sum end
  end)
end)

---@param op cuda.array.Operation
---@param out cuda.Buffer with the product's planes for each segment
---@param a cuda.Buffer
---@param b cuda.Buffer
---@param a_along boolean
---@param b_along boolean
---@param span integer
local function multiply_segments(op, out, a, b, a_along, b_along, span)
  local scalar, terms, count = types.loaded(out.type), a_along and a.width or a.height, operation.count(out)
  local depth = math.max(a.depth, b.depth)
  if min(out.width, out.height) >= MIN_TILED then
    local across, down = groups(out.width, TILE), groups(out.height, TILE)
    local size = { grid = across * down * out.depth, block = { SIDE, SIDE } }
    return op:launch(tiled_kernel(scalar, a_along, b_along), size, out, a, b, depth, terms, span, across, down)
  end
  local lanes_are_x = out.height > out.width and a_along or out.height <= out.width and b_along
  local filling = math.max(kernels.resident_threads(out) // count, lanes_are_x and WARP or 1)
  local max_lanes = lanes_are_x and BLOCK or BLOCK // kernels.power_of_two(count, SIDE)
  local lanes = kernels.power_of_two(min(groups(span, 4), filling), max_lanes)
  local items = kernels.power_of_two(count, BLOCK // lanes)
  local size = { grid = groups(count, items), block = lanes_are_x and { lanes, items } or { items, lanes } }
  op:launch(thin_kernel(scalar, a_along, b_along, lanes_are_x), size, out, a, b, depth, terms, span)
end

---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param a cuda.Buffer
---@param b cuda.Buffer
---@param a_along boolean
---@param b_along boolean
local function multiply(op, out, a, b, a_along, b_along)
  if libraries.multiply(op, out, a, b, not a_along, b_along) then return end
  local terms, count = a_along and a.width or a.height, operation.count(out)
  if terms <= MAX_UNCUT or 2 * count > MAX_PARTIALS then
    return multiply_segments(op, out, a, b, a_along, b_along, terms)
  end
  local span = math.max(groups(terms, MAX_PARTIALS // count), MIN_SPAN)
  local segments, sums = groups(terms, span), op:scratch(out.type, count)
  local partials = op:scratch(types.loaded(out.type), out.width, out.height, out.depth * segments)
  multiply_segments(op, partials, a, b, a_along, b_along, span)
  totals.sum(partials:reshape(count, segments), { axis = "y", out = sums, stream = op.stream })
  op:copy(out, sums:reshape(operation.extents(out)))
end

---@param op cuda.array.Operation
---@param position integer
---@param operand cuda.Buffer
---@param scalar string
---@return cuda.Buffer volume
local function prepared(op, position, operand, scalar)
  if operand.type ~= scalar then
    operand =
      convert.astype(operand, scalar, { stream = op.stream, out = op:scratch(scalar, operation.extents(operand)) })
  end
  return op:buffer(position, operation.with_rank(op:readable(operand), 3))
end

---@param a cuda.Buffer
---@param b cuda.Buffer
---@param options cuda.MatmulOptions?
---@return cuda.Buffer
function matmul.matmul(a, b, options)
  local op = operation.begin("matmul", a, options, OPTIONS, 2)
  for i, operand in ipairs { a, op:buffer(1, b) } do
    if operand.channels > 1 or not types.is_float(elements[operand.type].scalar) then
      op:refuse(i - 1, "the type must be f16, bf16, f32 or f64, got %s; convert it with astype", operand.type)
    end
  end
  -- As in NumPy, a 1D operand is a row on the left and a column on the right, and adds no dimension to the result.
  local a_along, b_along = a.rank == 1 or not op.options.transpose_a, b.rank == 1 or op.options.transpose_b == true
  local rows, terms = a_along and a.height or a.width, a_along and a.width or a.height
  local columns, b_terms = b_along and b.height or b.width, b_along and b.width or b.height
  local depth = a.depth == 1 and b.depth or a.depth
  if terms ~= b_terms or b.depth ~= depth and b.depth ~= 1 then
    local reason = terms == b_terms and "their depths must be the same, or 1"
      or ("its %s must equal that one's %s"):format(b_along and "width" or "height", a_along and "width" or "height")
    op:refuse(1, "its shape is %s, but the first buffer's is %s; %s", operation.shape(b), operation.shape(a), reason)
  end
  local extents = {}
  extents[#extents + 1] = b.rank > 1 and columns or nil
  extents[#extents + 1] = a.rank > 1 and rows or nil
  extents[#extents + 1] = (a.rank == 3 or b.rank == 3) and depth or nil
  local scalar, has_vector = types.promote(a.type, b.type), a.rank == 1 or b.rank == 1
  local out = (has_vector and op.packed_output or op.output)(op, scalar, extents[1] or 1, table.unpack(extents, 2))
  if terms == 0 or operation.count(out) == 0 then
    out:fill(0, { stream = op.stream })
  else
    out = has_vector and out:reshape(columns, rows, depth) or operation.with_rank(out, 3)
    multiply(op, out, prepared(op, 0, a, scalar), prepared(op, 1, b, scalar), a_along, b_along)
  end
  return op:finish()
end

return matmul
