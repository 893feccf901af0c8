-- Gives a value at the head of a loop its phis, before the loop's body has been seen.
--
-- A header is the fork at the top of a loop, and a carried value is a variable or a field that is read there. Its phis
-- are made from a guess at all that it may be: its kinds, the type of its float and the range of its integer. `close`
-- tests the guesses against the back edges. If one was wrong, it is widened and the whole kernel is translated again.
-- The first guess for a field is that the loop leaves it alone, in which case it needs no phi.

local builder = require "cuda.gpu.ir.builder"
local convert = require "cuda.gpu.ops.convert"
local layouts = require "cuda.gpu.translate.layouts"
local mixed = require "cuda.gpu.ops.mixed"
local numbers = require "cuda.gpu.ops.numbers"
local phi = require "cuda.gpu.translate.phi"
local unions = require "cuda.gpu.ir.unions"
local values = require "cuda.gpu.ir.values"

local MIN, MAX = math.mininteger, math.maxinteger
local S32_MIN, S32_MAX, U32_MAX = -0x80000000, 0x7fffffff, 0xffffffff
local NIL, RANK = values.NIL, values.RANK

---Guesses about ranges stop after this many passes, so that a long chain of variables cannot cost a pass each.
local MAX_RANGE_PASSES = 6

---@class cuda.gpu.Guess
---@field [integer] table for each kind, a `model` of it and what else is known
---@field by_kind table<any, table>
---@field version integer which counts the changes
---@field varies boolean?

---@class cuda.gpu.Carried
---@field header cuda.gpu.Fork
---@field guess cuda.gpu.Guess? none for the counter of a `for`, whose range is known
---@field version integer? that of the guess when the phis were made; none if the value is taken not to vary
---@field value cuda.gpu.Value|false
---@field fetch fun(index: integer, edge: cuda.gpu.Edge): cuda.gpu.Value|false gives its value on a back edge
---@field where cuda.gpu.Position

local loops = {}

---@param guesses table
---@param key any
---@return cuda.gpu.Guess
function loops.guess(guesses, key)
  guesses[key] = guesses[key] or { by_kind = {}, version = 0 }
  return guesses[key]
end

---@param guess cuda.gpu.Guess
---@param facts table
---@param key string
---@param value any
local function update(guess, facts, key, value)
  if (facts[key] or false) ~= (value or false) then
    facts[key], guess.version = value, guess.version + 1
  end
end

---Widens the guess at an integer to cover `value`. It grows in a few large steps, so that few passes are needed.
---@param t cuda.gpu.Translator
---@param guess cuda.gpu.Guess
---@param facts table
---@param value cuda.gpu.Value
local function cover_integer(t, guess, facts, value)
  local lo, hi = t.b:range(value)
  update(guess, facts, "long", facts.long or value.long)
  update(guess, facts, "unsigned", facts.unsigned or value.unsigned and lo < 0)
  if not facts.lo then
    update(guess, facts, "lo", facts.float and lo or 0)
    facts.hi = facts.float and hi or S32_MAX
  end
  if t.pass > MAX_RANGE_PASSES and (lo < facts.lo or hi > facts.hi) then
    lo, hi = MIN, MAX
  end
  if lo < facts.lo then update(guess, facts, "lo", lo >= S32_MIN and S32_MIN or MIN) end
  if hi > facts.hi then update(guess, facts, "hi", hi == U32_MAX and U32_MAX or MAX) end
end

---@param t cuda.gpu.Translator
---@param guess cuda.gpu.Guess
---@param facts table
---@param value cuda.gpu.Value
local function cover_number(t, guess, facts, value)
  local _, integer = mixed.integer_part(t.b, value)
  if value.type ~= "int" and not facts.float then
    update(guess, facts, "float", "float")
    if t.closing then -- often the integer is only where a sum starts, so the next pass finds its range anew
      facts.lo, facts.hi, facts.restarted = nil, nil, t.pass
    end
  end
  local type = facts.float and numbers.float_type(value)
  if type and RANK[type] > RANK[facts.float] then update(guess, facts, "float", type) end
  if integer and facts.restarted ~= t.pass then cover_integer(t, guess, facts, integer) end
end

