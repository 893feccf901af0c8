-- Makes one value of several, where paths join or where a condition picks between two values.
--
-- A phi is the SSA value that has one operand for each edge into its block. A fork is the place where values meet:
-- either such a block with its edges, or a condition. Values of different kinds become a union (ir/unions.lua), and
-- those of one kind are merged part by part. An incoming value is `false` on an edge where it means nothing, such as
-- the table in a variable that is nil there.
--
-- A join does not make phis at once. It leaves a lazy value in each slot that differs between the edges, and only
-- reading that slot makes the phi. Lua's reuse of dead registers therefore costs nothing.

local builder = require "cuda.gpu.ir.builder"
local convert = require "cuda.gpu.ops.convert"
local integers = require "cuda.gpu.ops.integers"
local layouts = require "cuda.gpu.translate.layouts"
local logic = require "cuda.gpu.ir.logic"
local mixed = require "cuda.gpu.ops.mixed"
local numbers = require "cuda.gpu.ops.numbers"
local unions = require "cuda.gpu.ir.unions"
local values = require "cuda.gpu.ir.values"

local MIN, MAX = math.mininteger, math.maxinteger
local NIL, RANK = values.NIL, values.RANK

---A path that has reached some point: the block that it ends in, and Lua's registers and the thread's memory there.
---@class cuda.gpu.Edge
---@field block cuda.gpu.Block
---@field state cuda.gpu.Value[]
---@field memory cuda.gpu.Memory
---@field results cuda.gpu.List? what it returns

---@class cuda.gpu.Fork: cuda.gpu.Memory
---@field block cuda.gpu.Block?
---@field edges cuda.gpu.Edge[]? of a loop's header: the entry, then the back edges
---@field condition cuda.gpu.Value?
---@field guesses table? of a loop's header; see loops.lua
---@field [cuda.gpu.Value] table what heap.lua has found out here about each reference

---@alias cuda.gpu.Incoming (cuda.gpu.Value|false)[]

local phi = {}

---@param edge cuda.gpu.Edge
---@param block cuda.gpu.Block
---@param index integer
function phi.connect(edge, block, index)
  assert(not edge.block.next, "a block can be ended only once")
  edge.block.next, edge.block.edge = block, index
end

---Calls `action` with the builder at the end of an edge.
---@generic T
---@param b cuda.gpu.Builder
---@param edge cuda.gpu.Edge? none to stay here
---@param action fun(...): T
---@return T
function phi.at(b, edge, action, ...)
  local block = b.block
  b.block = edge and edge.block or block
  local result = action(...)
  b.block = block
  return result
end

---@param type string
---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value a phi that has its range
---@return cuda.gpu.Value an operand for an edge on which the phi means nothing
function phi.filler(b, type, value)
  return type == "int" and b:int(math.min(math.max(0, value.lo), value.hi)) or b:constant(type, type ~= "bool" and 0.0)
end

---Merges values of the intermediate code that have one type.
---@param b cuda.gpu.Builder
---@param fork cuda.gpu.Fork
---@param type string
---@param incoming cuda.gpu.Incoming
---@return cuda.gpu.Value
local function merge_scalars(b, fork, type, incoming)
  local first, differ, everywhere = nil, false, true
  for _, value in ipairs(incoming) do
    first = first or value
    differ, everywhere = differ or value ~= false and value ~= first, everywhere and value ~= false
  end
  if not differ and (everywhere or fork.condition or first.constant ~= nil) then
    return first
  elseif fork.condition then
    local select = type == "int" and integers.select or type == "bool" and logic.select or convert.select
    return select(b, fork.condition, incoming[1], incoming[2])
  end
  local merged, block = b:phi(fork.block, type, MAX, MIN), b.block
  for i, value in ipairs(incoming) do
    if value then
      b.block = fork.edges[i].block
      local lo, hi = b:range(value)
      merged.lo, merged.hi = math.min(merged.lo, lo), math.max(merged.hi, hi)
      merged.long, merged.unsigned = merged.long or value.long, merged.unsigned or value.unsigned and lo < 0
    end
  end
  b.block = block
  for i, value in ipairs(incoming) do
    merged[i] = value or phi.filler(b, type, merged)
  end
  return merged
