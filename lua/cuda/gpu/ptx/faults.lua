-- Generates the code that a thread runs when a check fails: it fills in the launch's fault record and exits.
--
-- The fault record is a struct in host memory, laid out in src/binding/order/fault_record.h. The first thread to fail
-- claims it with a compare-and-swap. The ticket is a number that identifies the launch, so that the host can tell which
-- work failed. Names are copied into the record as text, so a report does not depend on the kernel still being loaded.
--
-- Host memory is slow to reach, so the module also keeps the tickets of its failed launches on the device, in
-- `lua_failed_launches`. Only the thread that puts a ticket there goes on to the record, and loops that wait look
-- there. A graph has one ticket for all its replays, which is negative, so for a graph the record has the last word.

local emit = require "cuda.gpu.ptx.emit"
local form = require "cuda.gpu.ir.opcode"

local faults = {}

local KINDS = {
  width = 1,
  height = 2,
  depth = 3,
  division = 4,
  integer = 5,
  step = 6,
  key = 7,
  room = 8,
  raised = 9,
  interrupted = 255,
}
local MAX_NAME_LENGTH = 255

-- There are 64 places for tickets, chosen by their bits from 20 on, and then a word that is set by any failure.
local FAILED_LAUNCHES = ".global .align 8 .u64 lua_failed_launches[65];\n"
local FIND_TICKET = [[
ld.param.u64 %from, [fault_ticket];
  mov.u64 %record, lua_failed_launches;
  shr.u64 %to, %from, 17;
  and.b64 %to, %to, 504;
  add.s64 %to, %to, %record;
  ld.volatile.global.u64 %other, [%to];
  ]]

