-- The probes' kernels, in PTX so that they need no NVRTC.
local ptx = {}

local HEADER = ".version 7.0\n.target sm_50\n.address_size 64\n"

ptx.EMPTY = HEADER .. ".visible .entry empty() { ret; }\n"

-- Runs for a number of nanoseconds.
ptx.SPIN = HEADER
  .. [[
.visible .entry spin(.param .u64 duration) {
  .reg .u64 finish, time; .reg .pred early;
  ld.param.u64 finish, [duration]; mov.u64 time, %globaltimer; add.u64 finish, finish, time;
again:
  mov.u64 time, %globaltimer; setp.lt.u64 early, time, finish; @early bra again;
  ret;
}
]]

-- Each thread adds 1 to out[0].
ptx.COUNT = HEADER
  .. [[
.visible .entry count(.param .u64 out) {
  .reg .u64 to; .reg .u32 old;
  ld.param.u64 to, [out]; atom.global.add.u32 old, [to], 1;
  ret;
}
]]

--- Thread i stores texel i of the texture reference. CUDA arrays are read at float coordinates.
function ptx.fetch(from_array)
  local code = [[
.global .texref ref;
.visible .entry fetch(.param .u64 out) {
  .reg .u64 to; .reg .u32 i, a, b, c, d; .reg .f32 x;
  ld.param.u64 to, [out]; mov.u32 i, %%tid.x; mad.wide.u32 to, i, 4, to;
  cvt.rn.f32.u32 x, i; add.f32 x, x, 0.5;
  tex.1d.v4.u32.%s {a, b, c, d}, [ref, {%s}];
  st.global.u32 [to], a;
  ret;
}
]]
  return HEADER .. code:format(from_array and "f32" or "s32", from_array and "x" or "i")
end

--- A kernel that wants more registers than `registers` and is allowed that many. Its values are all live at once,
--- since volatile accesses keep their order. Its only effect is to store its block's width in data[0].
function ptx.heavy(registers)
  local VALUES <const> = 128
  local loads, stores = {}, {}
  for i = 1, VALUES do
    loads[i] = ("ld.volatile.global.u32 v%d, [at + %d];\n"):format(i, 4 * i)
    stores[i] = ("st.volatile.global.u32 [at + %d], v%d;\n"):format(4 * i, i)
  end
  local code = [[
.visible .entry heavy(.param .u64 data) .maxnreg %d {
.reg .u64 at; .reg .u32 v<%d>;
ld.param.u64 at, [data];
%s%smov.u32 v0, %%ntid.x; st.global.u32 [at], v0;
ret;
}
]]
  return HEADER .. code:format(registers, VALUES + 1, table.concat(loads), table.concat(stores))
end

return ptx
