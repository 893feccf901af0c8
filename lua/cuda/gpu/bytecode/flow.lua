-- Stage 2: decodes a prototype's instructions, resolves its jumps and finds its loops.
--
-- The result is called the function's flow. A `pc` is a position in the original bytecode, whereas a jump's `target`
-- and a loop's bounds are indices into the decoded list, which omits some instructions and adds others. A loop's head
-- is the target of its backward jumps. For each loop we record the registers that it assigns, since those are the ones
-- that may need a phi in stage 3. Any two loops are either nested or disjoint.

---@class cuda.gpu.Instruction: cuda.gpu.Position
---@field op string Lua's name for the opcode, or FORHEAD or TFORHEAD: the top of a numeric or a generic `for`
---@field pc integer its place in the bytecode
---@field a integer
---@field b integer
---@field c integer
---@field k boolean
---@field bx integer
---@field immediate integer a signed operand
---@field is_float boolean? whether a test's immediate was written as a float
---@field written {name: string, swapped: boolean, immediate: integer?}? the source of an operation on a constant
---@field is_tested boolean? whether the next instruction tests if what a GETTABLE gives is nil or false
---@field count integer? how many values it takes; none for all that the last call left
---@field results integer? how many it gives; none for all
---@field offset integer how many items of the table come before those of a SETLIST
---@field loop cuda.gpu.LoopRegisters
---@field target integer where it may jump, as an index into the decoded code

---The registers of a numeric `for`, or of a generic one. `variable` is the first that the body sees.
---@alias cuda.gpu.LoopRegisters table<string, integer> counter, limit and step; or iterator, state, control and closing

---@class cuda.gpu.Loop
---@field head integer
---@field last integer
---@field writes table<integer, true> the registers that it assigns
---@field is_straight boolean whether it is a numeric `for` whose body has no jump, call or store
---@field closes integer the lowest register whose upvalue it closes

---@class cuda.gpu.Flow
---@field code cuda.gpu.Instruction[]
---@field loops table<integer, cuda.gpu.Loop> by head; any two are nested or apart
---@field captured table<integer, true> registers that an inner function uses
---@field registers integer how many the function needs

---@param text string
---@return table<string, integer> each word's place, from 0
local function words(text)
  local places, count = {}, 0
  for word in text:gmatch("%S+") do
    places[word], count = count, count + 1
  end
  return places
end

local IGNORED = words "MMBIN MMBINI MMBINK EXTRAARG TFORLOOP"
local TESTS = words "EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET"
local CALLS = words "CALL TAILCALL"
local FOR_ROLES = { "counter", "limit", "step" }
local SIGNED_B, SIGNED_C = words "EQI LTI LEI GTI GEI", words "ADDI SHRI SHLI"
local EVENTS = table.move(
  { "add", "sub", "mul", "mod", "pow", "div", "idiv", "band", "bor", "bxor", "shl", "shr" },
  1,
  12,
  6,
  {}
)
local HEADS = { FORPREP = "FORHEAD", TFORPREP = "TFORHEAD" }
local KEEPS_A = words [[
  SETUPVAL SETTABUP SETTABLE SETI SETFIELD SETLIST CLOSE JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST RETURN RETURN0
  RETURN1 ERRNNIL VARARGPREP]]

---@return any never
local function malformed() error("cannot read the function's bytecode: an instruction is malformed", 0) end

---@param proto cuda.gpu.Prototype
---@param pc integer
---@return integer
local function jump_target(proto, pc)
  local word = proto.code[pc]
  if not word or proto.version.opcodes[word & 0x7f] ~= "JMP" then malformed() end
  return pc + 1 + (word >> 7) - 0xffffff
end

---A count of 0 in an instruction means "as many as there are", and any other is one too high.
---@param count integer
---@return integer?
local function fixed(count) return count > 0 and count - 1 or nil end

---A generic `for` is decoded so that both TFORPREP and TFORCALL call the iterator. The first leaves the loop if it
---gives nil, and the second repeats the loop unless it does. Lua 5.5 swaps the control and the closing value, and
---then uses the control as the variable. A kernel has no closing value to keep, so nothing is swapped here.
---@param ins cuda.gpu.Instruction
---@param proto cuda.gpu.Prototype
local function decode_generic_for(ins, proto)
  local code, variable = proto.code, ins.a + proto.version.for_in_variable
  local a, call = ins.a, ins.op == "TFORCALL" and ins.pc or ins.pc + 1 + (code[ins.pc] >> 15)
  ins.loop = { iterator = a, state = a + 1, control = a + 2, closing = a + 3, variable = variable }
  ins.results = (code[call] or malformed()) >> 24
  ins.target = call + 2 - (ins.op == "TFORCALL" and (code[call + 1] or malformed()) >> 15 or 0)
