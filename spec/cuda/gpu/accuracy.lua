-- Measures the math functions on the device against the C library's, through Lua's, in units of the last place.
local cc = require "spec.support.cc"
local device = require "spec.cuda.gpu.device"
local gpu = require "cuda.gpu"

local accuracy = {}

local FORMATS = { f32 = { digits = 24, largest = 127 }, f64 = { digits = 53, largest = 1023 } }
-- stylua: ignore
local SPECIAL = {
  0.0, 1.0, 2.0, 3.0, 0.5, 10.0, 1000.0, 1 / 0, 0 / 0, math.pi, math.pi / 2, 1e22, 2.0 ^ 53, 1.5, 88.7, 103.9, 709.7,
  745.1, 5e-324, 2.0 ^ -149, 0x1.fffffep127, 0x1.fffffffffffffp1023, 1 - 2.0 ^ -53, 1 + 2.0 ^ -52, 1 + 2.0 ^ -23,
  16367173 * 2.0 ^ 72, -- as close as an f32 comes to a multiple of pi / 2
}

local function signed(x) return math.random(2) == 1 and x or -x end
local function anywhere(f) return signed((1 + math.random()) * 2.0 ^ math.random(-f.largest - f.digits, f.largest)) end
local function moderate() return signed((1 + math.random()) * 2.0 ^ math.random(-6, 9)) end
local function near_one() return 1 + signed(math.random()) * 2.0 ^ -math.random(0, 30) end
local function near_axis() return math.random(1 << math.random(34)) * (math.pi / 2) end

local SPREADS = { anywhere, moderate, moderate, near_one, near_axis }

local function any_number(format) return SPREADS[math.random(#SPREADS)](format) end

local function any_pair(format) return any_number(format), any_number(format) end

-- A power whose result is anywhere in the type's range, which is where errors in the logarithm grow most.
local function power_pair(format)
  local x = math.abs(any_number(format))
  if math.random(4) == 1 then return -x, math.random(-40, 40) end
  return x, signed(math.random()) * format.largest / math.log(x, 2)
end

-- stylua: ignore
accuracy.FUNCTIONS = {
  { "sqrt", function(x) return math.sqrt(x) end },
  { "exp", function(x) return math.exp(x) end },
  { "log", function(x) return math.log(x) end },
  { "log(x, 2)", function(x) return math.log(x, 2) end },
  { "log(x, 10)", function(x) return math.log(x, 10) end },
  { "log(x, base)", function(x, y) return math.log(x, y) end, any_pair },
  { "sin", function(x) return math.sin(x) end },
  { "cos", function(x) return math.cos(x) end },
  { "tan", function(x) return math.tan(x) end },
  { "asin", function(x) return math.asin(x) end },
  { "acos", function(x) return math.acos(x) end },
  { "atan", function(x) return math.atan(x) end },
  { "atan(y, x)", function(y, x) return math.atan(y, x) end, any_pair },
  { "x ^ y", function(x, y) return x ^ y end, power_pair },
  { "fmod", function(x, y) return math.fmod(x, y) end, any_pair },
  { "x % y", function(x, y) return x % y end, any_pair },
  { "rsqrt", function(x) return gpu.rsqrt(x) end, reference = function(x) return 1 / math.sqrt(x) end },
}

local LIBM = [[
#include <lauxlib.h>
#include <math.h>
int call_libm(lua_State *L);
int call_libm(lua_State *L) {
  static const char *const names[] = {"tanh", "erf", "log1p", "expm1", "round", NULL};
  static double (*const functions[])(double) = {tanh, erf, log1p, expm1, round};
  lua_pushnumber(L, functions[luaL_checkoption(L, 1, NULL, names)](luaL_checknumber(L, 2)));
  return 1;
}
]]
local call_libm

--- One of the C library's functions that Lua does not offer.
function accuracy.libm(name, x)
  call_libm = call_libm
    or assert(package.loadlib(cc.library { source = LIBM, lua = true, shared = "libm" }, "call_libm"))
  return call_libm(name, x)
end

for _, name in ipairs { "tanh", "erf", "log1p", "expm1", "round" } do
  local fn = gpu[name]
  local function reference(x) return accuracy.libm(name, x) end
  table.insert(accuracy.FUNCTIONS, { name, function(x) return fn(x) end, reference = reference })
end

local function ulps(got, wanted, type)
  local format, rounded = FORMATS[type], gpu[type](wanted)
  if rounded ~= rounded or wanted == 0 or math.abs(rounded) == math.huge or got ~= got then
    return device.same(got, rounded) and 0 or math.huge
  end
  local exponent = (string.unpack("j", string.pack("d", wanted)) >> 52 & 0x7ff) - 1023
  return math.abs(got - wanted) / 2.0 ^ (math.max(exponent, 1 - format.largest) - format.digits + 1)
end

local function samples(entry, type, count)
  local xs, ys, round = {}, {}, gpu[type]
  for i = 1, 2 * #SPECIAL do
    for j = 1, entry[3] and 2 * #SPECIAL or 1 do
      xs[#xs + 1], ys[#ys + 1] =
        round(SPECIAL[i] or -SPECIAL[i - #SPECIAL]), round(SPECIAL[j] or -SPECIAL[j - #SPECIAL])
    end
  end
  for _ = 1, count do
    local x, y = (entry[3] or any_pair)(FORMATS[type])
    xs[#xs + 1], ys[#ys + 1] = round(x), round(y)
  end
  return xs, ys
end

--- The worst error of one of FUNCTIONS over the special values and `count` seeded ones, and where it was.
function accuracy.measure(ctx, entry, type, count)
  math.randomseed(count)
  local xs, ys = samples(entry, type, count)
  local worst, where = 0, ""
  for i, got in ipairs(device.apply(ctx, entry[2], type, { type, xs }, { type, ys })) do
    local wanted = (entry.reference or entry[2])(xs[i], ys[i])
    local error = ulps(got, wanted, type)
    if error > worst then
      worst, where = error, ("at %a, %a: %a for %a"):format(xs[i], ys[i], got, wanted)
    end
  end
  return worst, where
end

return accuracy