---Widens a guess to cover a value on an edge, where the builder is.
---@param t cuda.gpu.Translator
---@param guess cuda.gpu.Guess
---@param value cuda.gpu.Value
---@param edge cuda.gpu.Edge
local function cover(t, guess, value, edge)
  for _, case in ipairs(unions.cases(t.b, unions.narrow(t.b, value))) do
    local model = case.value
    local kind = unions.kind(model)
    local facts = guess.by_kind[kind]
    if not facts then
      facts = { kind = kind, model = model, options = {} }
      guess[#guess + 1], guess.by_kind[kind], guess.version = facts, facts, guess.version + 1
    end
    if kind == "number" then
      cover_number(t, guess, facts, model)
    elseif model.time then
      facts.witness = facts.witness or { t = t, reference = model, edge = edge }
      if kind == "own" then layouts.unite(t, facts, model.site) end
    elseif kind == "table" and phi.add_options(facts.options, model) then
      guess.version = guess.version + 1
    end
    for i, part in ipairs(model.parts or {}) do
      facts[i] = facts[i] or {}
      if part.type == "int" then cover_integer(t, guess, facts[i], part) end
    end
  end
end

---Widens a guess to cover what an earlier pass found, for a value that means nothing on the loop's entry.
---@param witness {t: cuda.gpu.Translator, edge: cuda.gpu.Edge}
---@param guess cuda.gpu.Guess
---@param value cuda.gpu.Value|false
function loops.learn(witness, guess, value)
  if value then phi.at(witness.t.b, witness.edge, cover, witness.t, guess, value, witness.edge) end
end

---@param b cuda.gpu.Builder
---@param header cuda.gpu.Fork
---@param type string
---@param facts table?
---@return cuda.gpu.Value
local function new_phi(b, header, type, facts)
  if type ~= "int" or not facts then return b:phi(header.block, type, 0, 1) end
  if facts.lo == facts.hi then return b:int(facts.lo) end
  local value = b:phi(header.block, type, facts.lo, facts.hi)
  value.long, value.unsigned = facts.long, facts.unsigned
  return value
end

---@param t cuda.gpu.Translator
---@param header cuda.gpu.Fork
---@param facts table
---@return cuda.gpu.Value
local function build_case(t, header, facts)
  local b, model = t.b, facts.model
  if facts.kind == "number" then
    local integer = facts.lo and new_phi(b, header, "int", facts)
    local float = facts.float and new_phi(b, header, facts.float)
    return integer and float and values.mixed(b, new_phi(b, header, "bool"), integer, float) or integer or float
  elseif facts.kind == "bool" then
    return new_phi(b, header, "bool")
  elseif model.time then
    return { type = model.type, proto = model.proto, site = facts, time = header.time, fork = header }
  elseif facts.options[2] then
    local range, options = { lo = MAX, hi = MIN }, {}
    for _, option in ipairs(facts.options) do
      local number = phi.number_of(t, option)
      range.lo, range.hi = math.min(range.lo, number), math.max(range.hi, number)
      phi.add_options(options, option)
    end
    return { type = "table", name = model.name, which = new_phi(b, header, "int", range), options = options }
  elseif not model.parts then
    return facts.options[1] or model
  end
  local value = phi.rebuilt(model, {})
  for i, part in ipairs(model.parts) do
    value.parts[i] = new_phi(b, header, part.type, facts[i])
  end
  value.made = value.made and header.time
  return value
end

---@param b cuda.gpu.Builder
---@param target cuda.gpu.Value? a phi or a constant
---@param index integer
---@param value cuda.gpu.Value|false|nil
local function feed_scalar(b, target, index, value)
  if target and target.phi then target[index] = value or phi.filler(b, target.type, target) end
end

---@param t cuda.gpu.Translator
---@param target any what `build_case` made
---@param index integer
---@param value cuda.gpu.Value?
local function feed_case(t, target, index, value)
  local b = t.b
  if target.time then
    target[index] = value or false
  elseif target.which then
    feed_scalar(b, target.which, index, value and phi.which(t, value))
  elseif target.type == "bool" then
    feed_scalar(b, target, index, value)
  elseif RANK[target.type] then
    local is_integer, integer
    if value then
      is_integer, integer = mixed.integer_part(b, value)
    end
    feed_scalar(b, target.is_integer, index, is_integer)
    feed_scalar(b, target.type == "int" and target or target.integer, index, integer)
    if target.type ~= "int" then
      feed_scalar(b, target.float or target, index, value and convert.float(b, value, target.type))
    end
  elseif target.made and value and value.made > target.made then
    b:refuse("an array that is made inside a loop cannot be kept for the next iteration; make it before the loop")
  end
  for i, part in ipairs(target.parts or {}) do
    feed_scalar(b, part, index, value and value.parts[i])
  end
end

---Gives the phis of `target` their operands for one edge, where the builder is.
---@param t cuda.gpu.Translator
---@param target cuda.gpu.Value
---@param index integer
---@param value cuda.gpu.Value|false
local function feed(t, target, index, value)
  local b = t.b
  value = value and unions.narrow(b, value)
  for _, case in ipairs(unions.cases(b, target)) do
    local guard, found
    if value then
      guard, found = unions.find(b, value, unions.kind(case.value))
    end
    feed_scalar(b, case.guard, index, guard)
    feed_case(t, case.value, index, found)
  end
end

---A loop that builds a tree, or a chain whose links come from branches, would otherwise have no end of values to carry.
local MAX_CARRIED = 5000

---The value at a loop's header of something that is `entry` on the way in.
---@param t cuda.gpu.Translator
---@param header cuda.gpu.Fork
---@param guess cuda.gpu.Guess
---@param entry cuda.gpu.Value|false
---@param fetch fun(index: integer, edge: cuda.gpu.Edge): cuda.gpu.Value|false
---@return cuda.gpu.Value|false
function loops.carry(t, header, guess, entry, fetch)
  local b, edge = t.b, header.edges[1]
  if #t.carried >= MAX_CARRIED then
    b:refuse("a loop cannot build or follow a chain or a tree of tables or functions; keep the items in an array")
  end
  local carried = { header = header, guess = guess, value = entry, fetch = fetch, where = b.where }
  t.carried[#t.carried + 1] = carried
  if not guess.varies then return entry end
  if entry then phi.at(b, edge, cover, t, guess, entry, edge) end
  local union = { type = "union" }
  for i, facts in ipairs(guess) do
    union[i] = { guard = guess[2] and new_phi(b, header, "bool"), value = build_case(t, header, facts) }
  end
  carried.value, carried.version = union[2] and union or union[1] and union[1].value or false, guess.version
  if carried.value then phi.at(b, edge, feed, t, carried.value, 1, entry) end
  return carried.value
end

---@param t cuda.gpu.Translator
---@param lazy cuda.gpu.Value
---@return cuda.gpu.Value
local function carry_slot(t, lazy)
  local header, slot = lazy.fork, lazy.slot
  local entry = phi.force(t, header.edges[1].state[slot])
  local function fetch(_, edge) return phi.force(t, edge.state[slot]) end
  if lazy.range then
    local counter = t.b:phi(header.block, "int", lazy.range[1], lazy.range[2])
    counter[1], counter.long = entry, entry.long
    t.carried[#t.carried + 1] = { header = header, value = counter, fetch = fetch, where = t.b.where }
    return counter
  end
  local guess = loops.guess(header.guesses, slot)
  guess.varies = true
  return loops.carry(t, header, guess, entry, fetch) or NIL
end

---Starts a loop here.
---@param t cuda.gpu.Translator
---@param slots table<integer, true|integer[]> those that the loop may assign; with its range, for a counter
---@param guesses table kept between passes
---@return cuda.gpu.Fork
function loops.open(t, slots, guesses)
  local entry = t:leave()
  local header = { block = builder.block(entry.block), edges = { entry }, guesses = guesses, time = t:tick() }
  header.block.loop = true
  phi.connect(entry, header.block, 1)
  t.b:enter(header.block)
  t.state, t.memory = t:copy(entry.state), header
  for slot, range in pairs(slots) do
    t.state[slot] = { type = "lazy", compute = carry_slot, fork = header, slot = slot, range = range ~= true and range }
  end
  return header
end

---@param header cuda.gpu.Fork
---@param edge cuda.gpu.Edge
function loops.repeat_from(header, edge)
  header.edges[#header.edges + 1] = edge
  phi.connect(edge, header.block, #header.edges)
end

---@param t cuda.gpu.Translator
---@param carried cuda.gpu.Carried
---@param index integer
---@param edge cuda.gpu.Edge a back edge, where the builder is
local function close_edge(t, carried, index, edge)
  local guess, value = carried.guess, carried.fetch(index, edge)
  if not guess then
    carried.value[index] = value --[[@as cuda.gpu.Value]]
  elseif carried.version or value and value ~= carried.value then
    t.closing = true
    if value then cover(t, guess, value, edge) end
    t.closing = false
    guess.varies = true
    if guess.version ~= carried.version then
      t.unsettled, t.unsettled_at = true, carried.where
    end
    if carried.version and carried.value then feed(t, carried.value, index, value) end
  end
end

---Completes the phis of every loop, and sets `t.unsettled` if a guess was wrong.
---@param t cuda.gpu.Translator
function loops.close(t)
  for _, carried in ipairs(t.carried) do -- which grows, as a back edge can read further values
    for index = 2, #carried.header.edges do
      local edge = carried.header.edges[index]
      t.b.block, t.b.where = edge.block, carried.where
      t:attempt(close_edge, carried, index, edge)
    end
  end
end

return loops
