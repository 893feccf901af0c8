-- alloca, stacksave and stackrestore, and the parameters that are not one scalar of a known size.
local family = require "spec.cpu.ptx.support.family"
local kernel = require "spec.cpu.engine.kernel"
local raises = require "spec.support.raises"

family("the stack and parameters", function(check)
  check.program("alloca gives each thread and each call memory of its own, which later calls of alloca keep", {
    declare = [[
      .func (.reg .b32 sum) $triangle(.reg .b32 n) {
        .reg .b64 at, size; .reg .b32 less; .reg .pred more;
        mad.wide.u32 size, n, 4, 4; alloca.u64 at, size; add.u64 at, at, size; st.local.u32 [at+-4], n;
        mov.u32 sum, 0; setp.ne.u32 more, n, 0; sub.u32 less, n, 1;
        @more call (sum), $triangle, (less);
        ld.local.u32 less, [at+-4]; add.u32 sum, sum, less; ret;
      }]],
    code = [[
      alloca.u64 x0, 4; st.local.u32 [x0], id;
      mad.wide.u32 x1, lane, 8, 4; alloca.u64 x1, x1, 64; cvta.local.u64 x2, x1; st.u32 [x2], 7;
      and.b32 r0, id, 3; call (d2), $triangle, (r0);
      ld.local.u32 d0, [x0]; ld.local.u32 d1, [x1]; cvt.u32.u64 d3, x1; and.b32 d3, d3, 63;]],
    expect = function(id) return id, 7, id % 4 * (id % 4 + 1) // 2, 0 end,
  })

  check.program("stackrestore frees what alloca gave since stacksave", {
    code = [[
      mov.u32 r0, 0;
      AGAIN: stacksave.u64 x0; alloca.u64 x1, 400; st.local.u32 [x1+396], r0; ld.local.u32 r1, [x1+396];
      add.u32 d0, d0, r1; stackrestore.u64 x0;
      add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 2000; @p0 bra AGAIN;]],
    block = 2,
    expect = function() return 1999 * 1000 end,
  })

  check.program("vector registers are arguments and results", {
    declare = [[
      .func (.reg .v2 .b32 sums) $fold(.reg .v4 .b32 four, .reg .f32 real, .reg .b32 last) {
        .reg .b32 whole; cvt.rzi.u32.f32 whole, real;
        mad.lo.u32 sums.x, four.x, whole, four.y; mad.lo.u32 sums.y, four.z, last, four.w; ret;
      }]],
    code = [[
      .reg .v4 .b32 q; .reg .v2 .b32 pair;
      mov.v4.b32 q, {id, 2, 3, lane}; call (pair), $fold, (q, 0f41200000, id); mov.v2.b32 {d0, d1}, pair;]],
    expect = function(id) return 10 * id + 2, 3 * id + id % 32 end,
  })

  check.program("an unsized parameter array takes any size, or is left out", {
    declare = [[
      .func (.param .b32 result) $sum(.param .b32 count, .param .align 4 .b8 rest[]) {
        .reg .b32 n, total, item; .reg .b64 at; .reg .pred done;
        ld.param.u32 n, [count]; mov.u32 total, 0; mov.u64 at, rest;
        NEXT: setp.eq.u32 done, n, 0; @done bra END;
        ld.local.u32 item, [at]; add.u32 total, total, item; add.u64 at, at, 4; sub.u32 n, n, 1; bra NEXT;
        END: st.param.b32 [result], total; ret;
      }]],
    code = [[
      { .param .b32 r; .param .align 4 .b8 one[4];
        st.param.b32 [one], id; call (r), $sum, (1, one); ld.param.b32 d0, [r]; }
      { .param .b32 r; .param .align 4 .b8 five[20];
        st.param.b32 [five], 1; st.param.b32 [five+4], 2; st.param.b32 [five+8], 3; st.param.b32 [five+12], 4;
        st.param.b32 [five+16], id; call (r), $sum, (5, five); ld.param.b32 d1, [r]; }
      { .param .b32 r; call (r), $sum, (0); ld.param.b32 d2, [r]; }]],
    expect = function(id) return id, id + 10, 0 end,
  })
end)

describe("the CPU driver's checks of the stack", function()
  local UNSIZED = ".func f(.param .align 4 .b8 rest[]) { .reg .b32 v; ld.param.u32 v, [rest+8]; ret; }"
  for code, text in pairs {
    ["alloca.u64 x0, 8; st.local.u32 [x0+8], 1;"] = "offset 8 in the 8 bytes of 'alloca'",
    ["stacksave.u64 x1; alloca.u64 x0, 8; stackrestore.u64 x1; st.local.u32 [x0], 1;"] = "the 0 bytes of 'alloca'",
    ["alloca.u64 x0, -1;"] = "more than the limit of 512 KiB",
    ["stackrestore.u64 data;"] = "needs a value from a stacksave",
    [".param .align 4 .b8 two[8]; call f, (two);"] = "offset 8 in the 8 bytes of 'rest'",
  } do
    it("report " .. text, function() raises.text(text, kernel.run, code, { outside = UNSIZED }) end)
  end
end)