local MAY_WAIT = FIND_TICKET
  .. [[
setp.ne.u64 $0, %other, %from;
  @$0 bra $waits$#;
  setp.ge.s64 %more, %from, 0;
  @%more bra $waits$#;
  ld.param.u64 %to, [fault_record];
  cvta.to.global.u64 %to, %to;
  ld.volatile.global.u32 %word, [%to];
  setp.eq.u32 $0, %word, 0;
$waits$#:]]

---Whether a loop may go on waiting, which is until a thread of its launch has failed.
faults.MAY_WAIT = form(MAY_WAIT, "p")

---The same for a loop that tries to take a lock, which a thread of an earlier launch may have left taken. If any launch
---has failed, it gives up after 2^20 tries.
faults.MAY_RETRY = form(MAY_WAIT .. [[

  add.u32 %tries, %tries, 1;
  setp.lt.u32 %more, %tries, 1048576;
  @%more bra $tries$#;
  ld.volatile.global.u32 %word, [%record+512];
  setp.eq.and.u32 $0, %word, 0, $0;
$tries$#:]], "p")

faults.START_WAITING = form("mov.u32 %tries, 0;", "-")

-- The record's fields: state (0 free, 1 claimed, 2 filled), kind, line, block, thread, index, extent, two names,
-- the launch's ticket, and the address of a flag that tells the host to look. The flag is followed by 4,096 places for
-- the tickets of launches that find their record taken, indexed by the ticket's bits from 20 on.
local REPORT = "$report:\n  "
  .. FIND_TICKET
  .. [[
setp.eq.u64 %more, %other, %from;
  @%more bra $known;
  st.volatile.global.u32 [%record+512], 1;
  atom.global.exch.b64 %other, [%to], %from;
  setp.ne.u64 %more, %other, %from;
  @%more bra $claim;
$known:
  setp.ge.s64 %more, %from, 0;
  @%more bra $stop;
$claim:
  ld.param.u64 %record, [fault_record];
  cvta.to.global.u64 %record, %record;
  ld.volatile.global.u32 %word, [%record];
  setp.ne.u32 %more, %word, 0;
  @%more bra $taken;
  atom.global.cas.b32 %word, [%record], 0, 1;
  setp.ne.u32 %more, %word, 0;
  @%more bra $taken;
  st.global.u64 [%record+568], %from;
  st.global.u32 [%record+8], %kind;
  st.global.u32 [%record+12], %line;
  st.global.u64 [%record+40], %index;
  st.global.u64 [%record+48], %extent;]]

local COPY_NAME = [[
mov.u64 %from, fault_names;
  add.s64 %from, %from, %NAME;
  add.s64 %to, %record, OFFSET;
$copy_NAME:
  .pragma "nounroll";
  ld.global.u8 %word, [%from];
  st.global.u8 [%to], %word;
  add.s64 %from, %from, 1;
  add.s64 %to, %to, 1;
  setp.ne.u32 %more, %word, 0;
  @%more bra $copy_NAME;]]

local TAIL = { REPORT }
for i, special in ipairs { "ctaid.x", "ctaid.y", "ctaid.z", "tid.x", "tid.y", "tid.z" } do
  TAIL[#TAIL + 1] = ("mov.u32 %%word, %%%s;\n  st.global.u32 [%%record+%d], %%word;"):format(special, 12 + 4 * i)
end
TAIL[#TAIL + 1] = COPY_NAME:gsub("%u+", { NAME = "file", OFFSET = 56 })
TAIL[#TAIL + 1] = COPY_NAME:gsub("%u+", { NAME = "subject", OFFSET = 56 + MAX_NAME_LENGTH + 1 })
TAIL[#TAIL + 1] = [[
membar.sys;
  st.volatile.global.u32 [%record], 2;
  ld.global.u64 %to, [%record+576];
  cvta.to.global.u64 %to, %to;
  bra $flag;
$taken:
  ld.global.u64 %to, [%record+576];
  cvta.to.global.u64 %to, %to;
  shr.u64 %index, %from, 17;
  and.b64 %index, %index, 32760;
  add.s64 %index, %index, %to;
  ld.volatile.global.u64 %extent, [%index+8];
  setp.eq.u64 %more, %extent, %from;
  @%more bra $stop;
  st.volatile.global.u64 [%index+8], %from;
$flag:
  membar.sys;
  st.volatile.global.u32 [%to], 1;
$stop:
  exit;]]

faults.REGISTERS = [[
.reg .b32 %kind, %line, %word, %tries;
  .reg .b64 %index, %extent, %file, %subject, %record, %from, %to, %other;
  .reg .pred %more;]]

faults.PARAMETERS = {
  { name = "fault_record", ptx = "u64", argument = 0, property = "fault" },
  { name = "fault_ticket", ptx = "u64", argument = 0, property = "ticket" },
}

local FAILED = [[
mov.u32 %%kind, %d;
  %s;
  mov.b64 %%index, %s;
  mov.b64 %%extent, %s;
  mov.u64 %%file, %d;
  mov.u64 %%subject, %d;]]

---The branch to the report, which is taken if this check is one that failed.
---@param out cuda.gpu.Listing
---@param check cuda.gpu.Value
---@param last boolean whether it must be, since all before it have passed
local function emit_test(out, check, last)
  if (check.term or 0) ~= 0 then out[#out + 1] = ("add.s64 %%index, %%index, %d;"):format(check.term) end
  if check.is_bounds and not last then
    out[#out + 1] = "setp.hs.u64 %more, %index, %extent;\n  @%more bra $report;"
  else
    out[#out + 1] = (last or check[1].constant == false) and "bra $report;"
      or ("@!%s bra $report;"):format(emit.operand(out, check[1], false))
  end
end

---Appends the code for a listing's checks.
---@param out cuda.gpu.Listing
---@param call_site cuda.gpu.Argument? the place that every check names. Its line becomes a parameter
---@return string declaration of the names, as numbers so that no name can be read as PTX
function faults.append(out, call_site)
  local bytes, offsets = {}, {}
  local called_from, called_at = next(call_site and call_site.fields or {})
  if called_at then
    table.insert(out.parameters, { name = "fault_line", ptx = "u32", argument = called_at.slot, property = "integer" })
  end
  local function offset_of(name)
    if not offsets[name] then
      local kept = #name > MAX_NAME_LENGTH and "..." .. name:sub(3 - MAX_NAME_LENGTH) or name
      offsets[name] = #bytes
      table.move({ (kept .. "\0"):byte(1, -1) }, 1, #kept + 1, #bytes + 1, bytes)
    end
    return offsets[name]
  end
  for i, gate in ipairs(out.gates) do
    out[#out + 1] = "$failed" .. i .. ":"
    for k, check in ipairs(gate.checks) do
      local index, extent = "0", "0"
      if check[2] then
        index, extent = emit.operand(out, check[2], true), emit.operand(out, check[3], true)
      end
      local file, subject = offset_of(called_from or check.where.file), offset_of(check.subject)
      local line = called_at and "ld.param.u32 %line, [fault_line]" or "mov.u32 %line, " .. check.where.line
      out[#out + 1] = FAILED:format(KINDS[check.fault], line, index, extent, file, subject)
      emit_test(out, check, k == #gate.checks)
    end
  end
  table.move(TAIL, 1, #TAIL, #out + 1, out)
  return FAILED_LAUNCHES .. (".global .align 1 .b8 fault_names[%d] = {%s};\n"):format(#bytes, table.concat(bytes, ", "))
end

return faults
