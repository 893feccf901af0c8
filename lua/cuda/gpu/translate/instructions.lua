-- Translates each of Lua's instructions. There is one function per opcode, which translator.lua calls with the
-- translator and the decoded instruction. An opcode that has no meaning on a GPU raises an error that says so.

local ascii = require "cuda.ascii"
local convert = require "cuda.gpu.ops.convert"
local generic_for = require "cuda.gpu.translate.generic_for"
local heap = require "cuda.gpu.translate.heap"
local logic = require "cuda.gpu.ir.logic"
local memory = require "cuda.gpu.ops.memory"
local mixed = require "cuda.gpu.ops.mixed"
local numeric_for = require "cuda.gpu.translate.numeric_for"
local operators = require "cuda.gpu.translate.operators"
local tables = require "cuda.gpu.translate.tables"
local undump = require "cuda.gpu.bytecode.undump"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"
local varargs = require "cuda.gpu.translate.varargs"

local NIL, RANK = values.NIL, values.RANK

---@type table<string, fun(t: cuda.gpu.Translator, ins: cuda.gpu.Instruction)>
local run = { FORPREP = numeric_for.prepare, FORHEAD = numeric_for.enter, FORLOOP = numeric_for.advance }
run.TFORPREP, run.TFORCALL = generic_for.prepare, generic_for.advance

---@param t cuda.gpu.Translator
---@param index integer
---@return cuda.gpu.Value
local function constant(t, index) return values.literal(t.b, t.frame.proto.constants[index]) end

-- Moves and constants.

function run.MOVE(t, ins) t:set(ins.a, t:get(ins.b)) end
function run.LOADI(t, ins) t:set(ins.a, t.b:int(ins.immediate)) end
function run.LOADF(t, ins) t:set(ins.a, t.b:constant("float", ins.immediate + 0.0)) end
function run.LOADK(t, ins) t:set(ins.a, constant(t, ins.bx)) end
function run.LOADFALSE(t, ins) t:set(ins.a, t.b:bool(false)) end
function run.LOADTRUE(t, ins) t:set(ins.a, t.b:bool(true)) end
function run.JMP(t, ins) t:jump(ins.target) end
function run.TFORHEAD() end
run.LOADKX = run.LOADK

function run.LFALSESKIP(t, ins)
  run.LOADFALSE(t, ins)
  t:jump(ins.target)
end

function run.LOADNIL(t, ins)
  for register = ins.a, ins.a + ins.b do
    t:set(register, NIL)
  end
end

-- Upvalues. A closure's field for each is the cell that holds the variable. Its prototype lists, as `outer`, those that
-- belong to its `root`, the enclosing function from outside the kernel. They are constants.

---@param t cuda.gpu.Translator
---@param index integer from 0
---@return cuda.gpu.Value
local function upvalue(t, index)
  local fn, proto = t.frame.fn, t.frame.proto
  if not proto.root then return upvalues.upvalue(t.b, fn, index + 1) end
  if proto.outer[index + 1] then return upvalues.upvalue(t.b, proto.root, proto.outer[index + 1]) end
  return t:read_cell(heap.load(t, fn, index + 1))
end

function run.GETUPVAL(t, ins) t:set(ins.a, upvalue(t, ins.b)) end

function run.SETUPVAL(t, ins)
  local proto = t.frame.proto
  if not proto.root or proto.outer[ins.b + 1] then
    local name = proto.upvalues[ins.b + 1].name or "?"
    t.b:refuse("'%s' lives outside the kernel and cannot be assigned; store the result in a buffer", name)
  end
  t:write_cell(heap.load(t, t.frame.fn, ins.b + 1), t:get(ins.a))
end

function run.CLOSURE(t, ins)
  local parent, cells = t.frame.proto, {}
  local proto = parent.children[ins.bx + 1]
  proto.root, proto.outer = parent.root or t.frame.fn, {}
  for i, source in ipairs(proto.upvalues) do
    if source.in_stack then
      cells[i] = t:slot(source.index)
    else
      proto.outer[i] = not parent.root and source.index + 1 or parent.outer[source.index + 1]
      cells[i] = not proto.outer[i] and heap.load(t, t.frame.fn, source.index + 1) or nil
    end
  end
  local closure = heap.new(t, "closure", t:site(ins), cells)
  closure.proto = proto
  t:set(ins.a, closure)
