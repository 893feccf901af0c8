-- buf:fill_random. The numbers are counted in the order of buf:totable, and each thread makes four that follow one
-- another. Those of 64 bits take two of Philox's words each, and the others one.

local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"
local philox = require "cuda.gpu.library.random"
local types = require "cuda.array.types"

local gpu, words = intrinsics.public, philox.words
local sqrt, log, sin, cos, pi = math.sqrt, math.log, math.sin, math.cos, math.pi

local random = {}

local SEED = { key = "seed", expected = "an integer" }
function SEED.accepts(value) return math.type(value) ~= nil and math.tointeger(value) ~= nil end

local OPTIONS = { operation.STREAM, SEED, operation.choice("distribution", "uniform", "normal") }

---The digits of the 16-bit floats. A uniform number gets no more than these, so that it cannot round up to 1.
local DIGITS = { f16 = 11, bf16 = 8 }

---@param seed integer
---@param block integer
---@return integer, integer
local function wide_words(seed, block)
  local a, b, c, d = words(seed, block)
  return b << 32 | a, d << 32 | c
end

---@param word integer
---@return number double in [0, 1)
local function fraction(word) return gpu.f64(word >> 11) * 2.0 ^ -53 end

---Each gives two numbers of 64 bits from one block.
local PAIRS = {
  bits = wide_words,
  uniform = function(seed, block)
    local a, b = wide_words(seed, block)
    return fraction(a), fraction(b)
  end,
  normal = function(seed, block) -- by the Box-Muller transform
    local a, b = wide_words(seed, block)
    local radius, angle = sqrt(-2 * log(1 - fraction(a))), 2 * pi * fraction(b)
    return radius * cos(angle), radius * sin(angle)
  end,
}

---@param scalar string
---@param distribution "bits"|"uniform"|"normal"
---@return fun(seed: integer, group: integer): number, number, number, number
local function four_numbers(scalar, distribution)
  if elements[scalar].bytes == 8 then
    local pair = PAIRS[distribution]
    return function(seed, group)
      local a, b = pair(seed, 2 * group)
      return a, b, pair(seed, 2 * group + 1)
    end
  elseif distribution == "uniform" and DIGITS[scalar] then
    local dropped, step = 32 - DIGITS[scalar], 2.0 ^ -DIGITS[scalar]
    local function uniform(word) return gpu.f32(word >> dropped) * step end
    return function(seed, group)
      local a, b, c, d = words(seed, group)
      return uniform(a), uniform(b), uniform(c), uniform(d)
    end
  end
  return distribution == "bits" and words or distribution == "uniform" and philox.uniforms or philox.normals
end

-- `vectors` is the start of `row` as elements of four channels, if it is aligned for that. `launches` counts
-- those of a graph, so that without a seed each of them gets other numbers.
local filler = kernels.memoize(function(scalar, distribution)
  local numbers = four_numbers(scalar, distribution)
  return kernels.new(function(row, vectors, seed, launches)
    local group = gpu.index()
    local first = 4 * group
    if first >= row.width then return end
    local a, b, c, d = numbers(launches and seed ~ launches[0] << 32 or seed, group)
    if vectors and group < vectors.width then
      vectors[group] = { a, b, c, d }
      return
    end
    row[first] = a
    if first + 1 < row.width then row[first + 1] = b end
    if first + 2 < row.width then row[first + 2] = c end
    if first + 3 < row.width then row[first + 3] = d end
  end)
end)

local count_launch = kernels.new(function(launches) launches[0] = launches[0] + 1 end)

---math.random is left alone, since its sequence is the program's.
local last_seed = core.new_seed()

---@param buffer cuda.Buffer
---@param options cuda.RandomOptions?
---@return cuda.Buffer buffer
function random.fill_random(buffer, options)
  local op = operation.begin("fill_random", buffer, options, OPTIONS)
  local scalar, distribution = elements[buffer.type].scalar, op.options.distribution or "uniform"
  if not types.is_float(scalar) then
    if distribution == "normal" then op:refuse_option("normal numbers need a float type, not %s", buffer.type) end
    distribution = "bits"
  end
  last_seed = last_seed + 0x9e3779b97f4a7c15
  local row = operation.as_row(op:write_to(buffer, true))
  row = row.type == scalar and row or row:cast(scalar)
  local vectors = elementwise.has_vectors(row) and elementwise.split(row) or nil
  local size = { threads = kernels.groups(row.width, 4), block = kernels.BLOCK }
  local seed = op.options.seed
  local launches = not seed and core.is_captured(buffer, op.stream) and core.graph_state(buffer, op.stream, "i64", 1)
  op:launch(filler(scalar, distribution), size, row, vectors, math.tointeger(seed or last_seed), launches or nil)
  if launches then op:launch(count_launch, { threads = 1 }, launches) end
  return op:finish()
end

return random
