-- Reduces a buffer along one axis or as a whole, with all its channels at once.
--
-- The work goes in *passes*. A pass cuts each line along the axis into *segments*, and reduces each segment to one
-- *partial* result. The next pass reads those, until one is left for each line. A segment belongs to the *lanes*, some
-- threads of one block. Each lane reduces a short *run* of elements, four loads at a time, and the lanes then combine
-- their results as a tree. So a float sum is as accurate as a pairwise one, and since no step depends on timing, it is
-- the same from run to run. No identity element is needed, since each lane starts from its first element.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local gpu, gather, scatter = intrinsics.public, intrinsics.private.gather, intrinsics.private.scatter
local groups, layout, min = kernels.groups, core.layout, math.min

local reduction = {}

---Up to this many elements, making the views costs the host more than loading vectors saves the device.
reduction.max_without_vectors = 1 << 16

local BLOCK, WARP <const> = kernels.BLOCK, 32

---A run is one element and then some groups of four. NumPy's pairwise sum adds 16 numbers in a row too.
local MIN_GROUPS <const>, MAX_GROUPS <const> = 2, 16

---What a reduction computes. Each function runs in a kernel, and gets the subject first.
---@class cuda.array.Recipe
---@field type string of the partial results
---@field prepare fun(subject: function, a: any, b: any): any gives the value of an element of each source
---@field combine fun(subject: function, a: any, b: any, a_place: any, b_place: any): any, any a value and its place
---@field finish fun(subject: function, total: any, place: any, ...: number): any gives what is stored
---@field place_type string? of the places, if the recipe needs to know where each value came from
---@field subject function? the user's function
---@field checked boolean?
---@field store table its kernels

---Returns a kernel's function that gives the value and the place of what was loaded at one position.
---@param recipe cuda.array.Recipe
---@param input "elements"|"vectors"|"partials"
---@return function
local function reader(recipe, input)
  local prepare, combine, place_type = recipe.prepare, recipe.combine, recipe.place_type
  local in_each_channel = types.each_channel(elements[recipe.type].channels, function(place) return place end)
  local function one(subject, a, b, place) return prepare(subject, a, b), place_type and in_each_channel(place) end
  if input == "partials" then
    return function(_, value, place) return value, place_type and place end
  elseif input == "elements" then
    return one
  end
  local function pair(subject, a, b, place, k)
    local first, first_place = one(subject, a[k], b and b[k], place + k - 1)
    local second, second_place = one(subject, a[k + 1], b and b[k + 1], place + k)
    return combine(subject, first, second, first_place, second_place)
  end
  return function(subject, a, b, place)
    local first, first_place = pair(subject, a, b, place, 1)
    local second, second_place = pair(subject, a, b, place, 3)
    return combine(subject, first, second, first_place, second_place)
  end
end

---Returns the wrapper of one pass. The place of the element at x, y, z is `base + x * per_x + y * per_y + z * per_z`.
---@param recipe cuda.array.Recipe
---@param input "elements"|"vectors"|"partials"
---@param axis integer
---@param is_last boolean
---@return function
local function pass_wrapper(recipe, input, axis, is_last)
  local read, combine, finish = reader(recipe, input), recipe.combine, recipe.finish
  local type, place_type = recipe.type, recipe.place_type

  ---Turns a position along the axis, one across it within the block, and the remaining one into x, y and z.
  local function coordinates(along, across, outer)
    if axis == 1 then return along, across, outer end
    if axis == 2 then return across, along, outer end
    return across, outer, along
  end

  return function(subject, out, out_places, a, b, run, segments, tiles, base, per_x, per_y, per_z, ...)
    local lane, line = gpu.thread_idx()
    local lanes, lines = gpu.block_dim()
    local slot, stride = line * lanes + lane, 1
    local length, breadth = a.width, a.height
    if axis > 1 then
      lane, line, lanes, lines, stride = line, lane, lines, lanes, lanes
      length, breadth = axis == 2 and a.height or a.depth, a.width
    end
    local tile = gpu.block_idx() // segments
    local segment, outer = gpu.block_idx() - tile * segments, tile // tiles
    local across = (tile - outer * tiles) * lines + line
    local first, last = segment * lanes * run + lane, min((segment + 1) * lanes * run, length) - 1
    local is_active = across < breadth and first <= last

    local function load(along)
      local x, y, z = coordinates(along, across, outer)
      local p, q = gather(x, y, z, a, b)
      return p, q, base + x * per_x + y * per_y + z * per_z
    end
    local function value_of(p, q, place) return read(subject, p, q, place) end

    local totals, places = gpu.shared(type, BLOCK), place_type and gpu.shared(place_type, BLOCK)
    if is_active then
      local total, place = value_of(load(first))
      local i = first + lanes
      while i + 3 * lanes <= last do
        local p1, q1, r1 = load(i)
        local p2, q2, r2 = load(i + lanes)
        local p3, q3, r3 = load(i + 2 * lanes)
        local p4, q4, r4 = load(i + 3 * lanes)
        local v1, w1 = value_of(p1, q1, r1)
        local v2, w2 = value_of(p2, q2, r2)
        local v3, w3 = value_of(p3, q3, r3)
        local v4, w4 = value_of(p4, q4, r4)
        local left, left_place = combine(subject, v1, v2, w1, w2)
        local right, right_place = combine(subject, v3, v4, w3, w4)
        local group, group_place = combine(subject, left, right, left_place, right_place)
        total, place = combine(subject, total, group, place, group_place)
        i = i + 4 * lanes
      end
      while i <= last do
        local value, value_place = value_of(load(i))
        total, place = combine(subject, total, value, place, value_place)
        i = i + lanes
      end
      totals[slot] = total
      if places then places[slot] = place end
    end

    local half = lanes >> 1
    while half > 0 do
      gpu.sync_threads()
      if is_active and lane < half and first + half <= last then
        local other = slot + half * stride
        local total, place =
          combine(subject, totals[slot], totals[other], places and places[slot], places and places[other])
        totals[slot] = total
        if places then places[slot] = place end
      end
      half = half >> 1
    end

    if not is_active or lane > 0 then return end
    local x, y, z = coordinates(segment, across, outer)
    if is_last then return scatter(out, x, y, z, finish(subject, totals[slot], places and places[slot], ...)) end
    scatter(out, x, y, z, totals[slot])
    if places then scatter(out_places, x, y, z, places[slot]) end
  end
