-- Approximate instructions, within the error bounds and corner cases of sections 9.7.3 and 9.7.4 of the PTX ISA.
local expand = require "spec.cpu.ptx.support.expand"
local family = require "spec.cpu.ptx.support.family"
local floats = require "spec.cpu.ptx.support.floats"
local ieee = require "spec.cpu.ptx.support.ieee"
local types = require "spec.cpu.ptx.support.types"

local f32, f64 = types.f32, types.f64

local function ulps(count)
  return function(y, f) return (count + 0.5) * ieee.ulp(f, y) end
end

local function relative(exponent)
  return function(y, f) return math.max(math.abs(y) * 2.0 ^ exponent, ieee.ulp(f, 0.0)) end
end

local function absolute(exponent)
  return function() return 2.0 ^ exponent end
end

local function angle_error(_, _, x)
  return math.abs(x) <= 2 * math.pi and 2.0 ^ -20.5 or math.abs(x) <= 100 * math.pi and 2.0 ^ -14.7 or nil
end

local function logarithm_error(y, _, x) return 2.0 ^ -22 * (0.5 < x and x < 2 and 1 or math.abs(y)) end

local function rcp(x) return 1 / x end

local function rsqrt(x) return 1 / math.sqrt(x) end

local function ex2(x) return 2.0 ^ x end

local function lg2(x) return math.log(x, 2) end

local function divide(a, b) return a / b end

local function tanh(x)
  if math.abs(x) < 1e-5 then return x end
  return 1 - 2 / (math.exp(2 * x) + 1)
end

local function is_corner(x) return x == 0 or not ieee.is_finite(x) end

-- Zeros, infinities and NaN have exact results. So near the ends of the range that the error decides between a number
-- and infinity, or between a number and a flushed zero, nothing is expected.
local function approximately(t, has, fn, bound)
  local f = t.format
  return floats.flushing(t, has, function(a, b)
    local y = fn(a, b)
    if is_corner(a) or b and is_corner(b) or not ieee.is_finite(y) then return y end
    if math.abs(y) > 2 * f.largest then return y * math.huge end
    local margin = bound(y, f, a)
    if not margin or math.abs(y) + margin > f.largest then return nil end
    if has.ftz and math.abs(y) + margin < f.min_normal then return y * 0.0 end
    if has.ftz and margin < f.min_normal and math.abs(y) - margin < f.min_normal then return nil end
    return { y - margin, y + margin }
  end)
end

local function sweep(t, from, to)
  local values = {}
  for i = 0, 100 do
    values[i + 1] = from + (to - from) * i / 100
  end
  return types.only(t.half or t, values)
end

-- The least target, the opcodes, the function, its error bound, and a range to sweep besides the edge values.
local UNARY = {
  { 75, "rcp.approx{,.ftz}.f32", rcp, ulps(1), -50, 51 },
  { 75, "sqrt.approx{,.ftz}.f32", math.sqrt, relative(-23), 0, 1000 },
  { 75, "rsqrt.approx{,.ftz}.f32", rsqrt, relative(-22.9), 0, 1000 },
  { 75, "sin.approx{,.ftz}.f32", math.sin, angle_error, -12, 12 },
  { 75, "cos.approx{,.ftz}.f32", math.cos, angle_error, -12, 12 },
  { 75, "lg2.approx{,.ftz}.f32", lg2, logarithm_error, 0, 7 },
  { 75, "ex2.approx{,.ftz}.f32", ex2, ulps(2), -155, 135 },
  { 75, "tanh.approx.f32", tanh, relative(-11), -11, 11 },
  -- The ISA gives no bound here; single precision is the least that its callers count on.
  { 75, "rsqrt.approx.f64", rsqrt, relative(-22), 0, 1000 },
  { 75, "tanh.approx.{f16,f16x2}", tanh, absolute(-10.987), -6, 6 },
  { 75, "ex2.approx.{f16,f16x2}", ex2, relative(-9.9), -14, 18 },
  { 90, "tanh.approx.{bf16,bf16x2}", tanh, absolute(-8), -6, 6 },
  { 90, "ex2.approx.ftz.{bf16,bf16x2}", ex2, relative(-7), -135, 135 },
}

family("PTX approximate instructions", function(check)
  for _, row in ipairs(UNARY) do
    local sm, pattern, fn, bound, from, to = table.unpack(row)
    check.forms(sm, pattern .. " keeps within its error", function(add)
      for opcode, has in expand(pattern) do
        local t = types[opcode:match "%w+$"]
        local model = floats.per_half(t, approximately(t.half or t, has, fn, bound))
        add(opcode, t, { t }, model)
        if not t.half then add(opcode, t, { sweep(t, from, to) }, model) end
      end
    end)
  end

  check.forms("div.full is within 2 ulps over the whole range", function(add)
    for opcode, has in expand "div.full{,.ftz}.f32" do
      add(opcode, f32, { f32, f32 }, approximately(f32, has, divide, ulps(2)))
    end
  end)

  check.forms("div.approx is within 2 ulps, but gives zero for a divisor above 2^126", function(add)
    for opcode, has in expand "div.approx{,.ftz}.f32" do
      local ordinary = approximately(f32, has, divide, ulps(2))
      add(opcode, f32, { f32, f32 }, function(a, b)
        if ieee.is_finite(b) and math.abs(b) > 2.0 ^ 126 then
          -- Only a flushed reciprocal is sure to be zero.
          return has.ftz and a * ieee.with_sign(b < 0, 0.0) or nil
        end
        if b ~= 0 and math.abs(b) < f32.format.min_normal then return nil end
        return ordinary(a, b)
      end)
    end
  end)

  -- With no bound given, the 20 bits of the operand and of the result are each allowed to lose their last.
  check.forms("the gross double-precision rcp and rsqrt fill the upper word alone", function(add)
    for opcode, has in expand "{rcp,rsqrt}.approx.ftz.f64" do
      local model = approximately(f64, has, has.rcp and rcp or rsqrt, relative(-18))
      local text = opcode .. " d, a; mov.b64 {e, h}, d;"
      local operand =
        types.only(f64, { 0, -0.0, 1e-310, -1e-310, 1, -3, 0.1, 7e200, math.huge, -math.huge, floats.NAN })
      add(
        text,
        { f64, types.b32, types.b32 },
        { operand },
        function(a) return model(a), 0, a ~= a and 0x7fffffff or nil end
      )
    end
  end)
end)
