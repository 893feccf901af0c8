-- What threads do together, as intermediate code: their indices, barriers, atomics and shuffles.

local convert = require "cuda.gpu.ops.convert"
local elements = require "cuda.gpu.ir.elements"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local limits = require "cuda.gpu.ir.limits"
local logic = require "cuda.gpu.ir.logic"
local memory = require "cuda.gpu.ops.memory"
local numbers = require "cuda.gpu.ops.numbers"
local values = require "cuda.gpu.ir.values"

---@type table<string, cuda.gpu.Builtin> by their names in cuda.gpu
local threads = {}

local U32_MAX = 0xffffffff
local READ_SPECIAL = form("mov.u32", "r")
local AXES, MAX_THREADS, MAX_BLOCKS = { "x", "y", "z" }, { 1024, 1024, 64 }, { 0x7fffffff, 0xffff, 0xffff }

---@param t cuda.gpu.Translator
---@param name "tid"|"ntid"|"ctaid"|"nctaid"
---@param axis integer
---@return cuda.gpu.Value
local function special(t, name, axis)
  local max = (name:find("tid") and MAX_THREADS or MAX_BLOCKS)[axis]
  local first = name:find("^n") and 1 or 0
  max = t.job.wide and max or math.min(max, limits.narrow)
  local value = t.b:input("%" .. name .. "." .. AXES[axis], READ_SPECIAL, "int", first, max - 1 + first)
  -- Blocks times threads, which the launcher keeps within the narrow bound unless it asks for a wide kernel.
  value.grid_factor = axis == 1 and not t.job.wide and max or nil
  return value
end

for name, register in pairs { thread_idx = "tid", block_dim = "ntid", block_idx = "ctaid", grid_dim = "nctaid" } do
  threads[name] = function(t) return special(t, register, 1), special(t, register, 2), special(t, register, 3) end
end

function threads.index(t)
  local b, index = t.b, {}
  for axis = 1, 3 do
    local first = integers.mul(b, special(t, "ctaid", axis), special(t, "ntid", axis))
    index[axis] = integers.add(b, first, special(t, "tid", axis))
  end
  if not t.job.wide then index[1].hi = math.min(index[1].hi, limits.narrow - 1) end
  return index[1], index[2], index[3]
end

