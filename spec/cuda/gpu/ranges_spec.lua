-- The compiler folds tests and narrows registers by the ranges that it infers. These specs press on those ranges' ends,
-- which random inputs seldom meet.
local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"

local CENTRES =
  { 0, 0, 0, 31, 64, -64, 1 << 30, 1 << 31, -(1 << 31), 1 << 32, 1 << 62, math.maxinteger - 5, math.mininteger + 5 }

-- stylua: ignore
local EXPRESSIONS = {
  "a + b", "a - b", "a * b", "a // (b | 1)", "a % (b | 1)", "math.fmod(a, b | 1)", "a // 3", "a % 5", "a // 4", "a & b",
  "a | b", "a ~ b", "a << b", "a >> b", "-a", "math.abs(a)", "math.min(a, b)", "math.max(a, b)",
  "math.ult(a, b) and a or b", "a < b and a or 0", "a < b and b or 0", "a <= b and a or 0", "a <= b and b or 0",
  "a < b and 0 or a", "a < b and 0 or b", "a <= b and 0 or a", "a <= b and 0 or b", "a == b and a or 0",
  "a ~= LOW and a or b", "a ~= HIGH and a or b",
}

-- Clamping tells the compiler the ranges. The result is then tested against its true least and greatest values.
local TEMPLATE = [[
local a, b = ...
a, b = math.min(math.max(a, LOW), HIGH), math.min(math.max(b, FLOOR), CEILING)
local r = EXPRESSION
return r, (r <= LEAST and 1 or 0) + (r >= MOST and 2 or 0) + (r == LEAST and 4 or 0) + (r == MOST and 8 or 0)]]

describe("the ranges that the compiler infers", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function check(expression, centre, other_centre)
    local facts = { LOW = centre + math.random(-4, 0), HIGH = centre + math.random(1, 4), LEAST = 0, MOST = 0 }
    facts.FLOOR, facts.CEILING = other_centre + math.random(-4, 0), other_centre + math.random(1, 4)
    local function build()
      local source = TEMPLATE:gsub("EXPRESSION", { EXPRESSION = expression })
        :gsub("%u+", function(name) return ("(%q)"):format(facts[name]) end)
      return assert(load(source)), source
    end
    local as, bs, results, plain = {}, {}, {}, build()
    for a = facts.LOW, facts.HIGH do
      for b = facts.FLOOR, facts.CEILING do
        as[#as + 1], bs[#bs + 1], results[#results + 1] = a, b, plain(a, b)
      end
    end
    facts.LEAST, facts.MOST = math.min(table.unpack(results)), math.max(table.unpack(results))
    local wanted, fn, source = {}, build()
    for i = 1, #as do
      wanted[2 * i - 1], wanted[2 * i] = fn(as[i], bs[i])
    end
    assert.message(source).same(wanted, device.apply(ctx, fn, "i64x2", { "i64", as }, { "i64", bs }))
  end

  for seed, expression in ipairs(EXPRESSIONS) do
    it(("hold every value of `%s`"):format(expression), function()
      math.randomseed(seed)
      for round = 1, 12 do
        local centre = CENTRES[math.random(#CENTRES)]
        check(expression, centre, round % 2 == 0 and centre or CENTRES[math.random(#CENTRES)])
      end
    end)
  end

  it("let an integer be compared exactly with the floats on either side of it", function()
    local function relations(n, x)
      return (n < x and 1 or 0) + (n <= x and 2 or 0) + (x < n and 4 or 0) + (x <= n and 8 or 0) + (n == x and 16 or 0)
    end
    for type, edge in pairs { f32 = 1 << 25, f64 = 1 << 54 } do
      local ns, xs, wanted = {}, {}, {}
      for i = 0, 29 do
        local sign = i < 15 and 1 or -1
        ns[i + 1], xs[i + 1] = sign * (edge + i % 5), sign * (edge + 4.0 * (i // 5 % 3))
        wanted[i + 1] = relations(ns[i + 1], xs[i + 1])
      end
      assert.same(wanted, device.apply(ctx, relations, "u8", { "i64", ns }, { type, xs }))
    end
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
