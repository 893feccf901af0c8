-- Applies a function to each element of some sources, and stores its results. A *mapping* holds the kernels that do
-- this for one function, each of which is made when it is first needed:
--
--   plain       Each thread takes one element, and the sources have the output's shape.
--   broadcast   Like plain, but a source's extent of 1 stands for any extent.
--   vector      Each thread takes *vectors* of four numbers, which it loads and stores at once. With narrow types it
--               takes several, one in each *step*, so that it always has 16 bytes in flight. This is for large buffers
--               with aligned rows, which are passed as views with four channels.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local gpu, gather, scatter = intrinsics.public, intrinsics.private.gather, intrinsics.private.scatter
local layout, min, type = core.layout, math.min, type

local elementwise = {}

---Up to this many elements, making the views costs the host more than the vector kernel saves the device.
elementwise.max_without_vectors = 1 << 20

local BLOCK, MAX_BLOCKS <const>, VECTOR_BYTES <const> = kernels.BLOCK, 0xffff, 16

---@param ... any
---@return any ... with a boolean as 1 or 0
local function storable(...)
  if type((...)) == "boolean" then return (...) and 1 or 0 end
  return ...
end

---Returns a function for a kernel that sets `steps` elements of a row, which lie `part` apart. It computes them all
---before it stores the first, so that no load has to wait for a store.
---@param compute function
---@param steps integer
---@return function
local function setter(compute, steps)
  if steps == 1 then
    return function(fn, out, _, x, y, z, ...) scatter(out, x, y, z, storable(compute(fn, out.rank, x, y, z, ...))) end
  end
  local set_others = setter(compute, steps - 1)
  return function(fn, out, part, x, y, z, ...)
    local a, b, c, d = compute(fn, out.rank, x, y, z, ...)
    set_others(fn, out, part, x + part, y, z, ...)
    scatter(out, x, y, z, a, b, c, d)
  end
end

---Returns a wrapper that stores `compute(fn, out.rank, x, y, z, ...)` in each element of `out`.
---@param compute function
---@param steps integer? how many vectors of a row each thread takes. The width must be a multiple of it
---@return function
function elementwise.over_output(compute, steps)
  steps = steps or 1
  local set = setter(compute, steps)
  return function(fn, out, ...)
    local part, x, first_y, first_z = out.width // steps, gpu.index()
    if x >= part then
      return
    elseif out.rank == 1 then
      return set(fn, out, part, x, 0, 0, ...)
    end
    local _, rows = gpu.block_dim()
    local _, blocks, planes = gpu.grid_dim()
    for z = first_z, out.depth - 1, planes do
      for y = first_y, out.height - 1, rows * blocks do
        set(fn, out, part, x, y, z, ...)
      end
    end
  end
end

---Returns a function of (x, y, z, ...) that gives `fn(value, x, y, z)` for each of `count` further values.
---@param count integer
---@param fn function
---@return function
local function for_each_value(count, fn)
  if count == 0 then
    return function() end
  end
  local rest = for_each_value(count - 1, fn)
  return function(x, y, z, value, ...) return fn(value, x, y, z), rest(x, y, z, ...) end
end

---@return any element
local function broadcast_element(source, x, y, z)
  if type(source) ~= "userdata" then return source end
  return (gather(min(x, source.width - 1), min(y, source.height - 1), min(z, source.depth - 1), source))
end

---@return any channel
local function lane_of(value, lane)
  if type(value) == "table" then return value[lane] end
  return value
end

---Each of these makes a wrapper for a number of sources.
---@type table<string, fun(count: integer, steps: integer?): function>
local wrappers = {}
elementwise.wrappers = wrappers

function wrappers.plain()
  return elementwise.over_output(function(fn, _, x, y, z, ...) return fn(gather(x, y, z, ...)) end)
end

function wrappers.broadcast(count)
  local sources_at = for_each_value(count, broadcast_element)
  return elementwise.over_output(function(fn, _, x, y, z, ...) return fn(sources_at(x, y, z, ...)) end)
end

