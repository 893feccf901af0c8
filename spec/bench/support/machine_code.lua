-- Reads what ptxas makes of a kernel, through nvdisasm, to judge its speed where there is no GPU.
--
-- Only the usual path counts: the instructions that a thread can run on its way from the entry to an exit without
-- reporting a failed check. The report is recognized by its system-wide accesses and fences, so a kernel that has such
-- instructions of its own cannot be measured.
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local machine_code = {}

local function parse(listing)
  local code, labels = {}, {}
  for line in listing:gmatch "[^\n]+" do
    local label, text = line:match "^(%.L_x_%d+):", line:match "/%*%x+%*/%s+(.-)%s*;"
    if label then labels[label] = #code + 1 end
    if text then
      local guard, opcode, operands = text:match "^(@?%S*)%s*(%S*)%s*(.*)"
      if not guard:find "^@" then
        guard, opcode, operands = nil, text:match "^(%S+)%s*(.*)"
      end
      code[#code + 1] = { opcode = opcode, operands = operands, guarded = guard or operands:find "^!?U?P%d, `" }
    end
  end
  for _, instruction in ipairs(code) do
    instruction.target = instruction.opcode:find "^BRA" and labels[instruction.operands:match "%.L_x_%d+"] or nil
  end
  return code
end

local function successors(code, at)
  local instruction = code[at]
  local ends = not instruction.guarded and (instruction.target or instruction.opcode == "EXIT" or at == #code)
  if ends or instruction.opcode:find "^RET" then return { instruction.target } end
  return { at + 1, instruction.target }
end

local function usual_path(code)
  local reached, before, path = {}, {}, {}
  local function forward(at)
    if reached[at] or code[at].opcode:find "%.SYS" or code[at].opcode:find "^MEMBAR" then return end
    reached[at] = true
    for _, after in ipairs(successors(code, at)) do
      before[after] = before[after] or {}
      table.insert(before[after], at)
      forward(after)
    end
  end
  local function backward(at)
    if path[at] then return end
    path[at] = true
    for _, earlier in ipairs(before[at] or {}) do
      backward(earlier)
    end
  end
  forward(1)
  for at in pairs(reached) do
    if code[at].opcode == "EXIT" then backward(at) end
  end
  return path
end

-- The max number of global loads that have been issued before the result of the first of them is needed.
local function loads_in_flight(code, path)
  local pending, peak = {}, 0
  for at, instruction in ipairs(code) do
    for register in (path[at] and instruction.operands or ""):gmatch "%f[%w]R%d+" do
      for k = #pending, 1, -1 do
        if pending[k] == register then
          pending = { table.unpack(pending, k + 1) }
          break
        end
      end
    end
    if path[at] and instruction.opcode:find "^LDG" then
      pending[#pending + 1] = instruction.operands:match "R%d+"
      peak = math.max(peak, #pending)
    end
  end
  return peak
end

local function count(code, path, first, last, pattern)
  local total = 0
  for at = first, last do
    if path[at] and code[at].opcode:find(pattern) then total = total + 1 end
  end
  return total
end

-- The assembler may unroll a loop and add a second one for the remaining trips, so this takes the cheapest.
local function instructions_per_trip(code, path, trip)
  if not trip then return count(code, path, 1, #code, "") end
  local cheapest = math.huge
  for at, instruction in ipairs(code) do
    local head = path[at] and instruction.target or math.huge
    local trips = head <= at and count(code, path, head, at, trip.opcode) / trip.count or 0
    if trips >= 1 then cheapest = math.min(cheapest, count(code, path, head, at, "") / trips) end
  end
  return assert(cheapest < math.huge and cheapest, "the kernel's inner loop was not found")
end

--- Assembles the PTX for sm_90, and returns its `loads` in flight, `spills` in bytes, `registers`, and `instructions`
--- for one trip of the inner loop. `trip` says how to recognize a trip: it has `count` instructions that match
--- `opcode`. With no `trip`, the whole kernel is counted.
function machine_code.measure(ptxas, nvdisasm, ptx, trip)
  local file = scratch.file("kernel.ptx", ptx)
  local assembled = process.run { ptxas, "-v", "-arch", "sm_90", file, "-o", file .. ".cubin" }
  local log = process.succeeded(assembled) .. assembled.stderr
  local code = parse(process.output { nvdisasm, "-c", file .. ".cubin" })
  local path = usual_path(code)
  return {
    loads = loads_in_flight(code, path),
    instructions = instructions_per_trip(code, path, trip),
    spills = tonumber(log:match "(%d+) bytes spill stores"),
    registers = tonumber(log:match "Used (%d+) registers"),
  }
end

return machine_code
