-- Stage 3: builds the intermediate code by interpreting a function's bytecode symbolically.
--
-- Lua's registers hold values of the intermediate code instead of numbers. Calls are inlined, each in a frame on one
-- stack. A slot is a position on that stack, and the state is the table of all slots' values. The slot of a register
-- that closures use holds a cell (heap.lua), and the cell holds the value. An edge is a path of control that has
-- reached some point: its last block, together with its state and its memory.
--
-- The walk visits the instructions in order. A forward jump stores its edge in `waiting`, and phi.lua joins the edges
-- when the walk reaches their target. What a loop carries is guessed (loops.lua), and a wrong guess repeats the whole
-- translation. Each repetition is a pass. A site is a table that keeps the guesses of one call or loop between passes.

local builder = require "cuda.gpu.ir.builder"
local calls = require "cuda.gpu.translate.calls"
local core = require "cuda.core"
local generic_for = require "cuda.gpu.translate.generic_for"
local heap = require "cuda.gpu.translate.heap"
local instructions = require "cuda.gpu.translate.instructions"
local integers = require "cuda.gpu.ops.integers"
local limits = require "cuda.gpu.ir.limits"
local loops = require "cuda.gpu.translate.loops"
local numeric_for = require "cuda.gpu.translate.numeric_for"
local phi = require "cuda.gpu.translate.phi"
local refuse = require "cuda.gpu.ir.refuse"
local tables = require "cuda.gpu.translate.tables"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"

local NIL = values.NIL

---A `for` with a known number of iterations is unrolled if it is within these limits. The second counts its
---instructions over all its iterations and those of the unrolled loops around it. Unrolling keeps the ranges of sums
---small, and makes the counter a constant key.
local UNROLLED_TRIPS, UNROLLED_SIZE = 16, 600

local CONTENT = {} -- a cell's only key

---@class cuda.gpu.Translator
---@field b cuda.gpu.Builder
---@field job cuda.gpu.Job
---@field frame cuda.gpu.Frame
---@field state any the values by slot; nil where no path leads
---@field memory cuda.gpu.Memory
---@field time integer
---@field open cuda.gpu.List the latest list of values of no fixed length
---@field open_register integer where it starts
---@field library_call cuda.gpu.Position? where the user called the library function that is being inlined
---@field library_block cuda.gpu.Block? the block in which that call began
---@field in_registers table<table, true> the sites of the tables that this pass has made without local memory
---@field pass integer
---@field steps integer
---@field copies number how many times the loops being unrolled repeat this code
---@field carried cuda.gpu.Carried[]
---@field closing boolean? whether a back edge is being compared with a guess
---@field unsettled boolean? whether this pass has relied on something that turned out to be wrong
---@field unsettled_at cuda.gpu.Position? where that was
---@field table_reads integer how many fields of tables it has read
---@field problem any the first error of this pass
---@field arrays table<table, table> shared arrays by call site
---@field changes table<integer|cuda.gpu.Instruction, cuda.gpu.Change> in order, and by instruction
local Translator = { call = calls.call }
Translator.__index = Translator

---@return integer
function Translator:tick()
  self.time = self.time + 1
  return self.time
end

---What is remembered between passes about one instruction of this call.
---@param key any
---@return table
function Translator:site(key)
  local site = self.frame.site
  site[key] = site[key] or {}
  return site[key]
end

---@param register integer
---@return cuda.gpu.Value
function Translator:slot(register) return phi.force(self, self.state[self.frame.base + register]) end

---@param cell cuda.gpu.Value
---@return cuda.gpu.Value
function Translator:read_cell(cell) return unions.narrow(self.b, heap.load(self, cell, CONTENT)) end

---@param cell cuda.gpu.Value
---@param value cuda.gpu.Value
function Translator:write_cell(cell, value) heap.store(self, cell, CONTENT, value) end

---Gives new cells to the registers from `first` up, and so leaves the old ones to the closures that use them.
---@param first integer
function Translator:renew_cells(first)
  local frame = self.frame
  for register = first, next(frame.flow.captured) and frame.proto.registers - 1 or -1 do
    if frame.flow.captured[register] then
      self.state[frame.base + register] = heap.new(self, "cell", self:site(register), {})
    end
  end
end

---@param register integer
---@return cuda.gpu.Value
function Translator:get(register)
  local value = self.state[self.frame.base + register]
  if value and value.id then return value end
  if not value or value.type == "lazy" then value = phi.force(self, value) end
  local type = value.type
  return type == "cell" and self:read_cell(value) or type == "union" and unions.new(self.b, value) or value
end