end

---@param recipe cuda.array.Recipe
---@param input "elements"|"vectors"|"partials"
---@param axis integer
---@param is_last boolean
---@return cuda.array.Kernel
local function pass_kernel(recipe, input, axis, is_last)
  local store, key = recipe.store, input .. (is_last and -axis or axis)
  store[key] = store[key] or kernel.new(nil, recipe.checked or false, pass_wrapper(recipe, input, axis, is_last))
  return { kernel = store[key], subject = recipe.subject or recipe.prepare }
end

---How a pass divides its work.
---@class cuda.array.Plan
---@field axis integer
---@field block integer[]
---@field run integer
---@field segments integer for each line
---@field tiles integer the blocks that lie side by side across the lines of one plane
---@field blocks integer

---@param source cuda.Buffer
---@param axis integer
---@return cuda.array.Plan
local function plan_pass(source, axis)
  local _, width, height, depth = layout(source)
  local length = axis == 1 and width or axis == 2 and height or depth
  local breadth, planes = axis == 1 and height or width, axis == 3 and height or depth
  local lanes = kernels.power_of_two(groups(length, 4), BLOCK)
  local lines
  if axis == 1 then
    lines = kernels.power_of_two(breadth, BLOCK // lanes)
  else -- neighbouring threads read along a row, so the lines come first
    lines = kernels.power_of_two(breadth, math.max(WARP, BLOCK // lanes))
    lanes = min(lanes, BLOCK // lines)
  end
  -- The runs are as long as they can be while every thread of the device gets one, but one pass beats two short ones.
  local filling = width * height * depth // (4 * kernels.resident_threads(source))
  local wanted = length <= lanes * (1 + 4 * MAX_GROUPS) and MAX_GROUPS or math.max(filling, MIN_GROUPS)
  local run = 1 + 4 * min(wanted, MAX_GROUPS)
  local segments, tiles = groups(length, lanes * run), groups(breadth, lines)
  local block = axis == 1 and { lanes, lines } or { lines, lanes }
  return {
    axis = axis,
    block = block,
    run = run,
    segments = segments,
    tiles = tiles,
    blocks = segments * tiles * planes,
  }
end

---What a pass reads or writes.
---@class cuda.array.Stage
---@field input "elements"|"vectors"|"partials"
---@field a cuda.Buffer
---@field b cuda.Buffer? the second source, or the places of partials
---@field base integer the place of the first element
---@field steps integer[] what a step along each axis adds to the place

---@param op cuda.array.Operation
---@param recipe cuda.array.Recipe
---@param plan cuda.array.Plan
---@param from cuda.array.Stage
---@param out cuda.Buffer
---@param out_places cuda.Buffer?
---@param finishing table? the further arguments of `finish`, in the last pass
local function launch_pass(op, recipe, plan, from, out, out_places, finishing)
  local pass, steps = pass_kernel(recipe, from.input, plan.axis, finishing ~= nil), from.steps
  local size = { grid = plan.blocks, block = plan.block }
  local per_x = from.input == "vectors" and 4 * steps[1] or steps[1]
  -- stylua: ignore
  op:launch(pass, size, out, out_places, from.a, from.b, plan.run, plan.segments, plan.tiles, from.base, per_x,
    steps[2], steps[3], table.unpack(finishing or {}))
end

---@param op cuda.array.Operation
---@param recipe cuda.array.Recipe
---@param ... integer the extents
---@return cuda.array.Stage
local function new_partials(op, recipe, ...)
  local places = recipe.place_type and op:scratch(recipe.place_type, ...)
  return { input = "partials", a = op:scratch(recipe.type, ...), b = places, base = 0, steps = { 0, 0, 0 } }
end

---@param op cuda.array.Operation
---@param recipe cuda.array.Recipe
---@param plan cuda.array.Plan
---@param from cuda.array.Stage
---@return cuda.array.Stage
local function partial_pass(op, recipe, plan, from)
  local extents = { operation.extents(from.a) }
  extents[plan.axis] = plan.segments
  local partials = new_partials(op, recipe, table.unpack(extents))
  launch_pass(op, recipe, plan, from, partials.a, partials.b)
  return partials
end

---Prepares to read the rows of a stage as vectors, if that is possible and pays. The last elements of a single row may
---fill no vector, and then this makes a first pass that reduces them to one more partial.
---@param op cuda.array.Operation
---@param recipe cuda.array.Recipe
---@param stage cuda.array.Stage
---@return cuda.array.Stage
local function vectorize(op, recipe, stage)
  local a, b = stage.a, stage.b
  local name, width, height, depth, rank = layout(a)
  local pays = width * height * depth > reduction.max_without_vectors and width >= 4 and not recipe.type:find "x"
  if not (pays and elementwise.has_vectors(a) and (not b or elementwise.has_vectors(b))) then return stage end
  if width % 4 == 0 then
    return {
      input = "vectors",
      a = a:cast(name .. "x4"),
      b = b and b:cast(b.type .. "x4"),
      base = 0,
      steps = stage.steps,
    }
  elseif rank > 1 then
    return stage
  end
  local vectors = { input = "vectors", base = 0, steps = stage.steps }
  local rest = { input = "elements", base = width & ~3, steps = stage.steps }
  vectors.a, rest.a = elementwise.split(a)
  if b then
    vectors.b, rest.b = elementwise.split(b)
  end
  local plan = plan_pass(vectors.a, 1)
  local partials = new_partials(op, recipe, plan.segments + 1)
  launch_pass(op, recipe, plan, vectors, partials.a, partials.b)
  local last, last_place = partials.a:view(plan.segments, 1), partials.b and partials.b:view(plan.segments, 1)
  launch_pass(op, recipe, plan_pass(rest.a, 1), rest, last, last_place)
  return partials
end

---@param stage cuda.array.Stage whose buffers are packed
---@return cuda.array.Stage
local function as_row(stage)
  stage.a, stage.b = operation.as_row(stage.a), stage.b and operation.as_row(stage.b)
  return stage
end

---@param buffer cuda.Buffer?
---@return boolean
local function is_packed(buffer) return not buffer or select(7, layout(buffer)) end

---Queues a reduction of sources that are not empty. Over the whole buffer, a place counts elements in the order of
---rows.
---@param op cuda.array.Operation
---@param recipe cuda.array.Recipe
---@param axis integer? none for the whole buffer
---@param out cuda.Buffer with the sources' extents, but 1 along the axis
---@param a cuda.Buffer
---@param b cuda.Buffer? a second source of the same extents
---@param ... number further arguments for the recipe's `finish`
function reduction.run(op, recipe, axis, out, a, b, ...)
  local _, width, height = layout(a)
  local steps = axis and { 0, 0, 0 } or { 1, width, width * height }
  steps[axis or 1] = 1
  local stage = { input = "elements", a = op:readable(a), b = b and op:readable(b), base = 0, steps = steps }
  if not axis then
    if not (is_packed(stage.a) and is_packed(stage.b)) then
      stage = vectorize(op, recipe, stage)
      stage = partial_pass(op, recipe, plan_pass(stage.a, 1), stage)
    end
    axis, stage = 1, as_row(stage)
  end
  if axis == 1 and stage.input == "elements" then stage = vectorize(op, recipe, stage) end
  local plan = plan_pass(stage.a, axis)
  while plan.segments > 1 do
    stage = partial_pass(op, recipe, plan, stage)
    plan = plan_pass(stage.a, axis)
  end
  launch_pass(op, recipe, plan, stage, out, nil, { ... })
end

---Returns the buffer into which a reduction stores its results. That is scratch, if they are to be returned as numbers.
---@param op cuda.array.Operation
---@param axis integer?
---@param type string the result's. An `out` may have another of as many channels, unless floats would become integers
---@param number_type string the type from which numbers are read
---@return cuda.Buffer
function reduction.output(op, axis, type, number_type)
  local out, extents = op.options.out, axis and { operation.extents(op.beside) } or { 1 }
  if not axis and not out then return op:scratch(number_type, 1) end
  local is_float, channels = type:find "f", type:match "x%d"
  if out and out.type:match "x%d" == channels and (out.type:find "f" or not is_float) then type = out.type end
  extents[axis or 1] = 1
  return op:output(type, table.unpack(extents))
end

return reduction
