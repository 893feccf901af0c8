-- buf:sort and buf:argsort. Values are moved as bits, and compared by their *keys*, which are unsigned integers in the
-- wanted order. Rows that fit in shared memory go through a bitonic network there, and longer ones to radix_sort.lua.

local check = require "cuda.check"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local lines = require "cuda.array.algorithms.lines"
local operation = require "cuda.array.operation"
local radix_sort = require "cuda.array.algorithms.radix_sort"
local transpose = require "cuda.array.algorithms.transpose"
local types = require "cuda.array.types"

local gpu, ult = intrinsics.public, math.ult

local sort = {}

local OPTIONS = { operation.STREAM, operation.OUT, check.flag "descending" }

---The longest row that one block sorts, with a thread for each two elements.
local MAX_SHORT <const> = 1024

local INFINITY_BITS = { f16 = 0x7c00, bf16 = 0x7f80, f32 = 0x7f800000, f64 = 0x7ff << 52 }

-- Both zeros have one key, and every NaN has the highest.
local key_function = kernels.memoize(function(scalar, descending)
  local sign, infinity = 1 << 8 * elements[scalar].bytes - 1, INFINITY_BITS[scalar]
  local all = sign | sign - 1
  local flip = (descending and all or 0) ~ (types.is_unsigned(scalar) and 0 or sign)
  return function(bits)
    if not infinity then return bits ~ flip end
    local size = bits & sign - 1
    if size > infinity then return all end
    return (bits == size and size or -size & all) ~ flip
  end
end)

-- A block takes as many rows as fit, each padded to a power of two. The places break ties, which makes the sort stable.
local network_kernel = kernels.memoize(function(key, type)
  return kernels.new(function(out, out_places, source, length, padded)
    local keys, places = gpu.shared(type, MAX_SHORT), gpu.shared("u16", MAX_SHORT)
    local thread, threads = gpu.thread_idx(), gpu.block_dim()
    ---Returns where a slot's row starts, and the slot's place in the row.
    local function locate(slot) return (gpu.block_idx() * 2 * threads + slot) // padded * length, slot & padded - 1 end
    for slot = thread, 2 * threads - 1, threads do
      local row, place = locate(slot)
      keys[slot], places[slot] = place < length and row < source.width and key(source[row + place]) or -1, place
    end
    local run = 2
    while run <= padded do
      local distance = run >> 1
      while distance > 0 do
        gpu.sync_threads()
        local low = 2 * thread - (thread & distance - 1)
        local high = 2 * distance == run and low ~ run - 1 or low + distance
        local a, b, i, j = keys[low], keys[high], places[low], places[high]
        if ult(b, a) or a == b and j < i then
          keys[low], keys[high], places[low], places[high] = b, a, j, i
        end
        distance = distance >> 1
      end
      run = 2 * run
    end
    gpu.sync_threads()
    for slot = thread, 2 * threads - 1, threads do
      local row, place = locate(slot)
      if place < length and row < source.width then
        if out then out[row + place] = source[row + places[slot]] end
        if out_places then out_places[row + place] = places[slot] end
      end
    end
  end)
end)

---@param op cuda.array.Operation
---@param target cuda.Buffer
---@param source cuda.Buffer packed, with one channel
---@param length integer
local function sort_rows(op, target, source, length)
  local key = key_function(source.type, op.options.descending)
  source, target = lines.as_bits(operation.as_row(source)), operation.as_row(target)
  local out, out_places = op.name == "sort" and lines.as_bits(target) or nil, op.name == "argsort" and target or nil
  if length > MAX_SHORT then return radix_sort(op, out, out_places, source, length, key) end
  local padded = kernels.power_of_two(length, MAX_SHORT)
  local all_slots = source.width // length * padded
  local slots = math.max(padded, kernels.power_of_two(all_slots, 2 * kernels.BLOCK), 2)
  local size = { grid = kernels.groups(all_slots, slots), block = slots // 2 }
  op:launch(network_kernel(key, source.type), size, out, out_places, source, length, padded)
end

for _, name in ipairs { "sort", "argsort" } do
  ---@param buffer cuda.Buffer
  ---@param options cuda.SortOptions?
  ---@return cuda.Buffer
  sort[name] = function(buffer, options)
    local op = operation.begin(name, buffer, options, OPTIONS)
    local scalar, channels, width = elements[buffer.type].scalar, buffer.channels, buffer.width
    local result, rows = name == "sort" and scalar or "i64", buffer.height * buffer.depth
    local out = op:packed_output(types.name(result, channels), operation.extents(buffer))
    if width * rows > 0 and channels == 1 then
      sort_rows(op, out, op:packed(buffer), width)
    elseif width * rows > 0 then -- each channel becomes a row of its own
      local apart, sorted = op:scratch(scalar, width, channels, rows), op:scratch(result, width, channels, rows)
      transpose.queue(op, apart, op:packed(buffer):cast(scalar):reshape(channels, width, rows))
      sort_rows(op, sorted, apart, width)
      transpose.queue(op, out:cast(result):reshape(channels, width, rows), sorted)
    end
    return op:finish()
  end
end

return sort
