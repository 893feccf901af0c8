-- Logic, shifts and bit fields, against the semantics that the PTX ISA gives in sections 9.7.1, 9.7.8 and 9.7.9.
local expand = require "spec.cpu.ptx.support.expand"
local family = require "spec.cpu.ptx.support.family"
local types = require "spec.cpu.ptx.support.types"

local b32, u32, pred = types.b32, types.u32, types.pred
local distance = types.only(u32, { 0, 1, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 256, 257, 1 << 31, 0xffffffff })
local field = types.only(u32, { 0, 1, 7, 24, 31, 32, 33, 63, 64, 255 })

-- For each value of the selector's low two bits, the source of the result's bytes 3, 2, 1 and 0.
local PERMUTATIONS = {
  { "f4e", 0x3210, 0x4321, 0x5432, 0x6543 },
  { "b4e", 0x5670, 0x6701, 0x7012, 0x0123 },
  { "rc8", 0x0000, 0x1111, 0x2222, 0x3333 },
  { "ecl", 0x3210, 0x3211, 0x3222, 0x3333 },
  { "ecr", 0x0000, 0x1110, 0x2210, 0x3210 },
  { "rc16", 0x1010, 0x3232, 0x1010, 0x3232 },
}

local function bit(n, i) return n >> i & 1 end

local function from_bits(count, bit_at)
  local n = 0
  for i = 0, count - 1 do
    n = n | bit_at(i) << i
  end
  return n
end

local function highest_set(t, n)
  for i = t.bits - 1, 0, -1 do
    if bit(n, i) == 1 then return i end
  end
  return -1
end

local function permute(a, b, selector)
  local d = 0
  for i = 0, 3 do
    local choice = selector >> 4 * i
    local byte = (b << 32 | a) >> 8 * (choice & 7) & 255
    d = d | (choice & 8 == 0 and byte or bit(byte, 7) * 255) << 8 * i
  end
  return d
end