end

---@param b cuda.gpu.Builder
---@param fork cuda.gpu.Fork
---@param incoming cuda.gpu.Incoming
---@return cuda.gpu.Value
local function merge_numbers(b, fork, incoming)
  local type, has_integer, has_float = "float", false, false
  local flags, wholes, floats = {}, {}, {}
  for i, value in ipairs(incoming) do
    flags[i], wholes[i] = false, false
    if value then
      local own, flag, whole = numbers.float_type(value), mixed.integer_part(b, value)
      flags[i], wholes[i] = flag, whole or false
      type = RANK[own] > RANK[type] and own or type
      has_integer, has_float = has_integer or whole ~= nil, has_float or value.type ~= "int"
    end
  end
  local integer = has_integer and merge_scalars(b, fork, "int", wholes)
  if integer and not has_float then return integer end
  for i, value in ipairs(incoming) do
    floats[i] = value and phi.at(b, fork.edges and fork.edges[i], convert.float, b, value, type)
  end
  local float = merge_scalars(b, fork, type, floats)
  return integer and values.mixed(b, merge_scalars(b, fork, "bool", flags), integer, float) or float
end

---@param model cuda.gpu.Value a value with parts, such as a buffer
---@param parts cuda.gpu.Value[]
---@return cuda.gpu.Value
function phi.rebuilt(model, parts)
  local copy = {}
  for key, field in pairs(model) do
    copy[key] = field
  end
  copy.parts = parts
  return copy
end

---A constant table's number, by which code that chooses among such tables knows it.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value a constant table
---@return integer
function phi.number_of(t, value)
  if not value.number then
    t.job.numbered = (t.job.numbered or 0) + 1
    value.number = t.job.numbered
  end
  return value.number
end

---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value a constant table, or a choice among several
---@return cuda.gpu.Value its number at run time
function phi.which(t, value) return value.which or t.b:int(phi.number_of(t, value)) end

