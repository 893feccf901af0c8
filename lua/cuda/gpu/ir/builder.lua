-- The intermediate code, and the builder that appends to it.
--
-- The code is in SSA form: a function is a graph of basic blocks, and a block is a list of typed values, each the
-- result of one operation (a `form`, see opcode.lua). Block A dominates block B if every path to B passes through A,
-- and a block's `parent` is its nearest dominator. A pure operation is reused if a dominating block has already
-- computed it. A root is a value with a side effect; values that no root or branch needs are dropped later.
--
-- Every integer has a range, `lo` to `hi`, which lets later stages drop checks and use 32-bit registers. A refinement
-- is a narrower range that holds only in the blocks that one block dominates, for example after a comparison.

local form = require "cuda.gpu.ir.opcode"
local limits = require "cuda.gpu.ir.limits"
local refuse = require "cuda.gpu.ir.refuse"

local MIN, MAX = math.mininteger, math.maxinteger

---Whatever a Lua register can hold during translation. Numbers and booleans are values of the intermediate code,
---of type "int", "f32", "f64", "bool" or "float" (a double that gives way to f32). The rest exist only while compiling.
---An integer is `long` if it was computed from 64-bit data, and `unsigned` if it is a u64 element or a sum of such.
---@class cuda.gpu.Value
---@field type string
---@field [integer] cuda.gpu.Value operands; for a phi, one for each edge into its block
---@field [string] any in the intermediate code: `id`, `block`, one of `constant`, `phi` and `form`, and `lo` and `hi`

---@class cuda.gpu.Block
---@field [integer] cuda.gpu.Value
---@field phis cuda.gpu.Value[]
---@field parent cuda.gpu.Block? its immediate dominator
---@field skip cuda.gpu.Block a farther dominator, which makes the walk up logarithmic
---@field depth integer
---@field next cuda.gpu.Block? where it goes (when `condition` holds, if it has one); none ends the function
---@field edge integer? which of the phis' operands the jump to `next` supplies
---@field condition cuda.gpu.Value?
---@field otherwise cuda.gpu.Block?
---@field [string] any

---@class cuda.gpu.Builder
---@field blocks cuda.gpu.Block[] in the order in which they were first entered
---@field entry cuda.gpu.Block
---@field block cuda.gpu.Block
---@field where cuda.gpu.Position
---@field count integer
---@field roots cuda.gpu.Value[] values with an effect
---@field checked boolean
---@field strict boolean whether f32 operations must not be fused
---@field shared {bytes: integer, [integer]: integer} the sizes of the shared arrays, and their sum
---@field locals {bytes: integer, [integer]: cuda.gpu.Value} the addresses of the arrays in local memory
---@field data table<integer|string, cuda.gpu.Value> the addresses of constant data, in order and by its bytes
---@field print_arguments cuda.gpu.Value? an array, if the kernel prints
---@field unsized integer how many stores to tables have a key that nothing bounds
---@field has_dead_end boolean? whether some path ends in a certain failure or in a loop with no exit
---@field result cuda.gpu.Value? what a library routine returns
---@field package known table<integer, cuda.gpu.Value>
---@field package constants table<string, table<any, cuda.gpu.Value>>
---@field package inputs table<string, cuda.gpu.Value>
local Builder = {}
Builder.__index = Builder

local builder = {}

assert(limits.values < 1 << 18, "Builder:pure packs each operand's id into 18 bits")

local CHECK = form("check", "-pll", "check")
local MAX_REFINEMENTS_SEARCHED = 8

---@param parent cuda.gpu.Block?
---@return cuda.gpu.Block
function builder.block(parent)
  local block = { phis = {}, parent = parent, depth = parent and parent.depth + 1 or 0 }
  local skip = parent and parent.skip
  if parent and skip and parent.depth - skip.depth == skip.depth - skip.skip.depth then
    block.skip = skip.skip
  else
    block.skip = parent or block
  end
  return block
end

---@param block cuda.gpu.Block
---@param depth integer
---@return cuda.gpu.Block
local function ancestor(block, depth)
  while block.depth > depth do
    local skip = block.skip
    block = skip.depth >= depth and skip or block.parent --[[@as cuda.gpu.Block]]
  end
  return block
end

---@param a cuda.gpu.Block
---@param b cuda.gpu.Block
---@return cuda.gpu.Block
function builder.common_dominator(a, b)
  a, b = ancestor(a, b.depth), ancestor(b, a.depth)
  while a ~= b do
    local step = a.skip ~= b.skip and "skip" or "parent"
    a, b = a[step], b[step]
  end
  return a
end

---@param where cuda.gpu.Position
---@param checked boolean
---@param strict boolean
---@return cuda.gpu.Builder
function builder.new(where, checked, strict)
  local entry = builder.block()
  entry.entered = true
  return setmetatable({
    blocks = { entry },
    entry = entry,
    block = entry,
    where = where,
    count = 0,
    roots = {},
    checked = checked,
    strict = strict,
    shared = { bytes = 0 },
    locals = { bytes = 0 },
    data = {},
    unsized = 0,
    known = {},
    inputs = {},
    constants = { int = {}, bool = {}, float = {}, f32 = {}, f64 = {} },
  }, Builder)
end

---@param format string
---@param ... any
---@return any never
function Builder:refuse(format, ...) return refuse(self.where, format, ...) end