end

---@param proto cuda.gpu.Prototype
---@param pc integer
---@param op string
---@return cuda.gpu.Instruction
local function decode(proto, pc, op)
  local word = proto.code[pc]
  local ins = {
    op = op,
    pc = pc,
    a = word >> 7 & 0xff,
    b = word >> 16 & 0xff,
    c = word >> 24,
    k = word & 0x8000 ~= 0,
    file = proto.file,
    line = proto.lines[pc] or proto.line,
  }
  if op == "JMP" then
    ins.target = jump_target(proto, pc)
  elseif TESTS[op] then
    ins.target = jump_target(proto, pc + 1)
  elseif op == "LFALSESKIP" then
    ins.target = pc + 2
  elseif op == "FORPREP" or op == "FORLOOP" then
    ins.target = op == "FORPREP" and pc + 2 + (word >> 15) or pc + 1 - (word >> 15)
    local a, variable = ins.a, ins.a + proto.version.for_variable
    ins.loop = { counter = a, limit = a + 1, step = a + 2, variable = variable }
  elseif op == "TFORPREP" or op == "TFORCALL" then
    decode_generic_for(ins, proto)
  elseif op == "LOADKX" then
    ins.bx = (proto.code[pc + 1] or malformed()) >> 7
  elseif op == "LOADK" or op == "CLOSURE" or op == "ERRNNIL" then
    ins.bx = word >> 15
  elseif op == "LOADI" or op == "LOADF" then
    ins.immediate = (word >> 15) - 0xffff
  elseif op == "CALL" or op == "TAILCALL" or op == "RETURN" or op == "VARARG" then
    ins.count, ins.results = fixed(ins.b), op ~= "TAILCALL" and fixed(ins.c) or nil
  elseif op == "SETLIST" then
    local bits = proto.version.list_count_bits
    local count, extra = ins.b & (1 << bits) - 1, ins.k and (proto.code[pc + 1] or malformed()) >> 7 or 0
    ins.count, ins.offset = count > 0 and count or nil, word >> 16 + bits | extra << 16 - bits
  elseif op == "SELF" then
    ins.k = ins.k or proto.version.method_is_constant
  end
  if SIGNED_B[op] or SIGNED_C[op] then
    ins.immediate, ins.is_float = (SIGNED_B[op] and ins.b or ins.c) - 0x7f, SIGNED_B[op] and ins.c ~= 0
  end
  return ins
end

---@param proto cuda.gpu.Prototype
---@param ins cuda.gpu.Instruction
---@return integer? register the one that it compares with nil, or takes as a condition
local function tested_register(proto, ins)
  if ins.op == "TEST" or ins.op == "EQK" and proto.constants[ins.b] == nil then return ins.a end
  return (ins.op == "TESTSET" or ins.op == "NOT") and ins.b or nil
end