function wrappers.vector(count, steps)
  local lanes = for_each_value(count, lane_of)
  local function at(lane, fn, ...) return (storable((fn(lanes(lane, 0, 0, ...))))) end
  local function all(fn, ...) return at(1, fn, ...), at(2, fn, ...), at(3, fn, ...), at(4, fn, ...) end
  return elementwise.over_output(function(fn, _, x, y, z, ...) return all(fn, gather(x, y, z, ...)) end, steps)
end

---@class cuda.array.Mapping
---@field fn function
---@field checked boolean
---@field store table its kernels
---@field repeats (fun(...: any): integer)? for a user's function: how often a thread may call it
---@field of_channel cuda.array.Mapping? for a function that treats all channels alike: the mapping for one

---Makes a mapping of one of our own functions, whose upvalues must never change.
---@param fn function
---@param checked boolean? whether its divisors are checked
---@return cuda.array.Mapping
function elementwise.new(fn, checked) return { fn = fn, checked = checked or false, store = {} } end

---Makes such a mapping of a function that takes one channel of each source.
---@param channels integer
---@param fn function
---@param checked boolean?
---@return cuda.array.Mapping
function elementwise.each_channel(channels, fn, checked)
  local mapping = elementwise.new(types.each_channel(channels, fn), checked)
  mapping.of_channel = channels > 1 and elementwise.new(fn, checked) or nil
  return mapping
end

---@type cuda.gpu.Label
local function label(i)
  if i == 1 then return "the output" end
  return "argument #" .. i + 1, i - 1
end

---@param mapping cuda.array.Mapping
---@param kind "plain"|"broadcast"|"vector"
---@param count integer of sources
---@param steps integer?
---@return cuda.array.Kernel
function elementwise.kernel(mapping, kind, count, steps)
  local store, key = mapping.store, kind == "plain" and kind or count .. kind .. (steps or "")
  if not mapping.repeats then
    store[key] = store[key] or kernels.new(mapping.fn, mapping.checked, wrappers[kind](count, steps))
    return store[key]
  end
  store[key] = store[key] or kernel.new(nil, mapping.checked, wrappers[kind](count, steps), label)
  return { kernel = store[key], subject = mapping.fn }
end

