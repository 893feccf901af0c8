-- Sorts long rows by one byte of the key at a time, from the lowest. That byte is the *digit*.
--
-- Each block takes a segment of a row. It first counts its digits, and the running totals of all the counts say where
-- its values of each digit go. It then moves them a *tile* at a time. It orders each tile in shared memory first, so
-- that neighbouring threads write to neighbouring addresses. Equal digits keep their order in every step.

local cumsum = require "cuda.array.algorithms.cumsum"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local lines = require "cuda.array.algorithms.lines"

local gpu, min, warp_total = intrinsics.public, math.min, lines.warp_total

---A block has one thread for each digit.
local DIGITS <const>, WARP <const>, WARPS <const>, STEPS <const> = 256, 32, 8, 8
local TILE <const>, MAX_TILES <const> = DIGITS * STEPS, 32

---@param word integer of 32 bits
---@return integer ones
local function count_ones(word)
  word = (word & 0x55555555) + (word >> 1 & 0x55555555)
  word = (word & 0x33333333) + (word >> 2 & 0x33333333)
  return gpu.u32((word + (word >> 4) & 0x0f0f0f0f) * 0x01010101) >> 24
end

---@param digit integer
---@return integer lanes a bit for each lane of the warp that has the same digit
local function lanes_with(digit)
  local lanes = 0xffffffff
  for bit = 0, 7 do
    local set = digit >> bit & 1
    lanes = lanes & (gpu.ballot(set == 1) ~ set - 1)
  end
  return lanes
end

---@param length integer
---@param span integer
---@param segments integer
---@return integer row the place of the first element of the block's row
---@return integer first of its segment, within the row
---@return integer last
---@return integer slot the place of the count for this block and the thread's digit
local function block_share(length, span, segments)
  local row, segment = gpu.block_idx() // segments, gpu.block_idx() % segments
  local slot = (row * DIGITS + gpu.thread_idx()) * segments + segment
  return row * length, segment * span, min((segment + 1) * span, length) - 1, slot
end

local counting_kernel = kernels.memoize(function(key)
  return kernels.new(function(counts, source, shift, length, span, segments)
    local thread, found = gpu.thread_idx(), gpu.shared("u32", DIGITS)
    local row, first, last, slot = block_share(length, span, segments)
    local function count(i, value)
      if i <= last then gpu.atomic_add(found, key(value) >> (shift & 63) & 255, 1) end
    end
    local function load(i) return source[row + min(i, last)] end
    found[thread] = 0
    gpu.sync_threads()
    for i = first + thread, last, 4 * DIGITS do
      local a, b, c, d = load(i), load(i + DIGITS), load(i + 2 * DIGITS), load(i + 3 * DIGITS)
      count(i, a)
      count(i + DIGITS, b)
      count(i + 2 * DIGITS, c)
      count(i + 3 * DIGITS, d)
    end
    gpu.sync_threads()
    counts[slot] = found[thread]
  end)
end)

local moving_kernel = kernels.memoize(function(key, type)
  return kernels.new(function(out, out_places, source, places, starts, shift, length, span, segments)
    local values, ranks, order = gpu.shared(type, TILE), gpu.shared("u16", TILE), gpu.shared("u16", TILE)
    local counts, warp_sums = gpu.shared("u16", DIGITS, WARPS), gpu.shared("u16", WARPS)
    local targets = gpu.shared("i64", DIGITS) -- what a digit adds to a place in the ordered tile, to give one in `out`
    local thread = gpu.thread_idx()
    local warp, lane = thread // WARP, thread % WARP
    local row, first, last, count_slot = block_share(length, span, segments)
    local next_place, own = row + starts[count_slot], warp * WARP * STEPS + lane

    for tile = first, last, TILE do
      ---Slots past the end get the highest digit, so they stay at the end.
      local function digit_at(slot) return tile + slot > last and 255 or key(values[slot]) >> (shift & 63) & 255 end
      for step = 0, STEPS - 1 do
        values[own + step * WARP] = source[row + min(tile + own + step * WARP, last)]
      end
      for other = 0, WARPS - 1 do
        counts[other][thread] = 0
      end
      gpu.sync_threads()

      -- Each value is ranked among those of its warp that have its digit.
      for slot = own, own + WARP * STEPS - 1, WARP do
        local digit = digit_at(slot)
        local peers = lanes_with(digit)
        local rank = counts[warp][digit] + count_ones(peers & (1 << lane) - 1)
        ranks[slot] = rank
        gpu.sync_warp()
        if peers >> lane == 1 then counts[warp][digit] = rank + 1 end
        gpu.sync_warp()
      end
      gpu.sync_threads()

      -- The counts become the places in the ordered tile at which each warp's values of each digit start.
      local total = 0
      for other = 0, WARPS - 1 do
        total = total + counts[other][thread]
      end
      local start = warp_total(total, lane, gpu.u16)
      if lane == WARP - 1 then warp_sums[warp] = start end
      gpu.sync_threads()
      start = start - total
      for other = 0, WARPS - 2 do
        if other < warp then start = start + warp_sums[other] end
      end
      targets[thread], next_place = next_place - start, next_place + total
      for other = 0, WARPS - 1 do
        counts[other][thread], start = start, start + counts[other][thread]
      end
      gpu.sync_threads()

      for slot = own, own + WARP * STEPS - 1, WARP do
        order[counts[warp][digit_at(slot)] + ranks[slot]] = slot
      end
      gpu.sync_threads()
      for position = thread, min(last - tile, TILE - 1), DIGITS do
        local slot = order[position]
        local place = targets[digit_at(slot)] + position
        out[place] = values[slot]
        if out_places then out_places[place] = places and places[row + tile + slot] or tile + slot end
      end
      gpu.sync_threads()
    end
  end)
end)

---Queues the sort of each `length` elements of a row of unsigned integers.
---@param op cuda.array.Operation
---@param out cuda.Buffer? for the values
---@param out_places cuda.Buffer?
---@param source cuda.Buffer
---@param length integer
---@param key fun(bits: integer): integer
return function(op, out, out_places, source, length, key)
  local type, count, passes = source.type, source.width, source.element_size
  local span = lines.segment_length(source, DIGITS, TILE, 1, MAX_TILES)
  local rows, segments = count // length, kernels.groups(length, span)
  local size, counts = { grid = rows * segments, block = DIGITS }, op:scratch("i64", rows * segments * DIGITS)
  local values = { out or op:scratch(type, count), passes > 1 and op:scratch(type, count) or nil }
  local all_places = { out_places, out_places and passes > 1 and op:scratch("i64", count) or nil }
  local places
  for pass = 1, passes do
    local shift, side = 8 * (pass - 1), (passes - pass) % 2 + 1
    op:launch(counting_kernel(key), size, counts, source, shift, length, span, segments)
    cumsum.queue(op, counts, counts, { inner = 1, length = segments * DIGITS, outer = rows }, true)
    local moving = moving_kernel(key, type)
    op:launch(moving, size, values[side], all_places[side], source, places, counts, shift, length, span, segments)
    source, places = values[side], all_places[side]
  end
end
