-- Registers, variables and atomic operations of 128 bits.
local family = require "spec.cpu.ptx.support.family"

family(".b128", function(check)
  check.program(90, "is packed, moved, passed, stored, loaded and unpacked", {
    declare = [[
      .shared .b128 $cells[64];
      .func (.reg .b128 out) $same(.reg .b128 given) { mov.b128 out, given; ret; }]],
    code = [[
      .reg .b128 w<4>;
      mov.b128 w0, {id, 2, lane, 4}; call (w1), $same, (w0);
      st.shared.b128 $cells[id], w1; ld.shared.b128 w2, $cells[id];
      mov.b128 {x0, x1}, w2; mov.b128 w3, {x1, x0}; mov.b128 {d0, d1, d2, d3}, w3;
      mov.b128 w3, 9; mov.b128 {d4, d5, d6, d7}, w3;]],
    expect = function(id) return id % 32, 4, id, 2, 9, 0, 0, 0 end,
  })

  check.program(90, "atom.cas compares and replaces both halves at once", {
    code = [[
      .reg .b128 old, new, seen;
      AGAIN: ld.relaxed.gpu.global.b128 old, [memory]; mov.b128 {x0, x1}, old;
      add.u64 x2, x1, 1; mov.b128 new, {x0, x2};
      atom.global.cas.b128 seen, [memory], old, new; mov.b128 {x2, x3}, seen;
      setp.ne.u64 p0, x3, x1; @p0 bra AGAIN;]],
    grid = 4,
    words = { 0, 0, 256, 0 },
  })

  check.program(90, "atom.exch gives the old value", {
    code = [[
      .reg .b128 w;
      mov.b128 w, {1, 2, 3, 4}; st.relaxed.gpu.global.b128 [memory], w;
      mov.b128 w, {5, 6, 7, 8}; atom.global.exch.b128 w, [memory], w; mov.b128 {d0, d1, d2, d3}, w;]],
    block = 1,
    expect = function() return 1, 2, 3, 4 end,
    words = { 5, 6, 7, 8 },
  })
end)
