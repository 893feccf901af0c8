-- Exact single- and double-precision arithmetic, against IEEE 754 and section 9.7.3 of the PTX ISA.
local expand = require "spec.cpu.ptx.support.expand"
local family = require "spec.cpu.ptx.support.family"
local floats = require "spec.cpu.ptx.support.floats"
local ieee = require "spec.cpu.ptx.support.ieee"
local types = require "spec.cpu.ptx.support.types"

local f32, f64 = types.f32, types.f64

-- The mnemonic, its operation, its operand count, and the modifiers of its .f32 and .f64 forms.
local ROUNDED = {
  { "add", ieee.add, 2, "{,.rn,.rz,.rm,.rp}", "{,.ftz}{,.sat}" },
  { "sub", ieee.sub, 2, "{,.rn,.rz,.rm,.rp}", "{,.ftz}{,.sat}" },
  { "mul", ieee.mul, 2, "{,.rn,.rz,.rm,.rp}", "{,.ftz}{,.sat}" },
  { "fma", ieee.fma, 3, ".{rn,rz,rm,rp}", "{,.ftz}{,.sat}" },
  { "mad", ieee.fma, 3, ".{rn,rz,rm,rp}", "{,.ftz.sat}" },
  { "div", ieee.div, 2, ".{rn,rz,rm,rp}", "{,.ftz}" },
  { "rcp", ieee.rcp, 1, ".{rn,rz,rm,rp}", "{,.ftz}" },
  { "sqrt", ieee.sqrt, 1, ".{rn,rz,rm,rp}", "{,.ftz}" },
}

local PROPERTIES = {
  finite = function(a) return ieee.is_finite(a) end,
  infinite = function(a) return math.abs(a) == math.huge end,
  number = function(a) return a == a end,
  notanumber = function(a) return a ~= a end,
  normal = function(a, f) return a == 0 or ieee.is_finite(a) and math.abs(a) >= f.min_normal end,
  subnormal = function(a, f) return a ~= 0 and math.abs(a) < f.min_normal end,
}

local function type_of(has) return has.f32 and f32 or f64 end

family("PTX floating-point arithmetic", function(check)
  for _, row in ipairs(ROUNDED) do
    local mnemonic, operation, count, modes, single_only = table.unpack(row)
    check.forms(mnemonic .. " rounds once, in every mode", function(add)
      for _, rest in ipairs { single_only .. ".f32", ".f64" } do
        for opcode, has in expand(mnemonic .. modes .. rest) do
          local t = type_of(has)
          add(opcode, t, { table.unpack({ t, t, t }, 1, count) }, floats.rounded(t, has, operation))
        end
      end
    end)
  end

  check.forms("fma does not round twice, as a sum in a wider type would", function(add)
    for opcode, has in expand "fma.{rn,rz,rm,rp}.{f32,f64}" do
      local t = type_of(has)
      local step = ieee.ulp(t.format, 1.0)
      local a = types.only(t, { 1 + step, -1 - step })
      local b = types.only(t, { (1 - step) * step / 2, 1 - step, 1 + step, 1.5 })
      local c = types.only(t, { 1 + step, -1 - step, 1, -1, 2.0 ^ -100, -2.0 ^ -100 })
      add(opcode, t, { a, b, c }, floats.rounded(t, has, ieee.fma))
    end
  end)

  check.forms("a rounding mode does not outlast its instruction", function(add)
    for t in types.each "f32 f64" do
      local text = ("mul.rp.T d, a, b; add.rn.T e, a, b; add.rm.T h, a, b; mul.rn.T k, a, b;"):gsub("T", t.name)
      add(text, { t, t, t, t }, { t, t }, function(a, b)
        local f, product, sum = t.format, ieee.mul(a, b), ieee.add(a, b)
        return ieee.round(f, "rp", product),
          ieee.round(f, "rn", sum),
          ieee.round(f, "rm", sum),
          ieee.round(f, "rn", product)
      end)
    end
  end)

  check.forms("abs, neg and copysign change only the sign", function(add)
    for opcode, has in expand "{abs,neg}.{f32,ftz.f32,f64}" do
      local t = type_of(has)
      add(opcode, t, { t }, floats.flushing(t, has, has.abs and math.abs or function(a) return -a end))
    end
    for t in types.each "f32 f64" do
      add(
        "copysign." .. t.name,
        t,
        { t, t },
        function(a, b) return a == a and ieee.with_sign(ieee.is_negative(a), b) or nil end
      )
    end
  end)

  for _, row in ipairs {
    { 75, "min and max pass over a NaN, and put -0 below +0", "{min,max}.{f32,ftz.f32,f64}" },
    { 80, "min.NaN and max.NaN pass a NaN on", "{min,max}{,.ftz}.NaN.f32" },
    { 86, "min and max with .xorsign.abs compare magnitudes", "{min,max}{,.ftz}{,.NaN}.xorsign.abs.f32" },
  } do
    check.forms(row[1], row[2], function(add)
      for opcode, has in expand(row[3]) do
        local t = type_of(has)
        add(opcode, t, { t, t }, floats.min_or_max(t, has))
      end
    end)
  end

  check.forms("testp classifies, and counts zero as normal", function(add)
    for opcode, has in expand "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}" do
      local t, holds = type_of(has), PROPERTIES[opcode:match "%.(%a+)%."]
      add(opcode, types.pred, { t }, function(a) return holds(a, t.format) end)
    end
  end)
end)