---@param block cuda.gpu.Block
function Builder:enter(block)
  if not block.entered then
    block.entered = true
    self.blocks[#self.blocks + 1] = block
  end
  self.block = block
end

---@return integer
function Builder:next_id()
  local id = self.count + 1
  if id > limits.values then self:refuse("the kernel needs more than %d operations; split it", limits.values) end
  self.count = id
  return id
end

---@param type string
---@param constant any a number or a boolean
---@return cuda.gpu.Value
function Builder:constant(type, constant)
  local key = constant
  if type ~= "int" and type ~= "bool" then
    key = string.pack("d", constant) -- as keys, 0.0 and -0.0 would be one, and NaN none
  end
  local value = self.constants[type][key]
  if not value then
    local bound = type == "int" and constant or constant == true and 1 or 0
    value = { type = type, id = self:next_id(), constant = constant, lo = bound, hi = bound }
    self.constants[type][key] = value
  end
  return value
end

---@param n integer
---@return cuda.gpu.Value
function Builder:int(n) return self.constants.int[n] or self:constant("int", n) end

---@param truth boolean
---@return cuda.gpu.Value
function Builder:bool(truth) return self:constant("bool", truth) end

---Appends an operation that is never shared, such as a load. It is dropped if nothing uses it.
---@param operation cuda.gpu.Form
---@param type string
---@param x cuda.gpu.Value?
---@param y cuda.gpu.Value?
---@param z cuda.gpu.Value?
---@return cuda.gpu.Value
function Builder:append(operation, type, x, y, z)
  local block, lo, hi = self.block, MIN, MAX
  if type == "bool" then
    lo, hi = 0, 1
  end
  local id = self:next_id()
  local value = { x, y, z, form = operation, type = type, id = id, block = block, where = self.where, lo = lo, hi = hi }
  block[#block + 1] = value
  return value
end

---Appends an operation that must run whether or not its result is used.
---@param operation cuda.gpu.Form
---@param type string
---@param x cuda.gpu.Value?
---@param y cuda.gpu.Value?
---@param z cuda.gpu.Value?
---@return cuda.gpu.Value
function Builder:effect(operation, type, x, y, z)
  local value = self:append(operation, type, x, y, z)
  self.roots[#self.roots + 1], value.root = value, true
  return value
end

---The result of an operation that depends on its operands alone.
---@param operation cuda.gpu.Form
---@param type string
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value?
---@param z cuda.gpu.Value?
---@return cuda.gpu.Value value
---@return boolean fresh
function Builder:pure(operation, type, x, y, z)
  local key = operation.id | x.id << 10 | (y and y.id << 28 or 0) | (z and z.id << 46 or 0)
  local value = self.known[key]
  if value and value.type == type and ancestor(self.block, value.block.depth) == value.block then
    return value, false
  end
  value = self:append(operation, type, x, y, z)
  self.known[key] = value
  return value, true
end

---As `pure`, for an integer known to lie between `lo` and `hi`.
---@param operation cuda.gpu.Form
---@param lo integer
---@param hi integer
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value?
---@param z cuda.gpu.Value?
---@return cuda.gpu.Value
function Builder:ranged(operation, lo, hi, x, y, z)
  if lo == hi then return self:int(lo) end
  local value, fresh = self:pure(operation, "int", x, y, z)
  if fresh then
    value.lo, value.hi, value.long = lo, hi, x.long or y and y.long
  else
    self:assume(value, lo, hi)
  end
  return value
end

---A value that the thread has from its start: a parameter, a special register or the address of a shared array.
---@param source string its name in PTX
---@param operation cuda.gpu.Form
---@param type string
---@param lo integer?
---@param hi integer?
---@return cuda.gpu.Value
function Builder:input(source, operation, type, lo, hi)
  local value = self.inputs[source]
  if not value then
    local block = self.block
    self.block = self.entry
    value = self:append(operation, type)
    value.source, value.lo, value.hi = source, lo or MIN, hi or MAX
    self.block, self.inputs[source] = block, value
  end
  return value
end

---@param block cuda.gpu.Block
---@param type string
---@param lo integer
---@param hi integer
---@return cuda.gpu.Value
function Builder:phi(block, type, lo, hi)
  local phi = { phi = true, type = type, id = self:next_id(), block = block, lo = lo, hi = hi }
  block.phis[#block.phis + 1] = phi
  return phi
end

---Whether every path to the current block passes through `block`.
---@param block cuda.gpu.Block
---@return boolean
function Builder:follows(block) return ancestor(self.block, block.depth) == block end

---The bounds of an integer (or of a boolean, as 0 and 1) here, given the tests passed on the way.
---@param value cuda.gpu.Value
---@return integer lo
---@return integer hi
function Builder:range(value)
  local refinement = value.refinement
  if refinement then
    for _ = 1, MAX_REFINEMENTS_SEARCHED do
      local block = refinement.block
      if block == self.block or ancestor(self.block, block.depth) == block then return refinement.lo, refinement.hi end
      refinement = refinement.older
      if not refinement then break end
    end
  end
  return value.lo, value.hi
end

---Records bounds that hold from here on, in this block and those that it dominates.
---@param value cuda.gpu.Value
---@param lo integer
---@param hi integer
function Builder:assume(value, lo, hi)
  local old_lo, old_hi = self:range(value)
  lo, hi = lo > old_lo and lo or old_lo, hi < old_hi and hi or old_hi
  if lo <= hi and (lo ~= old_lo or hi ~= old_hi) then
    value.refinement = { block = self.block, lo = lo, hi = hi, older = value.refinement }
  end
end

---Ends the thread with a report unless `condition` holds.
---@param condition cuda.gpu.Value
---@param fault string a key of the emitter's list of faults
---@param subject string? what the report is about
---@param index cuda.gpu.Value?
---@param extent cuda.gpu.Value?
function Builder:check(condition, fault, subject, index, extent)
  if self:range(condition) == 0 then
    local check = self:effect(CHECK, "none", condition, index or self:int(0), extent or self:int(0))
    check.fault, check.subject = fault, subject or ""
    check.is_bounds = fault == "width" or fault == "height" or fault == "depth"
    self:assume(condition, 1, 1)
  end
end

return builder