---@param register integer
---@param value cuda.gpu.Value
function Translator:set(register, value)
  if not self.state then return end
  if self.frame.flow.captured[register] then return self:write_cell(self:slot(register), value) end
  self.state[self.frame.base + register] = value
end

---@param register integer
---@param count integer? none for all up to the end of what the last call left
---@return cuda.gpu.List
function Translator:list(register, count)
  local list = {}
  for i = 1, count or self.open_register - register do
    list[i] = self:get(register + i - 1)
  end
  if count then return list end
  list.uneven = self.open.uneven
  return table.move(self.open, 1, #self.open, #list + 1, list)
end

---@param list cuda.gpu.List
---@param register integer
---@param count integer? none to leave them all for the next instruction
function Translator:spread(list, register, count)
  for i = 1, count or 0 do
    self:set(register + i - 1, list[i] or NIL)
  end
  self.open, self.open_register = list, register
end

---@param state cuda.gpu.Value[]
---@return cuda.gpu.Value[]
function Translator:copy(state) return { table.unpack(state, 1, self.frame.top) } end

---Ends the current path.
---@param results cuda.gpu.List?
---@return cuda.gpu.Edge
function Translator:leave(results)
  local edge = { block = self.b.block, state = self.state, memory = self.memory, results = results }
  self.state = nil
  return edge
end

---Ends the current path after a check that cannot pass.
function Translator:end_in_failure()
  self.b.has_dead_end = true
  self:leave()
end

---@param target integer
function Translator:jump(target)
  local frame = self.frame
  if frame.headers[target] then
    loops.repeat_from(frame.headers[target], self:leave())
  else
    frame.waiting[target] = frame.waiting[target] or {}
    table.insert(frame.waiting[target], self:leave())
  end
end

---Ends the block with a test, and goes on where `condition` equals `wanted`.
---@param t cuda.gpu.Translator
---@param condition cuda.gpu.Value
---@param wanted boolean
---@return fun() resume goes on where it does not
local function divide(t, condition, wanted)
  local b, state, memory = t.b, t.state, t.memory
  local from, rest = b.block, builder.block(b.block)
  b.block, t.state = builder.block(from), t:copy(state)
  from.condition, from.next, from.otherwise = condition, wanted and b.block or rest, wanted and rest or b.block
  integers.learn(b, condition, wanted)
  return function()
    b:enter(rest)
    t.state, t.memory = state, memory
    integers.learn(b, condition, not wanted)
  end
end

---Jumps if `condition` equals `wanted`, first putting `value` in `register` if one is given.
---@param condition cuda.gpu.Value
---@param wanted boolean
---@param target integer
---@param register integer?
---@param value cuda.gpu.Value?
function Translator:branch(condition, wanted, target, register, value)
  local lo, hi = self.b:range(condition)
  if not self.state or lo == hi and (lo == 1) ~= wanted then return end
  local resume = lo ~= hi and divide(self, condition, wanted)
  if register and value then self:set(register, unions.narrow(self.b, value)) end
  self:jump(target)
  if resume then resume() end
end

---Runs `action` on a path of its own for each case, and joins the paths.
---@param cases cuda.gpu.Case[] the last guard is not tested
---@param action fun(value: any): cuda.gpu.List
---@return cuda.gpu.List
function Translator:split(cases, action)
  if not cases[2] or not self.state then return action(cases[1].value) end
  local b, edges = self.b, {}
  for i, case in ipairs(cases) do
    local lo, hi = b:range(case.guard)
    local resume = cases[i + 1] and lo ~= hi and divide(self, case.guard, true)
    if resume or hi == 1 or not cases[i + 1] then
      b:enter(b.block)
      b:assume(case.guard, 1, 1)
      local results = self:attempt(function() return action(case.value) end)
      edges[#edges + 1] = self.state and self:leave(results)
      if not resume then break end
      resume()
    end
  end
  return phi.join_results(self, edges)
end

---Runs `action` for each kind that a value may have.
---@param value cuda.gpu.Value
---@param action fun(value: cuda.gpu.Value): cuda.gpu.Value?
---@return cuda.gpu.Value
function Translator:each(value, action)
  if value.type ~= "union" then return action(value) or NIL end
  return self:split(value, function(case) return { action(case) } end)[1] or NIL
end

---@param condition cuda.gpu.Value
---@param this fun(): cuda.gpu.Value? runs if the condition holds
---@param that fun(): cuda.gpu.Value? runs otherwise
---@return cuda.gpu.Value
function Translator:either(condition, this, that)
  if condition.constant ~= nil then return (condition.constant and this or that)() or NIL end
  local cases = { { guard = condition, value = this }, { guard = self.b:bool(true), value = that } }
  return self:split(cases, function(action) return { action() } end)[1] or NIL
end

---Runs `action`. While guesses are in use, an error may be only the result of a wrong one, such as that a variable is
---always nil. So it just ends this path, and is raised after the pass if all the guesses have held.
---@param action fun(t: cuda.gpu.Translator, x: any, y: any, z: any): any
---@param x any?
---@param y any?
---@param z any?
---@return any
function Translator:attempt(action, x, y, z)
  if not self.carried[1] and not self.unsettled then return action(self, x, y, z) end
  local b = self.b
  local frame, copies, library_call, checked = self.frame, self.copies, self.library_call, b.checked
  local ok, result = pcall(action, self, x, y, z)
  if ok then return result end
  self.problem, self.state = self.problem or result, nil
  self.frame, self.copies, self.library_call, b.checked = frame, copies, library_call, checked
end

---@param results cuda.gpu.List
function Translator:return_values(results)
  local frame = self.frame
  if results[1] and frame.depth == 1 and not self.job.routine then
    self.b:refuse("a kernel cannot return a value; store it in a buffer")
  end
  frame.returns[#frame.returns + 1] = self:leave(results)
end

---Inlines the body of a library function. It is read through a guard that no launch checks, since it never changes.
---@param body function
---@param arguments cuda.gpu.Value[]
---@return cuda.gpu.Value ...
function Translator:call_library(body, arguments)
  local job, outer = self.job, self.library_call
  job.library = job.library or upvalues.subject(core.upvalue_guard(body))
  for i, argument in ipairs(arguments) do
    arguments[i] = tables.box(self, argument)
  end
  self.library_call, self.library_block = self.b.where, self.b.block
  local results = self:call(upvalues.given(job.library, nil, body), arguments)
  self.library_call = outer
  return table.unpack(results)
end

---Joins the edges that wait at an instruction with the path that falls through to it.
---@param t cuda.gpu.Translator
---@param index integer
local function gather(t, index)
  local edges = t.frame.waiting[index]
  if edges then
    t.frame.waiting[index] = nil
    edges[#edges + 1] = t.state and t:leave()
    phi.join(t, edges, t.frame.top)
  end
end

---A `goto` may lead into the middle of a loop. Such paths get a copy of the rest of the body, after which the loop has
---only its head for an entrance.
---@param t cuda.gpu.Translator
---@param loop cuda.gpu.Loop
local function walk_side_entries(t, loop)
  for index = loop.head + 1, loop.last do
    if t.frame.waiting[index] then
      if t.state then t:jump(loop.head) end
      return t:walk(loop.head + 1, loop.last)
    end
  end
end

---@param frame cuda.gpu.Frame
---@param loop cuda.gpu.Loop
---@return table<integer, true|integer[]>
local function assigned_slots(frame, loop)
  local slots, captured = {}, frame.flow.captured
  for register in pairs(loop.writes) do
    slots[frame.base + register] = not captured[register] or nil
  end
  for register in pairs(captured) do
    slots[frame.base + register] = register >= loop.closes or nil
  end
  return slots
end

---Whether the first trip of an unrolled loop has shown that an outer loop's guess is too narrow, as `sum = 0.0` is for
---f32 data, and the other trips can change no type. They need not be translated then, since the pass will be repeated.
---@param t cuda.gpu.Translator
---@param loop cuda.gpu.Loop a straight one, which has read no table
---@param before cuda.gpu.Value[] the state before that trip
---@return boolean
local function has_only_widened_sums(t, loop, before)
  local frame, type, has_widened = t.frame, nil, false
  local edges = frame.waiting[loop.head] or {}
  for register in pairs(edges[1] and loop.writes or {}) do
    if register < frame.flow.code[loop.head].a then
      local old, new = before[frame.base + register], edges[1].state[frame.base + register]
      type = type or new.type
      if not new.form or new.type ~= type or type ~= "f32" and type ~= "f64" then return false end
      has_widened = has_widened or old and old.value and old.fork.guesses and old.value.type ~= type
    end
  end
  return has_widened or false
end

---@param t cuda.gpu.Translator
---@param loop cuda.gpu.Loop
local function walk_loop(t, loop)
  local frame, copies = t.frame, t.copies
  local head = frame.flow.code[loop.head]
  walk_side_entries(t, loop)
  gather(t, loop.head)
  local range, trips
  if t.state and head.op == "FORHEAD" then
    range, trips = numeric_for.bounds(t, head)
  elseif t.state and head.op == "TFORHEAD" then
    trips = generic_for.trips(t, head)
  end
  if not t.state then return end
  if trips and trips <= UNROLLED_TRIPS and trips * copies * (loop.last - loop.head) <= UNROLLED_SIZE then
    t.copies = copies * trips
    local before = t.pass == 1 and t.carried[1] and loop.is_straight and t:copy(t.state)
    local table_reads = t.table_reads
    for trip = 1, trips do
      t:walk(loop.head, loop.last, loop)
      if t.state then t:jump(loop.last + 1) end
      if trip == 1 and before and t.table_reads == table_reads and has_only_widened_sums(t, loop, before) then
        t.unsettled = true
        gather(t, loop.head)
        t:jump(loop.last + 1)
        break
      end
    end
    t.copies, range = copies, nil
    gather(t, loop.head) -- the body of an ipairs loop may have made the table longer
    if not t.state then return end
  end
  local slots = assigned_slots(frame, loop)
  if range then slots[frame.base + head.loop.counter] = range end
  frame.headers[loop.head] = loops.open(t, slots, t:site(loop))
  t.b.block.counted = range and range[2] < math.maxinteger
  t:walk(loop.head, loop.last, loop)
  frame.headers[loop.head] = nil
  t.b.has_dead_end = t.b.has_dead_end or not (t.state or frame.waiting[loop.last + 1])
end

---@param first integer
---@param last integer
---@param current cuda.gpu.Loop? the loop whose body this is
function Translator:walk(first, last, current)
  local frame, index = self.frame, first
  local code, heads, waiting, b = frame.flow.code, frame.flow.loops, frame.waiting, self.b
  local visible = frame.origin ~= self.job.internal
  while index <= last do
    local loop = heads[index]
    if loop and loop ~= current then
      walk_loop(self, loop)
      index = loop.last
    elseif self.state or waiting[index] then
      local ins = code[index]
      if waiting[index] then gather(self, index) end
      frame.ins, b.where, self.steps = ins, self.library_call or visible and ins or self.job.where, self.steps + 1
      if self.steps > limits.steps then
        b:refuse("the kernel has more than %d instructions once its calls are inlined; split it", limits.steps)
      end
      self:attempt(instructions[ins.op], ins)
    end
    index = index + 1
  end
end

---What to translate.
---@class cuda.gpu.Job
---@field fn cuda.gpu.Value
---@field arguments fun(b: cuda.gpu.Builder): cuda.gpu.Value[]
---@field where cuda.gpu.Position where the user's function is defined
---@field internal cuda.UpvalueGuard? the guard of our own functions, whose lines mean nothing to the user
---@field checked boolean
---@field wide boolean? whether the launch has more than `limits.narrow` threads across
---@field routine boolean? a routine of the math library, which returns a value
---@field [string] any what the passes keep for each other

---In Lua, `p.x = v` would change the buffer that `p` came from. Here it cannot.
---@param t cuda.gpu.Translator
local function refuse_lost_changes(t)
  for _, change in ipairs(t.changes) do
    if not change.seen then
      local advice = "store or return it afterwards, or assign the buffer's channel, as in buf[i].x = v"
      refuse(change.where, "'%s' is a copy of an element, and this change to it is lost; %s", change.variable, advice)
    end
  end
end

---@param t cuda.gpu.Translator
local function run_pass(t)
  local job, b = t.job, t.b
  local arguments = job.arguments(b)
  for i, argument in ipairs(arguments) do
    arguments[i] = tables.box(t, argument, t:site(i))
  end
  local returns = calls.inline(t, job.fn, arguments)
  b.result = job.routine and phi.join_results(t, returns)[1] or nil
  b.result = b.result and b.result.float or b.result
end

---Each guess can be widened only a few times, but a pass may widen just one.
local MAX_PASSES = 64

---@param job cuda.gpu.Job
---@return cuda.gpu.Builder
return function(job)
  local launch = { depth = 0, top = 0, site = {}, ins = {} } ---@type any stands in for a caller
  local where = job.where
  job.keys = {}
  for pass = 1, MAX_PASSES do
    local b = builder.new(job.where, job.checked, job.routine or false)
    local t =
      setmetatable({ b = b, job = job, frame = launch, pass = pass, steps = 0, copies = 1, time = 0 }, Translator)
    t.state, t.memory, t.carried, t.arrays, t.changes = {}, { time = 0 }, {}, {}, {}
    t.in_registers, t.table_reads = {}, 0
    local ok, problem = pcall(run_pass, t)
    if ok then loops.close(t) end
    if not t.unsettled then
      if t.problem or not ok then error(t.problem or problem, 0) end
      refuse_lost_changes(t)
      return b
    end
    where = t.unsettled_at or where
  end
  return refuse(
    where,
    "the types that this loop carries cannot be inferred; start each variable with a value of its type, as in 0.0"
  )
end
