-- A thread's own memory: its tables, its closures and the variables that closures share. All of it becomes registers.
--
-- An object is made by `heap.new`, and is known by a reference. A reference either names the place that made the object
-- or, like a phi, is a choice among other references at a fork. The memory at a point of the kernel is the history that
-- leads there: a chain of stores, which divides at forks. A load walks back along that history until it finds the store
-- that decides its value. At a fork it asks again on each edge, about the reference that was chosen there, and merges
-- the answers. No load or store is left at run time.
--
-- Whether two references are to one object is found out in the same way, and is a boolean like any other. It is nearly
-- always a constant. If it is not, a load that passes a store through the other reference selects between two values.
-- Objects, stores and forks have times, which tell which of two came first on any path that has both.

local loops = require "cuda.gpu.translate.loops"
local phi = require "cuda.gpu.translate.phi"
local values = require "cuda.gpu.ir.values"

---The latest event in a history: a store, a fork, or the start of the thread.
---@class cuda.gpu.Memory
---@field time integer
---@field previous cuda.gpu.Memory? the rest of the history, before a store
---@field reference cuda.gpu.Value?
---@field key any
---@field value cuda.gpu.Value?
---@field change cuda.gpu.Change?

---An assignment to a copy of an element, which is a mistake unless the copy is read afterwards.
---@class cuda.gpu.Change
---@field where cuda.gpu.Position
---@field variable string
---@field seen boolean?

local heap = {}

---How many references deep a loop may reach into what it carries. Only a linked list goes further.
local MAX_LINKS = 24

---@param t cuda.gpu.Translator
---@param type "own"|"closure"|"cell" a table, a function, or a variable that closures share
---@param site table
---@param fields table<any, cuda.gpu.Value>
---@return cuda.gpu.Value reference
function heap.new(t, type, site, fields)
  return { type = type, site = site, fields = fields, time = t:tick(), block = t.b.block }
end

---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param key any
---@param value cuda.gpu.Value
---@param change cuda.gpu.Change?
function heap.store(t, reference, key, value, change)
  if reference.block == t.b.block and reference.time > t.memory.time and not change then
    reference.fields[key] = value -- nothing can have seen the object without it
  else
    t.memory =
      { previous = t.memory, time = t:tick(), reference = reference, key = key, value = value, change = change }
  end
end

---@param owner table
---@param key any
---@return table
local function entry_of(owner, key)
  owner[key] = owner[key] or {}
  return owner[key]
end

---@param reference cuda.gpu.Value
---@param fork cuda.gpu.Fork
---@param index integer
---@return cuda.gpu.Value|false what the reference is on one of the fork's edges
local function on_edge(reference, fork, index)
  if reference.fork ~= fork then return reference end
  return reference[index] or false
end

---Merges the answers to a question on each edge of a fork.
---@param t cuda.gpu.Translator
---@param fork cuda.gpu.Fork
---@param ask fun(index: integer, edge: cuda.gpu.Edge): cuda.gpu.Value|false
---@return cuda.gpu.Value|false
local function ask_edges(t, fork, ask)
  local incoming = {}
  for index, edge in ipairs(fork.edges) do
    incoming[index] = phi.at(t.b, edge, ask, index, edge)
  end
  return phi.merge(t, fork, incoming)
end

---Whether two references are to the same object.
---@param t cuda.gpu.Translator
---@param this cuda.gpu.Value|false
---@param that cuda.gpu.Value|false
---@return cuda.gpu.Value
function heap.same(t, this, that)
  if not this or not that then return t.b:bool(false) end
  if this == that or this.type ~= that.type then return t.b:bool(this == that) end
  local x, y = this.time < that.time and that or this, this.time < that.time and this or that
  local fork = x.fork
  if not fork then
    return t.b:bool(false) -- the object was made after `y` had its value
  elseif fork.condition then
    if not (x[1] and x[2]) then return heap.same(t, x[1] or x[2], y) end
    return phi.choose(t, fork.condition, heap.same(t, x[1], y), heap.same(t, x[2], y)) --[[@as cuda.gpu.Value]]
  end
  local known = entry_of(fork, x)
  if not known[y] then
    local function ask(index) return heap.same(t, x[index] or false, on_edge(y, fork, index)) end
    if fork.guesses then
      local guess = loops.guess(entry_of(fork.guesses, x.site), y.site)
      known[y] = loops.carry(t, fork, guess, phi.at(t.b, fork.edges[1], ask, 1), ask)
    else
      known[y] = ask_edges(t, fork, ask)
    end
  end
  return known[y]
end

local load

---@param t cuda.gpu.Translator
---@param header cuda.gpu.Fork
---@param reference cuda.gpu.Value
---@param key any
---@param ask fun(index: integer, edge: cuda.gpu.Edge): cuda.gpu.Value|false
---@return cuda.gpu.Value|false
local function load_at_header(t, header, reference, key, ask)
  local guess = loops.guess(entry_of(header.guesses, reference.site), key)
  local entry = phi.at(t.b, header.edges[1], ask, 1, header.edges[1])
  guess.varies = guess.varies or reference.fork == header or not entry
  local witness = not entry and not guess[1] and reference.site.witness
  if witness and witness.t ~= t then
    local earlier = witness.t
    loops.learn(
      witness,
      guess,
      phi.at(earlier.b, witness.edge, load, earlier, witness.reference, key, witness.edge.memory)
    )
  end
  local value = loops.carry(t, header, guess, entry, ask)
  for _, case in ipairs(value and value.type == "union" and value or { { value = value } }) do
    if case.value and case.value.fork == header then
      case.value.links = (reference.links or 0) + 1
      if case.value.links > MAX_LINKS then
        t.b:refuse("a loop cannot follow a chain of more than %d tables; keep them in an array", MAX_LINKS)
      end
    end
  end
  return value
end

---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value|false
---@param key any
---@param memory cuda.gpu.Memory
---@return cuda.gpu.Value|false
function load(t, reference, key, memory)
  if not reference then return false end
  local fork = reference.fork
  if fork and fork.condition then
    return phi.choose(t, fork.condition, load(t, reference[1], key, memory), load(t, reference[2], key, memory))
  end
  while memory.previous and memory.time > reference.time do
    if memory.change and memory.reference == reference then memory.change.seen = true end
    local same = memory.key == key and heap.same(t, reference, memory.reference)
    if same and same.constant ~= false then
      if memory.change then memory.change.seen = true end
      return same.constant and memory.value
        or phi.choose(t, same, memory.value, load(t, reference, key, memory.previous))
    end
    memory = memory.previous --[[@as cuda.gpu.Memory]]
  end
  fork = memory.time > reference.time and memory --[[@as cuda.gpu.Fork]] or fork
  if not fork then return reference.fields[key] or values.NIL end
  local known = entry_of(fork, reference)
  if known[key] == nil then
    local function ask(index, edge) return load(t, on_edge(reference, fork, index), key, edge.memory) end
    if fork.guesses then
      known[key] = load_at_header(t, fork, reference, key, ask)
    else
      known[key] = ask_edges(t, fork, ask)
    end
  end
  return known[key]
end

---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param key any a number, a string, a boolean, or a table that stands for a hidden field
---@return cuda.gpu.Value
function heap.load(t, reference, key) return load(t, reference, key, t.memory) or values.NIL end

return heap
