-- mov and the kinds of operand: literals, expressions, vectors, guards and names (sections 4 to 6 of the PTX ISA).
local family = require "spec.cpu.ptx.support.family"
local ieee = require "spec.cpu.ptx.support.ieee"
local types = require "spec.cpu.ptx.support.types"

local b16, b32, b64, f32, pred, s32 = types.b16, types.b32, types.b64, types.f32, types.pred, types.s32
local unused = { types.only(b32, { 0 }) }

-- The type, the text, and its value.
local CONSTANTS = {
  { "u32", "0x7fffABCD", 0x7fffabcd },
  { "u32", "0755", 493 },
  { "u32", "0b1011", 11 },
  { "u32", "4294967295U", -1 },
  { "s32", "-2147483648", -1 << 31 },
  { "s16", "-1", -1 },
  { "u64", "18446744073709551615", -1 },
  { "s64", "-9223372036854775808", math.mininteger },
  { "u32", "WARP_SZ", 32 },
  { "pred", "0", false },
  { "pred", "1", true },
  { "pred", "-1", true },
  { "f32", "0f3F800001", 1 + 2.0 ^ -23 },
  { "f32", "0F80000000", -0.0 },
  { "f32", "0fFF800000", -math.huge },
  { "f32", "0d3FF8000000000000", 1.5 },
  { "f32", "0.1", ieee.nearest(f32.format, 0.1) },
  { "f32", "-2.5e3", -2500.0 },
  { "f64", "0d3FF0000000000001", 1 + 2.0 ^ -52 },
  { "f64", "0D0000000000000001", 2.0 ^ -1074 },
  { "f64", "0.1", 0.1 },
  { "f64", "1e-3", 0.001 },
  { "b32", "0f3F800000", 0x3f800000 },
  { "b64", "0d3FF0000000000000", 0x3ff << 52 },
}

local EXPRESSIONS = {
  { "s32", "2 + 3 * 4 - 1", 13 },
  { "s32", "(2 + 3) * -4", -20 },
  { "s32", "-7 / 2", -3 },
  { "u32", "1 << 4 | 3 & ~1 ^ 8", 26 },
  { "s64", "-8 >> 1", -4 },
  { "u32", "3 < 4 && !0 ? 10 : 20", 10 },
  { "f64", "1.0 / 4.0 + 2.0", 2.25 },
}

local function add_constants(add, rows)
  for _, row in ipairs(rows) do
    add(("mov.%s d, %s;"):format(row[1], row[2]), types[row[1]], unused, function() return row[3] end)
  end
end

