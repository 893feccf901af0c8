-- Makes a kernel look for an interrupt when it starts and in its loops. src/binding/order/interrupt.h explains the word
-- that it reads, and when that means to stop. Stopping is a failed check, which faults.lua reports.
--
-- The word is in host memory, which a GPU reads slowly. So the first read may come from a cache, and a thread reads the
-- word again only once in 1,024 iterations.

local interrupts = {}

interrupts.REGISTERS = [[
.reg .b32 %iterations;
  .reg .b64 %watched, %stop_at, %ticket;]]

-- The word for a graph's kernels, whose tickets have the top bit set, follows the word for other launches.
local ENTRY = [[
ld.param.u64 %watched, [fault_record];
  cvta.to.global.u64 %watched, %watched;
  ld.global.u64 %watched, [%watched+576];
  cvta.to.global.u64 %watched, %watched;
  ld.param.u64 %ticket, [fault_ticket];
  shr.u64 %stop_at, %ticket, 63;
  mad.lo.u64 %watched, %stop_at, 8, %watched;
  mov.u32 %iterations, 0;
  ld.global.u64 %stop_at, [%watched+32776];
  setp.ge.u64 %more, %stop_at, %ticket;
  @%more bra FAILED;]]

local ITERATION = [[

  add.u32 %iterations, %iterations, 1;
  and.b32 %word, %iterations, 1023;
  setp.eq.u32 %more, %word, 0;
  @%more ld.volatile.global.u64 %stop_at, [%watched+32776];
  setp.ge.u64 %more, %stop_at, %ticket;
  @%more bra FAILED;]]

---Every loop holds a branch to an earlier label, so the look follows each such label.
---@param out cuda.gpu.Listing the kernel's body
---@param where cuda.gpu.Prototype the function that the report names
function interrupts.add(out, where)
  local check = { fault = "interrupted", where = where, subject = "" }
  out.gates[#out.gates + 1] = { type = "none", checks = { check } }
  local failed, places = { FAILED = "$failed" .. #out.gates }, {}
  for i, statement in ipairs(out) do
    local target = statement:match("bra (%$%w+);")
    if places[target] then
      out[places[target]] = out[places[target]] .. ITERATION:gsub("FAILED", failed)
      places[target] = nil
    end
    local label = statement:match("^(%$%w+):$")
    if label then places[label] = i end
  end
  table.insert(out, 1, (ENTRY:gsub("FAILED", failed)))
end

return interrupts
