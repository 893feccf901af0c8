-- Our own kernels for the Fourier transform along one axis. lines.lua defines the terms.
--
-- A length whose prime factors are small goes through Stockham's algorithm, with one pass for each factor, or *radix*.
-- Before a pass the line holds transforms of length `done`, and after it they are `radix` times as long. Any other
-- length goes through Bluestein's algorithm, which turns it into a convolution whose length is a power of two.

local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"

local gpu, BLOCK, pi = intrinsics.public, kernels.BLOCK, math.pi

local fourier = {}

local RADICES = { 4, 2, 3, 5, 7, 11, 13 }

---In a kernel, multiplies two complex numbers.
---@return any element
local function times(p, q) return { p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x } end

---In a kernel, returns the point at `part / whole` of a turn, which is less than 1, in the precision of `cast`.
---@return any element
local function turn(cast, sign, part, whole)
  local angle = cast(2 * part > whole and part - whole or part) / cast(whole) * cast(2 * pi) * sign
  return { math.cos(angle), math.sin(angle) }
end

---In a kernel, splits the thread's index for lines of `length` elements.
---@return integer i along the line
---@return integer group
---@return integer across
local function locate(inner, length)
  local index = gpu.index()
  return index // inner % length, index // inner // length, index % inner
end

-- With a radix of 4, a thread makes four results of four values. With any other, it makes one, by Horner's rule.
local pass_kernel = kernels.memoize(function(scalar, is_four)
  local cast = gpu[scalar]
  return kernels.new(function(out, source, inner, length, outer, radix, done, sign, scale)
    local part = length // (is_four and 4 or radix)
    local i, group, across = locate(inner, is_four and part or length)
    if group >= outer then return end
    local function at(place) return (group * length + place) * inner + across end
    local k = i % done
    if not is_four then
      local w, first = turn(cast, sign, i % (done * radix), done * radix), i // (done * radix) * done + k
      local sum = source[at(first + (radix - 1) * part)]
      for q = radix - 2, 0, -1 do
        sum = times(sum, w) + source[at(first + q * part)]
      end
      out[at(i)] = sum * scale
      return
    end
    local a, b, c, d = source[at(i)], source[at(i + part)], source[at(i + 2 * part)], source[at(i + 3 * part)]
    local w, w2 = turn(cast, sign, k, 4 * done), turn(cast, sign, k, 2 * done)
    c, d = times(c, w2), times(d, w2)
    local even, odd, rest = times(b + d, w), times(b - d, w), a - c
    local first, turned = 4 * (i - k) + k, { -sign * odd.y, sign * odd.x }
    out[at(first)], out[at(first + done)] = (a + c + even) * scale, (rest + turned) * scale
    out[at(first + 2 * done)], out[at(first + 3 * done)] = (a + c - even) * scale, (rest - turned) * scale
  end)
end)

-- The chirp is exp(sign * pi * i * k^2 / n). The filter is its conjugate, for k from 1 - n to n - 1, wrapped around.
local chirping = kernels.new(function(chirp, filter, sign)
  local i, n = gpu.index(), chirp.width
  if i >= filter.width then return end
  local k = math.min(i, filter.width - i)
  local w = turn(gpu.f64, sign, k * k % (2 * n), 2 * n)
  if i < n then chirp[i] = w end
  filter[i] = { w.x, -w.y } * (k < n and 1 or 0)
end)

-- Multiplies each line by the factors, and cuts it or pads it with zeros to the output's length.
local modulating = kernels.new(function(out, source, factors, inner, length, outer, source_length, scale)
  local i, group, across = locate(inner, length)
  if group >= outer then return end
  if i < source_length then
    out[gpu.index()] = times(source[(group * source_length + i) * inner + across], factors[i]) * scale
  else
    out[gpu.index()] = { 0, 0 }
  end
end)

---@param length integer
---@return integer[]? radices none if it has a larger prime factor
local function factorize(length)
  local radices = {}
  for _, radix in ipairs(RADICES) do
    while length % radix == 0 do
      radices[#radices + 1], length = radix, length // radix
    end
  end
  return length == 1 and radices or nil
end

---The passes write to `out` and `spare` in turn. The source may be whichever of them the first pass does not write.
---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param spare cuda.Buffer
---@param source cuda.Buffer
---@param shape cuda.array.Lines
---@param radices integer[]
---@param sign integer
local function stockham(op, out, spare, source, shape, radices, sign)
  local scalar, done = elements[out.type].scalar, 1
  for pass, radix in ipairs(radices) do
    local target, scale = (#radices - pass) % 2 == 0 and out or spare, sign > 0 and 1 / radix or 1.0
    local size = { threads = radix == 4 and out.width // 4 or out.width, block = BLOCK }
    local kernel = pass_kernel(scalar, radix == 4)
    op:launch(kernel, size, target, source, shape.inner, shape.length, shape.outer, radix, done, sign, scale)
    source, done = target, done * radix
  end
end

---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param source cuda.Buffer
---@param shape cuda.array.Lines
---@param sign integer
local function bluestein(op, out, source, shape, sign)
  local type, n, inner, outer = out.type, shape.length, shape.inner, shape.outer
  local length = kernels.power_of_two(2 * n - 1, 1 << 62)
  local radices = factorize(length) --[[@as integer[] ]]
  local padded = { inner = inner, length = length, outer = outer }
  ---Returns the buffer that holds the transform, and then the other.
  local function transform(values, other, lines, direction)
    local result, spare = table.unpack(#radices % 2 == 0 and { values, other } or { other, values })
    stockham(op, result, spare, values, lines, radices, direction)
    return result, spare
  end
  local function modulate(to, from, factors, to_length, from_length, scale)
    op:launch(
      modulating,
      { threads = to.width, block = BLOCK },
      to,
      from,
      factors,
      inner,
      to_length,
      outer,
      from_length,
      scale
    )
  end
  local chirp, filter = op:scratch(type, n), op:scratch(type, length)
  op:launch(chirping, { threads = length, block = BLOCK }, chirp, filter, sign)
  filter = transform(filter, op:scratch(type, length), { inner = 1, length = length, outer = 1 }, -1)
  local values, spare = op:scratch(type, inner * length * outer), op:scratch(type, inner * length * outer)
  modulate(values, source, chirp, length, n, 1.0)
  values, spare = transform(values, spare, padded, -1)
  modulate(values, values, filter, length, length, 1.0)
  modulate(out, transform(values, spare, padded, 1), chirp, n, length, sign > 0 and 1 / n or 1.0)
end

---Queues the transform of each line of a row of complex numbers, whose length is more than 1. An inverse is scaled.
---@param op cuda.array.Operation
---@param out cuda.Buffer which must not overlap the source
---@param source cuda.Buffer
---@param shape cuda.array.Lines
---@param inverse boolean?
function fourier.queue(op, out, source, shape, inverse)
  local radices, sign = factorize(shape.length), inverse and 1 or -1
  if not radices then return bluestein(op, out, source, shape, sign) end
  stockham(op, out, radices[2] and op:scratch(out.type, out.width) or out, source, shape, radices, sign)
end

return fourier