family("PTX operands", function(check)
  check.forms("mov copies every type", function(add)
    for t in types.each "pred b16 u16 s16 b32 u32 s32 b64 u64 s64 f32 f64" do
      add("mov." .. t.name, t, { t }, function(a) return a end)
    end
  end)

  check.forms("mov packs and unpacks, lowest part first", function(add)
    add("mov.b32 d, {a, b};", b32, { b16, b16 }, function(a, b) return b << 16 | a end)
    add("mov.b64 d, {a, b};", b64, { b32, b32 }, function(a, b) return b << 32 | a end)
    add("mov.b64 d, {a, 5};", b64, { b32 }, function(a) return 5 << 32 | a end)
    add("mov.b64 d, {a, b, b, a};", b64, { b16, b16 }, function(a, b) return a << 48 | b << 32 | b << 16 | a end)
    add("mov.b32 {d, e}, a;", { b16, b16 }, { b32 }, function(a) return a, a >> 16 end)
    add("mov.b64 {d, e}, a;", { b32, b32 }, { b64 }, function(a) return a, a >> 32 end)
    add(
      "mov.b64 {d, e, h, k}, a;",
      { b16, b16, b16, b16 },
      { b64 },
      function(a) return a, a >> 16, a >> 32, a >> 48 end
    )
    add("mov.b64 {_, d}, a;", b32, { b64 }, function(a) return a >> 32 end)
    add(
      ".reg .b8 x<4>; mov.b32 {x0, x1, x2, x3}, a; mov.b32 d, {x3, x2, x1, x0};",
      b32,
      { b32 },
      function(a) return (string.unpack(">I4", string.pack("<I4", a))) end
    )
  end)

  check.forms("a signed result leaves no bits above its width", function(add)
    add(
      ".reg .s32 x; neg.s32 x, a; mov.b64 d, {x, x};",
      b64,
      { s32 },
      function(a) return -a << 32 | -a & 0xffffffff end
    )
    add(".reg .s32 x; sub.s32 x, a, 1; cvt.u64.u32 d, x;", b64, { s32 }, function(a) return a - 1 & 0xffffffff end)
    add(".reg .b16 x; not.b16 x, a; shr.u16 d, x, 4;", b16, { b16 }, function(a) return (~a & 0xffff) >> 4 end)
    add(".reg .b32 x; shl.b32 x, a, 31; setp.eq.b32 d, x, 0;", pred, { b32 }, function(a) return a & 1 == 0 end)
  end)

  check.forms("literals read in every base and notation", function(add) add_constants(add, CONSTANTS) end)

  check.forms("constant expressions follow C's precedence", function(add) add_constants(add, EXPRESSIONS) end)

  check.forms("a literal takes the type of its operand, in any position", function(add)
    add("sub.s32 d, 5, a;", s32, { s32 }, function(a) return 5 - a end)
    add("add.s64 d, a, -1;", b64, { b64 }, function(a) return a - 1 end)
    add("mul.wide.s32 d, a, -3;", b64, { s32 }, function(a) return a * -3 end)
    add("mul.wide.u32 d, a, -858993459;", b64, { b32 }, function(a) return a * 0xcccccccd end)
    add("mad.wide.s32 d, a, 2, 0x100000000;", b64, { s32 }, function(a) return a * 2 + (1 << 32) end)
    add("setp.lt.u32 d, a, -2;", pred, { b32 }, function(a) return a < 0xfffffffe end)
    add("setp.eq.s16 d, a, -1;", pred, { b16 }, function(a) return a == 0xffff end)
    add("shl.b64 d, 1, a;", b64, { b32 }, function(a) return 1 << a end)
    add("selp.f32 d, 1.5, 0fBF800000, a;", f32, { pred }, function(a) return a and 1.5 or -1.0 end)
    add("mul.f32 d, a, 2.0;", f32, { f32 }, function(a) return ieee.nearest(f32.format, 2 * a) end)
    add("cvt.rn.f32.s32 d, -3;", f32, unused, function() return -3.0 end)
  end)

  check.forms("a destination may also be a source", function(add)
    add("mov.b32 d, a; mad.lo.u32 d, d, d, d;", b32, { b32 }, function(a) return a * a + a end)
    add("mov.b32 d, a; bfi.b32 d, d, d, 8, 8;", b32, { b32 }, function(a) return a & ~0xff00 | (a & 255) << 8 end)
    add("mov.b64 d, a; cvt.s64.s8 d, d;", b64, { b64 }, types.s8.decode)
    add(
      "mov.pred d, c; setp.lt.and.s32 d|e, a, b, d;",
      { pred, pred },
      { s32, s32, pred },
      function(a, b, c) return a < b and c, a >= b and c end
    )
  end)

  check.forms("a guard leaves the destination of the threads that it stops", function(add)
    add("mov.s32 d, 7; @b neg.s32 d, a;", s32, { s32, pred }, function(a, b) return b and -a or 7 end)
    add(
      "mov.f32 d, 7.0; @!b add.f32 d, a, a;",
      f32,
      { f32, pred },
      function(a, b) return b and 7.0 or ieee.nearest(f32.format, a + a) end
    )
    add(
      "mov.pred d, b; @d setp.lt.s32 d|e, a, 0; @!b mov.pred e, 0;",
      { pred, pred },
      { s32, pred },
      function(a, b) return b and a < 0, b and a >= 0 end
    )
    add("mov.pred d, a; @b not.pred d, d;", pred, { pred, pred }, function(a, b) return a ~= b end)
  end)

  check.forms("a vector register moves whole or by its parts", function(add)
    local text = ".reg .v2 .b32 v; mov.v2.b32 v, {a, b}; mov.b32 d, v.y; mov.b32 e, v.x;"
    add(text, { b32, b32 }, { b32, b32 }, function(a, b) return b, a end)
  end)

  check.program("an inner block's names hide the outer ones", {
    code = [[
      .reg .b32 name, %name, _name, name_1;
      mov.b32 name, 1; mov.b32 %name, 2; mov.b32 _name, 3; mov.b32 name_1, 4;
      { .reg .b32 name, r<2>; mov.b32 name, 10; mov.b32 r1, 20; add.u32 d0, name, r1; bra SKIP; mov.b32 d0, 0; SKIP: }
      { .reg .b64 name; mov.b64 name, 5; cvt.u32.u64 d1, name; bra SKIP; mov.b32 d1, 0; SKIP: }
      mad.lo.u32 d2, name, 10, %name; /* a comment
      of two lines */ mad.lo.u32 d3, _name, // and one inside a statement
        10, name_1;]],
    expect = function() return 30, 5, 12, 34 end,
  })

  check.program("a register plus a constant is a value", {
    code = [[
      mov.u32 d0, id+3; sub.u32 d1, id+-1, lane+2*4; mov.u64 x0, 0xffffffff; mov.b64 {d2, d3}, x0+2;
      setp.eq.u32 p0, id, 5; @p0 st.global.u32 [memory], id+3;]],
    expect = function(id) return id + 3, id - 1 - (id % 32 + 8), 1, 1 end,
    words = { 8 },
  })

  check.program("an array's element has an address, and its index may be a register", {
    declare = ".global .u32 $squares[5] = {0, 1, 4, 9, 16}; .shared .u64 $tile[64];",
    code = [[
      .local .v2 .b32 pairs[4];
      and.b32 r0, id, 3; ld.global.u32 d0, $squares[r0]; sub.u32 r1, r0, 1; ld.global.u32 d1, $squares[r1+2];
      mov.u64 x0, $squares[3]; ld.global.u32 d2, [x0];
      mov.u64 x0, $squares[r1]; ld.global.u32 d3, [x0+4];
      cvt.u64.u32 x1, id; st.shared.u64 $tile[x1], x1; mov.u32 r2, $tile[id]; ld.shared.u32 d4, [r2];
      st.local.v2.b32 pairs[r0], {7, id}; cvta.local.u64 x2, pairs[r0]; ld.u32 d5, [x2+4];]],
    expect = function(id)
      local i = id % 4
      return i * i, (i + 1) * (i + 1), 9, i * i, id, id
    end,
  })
end)
