-- The scalar video instructions, against the PTX ISA's description of them.
local family = require "spec.cpu.ptx.support.family"
local types = require "spec.cpu.ptx.support.types"

local b32 = types.b32
local SELECTORS = { "", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1" }
local SIGNS = { "u32", "s32" }

-- The width and the position of the part that a selector names.
local function field(selector)
  if selector == "" then return 32, 0 end
  local bits = selector:find "b" and 8 or 16
  return bits, bits * tonumber(selector:sub(3))
end

local function part(word, selector, type)
  local bits, shift = field(selector)
  return types.extend(word >> shift, bits, type == "s32")
end

local function clamp(value, bits, type)
  local low = type == "s32" and -(1 << bits - 1) or 0
  return math.max(low, math.min(value, low + (1 << bits) - 1))
end

-- Brings a product that overflows Lua's integers back into range, keeping its sign and its low 48 bits.
local function product(a, b)
  local size = 1.0 * a * b
  if math.abs(size) < 2 ^ 61 then return a * b end
  return (a * b & (1 << 48) - 1) + (size < 0 and -1 or 1) * (1 << 60)
end

local OPERATIONS = {
  { "vadd.D.A.B", function(a, b) return a + b end },
  { "vsub.D.A.B", function(a, b) return a - b end },
  { "vabsdiff.D.A.B", function(a, b) return math.abs(a - b) end },
  { "vmin.D.A.B", math.min },
  { "vmax.D.A.B", math.max },
  { "vshl.D.A.u32", function(a, n) return product(a, 1 << math.min(n, 32)) end, ".clamp" },
  { "vshl.D.A.u32", function(a, n) return product(a, 1 << n % 32) end, ".wrap" },
  { "vshr.D.A.u32", function(a, n) return a // (1 << math.min(n, 32)) end, ".clamp" },
  { "vshr.D.A.u32", function(a, n) return a // (1 << n % 32) end, ".wrap" },
  { "vset.A.B.eq", function(a, b) return a == b and 1 or 0 end },
  { "vset.A.B.ne", function(a, b) return a ~= b and 1 or 0 end },
  { "vset.A.B.lt", function(a, b) return a < b and 1 or 0 end },
  { "vset.A.B.le", function(a, b) return a <= b and 1 or 0 end },
  { "vset.A.B.gt", function(a, b) return a > b and 1 or 0 end },
  { "vset.A.B.ge", function(a, b) return a >= b and 1 or 0 end },
}

local SECONDARY = { [".add"] = function(a, b) return a + b end, [".min"] = math.min, [".max"] = math.max }
local word = types.only(b32, { 0, 5, 0x7f21801f, 0x80000000, 0xfe0281ff, 0xffffffff })

-- There are too many combinations to try, so successive forms step through the choices at different rates.
local count = 0
local function pick(list, rate) return list[count // rate % #list + 1] end

local function add_operation(add, pattern, operate, mode, ending)
  count = count + 1
  local compares = pattern:find "vset"
  local D, A, B = compares and "u32" or pick(SIGNS, 1), pick(SIGNS, 2), mode and "u32" or pick(SIGNS, 3)
  local sat = not compares and pick({ "", ".sat", ".sat" }, 2) or ""
  local asel, bsel = pick(SELECTORS, 1), pick(SELECTORS, 3)
  local dsel, secondary = ending == "merge" and SELECTORS[count % 6 + 2] or "", SECONDARY[ending]
  local opcode = pattern:gsub("%u", { D = D, A = A, B = B }) .. sat .. (mode or "") .. (secondary and ending or "")
  local text = ("%s d%s, a%s, b%s%s;"):format(opcode, dsel, asel, bsel, ending == "" and "" or ", c")
  add(text, b32, { word, word, word }, function(a, b, c)
    local result, bits, shift = operate(part(a, asel, A), part(b, bsel, B)), field(dsel)
    if sat ~= "" then result = clamp(result, bits, D) end
    if secondary then result = secondary(result, part(c, "", D)) end
    local mask = (1 << bits) - 1 << shift
    return result << shift & mask | c & ~mask
  end)
end

local function add_vmad(add, variety, scale, sat)
  count = count + 1
  local A, B, asel, bsel = pick(SIGNS, 2), pick(SIGNS, 5), pick(SELECTORS, 1), pick(SELECTORS, 3)
  local function minus(name) return variety:find(name) and "-" or "" end
  local opcode = ("vmad.%s.%s.%s%s%s"):format(pick(SIGNS, 1), A, B, variety == ".po" and variety or "", sat)
  local operands = ("d, %sa%s, %sb%s, %sc"):format(minus "a", asel, minus "b", bsel, minus "c")
  local negates = variety == "a" or variety == "b"
  local final = (A == "s32" or B == "s32" or negates or variety == "c") and "s32" or "u32"
  local text = ("%s%s %s;"):format(opcode, scale > 0 and ".shr" .. scale or "", operands)
  add(text, b32, { word, word, word }, function(a, b, c)
    local sum = (negates and -1 or 1) * product(part(a, asel, A), part(b, bsel, B))
    sum = (sum + (variety == "c" and -1 or 1) * part(c, "", final) + (variety == ".po" and 1 or 0)) // (1 << scale)
    return sat == "" and sum or clamp(sum, 32, final)
  end)
end

family("scalar video instructions", function(check)
  check.forms("select, compute, saturate, and then combine or merge", function(add)
    for _, operation in ipairs(OPERATIONS) do
      for _, ending in ipairs { "", "merge", ".add", ".min", ".max" } do
        add_operation(add, operation[1], operation[2], operation[3], ending)
      end
    end
  end)

  check.forms("vmad negates, scales and saturates an exact sum", function(add)
    for _, variety in ipairs { "", ".po", "a", "b", "ab", "c" } do
      for _, scale in ipairs { 0, 7, 15 } do
        add_vmad(add, variety, scale, "")
        add_vmad(add, variety, scale, ".sat")
      end
    end
  end)
end)
