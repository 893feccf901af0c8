-- The calls that all ranks make together. Their arguments have been checked, and the ranks agree on the call.

local Chunks = require "cuda.mpi.chunks"
local cuda = require "cuda"
local native = require "cuda.mpi.native"
local transfer = require "cuda.mpi.transfer"

local collective = {}

--- What the calls of one world share.
---@class cuda.mpi.Group
---@field link cuda.mpi.Link for collective calls
---@field messages cuda.mpi.Link for the script's own sends and receives
---@field rank integer
---@field size integer
---@field on_device boolean whether MPI may be given device memory

---@param group cuda.mpi.Group
---@param buffer cuda.Buffer
---@param root integer
function collective.broadcast(group, buffer, root)
  local _ <close> = group.on_device and buffer.context:push() or nil
  local chunks = Chunks.of(buffer, "outgoing", group.on_device)
  for k = 1, group.size > 1 and chunks.count or 0 do
    if group.rank == root then
      group.link:broadcast(root, chunks:fetch(k))
    else
      group.link:broadcast(root, chunks:range(k))
      chunks:store(k)
    end
  end
end

local function same(value) return value end

local WIDENED_BYTES <const> = 8 << 20

--- MPI has no 16-bit floats, so those are reduced as f32, a piece at a time, and rounded once.
---@param group cuda.mpi.Group
---@param buffer cuda.Buffer
---@param operation string
---@param wide_type string
local function allreduce_widened(group, buffer, operation, wide_type)
  local gpu = require "cuda.gpu"
  local count, step = buffer.size // buffer.element_size, WIDENED_BYTES // 2 // buffer.element_size
  for first = 0, count - 1, step do
    for view in Chunks.boxes(buffer, first, math.min(first + step, count)) do
      local box <close> = view
      local wide <close> = buffer.context:alloc(wide_type, box.width, box.height, box.depth)
      collective.allreduce(group, gpu.map(same, wide, box):synchronize(), operation)
      gpu.map(same, box, wide):synchronize()
    end
  end
end

---@param group cuda.mpi.Group
---@param buffer cuda.Buffer
---@param operation string
function collective.allreduce(group, buffer, operation)
  local scalar, channels = buffer.type:match("^(%w-%d+)(x?%d?)$")
  if group.size == 1 or buffer.size == 0 then return end
  if scalar == "f16" or scalar == "bf16" then return allreduce_widened(group, buffer, operation, "f32" .. channels) end
  local on_device = group.on_device and native.takes_device_memory(scalar, operation)
  local _ <close> = group.on_device and buffer.context:push() or nil
  local chunks = Chunks.of(buffer, "outgoing", on_device)
  for k = 1, chunks.count do
    group.link:allreduce(scalar, operation, chunks:fetch(k))
    chunks:store(k)
  end
end

---@type table<string, fun(a: number, b: number): number>
local FOLDS = {
  sum = function(a, b) return a + b end,
  min = function(a, b) return (a ~= a or a <= b) and a or b end,
  max = function(a, b) return (a ~= a or a >= b) and a or b end,
}

--- Each rank folds all the numbers in the order of the ranks, so integers and floats mix as they do in Lua.
---@param group cuda.mpi.Group
---@param number number
---@param operation string
---@return number
function collective.fold(group, number, operation)
  local format, total = math.type(number) == "integer" and "j" or "n", nil
  for _, packed in ipairs(group.link:gather(format .. format:pack(number))) do
    local value = packed:sub(1, 1):unpack(packed, 2)
    total = total and FOLDS[operation](total, value) or value
  end
  return total --[[@as number]]
end

local SHAPES <const> = "<jjjjjjj"

--- Finds where each rank's part lies in the whole. Every rank sees all the shapes, so all raise if one does not fit.
---@param group cuda.mpi.Group
---@param call string
---@param part cuda.Buffer
---@param whole cuda.Buffer? nil where this rank has none
---@return cuda.Buffer[] views of the whole, by rank, or nothing
local function views_of(group, call, part, whole)
  local own = whole or part
  local mine =
    SHAPES:pack(part.width, part.height, part.depth, own.width, own.height, own.depth, whole and own.rank or 0)
  local shapes, views = {}, {}
  for i, packed in ipairs(group.link:gather(mine)) do
    shapes[i] = { SHAPES:unpack(packed) }
  end
  local checked = {}
  for holder, shape in ipairs(shapes) do
    local extents, axis = { shape[4], shape[5], shape[6] }, shape[7]
    local key = table.concat(shape, " ", 4, 7)
    if axis > 0 and not checked[key] then
      local whole_text, length = transfer.describe(part.type, table.unpack(extents)), 0
      for rank, other in ipairs(shapes) do
        for i = 1, 3 do
          if i ~= axis and other[i] ~= extents[i] then
            local text = "rank %d's part (%s) must equal rank %d's whole (%s) on every axis but the last"
            local part_text = transfer.describe(part.type, table.unpack(other, 1, 3))
            cuda.raise("invalid_value", call, text:format(rank - 1, part_text, holder - 1, whole_text))
          end
        end
        length = length + other[axis]
      end
      if length ~= extents[axis] then
        local text = "the parts add up to %d on the last axis, but rank %d's whole (%s) has %d"
        cuda.raise("invalid_value", call, text:format(length, holder - 1, whole_text, extents[axis]))
      end
      checked[key] = true
    end
  end
  local origin = { 0, 0, 0 }
  for rank, shape in ipairs(whole and shapes or {}) do
    local is_empty = shape[1] * shape[2] * shape[3] == 0
    views[rank - 1] = not is_empty and own:view(origin[1], origin[2], origin[3], table.unpack(shape, 1, 3)) or nil
    origin[own.rank] = origin[own.rank] + shape[own.rank]
  end
  return views
end

---@param group cuda.mpi.Group
---@param whole cuda.Buffer?
---@param part cuda.Buffer
---@param root integer
function collective.gather(group, whole, part, root)
  local views = views_of(group, "gather", part, whole)
  if views[root] then cuda.copy(views[root], part):synchronize() end
  if not whole and part.size > 0 then transfer.exchange(group.link, group.on_device, "gather", 0, part, root, part) end
  for rank = 0, group.size - 1 do
    local view = rank ~= root and views[rank]
    if view then transfer.exchange(group.link, group.on_device, "gather", 0, view, nil, view, rank) end
  end
end

---@param group cuda.mpi.Group
---@param whole cuda.Buffer
---@param part cuda.Buffer
function collective.allgather(group, whole, part)
  local views = views_of(group, "allgather", part, whole)
  if views[group.rank] then cuda.copy(views[group.rank], part):synchronize() end
  for rank = 0, group.size - 1 do
    if views[rank] then collective.broadcast(group, views[rank], rank) end
  end
end

---@param group cuda.mpi.Group
---@param part cuda.Buffer
---@param whole cuda.Buffer?
---@param root integer
function collective.scatter(group, part, whole, root)
  local views = views_of(group, "scatter", part, whole)
  for rank = 0, group.size - 1 do
    local view = rank ~= root and views[rank]
    if view then transfer.exchange(group.link, group.on_device, "scatter", 0, view, rank, view) end
  end
  if views[root] then cuda.copy(part, views[root]):synchronize() end
  if not whole and part.size > 0 then
    transfer.exchange(group.link, group.on_device, "scatter", 0, part, nil, part, root)
  end
end

return collective