end

function run.CLOSE(t, ins) t:renew_cells(ins.a) end

-- Indexing.

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@param key cuda.gpu.Value
local function fetch(t, ins, key)
  local owner = t:get(ins.b)
  local value = tables.index(t, owner, key)
  if owner.type == "buffer" and value.place then
    value.frame, value.register = t.frame, ins.a
  end
  t:set(ins.a, value)
end

---`p.x = v` changes the variable, which holds a copy, and `buf[i].x = v` changes the buffer. The bytecode is the same,
---so only the register's name tells them apart. Stripped code gets the second meaning, and cannot read `p` again.
---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@param element cuda.gpu.Value a table that was read from a buffer
---@param key cuda.gpu.Value
---@param value cuda.gpu.Value
local function assign_channel(t, ins, element, key, value)
  local variable = ins.op == "SETTABUP" and t.frame.proto.upvalues[ins.a + 1].name
    or undump.local_name(t.frame.proto, ins.a, ins.pc)
  if not variable and element.frame == t.frame and element.register == ins.a then
    key = tables.channel_key(t, element, key) or convert.integer(t.b, values.number(t.b, key, "a channel's index"))
    if not key.constant then t.b:refuse("a buffer's channel needs a constant index; change a copy, and store it") end
    memory.store_channel(t.b, element.place, key.constant, value)
    return t:set(ins.a, { type = "spent" })
  end
  local changes = t.changes
  if not changes[ins] then
    changes[ins] = { where = t.b.where, variable = variable or "?" }
    changes[#changes + 1] = changes[ins]
  end
  tables.assign(t, element, key, value, changes[ins])
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
local function assign(t, ins, owner, key)
  local value = ins.k and constant(t, ins.c) or t:get(ins.c)
  if owner.place then return assign_channel(t, ins, owner, key, value) end
  tables.assign(t, owner, key, value)
end

function run.GETTABUP(t, ins) t:set(ins.a, tables.index(t, upvalue(t, ins.b), constant(t, ins.c))) end
function run.GETTABLE(t, ins) fetch(t, ins, t:get(ins.c)) end
function run.GETI(t, ins) fetch(t, ins, t.b:int(ins.c)) end
function run.GETFIELD(t, ins) t:set(ins.a, tables.index(t, t:get(ins.b), constant(t, ins.c))) end
function run.SETTABUP(t, ins) assign(t, ins, upvalue(t, ins.a), constant(t, ins.b)) end
function run.SETTABLE(t, ins) assign(t, ins, t:get(ins.a), t:get(ins.b)) end
function run.SETI(t, ins) assign(t, ins, t:get(ins.a), t.b:int(ins.b)) end
function run.SETFIELD(t, ins) assign(t, ins, t:get(ins.a), constant(t, ins.b)) end
function run.NEWTABLE(t, ins) t:set(ins.a, tables.new(t)) end
function run.LEN(t, ins) t:set(ins.a, tables.length(t, t:get(ins.b))) end

---`global name = value` makes sure that the name is new. Its assignment is then refused, unless _ENV is the thread's.
function run.ERRNNIL(t, ins)
  local name = t.frame.proto.constants[ins.bx - 1] or "?"
  t.b:check(unions.find(t.b, t:get(ins.a), "nil"), "raised", ("global '%s' already defined"):format(name))
end

function run.SELF(t, ins)
  local owner = t:get(ins.b)
  if owner.type == "buffer" then t.b:refuse("a buffer has no methods in a kernel; index it, as in buf[y][x]") end
  t:set(ins.a, tables.index(t, owner, ins.k and constant(t, ins.c) or t:get(ins.c)))
  t:set(ins.a + 1, unions.narrow(t.b, owner))
end

function run.SETLIST(t, ins)
  local owner = t:get(ins.a)
  for i, item in ipairs(t:list(ins.a + 1, ins.count)) do
    tables.rawset(t, owner, t.b:int(ins.offset + i), item)
  end
end

-- Arithmetic.

---Lua's compiler rewrites some operations on a constant, such as `x - 1` as `x + -1`. Only numbers allow that.
---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@param name string
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
local function arithmetic(t, ins, name, x, y)
  if RANK[x.type] and RANK[y.type] then return t:set(ins.a, mixed[name](t.b, x, y)) end
  local written = ins.written
  if written then
    x, y = t:get(ins.b), written.immediate and t.b:int(written.immediate) or y
    name, x, y = written.name, written.swapped and y or x, written.swapped and x or y
  end
  t:set(ins.a, operators.arithmetic(t, name, x, y))
end

for name in ("add sub mul mod pow div idiv band bor bxor shl shr"):gmatch("%a+") do
  local opcode = ascii.upper(name)
  run[opcode] = function(t, ins) arithmetic(t, ins, name, t:get(ins.b), t:get(ins.c)) end
  run[opcode .. "K"] = function(t, ins) arithmetic(t, ins, name, t:get(ins.b), constant(t, ins.c)) end
end

function run.ADDI(t, ins) arithmetic(t, ins, "add", t:get(ins.b), t.b:int(ins.immediate)) end
function run.SHRI(t, ins) arithmetic(t, ins, "shr", t:get(ins.b), t.b:int(ins.immediate)) end
function run.SHLI(t, ins) arithmetic(t, ins, "shl", t.b:int(ins.immediate), t:get(ins.b)) end
function run.NOT(t, ins) t:set(ins.a, logic.negate(t.b, values.truth(t.b, t:get(ins.b)))) end

for opcode, name in pairs { UNM = "unm", BNOT = "bnot" } do
  run[opcode] = function(t, ins)
    local x = t:get(ins.b)
    arithmetic(t, ins, name, x, x)
  end
end

-- Tests. Each jumps when its outcome equals the instruction's k.

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@return cuda.gpu.Value
local function immediate(t, ins)
  local as_written = ins.is_float and not RANK[t:get(ins.a).type]
  return as_written and t.b:constant("float", ins.immediate + 0.0) or t.b:int(ins.immediate)
end

local equal, order = operators.equal, operators.order

function run.EQ(t, ins) t:branch(equal(t, t:get(ins.a), t:get(ins.b)), ins.k, ins.target) end
function run.EQK(t, ins) t:branch(equal(t, t:get(ins.a), constant(t, ins.b)), ins.k, ins.target) end
function run.EQI(t, ins) t:branch(equal(t, t:get(ins.a), immediate(t, ins)), ins.k, ins.target) end
function run.LT(t, ins) t:branch(order(t, "lt", t:get(ins.a), t:get(ins.b)), ins.k, ins.target) end
function run.LE(t, ins) t:branch(order(t, "le", t:get(ins.a), t:get(ins.b)), ins.k, ins.target) end
function run.LTI(t, ins) t:branch(order(t, "lt", t:get(ins.a), immediate(t, ins)), ins.k, ins.target) end
function run.LEI(t, ins) t:branch(order(t, "le", t:get(ins.a), immediate(t, ins)), ins.k, ins.target) end
function run.GTI(t, ins) t:branch(order(t, "lt", immediate(t, ins), t:get(ins.a)), ins.k, ins.target) end
function run.GEI(t, ins) t:branch(order(t, "le", immediate(t, ins), t:get(ins.a)), ins.k, ins.target) end
function run.TEST(t, ins) t:branch(values.truth(t.b, t:get(ins.a)), ins.k, ins.target) end

function run.TESTSET(t, ins)
  local value = t:get(ins.b)
  local carried = value.type == "bool" and t.b:bool(ins.k) or value
  t:branch(values.truth(t.b, value), ins.k, ins.target, ins.a, carried)
end

-- Calls.

function run.CALL(t, ins) t:spread(t:call(t:get(ins.a), t:list(ins.a + 1, ins.count)), ins.a, ins.results) end
function run.RETURN(t, ins) t:return_values(t:list(ins.a, ins.count)) end
function run.RETURN0(t) t:return_values {} end
function run.RETURN1(t, ins) t:return_values { t:get(ins.a) } end
run.VARARG, run.VARARGPREP, run.GETVARG = varargs.spread, varargs.make_table, varargs.index
run.TAILCALL = run.CALL -- a RETURN of all its results follows

-- What has no meaning on a GPU.

for op, reason in pairs {
  CONCAT = "strings cannot be joined in a kernel; give print several arguments, or format the numbers after the launch",
  TBC = "<close> variables do not exist in a kernel; use a plain local",
} do
  run[op] = function(t) t.b:refuse("%s", reason) end
end

return run