---Each test is merged with the jump that follows it. A `for` gets an extra instruction at its top, because it
---would otherwise share its head with a loop at the very start of its body.
---@param proto cuda.gpu.Prototype
---@return cuda.gpu.Instruction[]
local function decode_all(proto)
  local code, index_of, pc = {}, {}, 1
  while proto.code[pc] do
    local op = proto.version.opcodes[proto.code[pc] & 0x7f] or malformed()
    index_of[pc] = #code + 1
    local is_ignored = IGNORED[op] or op == "VARARGPREP" and not proto.vararg_table
    if not is_ignored then code[#code + 1] = decode(proto, pc, op) end
    if op == "MMBINI" or op == "MMBINK" then
      local fallback = decode(proto, pc, op)
      local name, immediate = EVENTS[fallback.c] or malformed(), op == "MMBINI" and fallback.b - 0x7f or nil
      local operation = code[#code] or malformed()
      operation.written = { name = name, swapped = fallback.k, immediate = immediate }
    elseif HEADS[op] then
      local head = decode(proto, pc, HEADS[op])
      head.loop, code[#code + 1] = code[#code].loop, head
    end
    pc = pc + (TESTS[op] and 2 or 1)
  end
  for index, ins in ipairs(code) do
    if ins.op == "GETTABLE" then ins.is_tested = tested_register(proto, code[index + 1] or ins) == ins.a end
    if ins.target then
      ins.target = (index_of[ins.target] or malformed()) - ((ins.op == "FORLOOP" or ins.op == "TFORCALL") and 1 or 0)
    end
  end
  return code
end

---@param ins cuda.gpu.Instruction
---@return integer first
---@return integer count of the registers that it assigns
local function assigned(ins)
  local op = ins.op
  if op == "LOADNIL" then
    return ins.a, ins.b + 1
  elseif op == "CALL" or op == "VARARG" then
    return ins.a, ins.results or 0
  elseif op == "FORLOOP" then
    return ins.loop.counter, 1
  elseif op == "FORPREP" then
    return ins.a, ins.loop.variable - ins.a + 1
  elseif op == "TFORPREP" or op == "TFORCALL" then
    return ins.loop.control, ins.loop.variable - ins.loop.control + ins.results
  end
  return ins.a, (KEEPS_A[op] or op == "FORHEAD" or op == "TFORHEAD") and 0 or 1
end

---@param loop cuda.gpu.Loop
---@param ins cuda.gpu.Instruction
local function note_changes(loop, ins)
  local first, count = assigned(ins)
  for register = first, first + count - 1 do
    loop.writes[register] = true
  end
  if ins.op ~= "FORLOOP" and (ins.target or KEEPS_A[ins.op] or CALLS[ins.op]) then loop.is_straight = false end
  if ins.op == "CLOSE" then loop.closes = math.min(loop.closes, ins.a) end
end

---@param outer cuda.gpu.Loop
---@param inner cuda.gpu.Loop
local function inherit_changes(outer, inner)
  for register in pairs(inner.writes) do
    outer.writes[register] = true
  end
  outer.closes = math.min(outer.closes, inner.closes)
end

---A loop runs from the target of a backward jump to the last such jump. It is extended to cover any loop that starts
---inside it, so that loops always nest.
---@param code cuda.gpu.Instruction[]
---@return table<integer, cuda.gpu.Loop>
local function find_loops(code)
  local loops, open = {}, {}
  for index, ins in ipairs(code) do
    local head = ins.target
    if head and head <= index then
      loops[head] = { head = head, last = index, writes = {}, closes = math.maxinteger }
      loops[head].is_straight = ins.op == "FORLOOP"
    end
  end
  for index, ins in ipairs(code) do
    open[#open + 1] = loops[index]
    local loop = open[#open]
    if loop then note_changes(loop, ins) end
    while loop and loop.last <= index do
      local inner = table.remove(open)
      inner.last, loop = index, open[#open]
      if loop then inherit_changes(loop, inner) end
    end
  end
  assert(#open == 0, "every loop must end inside its function")
  return loops
end

---Gives a numeric `for` registers after the function's own, where those of the bytecode will not do. Lua 5.5 puts the
---variable where the step was given. And a register that a closure uses anywhere in the function would hide the range.
---@param code cuda.gpu.Instruction[]
---@param registers integer
---@param captured table<integer, true>
---@return integer registers with those that were added
local function place_loops(code, registers, captured)
  local added = {}
  for _, ins in ipairs(code) do
    for _, role in ipairs((ins.op == "FORPREP" or ins.op == "FORLOOP") and FOR_ROLES or {}) do
      local register, key = ins.loop[role], role .. ins.a
      if captured[register] or register == ins.loop.variable then
        if not added[key] then
          added[key], registers = registers, registers + 1
        end
        ins.loop[role] = added[key]
      end
    end
  end
  return registers
end

---@param proto cuda.gpu.Prototype
---@return cuda.gpu.Flow
local function flow(proto)
  if proto.flow then return proto.flow end
  local code, captured = decode_all(proto), {}
  for _, child in ipairs(proto.children) do
    for _, upvalue in ipairs(child.upvalues) do
      if upvalue.in_stack then captured[upvalue.index] = true end
    end
  end
  local registers = place_loops(code, proto.registers, captured)
  local result = { code = code, loops = find_loops(code), captured = captured, registers = registers }
  proto.flow = result
  return result
end

return flow
