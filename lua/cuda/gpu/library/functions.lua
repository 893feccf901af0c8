-- The functions of numbers and vectors that Lua's math library lacks.
--
-- An f32 argument gives an f32 result, because literals give way to f32. Only the length of a polynomial depends on the
-- precision.

local define = require "cuda.gpu.library.define"
local intrinsics = require "cuda.gpu.ir.intrinsics"

local abs, exp, log, max, min, sqrt, huge = math.abs, math.exp, math.log, math.max, math.min, math.sqrt, math.huge
local is_f32, refuse, rsqrt_f32 = intrinsics.private.is_f32, intrinsics.private.refuse, intrinsics.private.rsqrt_f32
local each_channel, number_type = define.each_channel, math.type

---@param coefficients number[] from the constant term up
---@param first integer
---@param last integer
---@return fun(x: number): number
local function horner(coefficients, first, last)
  local coefficient, rest = coefficients[first], first < last and horner(coefficients, first + 1, last)
  return function(x) return rest and rest(x) * x + coefficient or coefficient end
end

---@param single number[] the coefficients for f32
---@param double number[] those for doubles
---@return fun(x: number): number
local function polynomial(single, double)
  local short, long = horner(single, 1, #single), horner(double, 1, #double)
  return function(x) return is_f32(x) and short(x) or long(x) end
end

---A Taylor series, cut off below the last bit for arguments up to 1.
---@param single_terms integer
---@param double_terms integer
---@param term fun(k: integer, factorial: number): number the coefficient of x ^ k, given k and k!
---@return fun(x: number): number
local function taylor(single_terms, double_terms, term)
  local coefficients, factorial = {}, 1.0
  for k = 0, double_terms - 1 do
    coefficients[k + 1], factorial = term(k, factorial), factorial * (k + 1)
  end
  return polynomial({ table.unpack(coefficients, 1, single_terms) }, coefficients)
end

local expm1_series = taylor(10, 17, function(k, factorial) return 1 / (factorial * (k + 1) * (k + 2)) end)

-- The series of erf(x) / x - 1 in x ^ 2. Leaving out the 1 keeps the rounding error of the sum small.
local erf_series = taylor(11, 18, function(k, factorial)
  if k == 0 then return 0.12837916709551257 end -- 2 / sqrt(pi) - 1
  return (-1) ^ k * 2 / sqrt(math.pi) / factorial / (2 * k + 1)
end)

-- erfc(x) * exp(x ^ 2) as a polynomial in (x - 2) / (x + 2). It interpolates at the Chebyshev nodes, for x from 1 to 4
-- in f32 and from 1 to 6 in doubles. Beyond those, erf(x) rounds to 1.
-- stylua: ignore
local scaled_erfc = polynomial({
  0.25539567631050575, -0.4271859897684867, 0.2416582015255602, -0.07896830612793473, 0.0037323717589395444,
  0.006811140131085635, -0.0008379754387023135,
}, {
  0.25539567631050575, -0.4271858474139579, 0.24165819424246987, -0.07897858101585253, 0.00373289240349224,
  0.006997461747753573, -0.0008471431980760424, -0.0009819773208131022, 4.3554202452705896e-05, 0.00017436697232946864,
  2.754312818566672e-05, -2.7647305443610053e-05, -1.4067532694582058e-05, 1.820143195975009e-06, 3.917059299925389e-06,
})

---@param x number
---@return number
local function expm1(x)
  if x == 0 then return x end
  return abs(x) < 1 and x + x * x * expm1_series(x) or exp(x) - 1
end

---@param x number
---@return number
local function log1p(x)
  local sum = 1 + x
  if sum == 1 then return x end
  local result = log(sum)
  return sum > 0 and sum < huge and result + (x - (sum - 1)) / sum or result -- with what the sum lost in rounding
end

---@param x number
---@return number
local function tanh(x)
  local t = expm1(-2 * abs(x))
  local size = -t / (t + 2)
  return x == 0 and x or x < 0 and -size or size
end

---@param x number
---@return number
local function erf(x)
  if abs(x) < 1 then return x + x * erf_series(x * x) end
  local size = min(abs(x), 6.0)
  local result = 1 - exp(-size * size) * scaled_erfc((size - 2) / (size + 2))
  return x < 0 and -result or result
end

---@param x number
---@return number
local function rsqrt(x) return is_f32(x) and rsqrt_f32(x) or 1 / sqrt(x) end

---@param x number
---@return number
local function round(x)
  if number_type(x) == "integer" or x == 0 then return x end
  local below = abs(x) // 1
  local size = abs(x) - below >= 0.5 and below + 1 or below
  return x < 0 and -size or size
end

---@param x number
---@param low number
---@param high number
---@return number
local function clamp(x, low, high) return min(max(x, low), high) end

---@param fn fun(x: number): number of a float
---@return cuda.gpu.Unary
local function of_floats(fn)
  local function of_number(x) return fn(x * 1.0) end
  return define.fn(function(x) return each_channel(of_number, x, 0, 0) end)
end

---@param p any
---@param q any
---@return integer length 0 unless both are sequences of the same length
local function common_length(p, q) return type(p) == "table" and type(q) == "table" and #p == #q and #p or 0 end

---@param p number[]
---@param q number[]
---@return number
local function dot(p, q)
  local length = common_length(p, q)
  if length == 0 then refuse "gpu.dot needs two sequences of the same length, such as {1, 2, 3}" end
  local sum = p[1] * q[1]
  for i = 2, length do
    sum = sum + p[i] * q[i]
  end
  return sum
end

---@param p number[]
---@param q number[]
---@return number[]
local function cross(p, q)
  if common_length(p, q) ~= 3 then refuse "gpu.cross needs two sequences of 3 numbers, such as {1, 2, 3}" end
  return { p[2] * q[3] - p[3] * q[2], p[3] * q[1] - p[1] * q[3], p[1] * q[2] - p[2] * q[1] }
end

return {
  expm1 = of_floats(expm1),
  log1p = of_floats(log1p),
  tanh = of_floats(tanh),
  erf = of_floats(erf),
  rsqrt = of_floats(rsqrt),
  round = define.fn(function(x) return each_channel(round, x, 0, 0) end),
  clamp = define.fn(function(x, low, high) return each_channel(clamp, x, low, high) end),
  dot = define.fn(dot),
  cross = define.fn(cross),
}