---@param b cuda.gpu.Builder
---@param name string
---@param type cuda.gpu.Value?
---@param extents any[] values, which are replaced by their integers
---@return cuda.gpu.Element
local function read_shape(b, name, type, extents)
  local element = type and upvalues.lookup(type, elements)
  if not element then return b:refuse('%s takes an element type first, such as "f32" or "u8x3"', name) end
  for i = 1, math.max(#extents, 1) do
    local extent = extents[i] and math.type(extents[i].constant or false) and math.tointeger(extents[i].constant)
    if not extent or extent < 1 or i > 3 then
      b:refuse("%s takes one to three sizes, each a positive constant: a literal or an upvalue, not an argument", name)
    end
    extents[i] = extent
  end
  return element
end

function threads.array(t, name, type, ...)
  local extents = { ... }
  local array = memory.array(t.b, read_shape(t.b, name, type, extents), extents, true)
  array.made = t:tick()
  return array
end

function threads.shared(t, name, type, ...)
  local b, extents = t.b, { ... }
  local element = read_shape(b, name, type, extents)
  local site, shape = t:site(t.frame.ins), element.name .. " " .. table.concat(extents, " ")
  t.arrays[site] = t.arrays[site] or {}
  t.arrays[site][shape] = t.arrays[site][shape] or memory.shared(b, element, extents)
  return t.arrays[site][shape]
end

for name, text in pairs { sync_threads = "bar.sync 0;", sync_warp = "bar.warp.sync -1;", fence = "membar.gl;" } do
  threads[name] = function(t) t.b:effect(form(text, "-", name == "fence" and "fence" or nil), "none") end
end

-- ptx/grid_barrier.lua adds the function to a kernel that calls it.
function threads.sync_grid(t) t.b:effect(form("call sync_grid;", "-"), "none") end

-- Atomics.

---PTX has no atomic minimum or maximum of floats, so those retry a compare-and-swap.
local RETRY = [[
ld.volatile.#.FLOAT $0, $1;
$retry$#:
  setp.TEST.FLOAT %again, $2, $0;
  @!%again bra $kept$#;
  mov.BITS %seenSIZE, $0;
  mov.BITS %wantedSIZE, $2;
  atom.#.cas.BITS %wantedSIZE, $1, %seenSIZE, %wantedSIZE;
  mov.BITS $0, %wantedSIZE;
  setp.ne.BITS %again, %wantedSIZE, %seenSIZE;
  @%again bra $retry$#;
$kept$#:]]

---@param b cuda.gpu.Builder
---@param name string
---@param operation string
---@param place cuda.gpu.Place
---@return string mnemonic
local function atomic_mnemonic(b, name, operation, place)
  local element, size = place.element, place.element.bytes * 8
  local bitwise = operation == "and" or operation == "or" or operation == "xor"
  if element.channels > 1 or size < 32 or bitwise and element.type ~= "int" then
    b:refuse(
      "%s needs elements of i32, u32, i64%s, not %s",
      name,
      bitwise and " or u64" or ", u64, f32 or f64",
      element.name
    )
  elseif operation == "add" then
    return "atom.#.add." .. (element.type == "int" and "u" .. size or element.ptx)
  elseif operation ~= "min" and operation ~= "max" then
    return "atom.#." .. operation .. ".b" .. size
  elseif element.type == "int" then
    return "atom.#." .. operation .. "." .. element.ptx
  end
  local test = operation == "min" and "lt" or "gt"
  return (RETRY:gsub("%u+", { FLOAT = element.ptx, BITS = "b" .. size, SIZE = size, TEST = test }))
end

---An integer operand must fit the element. Sums and bitwise operations, which do not depend on the sign, also take the
---other integers of that many bits, such as -1 or a mask made by `~`.
---@param b cuda.gpu.Builder
---@param name string
---@param operation string
---@param operand cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value
local function atomic_operand(b, name, operation, operand, element)
  if element.type ~= "int" then return convert.encode(b, operand, element) end
  local message = ("%s was given a number that %s cannot hold; convert it with gpu.%s"):format(
    name,
    element.name,
    element.name
  )
  local integer = convert.encode(b, operand, element.scalar == "u64" and element or elements.i64)
  if not b.checked then return integer end
  local ordered = operation == "min" or operation == "max" or operation == "cas" or operation == "exch"
  local lo, hi = ordered and element.lo or -1 << 32, ordered and element.hi or U32_MAX
  local fits = b:bool(true)
  if element.bytes == 4 then
    fits =
      integers.both(b, integers.compare(b, "le", b:int(lo), integer), integers.compare(b, "le", integer, b:int(hi)))
  end
  if operand.type ~= "int" then
    local float, unsigned = convert.float(b, operand, operand.type), element.scalar == "u64"
    local whole = convert.compare(b, "eq", numbers.nearest(b, float), float)
    local above = convert.compare(b, "le", b:constant(float.type, unsigned and 0.0 or -2.0 ^ 63), float)
    local below = convert.compare(b, "lt", float, b:constant(float.type, unsigned and 2.0 ^ 64 or 2.0 ^ 63))
    local exact = integers.both(b, whole, integers.both(b, above, below))
    fits = integers.both(b, fits, logic.either(b, operand.is_integer or b:bool(false), exact))
  end
  b:check(fits, "raised", message)
  return integer
end

---@param operation string as PTX names it
---@param prepare (fun(b: cuda.gpu.Builder, value: cuda.gpu.Value): cuda.gpu.Value)?
---@return cuda.gpu.Builtin
local function atomic(operation, prepare)
  return function(t, name, array, index, ...)
    local b, operands, count = t.b, { ... }, operation == "cas" and 2 or 1
    if not array or array.type ~= "buffer" or array.rank ~= 1 or #operands ~= count then
      local rest = count == 2 and "expected, value" or "value"
      b:refuse("write %s(buf, i, %s), or %s(buf[y], x, %s) for a 2D buffer", name, rest, name, rest)
    elseif array.space == "local" then
      b:refuse("%s needs a buffer or a shared array; no other thread sees this one, so assign to it", name)
    end
    local place, element = memory.place(b, array, index), array.element
    local mnemonic = atomic_mnemonic(b, name, operation, place)
    for i, operand in ipairs(operands) do
      operand = atomic_operand(b, name, operation, values.number(b, operand, name), element)
      operands[i] = prepare and prepare(b, operand) or operand
    end
    local access = memory.form(mnemonic, place, element.letter, element.letter:rep(count), "atomic")
    local old = b:effect(access, element.type, place.address, operands[1], operands[2])
    old.offset, old.may_lock = place.offset, operation == "cas" or operation == "exch"
    return memory.loaded(old, element)
  end
end

for operation in ("add min max and or xor cas"):gmatch("%a+") do
  threads["atomic_" .. operation] = atomic(operation)
end
threads.atomic_sub, threads.atomic_exchange = atomic("add", numbers.unm), atomic("exch")

-- Shuffles and votes, among all the threads of a warp that are still running.

---@param b cuda.gpu.Builder
---@param shuffle cuda.gpu.Form
---@param x cuda.gpu.Value
---@param lanes cuda.gpu.Value
---@param optional boolean? whether to drop the shuffle if its result is not used
---@return cuda.gpu.Value
local function shuffled(b, shuffle, x, lanes, optional)
  local add = optional and b.append or b.effect
  if x.integer then
    local flag = shuffled(b, shuffle, integers.select(b, x.is_integer, b:int(1), b:int(0)), lanes, true)
    local integer = x.integer.constant and x.integer or shuffled(b, shuffle, x.integer, lanes, true)
    return values.mixed(b, integers.compare(b, "eq", flag, b:int(1)), integer, shuffled(b, shuffle, x.float, lanes))
  elseif x.type ~= "int" then
    return convert.from_bits(b, shuffled(b, shuffle, convert.bits(b, x), lanes), x.type)
  end
  local low, mode = add(b, shuffle, "int", x, lanes), integers.mode(x.lo, x.hi)
  if mode ~= "s64" then
    local any = elements[mode == "s32" and "i32" or "u32"] -- a lane that has exited may give any bits
    low.lo, low.hi = any.lo, any.hi
    return low
  end
  local high = add(b, shuffle, "int", integers.shr(b, x, b:int(32)), lanes)
  low.lo, low.hi, high.lo, high.hi = 0, U32_MAX, 0, U32_MAX
  local whole = integers.bor(b, integers.shl(b, high, b:int(32)), low)
  whole.long, whole.unsigned = x.long, x.unsigned
  return whole
end

for name, mode in pairs { shuffle = "idx", shuffle_up = "up", shuffle_down = "down", shuffle_xor = "bfly" } do
  local shuffle = form(("shfl.sync.%s.b32 $0, $1, $2, %d, -1;"):format(mode, mode == "up" and 0 or 31), "rrr", "warp")
  threads[name] = function(t, called, value, lanes)
    lanes = convert.integer(t.b, values.number(t.b, lanes, called))
    return values.each_channel(t.b, called, function(b, x) return shuffled(b, shuffle, x, lanes) end, { value })
  end
end

function threads.ballot(t, _, condition)
  local b = t.b
  local flag = integers.select(b, values.truth(b, condition or values.NIL), b:int(1), b:int(0))
  local vote = form("setp.ne.u32 %again, $1, 0;\n  vote.sync.ballot.b32 $0, %again, -1;", "rr", "warp")
  local mask = b:effect(vote, "int", flag)
  mask.lo, mask.hi = 0, U32_MAX
  return mask
end

return threads
