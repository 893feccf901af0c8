-- The PTX behind gpu.sync_grid: a barrier for all threads of a cooperative launch that have not ended.
--
-- The barrier is one 64-bit variable of the module, with three fields: the threads that are waiting (bits 0 to 23), the
-- threads that have ended (bits 24 to 47), and the phase. One thread of each block, the leader, counts its block as
-- waiting and then polls the phase. A thread counts itself as ended whether it returns or fails a check, so nobody
-- waits for it. Whoever brings the two counts to the size of the grid clears the first and advances the phase. If
-- nobody was waiting, the launch is over, and it clears the second instead, which prepares the next launch.
--
-- In PTX's memory model, the fence before each count releases, the fence after the poll acquires, and every change of
-- the variable is an atomic update, which carries the order from one to the other. The barriers of the block extend it
-- from the leader to the other threads. src/binding/lua_kernel/variant.c looks for the variable's declaration.

local grid_barrier = {}

local DEFINITIONS = [[
.global .align 8 .u64 grid_barrier;
.shared .align 4 .u32 grid_leader;

.func (.param .u64 before) count_in_grid(.param .u64 amount)
{
  .reg .b32 %a, %b, %size;
  .reg .b64 %amount, %state, %waiting, %ended, %all;
  .reg .pred %p;
  ld.param.u64 %amount, [amount];
  membar.gl;
  atom.global.add.u64 %state, [grid_barrier], %amount;
  st.param.u64 [before], %state;
  add.u64 %state, %state, %amount;
  and.b64 %waiting, %state, 0xFFFFFF;
  bfe.u64 %ended, %state, 24, 24;
  mov.u32 %size, 1;
GRID_SIZE
  add.u64 %all, %waiting, %ended;
  cvt.u32.u64 %a, %all;
  setp.ne.u32 %p, %a, %size;
  @%p bra $done;
  setp.eq.u64 %p, %waiting, 0;
  sub.u64 %amount, 0x1000000000000, %waiting;
  @%p mul.lo.s64 %amount, %ended, -0x1000000;
  red.global.add.u64 [grid_barrier], %amount;
$done:
  ret;
}

.func sync_grid()
{
  .reg .b32 %self, %a, %b, %count;
  .reg .b64 %before, %now;
  .reg .pred %p;
  .param .u64 amount;
  .param .u64 before;
  mov.u32 %self, %tid.x;
  mov.u32 %a, %tid.y;
  mov.u32 %b, %tid.z;
  mad.lo.u32 %a, %b, 1024, %a;
  mad.lo.u32 %self, %a, 1024, %self;
  // Any thread may have ended, so the leader is whichever one's number stays here.
  st.volatile.shared.u32 [grid_leader], %self;
  setp.eq.u32 %p, %self, %self;
  barrier.red.popc.u32 %count, 1, %p;
  ld.volatile.shared.u32 %a, [grid_leader];
  setp.ne.u32 %p, %a, %self;
  @%p bra $led;
  cvt.u64.u32 %now, %count;
  st.param.u64 [amount], %now;
  call (before), count_in_grid, (amount);
  ld.param.u64 %before, [before];
$poll:
  ld.volatile.global.u64 %now, [grid_barrier];
  xor.b64 %now, %now, %before;
  setp.lt.u64 %p, %now, 0x1000000000000;
  @%p bra $poll;
  membar.gl;
$led:
  barrier.sync 1;
  ret;
}

.func leave_grid()
{
  .reg .b32 %lanes, %lower;
  .reg .b64 %amount;
  .reg .pred %p;
  .param .u64 amount;
  .param .u64 before;
  // The lowest of the lanes that end together counts them all.
  activemask.b32 %lanes;
  bar.warp.sync %lanes;
  mov.u32 %lower, %lanemask_lt;
  and.b32 %lower, %lower, %lanes;
  setp.ne.u32 %p, %lower, 0;
  @%p bra $done;
  popc.b32 %lanes, %lanes;
  mul.wide.u32 %amount, %lanes, 0x1000000;
  st.param.u64 [amount], %amount;
  call (before), count_in_grid, (amount);
$done:
  ret;
}

]]

local size = {}
for axis in ("xyz"):gmatch(".") do
  size[#size + 1] = ("  mov.u32 %%a, %%ntid.%s;\n  mov.u32 %%b, %%nctaid.%s;"):format(axis, axis)
  size[#size + 1] = "  mul.lo.u32 %a, %a, %b;\n  mul.lo.u32 %size, %size, %a;"
end
DEFINITIONS = DEFINITIONS:gsub("GRID_SIZE", { GRID_SIZE = table.concat(size, "\n") })

---Adds the barrier to a kernel that calls it, and sends each way out of the kernel through leave_grid.
---@param entry string the PTX of the kernel's entry alone
---@return string
function grid_barrier.add_to(entry)
  if not entry:find("call sync_grid;", 1, true) then return entry end
  local body = entry:gsub("(%s)(%a+;)", function(space, statement)
    if statement == "ret;" or statement == "exit;" then return space .. "bra $leave_grid;" end
  end)
  return DEFINITIONS .. body:gsub("}%s*$", "$leave_grid:\n  call leave_grid;\n  ret;\n}\n")
end

return grid_barrier
