local cuda = require "cuda"
local device = require "spec.cuda.gpu.device"
local gpu = require "cuda.gpu"
local images = require "spec.support.images"

local DIGITS = { f16 = 11, bf16 = 8, f32 = 24 }

-- The nearest float, ties to even, in integer arithmetic alone.
local function nearest(n, type)
  local size, shift = math.abs(n), 0
  while size >> shift >= 1 << DIGITS[type] or size >> shift < 0 do
    shift = shift + 1
  end
  local kept, lost, half = size >> shift, size & (1 << shift) - 1, 1 << shift >> 1
  if shift > 0 and (lost > half or lost == half and kept & 1 == 1) then kept = kept + 1 end
  local value = kept * 2.0 ^ shift
  if type == "f16" and value > 65504 then value = math.huge end
  return n < 0 and -value or value
end

-- Ties between two floats, and the integers on either side of them, at small and large sizes.
local function hard_integers(type)
  local list = { 0, math.maxinteger, math.mininteger }
  for _, top in ipairs { 12, 15, 25, 31, 40, 53, 54, 60, 62 } do
    for odd = 1, top > DIGITS[type] and 3 or 0, 2 do
      local tie = (1 << top) + (odd << top - DIGITS[type])
      table.move({ tie - 1, tie, tie + 1, 1 - tie, -tie, -1 - tie }, 1, 6, #list + 1, list)
    end
  end
  return list
end

local COPY = [[.visible .entry k(.param .u64 out, .param .b%d v) {
  .reg .b%d %%v; .reg .b64 %%d; ld.param.u64 %%d, [out]; ld.param.b%d %%v, [v]; st.b%d [%%d], %%v; ret; }]]

for type in pairs(DIGITS) do
  describe(("an integer becomes %s in one rounding"):format(type), function()
    local ctx, out
    local integers = hard_integers(type)
    before_each(function()
      ctx = cuda.context()
      out = ctx:alloc(type, 1)
    end)
    after_each(function() ctx:close() end)

    local function check(convert)
      for _, n in ipairs(integers) do
        assert.equal(nearest(n, type), convert(n), n)
      end
    end

    it("on the host", function()
      local pair = ctx:alloc(type .. "x2", 1)
      check(gpu[type])
      check(function(n) return out:fill(n):get(0) end)
      check(function(n) return out:set(0, n):get(0) end)
      check(function(n) return out:write({ n }):get(0) end)
      check(function(n) return (pair:fill({ n, 0 }):get(0)) end)
    end)

    it("as a kernel's argument", function()
      local ptx = images.ptx((COPY:gsub("%%(.)", { d = 8 * out.size, ["%"] = "%" })))
      local copy = ctx:load_module(ptx):kernel("k", "void*, " .. type):bind { block = 1 }
      check(function(n)
        copy(out, n)
        return out:get(0)
      end)
    end)

    it("in a Lua kernel, as an element, an argument or a constant", function()
      local cell, cast = ctx:alloc("i64", 1), gpu[type]
      local function same(n) return n end
      check(function(n) return gpu.map(same, out, cell:fill(n)):get(0) end)
      check(function(n) return gpu.map(same, out, n):get(0) end)
      check(function(n) return gpu.map(cast, ctx:alloc("f64", 1), cell:fill(n)):get(0) end)
      check(function(n)
        return gpu.map(function() return n end, out):get(0)
      end)
      device.assemble()
    end)
  end)
end
