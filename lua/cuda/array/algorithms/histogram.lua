-- buf:histogram. A first kernel works out the *edges* of the bins, rounded as NumPy rounds them. The second estimates
-- each value's bin, and then lets the edges decide. Each block counts in shared memory if the bins fit there.

local check = require "cuda.check"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"
local totals = require "cuda.array.totals"
local types = require "cuda.array.types"

local gpu, BLOCK, huge, min = intrinsics.public, kernels.BLOCK, math.huge, math.min

local histogram = {}

local MAX_SHARED_COUNTS <const>, MAX_BINS <const> = 2048, 1 << 28

---@param key string
---@return cuda.check.Option
local function bound(key)
  local function accepts(value) return type(value) == "number" and value > -huge and value < huge end
  return { key = key, expected = "a finite number", accepts = accepts }
end

local OPTIONS = { operation.STREAM, operation.OUT, bound "min", bound "max" }

-- Each bound is a number, or a buffer that holds the least or the greatest value.
local edges_kernel = kernels.memoize(function(scalar, edge_scalar, is_from_data)
  local to_double, cast = types.converter(scalar, "f64"), gpu[is_from_data and edge_scalar or "f64"]
  local is_rounded = scalar == "i64" or scalar == "u64" -- so that values in different bins could become one double
  local function round(value) return gpu.f64(cast(value)) end
  local function value_of(given)
    if math.type(given) then return gpu.f64(given) end
    return to_double(given[0])
  end
  return kernels.new(function(edges, least, greatest)
    local i, bins, first, last = gpu.index(), edges.width - 1, value_of(least), value_of(greatest)
    if i > bins then return end
    local is_finite, is_ordered = first > -huge and last < huge, first <= last
    if first == last then
      first, last = round(first - 0.5), round(last + 0.5)
    end
    local step = round(round(last - first) / bins)
    local function edge(k)
      if k == 0 or k >= bins then return k == 0 and first or last end
      return min(step < huge and round(k * step) + first or first / bins * (bins - k) + last / bins * k, last)
    end
    edges[i] = edge(i)
    assert(is_finite, "histogram: the values include NaN or an infinity; give both min and max")
    assert(is_ordered, "histogram: every value lies beyond the one bound that was given; give both min and max")
    if is_rounded and i < bins then
      assert(
        edge(i) < edge(i + 1),
        "histogram: the bins are too narrow for doubles of this size; subtract the least value"
      )
    end
  end, true)
end)

local counting_kernel = kernels.memoize(function(scalar, channels, is_shared)
  local loaded = types.is_float(scalar) and types.loaded(scalar) or "f64"
  local convert = types.converter(scalar, loaded)
  return kernels.new(function(out, source, given_edges)
    local thread, bins, counts, edges = gpu.thread_idx(), given_edges.width - 1, out, given_edges
    if is_shared then
      counts, edges = gpu.shared("u32", MAX_SHARED_COUNTS), gpu.shared(loaded, MAX_SHARED_COUNTS + 1)
      for slot = thread, out.width - 1, BLOCK do
        counts[slot] = 0
      end
      for bin = thread, bins, BLOCK do
        edges[bin] = given_edges[bin]
      end
      gpu.sync_threads()
    end
    local first, last, final = edges[0], edges[bins], source.width - 1
    local scale = bins / (last - first)
    local function count(i, value)
      if not (i <= final and value >= first and value <= last) then return end
      local bin = min(gpu.u32((value - first) * scale), bins - 1)
      while value < edges[bin] do
        bin = bin - 1
      end
      while bin < bins - 1 and value >= edges[bin + 1] do
        bin = bin + 1
      end
      gpu.atomic_add(counts, bin * channels + i % channels, 1)
    end
    local function load(i) return convert(source[min(i, final)]) end
    for i = gpu.block_idx() * 4 * BLOCK + thread, final, gpu.grid_dim() * 4 * BLOCK do
      local a, b, c, d = load(i), load(i + BLOCK), load(i + 2 * BLOCK), load(i + 3 * BLOCK)
      count(i, a)
      count(i + BLOCK, b)
      count(i + 2 * BLOCK, c)
      count(i + 3 * BLOCK, d)
    end
    if not is_shared then return end
    gpu.sync_threads()
    for slot = thread, out.width - 1, BLOCK do
      if counts[slot] > 0 then gpu.atomic_add(out, slot, counts[slot]) end
    end
  end)
end)

---@param op cuda.array.Operation
---@param name "min"|"max"
---@param values cuda.Buffer
---@return number|cuda.Buffer
local function bound_of(op, name, values)
  if op.options[name] then return op.options[name] * 1.0 end
  return totals[name](values, { stream = op.stream, out = op:scratch(values.type, 1) })
end

---@param buffer cuda.Buffer
---@param bin_count integer
---@param options cuda.HistogramOptions?
---@return cuda.Buffer
function histogram.histogram(buffer, bin_count, options)
  local op = operation.begin("histogram", buffer, options, OPTIONS, 2)
  local bins, least, greatest =
    math.type(bin_count or false) and math.tointeger(bin_count), op.options.min, op.options.max
  if not bins or bins < 1 or bins > MAX_BINS then
    op:refuse(1, "the number of bins must be an integer from 1 to %d, got %s", MAX_BINS, check.describe(bin_count))
  elseif least and greatest and least > greatest then
    op:refuse_option("min is %s, which is above max, %s", least, greatest)
  end
  local scalar, channels = elements[buffer.type].scalar, buffer.channels
  local out = op:output(types.name("i64", channels), bins):cast "i64"
  local values = operation.as_row(op:packed(buffer)):cast(scalar)
  out:fill(0, { stream = op.stream })
  if values.width == 0 then return op:finish() end

  local edges = op:scratch(types.is_float(scalar) and scalar or "f64", bins + 1)
  local finding = edges_kernel(scalar, edges.type, not least and not greatest)
  op:launch(finding, { threads = bins + 1 }, edges, bound_of(op, "min", values), bound_of(op, "max", values))
  -- No block may take 2^32 values, which its counts could not hold.
  local blocks = math.max(kernels.resident_threads(buffer) // BLOCK, (values.width >> 31) + 1)
  local size = { grid = min(blocks, kernels.groups(values.width, 4 * BLOCK)), block = BLOCK }
  op:launch(counting_kernel(scalar, channels, out.width <= MAX_SHARED_COUNTS), size, out, values, edges)
  return op:finish()
end

return histogram