family("PTX logic and bit instructions", function(check)
  check.forms("and, or, xor, not and cnot work at every width", function(add)
    for t in types.each "b16 b32 b64" do
      add("and." .. t.name, t, { t, t }, function(a, b) return a & b end)
      add("or." .. t.name, t, { t, t }, function(a, b) return a | b end)
      add("xor." .. t.name, t, { t, t }, function(a, b) return a ~ b end)
      add("not." .. t.name, t, { t }, function(a) return ~a end)
      add("cnot." .. t.name, t, { t }, function(a) return a == 0 and 1 or 0 end)
    end
  end)

  check.forms("and, or, xor and not work on predicates", function(add)
    add("and.pred", pred, { pred, pred }, function(a, b) return a and b end)
    add("or.pred", pred, { pred, pred }, function(a, b) return a or b end)
    add("xor.pred", pred, { pred, pred }, function(a, b) return a ~= b end)
    add("not.pred", pred, { pred }, function(a) return not a end)
  end)

  check.forms("lop3 follows each of the 256 truth tables", function(add)
    local a_bits, b_bits, c_bits = 0xf0aacc0f, 0xccf0aa33, 0xaaccf055
    local operands = { types.only(b32, { a_bits }), types.only(b32, { b_bits }), types.only(b32, { c_bits }) }
    for truth = 0, 255 do
      local function row(i) return bit(truth, 4 * bit(a_bits, i) + 2 * bit(b_bits, i) + bit(c_bits, i)) end
      local expected = from_bits(32, row)
      add(("lop3.b32 d, a, b, c, %d;"):format(truth), b32, operands, function() return expected end)
    end
  end)

  check.forms(90, "lop3 combines a test of its result with a predicate", function(add)
    local some = types.only(b32, { 0, 1, 6, 0x80000000 })
    local operands = { some, some, some, pred }
    add(
      "lop3.or.b32 d|e, a, b, c, 0x80, f;",
      { b32, pred },
      operands,
      function(a, b, c, q) return a & b & c, a & b & c ~= 0 or q end
    )
    add(
      "lop3.and.b32 _|d, a, b, c, 0x96, !f;",
      pred,
      operands,
      function(a, b, c, q) return a ~ b ~ c ~= 0 and not q end
    )
  end)

  check.forms("shl and shr clamp the distance to the width", function(add)
    for t in types.each "b16 b32 b64" do
      add("shl." .. t.name, t, { t, distance }, function(a, n) return a << n end)
    end
    for t in types.each "b16 u16 s16 b32 u32 s32 b64 u64 s64" do
      add("shr." .. t.name, t, { t, distance }, function(a, n) return t.signed and a < 0 and ~(~a >> n) or a >> n end)
    end
  end)

  check.forms("shf shifts a pair of words by a clamped or wrapped distance", function(add)
    for opcode, has in expand "shf.{l,r}.{clamp,wrap}.b32" do
      add(opcode, b32, { b32, b32, distance }, function(low, high, n)
        n = has.clamp and math.min(n, 32) or n & 31
        return (high << 32 | low) >> (has.l and 32 - n or n)
      end)
    end
  end)

  check.forms("popc, clz and brev count and reverse bits", function(add)
    for t in types.each "b32 b64" do
      add("clz." .. t.name, u32, { t }, function(a) return t.bits - 1 - highest_set(t, a) end)
      add("brev." .. t.name, t, { t }, function(a)
        return from_bits(t.bits, function(i) return bit(a, t.bits - 1 - i) end)
      end)
      add("popc." .. t.name, u32, { t }, function(a)
        local count = 0
        for i = 0, t.bits - 1 do
          count = count + bit(a, i)
        end
        return count
      end)
    end
  end)

  check.forms("bfind finds the highest bit that is not a sign bit", function(add)
    for t in types.each "u32 s32 u64 s64" do
      for opcode, has in expand("bfind{,.shiftamt}." .. t.name) do
        add(opcode, u32, { t }, function(a)
          local found = highest_set(t, t.signed and a < 0 and ~a or a)
          return has.shiftamt and found >= 0 and t.bits - 1 - found or found
        end)
      end
    end
  end)

  check.forms("bfe extends fields that are empty or pass the top bit", function(add)
    for t in types.each "u32 s32 u64 s64" do
      add("bfe." .. t.name, t, { t, field, field }, function(a, start, length)
        local sign = t.signed and length > 0 and bit(a, math.min(start + length, t.bits) - 1) or 0
        return from_bits(t.bits, function(i) return i < length and start + i < t.bits and bit(a, start + i) or sign end)
      end)
    end
  end)

  check.forms("bfi inserts as much of a field as fits", function(add)
    for t in types.each "b32 b64" do
      local inserted, base = types.only(t, { -1, 0x9e3779b97f4a7c15 }), types.only(t, { 0, 0x3c6ef372fe94f82b })
      add("bfi." .. t.name, t, { inserted, base, field, field }, function(a, b, start, length)
        return from_bits(
          t.bits,
          function(i) return start <= i and i < start + length and bit(a, i - start) or bit(b, i) end
        )
      end)
    end
  end)

  check.forms("bmsk and szext clamp or wrap their positions", function(add)
    for opcode, has in expand "{bmsk.{clamp,wrap}.b32,szext.{clamp,wrap}.{u32,s32}}" do
      local function limit(n) return has.clamp and math.min(n, 32) or n & 31 end
      add(opcode, b32, { has.bmsk and distance or b32, distance }, function(a, length)
        if has.bmsk then return (1 << limit(length)) - 1 << limit(a) end
        return types.extend(a, limit(length), has.s32)
      end)
    end
  end)

  check.forms("fns finds the nth set bit above or below a base", function(add)
    local base, offset = types.only(u32, { 0, 2, 3, 31 }), types.only(types.s32, { 0, 1, -1, 2, -3, 16, 32, -32 })
    add("fns.b32", b32, { b32, base, offset }, function(mask, from, n)
      local found = {}
      for i = from, n > 0 and 31 or n < 0 and 0 or from, n < 0 and -1 or 1 do
        found[#found + 1] = bit(mask, i) == 1 and i or nil
      end
      return found[math.max(math.abs(n), 1)] or -1
    end)
  end)

  check.forms("prmt picks bytes or their signs, in every mode", function(add)
    local low, high = types.only(b32, { 0x33a21180, 0x7fff0001 }), types.only(b32, { 0xf766d544 })
    local selector = types.only(b32, { 0x3210, 0x7654, 0xba98, 0xfedc, 0x0123, 0x5141, 0x8e06, 0xffff4327 })
    add("prmt.b32", b32, { b32, b32, b32 }, permute)
    add("prmt.b32", b32, { low, high, selector }, permute)
    for _, mode in ipairs(PERMUTATIONS) do
      add(
        "prmt.b32." .. mode[1],
        b32,
        { low, high, selector },
        function(a, b, c) return permute(a, b, mode[2 + c % 4]) end
      )
    end
  end)
end)