---Adds the constant tables that `value` may be to a set, which is also a list.
---@param options table
---@param value cuda.gpu.Value
---@return boolean grew
function phi.add_options(options, value)
  local count = #options
  for _, option in ipairs(value.options or { value }) do
    if not options[option] then
      options[option], options[#options + 1] = true, option
    end
  end
  return #options > count
end

---Merges values of one kind.
---@param t cuda.gpu.Translator
---@param fork cuda.gpu.Fork
---@param first cuda.gpu.Value one of them
---@param incoming cuda.gpu.Incoming
---@return cuda.gpu.Value
local function merge_alike(t, fork, first, incoming)
  local b, column = t.b, {}
  if RANK[first.type] then
    return merge_numbers(b, fork, incoming)
  elseif first.type == "bool" then
    return merge_scalars(b, fork, "bool", incoming)
  elseif first.time then
    local reference = { type = first.type, proto = first.proto, site = first.site, time = fork.time, fork = fork }
    for i, value in ipairs(incoming) do
      reference[i] = value
      if value and first.type == "own" then layouts.unite(t, first.site, value.site) end
    end
    return reference
  elseif first.type == "table" then
    local options = {}
    for i, value in ipairs(incoming) do
      column[i] = value and phi.which(t, value)
      if value then phi.add_options(options, value) end
    end
    if not options[2] then return options[1] end
    return { type = "table", name = first.name, which = merge_scalars(b, fork, "int", column), options = options }
  elseif not first.parts then
    return first
  end
  local merged = phi.rebuilt(first, {})
  merged.place = nil
  for part = 1, #first.parts do
    for i, value in ipairs(incoming) do
      column[i] = value and value.parts[part]
      if value and value.made then merged.made = math.max(merged.made, value.made) end
    end
    merged.parts[part] = phi.merge(t, fork, column)
  end
  return merged
end

---@param t cuda.gpu.Translator
---@param fork cuda.gpu.Fork
---@param incoming cuda.gpu.Incoming
---@return cuda.gpu.Value|false
function phi.merge(t, fork, incoming)
  local b, same = t.b, true
  for i = 2, #incoming do
    same = same and incoming[i] == incoming[1]
  end
  if same then return incoming[1] end
  local kinds, models = {}, {}
  for i, value in ipairs(incoming) do
    if value and value.type == "union" then
      incoming[i] = phi.at(b, fork.edges and fork.edges[i], unions.narrow, b, value)
    end
    for _, case in ipairs(value and unions.cases(b, incoming[i]) or {}) do
      local kind = unions.kind(case.value)
      if not models[kind] then
        kinds[#kinds + 1], models[kind] = kind, case.value
      end
    end
  end
  if not kinds[2] then return merge_alike(t, fork, models[kinds[1]], incoming) end
  local union = { type = "union" }
  for k, kind in ipairs(kinds) do
    local guards, column = {}, {}
    for i, value in ipairs(incoming) do
      guards[i], column[i] = false, false
      if value then
        local guard, found = unions.find(b, value, kind)
        guards[i], column[i] = guard, found or false
      end
    end
    union[k] = { guard = merge_scalars(b, fork, "bool", guards), value = merge_alike(t, fork, models[kind], column) }
  end
  return union
end

---`x` if the condition holds, and otherwise `y`, without a branch.
---@param t cuda.gpu.Translator
---@param condition cuda.gpu.Value
---@param x cuda.gpu.Value|false
---@param y cuda.gpu.Value|false
---@return cuda.gpu.Value|false
function phi.choose(t, condition, x, y)
  local lo, hi = t.b:range(condition)
  if lo == hi then
    if lo == 1 then return x end
    return y
  end
  return x and y and phi.merge(t, { condition = condition, time = t:tick() }, { x, y }) or x or y
end

---@param t cuda.gpu.Translator
---@param lazy cuda.gpu.Value
---@return cuda.gpu.Value
local function merge_slot(t, lazy)
  local incoming = {}
  for i, edge in ipairs(lazy.fork.edges) do
    incoming[i] = phi.force(t, edge.state[lazy.slot])
  end
  return phi.merge(t, lazy.fork, incoming) or NIL
end

---The value in a slot.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value?
---@return cuda.gpu.Value
function phi.force(t, value)
  if not value or value.type ~= "lazy" then return value or NIL end
  value.value = value.value or value.compute(t, value)
  return value.value
end

---Continues from wherever all of `edges` meet.
---@param t cuda.gpu.Translator
---@param edges cuda.gpu.Edge[]
---@param top integer the last slot that matters
---@return cuda.gpu.Fork? none for a single edge
function phi.join(t, edges, top)
  local block, state, memory, fork = edges[1].block, edges[1].state, edges[1].memory, nil
  if edges[2] then
    for i = 2, #edges do
      block = builder.common_dominator(block, edges[i].block)
    end
    block, state = builder.block(block), { table.unpack(state, 1, top) }
    fork = { block = block, edges = edges, time = t:tick() }
    for i, edge in ipairs(edges) do
      phi.connect(edge, block, i)
      memory = edge.memory == memory and memory or fork
      for slot = 1, i > 1 and top or 0 do
        local value = state[slot]
        if edge.state[slot] ~= value and not (value and value.fork == fork) then
          state[slot] = { type = "lazy", compute = merge_slot, fork = fork, slot = slot }
        end
      end
    end
  end
  t.b:enter(block)
  t.state, t.memory = state, memory
  return fork
end

---Joins paths that each give a list of results. The shorter lists are filled up with nil.
---@param t cuda.gpu.Translator
---@param edges cuda.gpu.Edge[]
---@return cuda.gpu.List
function phi.join_results(t, edges)
  if not edges[1] then
    t.b.block = builder.block(t.b.block) -- no path leads here, so what the instruction still adds is left out
    return {}
  end
  local fork = phi.join(t, edges, t.frame.top)
  if not fork then return edges[1].results end
  local results, count = {}, 0
  for _, edge in ipairs(edges) do
    count = math.max(count, #edge.results)
    results.uneven = results.uneven or edge.results.uneven or #edge.results ~= #edges[1].results
  end
  for position = 1, count do
    local incoming = {}
    for i, edge in ipairs(edges) do
      incoming[i] = edge.results[position] or NIL
    end
    results[position] = phi.merge(t, fork, incoming)
  end
  return results
end

return phi