---@param width integer
---@param height integer
---@param depth integer
---@return cuda.LaunchOptions size that gives each column a thread
function elementwise.launch_size(width, height, depth)
  if width * height * depth == 0 then return { threads = 0 } end
  local across = kernels.power_of_two(width, BLOCK)
  if height * depth == 1 then return { grid = kernels.groups(width, across), block = across } end
  local down = min(BLOCK // across, height)
  local grid = { kernels.groups(width, across), min(kernels.groups(height, down), MAX_BLOCKS), min(depth, MAX_BLOCKS) }
  return { grid = grid, block = { across, down } }
end

---Whether the rows of a buffer can be read as vectors.
---@param buffer cuda.Buffer
---@return boolean
function elementwise.has_vectors(buffer)
  local element = elements[buffer.type]
  return element.channels == 1 and core.row_alignment(buffer) >= min(4 * element.bytes, VECTOR_BYTES)
end

---Splits the rows of such a buffer.
---@param buffer cuda.Buffer
---@param steps integer? a power of two that must divide the number of vectors in a row
---@return cuda.Buffer vectors
---@return cuda.Buffer? rest the elements after those, if there are any
function elementwise.split(buffer, steps)
  local name, width, height, depth, rank = layout(buffer)
  local whole = width & -4 * (steps or 1)
  if whole == width then return buffer:cast(name .. "x4") end
  local function columns(x, count) return operation.with_rank(buffer:view(x, 0, 0, count, height, depth), rank) end
  return columns(0, whole):cast(name .. "x4"), columns(whole, width - whole)
end

---Turns the buffers in a list into views with one channel, and with one row if none of them is padded.
---@param buffers table<integer, cuda.Buffer>
local function flatten(buffers)
  local is_packed = true
  for _, buffer in pairs(buffers) do
    is_packed = is_packed and select(7, layout(buffer))
  end
  for i, buffer in pairs(buffers) do
    buffer = is_packed and operation.as_row(buffer) or buffer
    buffers[i] = buffer.channels > 1 and buffer:cast(elements[buffer.type].scalar) or buffer
  end
end

---@param op cuda.array.Operation
---@param mapping cuda.array.Mapping
---@param out cuda.Buffer
---@param sources table
---@return boolean launched
local function launch_vectors(op, mapping, out, sources)
  local count, channels, buffers = sources.n, out.channels, { [0] = out }
  if channels > 1 and not mapping.of_channel then return false end
  for i = 1, count do
    buffers[i] = layout(sources[i]) and sources[i] or nil
    if type(sources[i]) == "table" or buffers[i] and buffers[i].channels ~= channels then return false end
  end
  flatten(buffers)
  local steps = VECTOR_BYTES // 4
  for _, buffer in pairs(buffers) do
    if not elementwise.has_vectors(buffer) then return false end
    steps = min(steps, kernels.groups(VECTOR_BYTES, 4 * buffer.element_size))
  end
  local repeats = mapping.repeats and mapping.repeats(table.unpack(sources, 1, count)) or math.maxinteger
  if repeats < 4 then return false end
  if repeats < 4 * steps then steps = 1 end
  local vectors, rests = { table.unpack(sources, 1, count) }, { table.unpack(sources, 1, count) }
  for i, buffer in pairs(buffers) do
    vectors[i], rests[i] = elementwise.split(buffer, steps)
    op:stands_for(vectors[i], sources[i] or out)
  end
  mapping = mapping.of_channel or mapping
  local size = elementwise.launch_size(vectors[0].width // steps, vectors[0].height, vectors[0].depth)
  op:launch(elementwise.kernel(mapping, "vector", count, steps), size, table.unpack(vectors, 0, count))
  if not rests[0] then return true end
  size = elementwise.launch_size(rests[0].width, rests[0].height, rests[0].depth)
  op:launch(elementwise.kernel(mapping, "plain", count), size, table.unpack(rests, 0, count))
  return true
end

---Queues the work. Each source that is a buffer must have the output's extents, or 1 in place of any of them.
---@param op cuda.array.Operation
---@param mapping cuda.array.Mapping
---@param out cuda.Buffer which must be readable
---@param ... any the sources
function elementwise.run(op, mapping, out, ...)
  local sources, kind = table.pack(...), "plain"
  local _, width, height, depth = layout(out)
  for i = 1, sources.n do
    local name, w, h, d = layout(sources[i])
    if name then
      sources[i] = op:readable(sources[i], true)
      if w ~= width or h ~= height or d ~= depth then kind = "broadcast" end
    end
  end
  local is_large = width * height * depth > elementwise.max_without_vectors
  if kind == "plain" and is_large and launch_vectors(op, mapping, out, sources) then return end
  local size = elementwise.launch_size(width, height, depth)
  op:launch(elementwise.kernel(mapping, kind, sources.n), size, out, table.unpack(sources, 1, sources.n))
end

---Returns the shape that operands broadcast to, or raises an error that names two that do not agree.
---@param op cuda.array.Operation
---@param first integer the position of the first operand
---@param ... any
---@return integer ... extents
function elementwise.common_shape(op, first, ...)
  local extents, owners, rank = { 1, 1, 1 }, {}, 1
  for i = 1, select("#", ...) do
    local operand = select(i, ...)
    local name, width, height, depth, own_rank = layout(operand)
    for axis = 1, name and own_rank or 0 do
      local extent = axis == 1 and width or axis == 2 and height or depth
      if extent ~= 1 and owners[axis] and extent ~= extents[axis] then
        local message = "its shape is %s, but another operand's is %s; each extent must be the same, or 1"
        op:refuse(first + i - 1, message, operation.shape(operand), operation.shape(owners[axis]))
      elseif extent ~= 1 then
        extents[axis], owners[axis] = extent, operand
      end
      rank = math.max(rank, axis)
    end
  end
  return table.unpack(extents, 1, rank)
end

return elementwise
