-- Buffers, shared arrays and local arrays inside a kernel: indexing, bounds checks, loads and stores.
--
-- A buffer is a value whose parts are its address, width, height, depth, pitch and bytes from one plane to the next.
-- Indexing one of rank 2 or 3 gives a buffer of the next rank down.

local bounds = require "cuda.gpu.ir.bounds"
local convert = require "cuda.gpu.ops.convert"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local limits = require "cuda.gpu.ir.limits"
local values = require "cuda.gpu.ir.values"

local memory = {}

local ADDRESS, WIDTH, HEIGHT, DEPTH, PITCH, SLICE = 1, 2, 3, 4, 5, 6
local FIELDS = { width = WIDTH, height = HEIGHT, depth = DEPTH, pitch = PITCH }
local AXES = { "width", "height", "depth" }
local STEP, SHARED_ADDRESS = form("mul.wide.s32", "lrr"), form("mov.u32", "r")

---Where one element is.
---@class cuda.gpu.Place
---@field address cuda.gpu.Value
---@field offset integer bytes to add to the address
---@field space "global"|"shared"|"local"
---@field element cuda.gpu.Element
---@field vector integer how many channels one instruction can move

---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value
---@param index cuda.gpu.Value
---@return cuda.gpu.Value
local function checked_index(b, buffer, index)
  if not index or index.type ~= "int" then index = convert.integer(b, values.number(b, index, "an index")) end
  if b.checked and not buffer.trusted then
    local extent, lo, hi = buffer.parts[buffer.rank + 1], b:range(index)
    if lo >= 0 and hi < extent.lo then
      return index
    elseif lo >= 0 and bounds.at_most(b, index, extent, -1) then
      b:assume(index, 0, extent.hi - 1)
    else
      b:check(integers.below(b, index, extent), AXES[buffer.rank], buffer.label, index, extent)
      b:assume(index, 0, extent.hi - 1)
      b:assume(extent, b:range(index) + 1, extent.hi)
      bounds.assume(b, index, extent, -1)
    end
  end
  return index
end

---The buffer's address plus `index` strides. An index that is in bounds fits 32 bits if the extent does.
---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value
---@param index cuda.gpu.Value
---@param stride cuda.gpu.Value
---@return cuda.gpu.Value
local function advance(b, buffer, index, stride)
  local address, extent = buffer.parts[ADDRESS], buffer.parts[buffer.rank + 1]
  if buffer.space ~= "shared" and extent.hi <= limits.narrow and stride.hi <= limits.narrow and not index.constant then
    return integers.add(b, address, (b:pure(STEP, "int", index, stride)))
  end
  return integers.add(b, address, integers.mul(b, index, stride))
end

---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value of rank 1
---@param index cuda.gpu.Value
---@return cuda.gpu.Place
function memory.place(b, buffer, index)
  local element = buffer.element
  local bytes = element.bytes * element.channels
  local rest, term = integers.split(checked_index(b, buffer, index))
  local address = rest and advance(b, buffer, rest, b:int(bytes)) or buffer.parts[ADDRESS]
  local offset = term * bytes
  if buffer.space == "shared" then
    rest, term = integers.split(address)
    address, offset = rest or address, offset + term
  end
  local vector = (buffer.misaligned or element.channels == 3) and 1 or math.min(element.channels, 16 // element.bytes)
  return { address = address, offset = offset, space = buffer.space, element = element, vector = vector }
end

---The form of an instruction that reaches memory. The emitter writes its first operand as an address.
---@param mnemonic string with `#` for the state space
---@param place cuda.gpu.Place
---@param result string the result's letter
---@param operands string the letters of the operands that follow the address
---@param opcode cuda.gpu.Opcode
---@return cuda.gpu.Form
function memory.form(mnemonic, place, result, operands, opcode)
  return form(
    (mnemonic:gsub("%.#", "." .. place.space)),
    result .. (place.space == "shared" and "r" or "l") .. operands,
    opcode
  )
end

local LOADS = { global = {}, shared = {}, ["local"] = {} }

---@param place cuda.gpu.Place
---@return cuda.gpu.Form
local function load_form(place)
  local known, element = LOADS[place.space], place.element
  known[element] = known[element] or memory.form("ld.#." .. element.ptx, place, element.letter, "", "load")
  return known[element]
end

---Notes what is known of a value that came out of an element.
---@param value cuda.gpu.Value
---@param element cuda.gpu.Element
---@return cuda.gpu.Value value
function memory.loaded(value, element)
  value.lo, value.hi = element.lo, element.hi
  value.long, value.unsigned = element.type == "int" and element.bytes == 8, element.scalar == "u64"
  return value
end

---@param b cuda.gpu.Builder
---@param place cuda.gpu.Place
---@param channel integer
---@return cuda.gpu.Value
local function load_channel(b, place, channel)
  local element = place.element
  local raw = b:append(load_form(place), element.bytes == 2 and "int" or element.type, place.address)
  raw.offset = place.offset + (channel - 1) * element.bytes
  return convert.decode(b, memory.loaded(raw, element), element)
end

---Loads `place.vector` channels at once, and adds them to `parts`. The emitter loads just one if only one is used.
---@param b cuda.gpu.Builder
---@param place cuda.gpu.Place
---@param parts cuda.gpu.Value[]
local function load_vector(b, place, parts)
  local element = place.element
  local load = b:append(load_form(place), "none", place.address)
  load.offset, load.channels, load.bytes = place.offset + #parts * element.bytes, {}, element.bytes
  local channel = form("channel " .. element.letter, element.letter .. "-", "channel")
  for i = 1, place.vector do
    load.channels[i] = memory.loaded(b:append(channel, element.bytes == 2 and "int" or element.type, load), element)
    parts[#parts + 1] = convert.decode(b, load.channels[i], element)
  end
end

---@param b cuda.gpu.Builder
---@param place cuda.gpu.Place
---@param encoded cuda.gpu.Value[] all of the element's channels
---@param first integer
local function store_vector(b, place, encoded, first)
  local element, count = place.element, place.vector
  local text = ("st.#.v%d.%s $1, {%s};"):format(count, element.ptx, count == 2 and "$2, $3" or "$2, $3, $4, $5")
  local store = b:effect(memory.form(text, place, "-", element.letter:rep(count), "store"), "none", place.address)
  table.move(encoded, first, first + count - 1, 2, store)
  store.offset = place.offset + (first - 1) * element.bytes
end

---@param b cuda.gpu.Builder
---@param place cuda.gpu.Place
---@param channel integer
---@param value cuda.gpu.Value
function memory.store_channel(b, place, channel, value)
  local element = place.element
  local raw = convert.encode(b, values.number(b, value, "a store"), element)
  local store =
    b:effect(memory.form("st.#." .. element.ptx, place, "-", element.letter, "store"), "none", place.address, raw)
  store.offset = place.offset + (channel - 1) * element.bytes
end

---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value of rank 2 or 3
---@param index cuda.gpu.Value
---@return cuda.gpu.Value
local function slice(b, buffer, index)
  local rank, parts = buffer.rank, { table.unpack(buffer.parts) }
  parts[ADDRESS] = advance(b, buffer, checked_index(b, buffer, index), parts[rank == 3 and SLICE or PITCH])
  parts[rank + 1] = b:int(1)
  return {
    type = "buffer",
    layout = buffer.element.name .. " " .. buffer.space .. (buffer.misaligned and " misaligned " or " ") .. rank - 1,
    misaligned = buffer.misaligned,
    parts = parts,
    element = buffer.element,
    space = buffer.space,
    rank = rank - 1,
    label = buffer.label,
    trusted = buffer.trusted,
    made = buffer.made,
  }
end

---`buffer[index]`: a plane, a row, a number, or an element's channels.
---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value
---@param index cuda.gpu.Value
---@return cuda.gpu.Value
function memory.index(b, buffer, index)
  if buffer.rank > 1 then return slice(b, buffer, index) end
  local place = memory.place(b, buffer, index)
  if buffer.element.channels == 1 then return load_channel(b, place, 1) end
  local parts = {}
  for channel = 1, buffer.element.channels, place.vector do
    if place.vector > 1 then
      load_vector(b, place, parts)
    else
      parts[channel] = load_channel(b, place, channel)
    end
  end
  local channels = values.channels(parts)
  channels.place = place
  return channels
end

---`buffer[index] = value`. A lone number goes to every channel.
---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value
---@param index cuda.gpu.Value
---@param value cuda.gpu.Value
function memory.assign(b, buffer, index, value)
  local element, parts = buffer.element, value.type == "channels" and value.parts
  if buffer.rank > 1 then
    local shape = buffer.rank == 2 and "buf[y][x]" or "buf[z][y][x]"
    b:refuse("%s has %d dimensions; assign to one element, as in %s", buffer.label, buffer.rank, shape)
  elseif parts and #parts ~= element.channels then
    b:refuse("%d channels do not fit an element of %s, which is %s", #parts, buffer.label, element.name)
  end
  local place = memory.place(b, buffer, index)
  local encoded = {}
  for channel = 1, element.channels do
    local number = parts and parts[channel] or value
    if place.vector == 1 then
      memory.store_channel(b, place, channel, number)
    else
      encoded[channel] = convert.encode(b, values.number(b, number, "a store"), element)
    end
  end
  for channel = 1, #encoded, place.vector do
    store_vector(b, place, encoded, channel)
  end
end

---Applies `memory.index` or `memory.assign` with an index that is known to be in bounds.
---@param b cuda.gpu.Builder
---@param access function
---@param buffer cuda.gpu.Value
---@param index cuda.gpu.Value
---@param value cuda.gpu.Value?
---@return cuda.gpu.Value
function memory.unchecked(b, access, buffer, index, value)
  return access(b, setmetatable({ trusted = true }, { __index = buffer }), index, value)
end

---@param b cuda.gpu.Builder
---@param buffer cuda.gpu.Value
---@param name string?
---@return cuda.gpu.Value
function memory.field(b, buffer, name)
  if name == "type" or name == "rank" then
    return values.literal(b, name == "type" and buffer.element.name or buffer.rank)
  elseif not FIELDS[name] then
    b:refuse("in a kernel a buffer has no '%s', only width, height, depth, pitch, rank, type and its elements", name)
  end
  return buffer.parts[FIELDS[name]]
end

---@param element cuda.gpu.Element
---@param extents integer[] width first
---@return number bytes a multiple of 16, as a float so that it cannot wrap
local function bytes_of(element, extents)
  return (1.0 * element.bytes * element.channels * extents[1] * (extents[2] or 1) * (extents[3] or 1) + 15) // 16 * 16
end

---@param b cuda.gpu.Builder
---@param element cuda.gpu.Element
---@param extents integer[]
---@param space "shared"|"local"
---@param address cuda.gpu.Value
---@return cuda.gpu.Value
local function new_array(b, element, extents, space, address)
  local width, height, depth = extents[1], extents[2] or 1, extents[3] or 1
  local pitch = width * element.bytes * element.channels
  return {
    type = "buffer",
    layout = element.name .. " " .. space .. " " .. #extents,
    parts = { address, b:int(width), b:int(height), b:int(depth), b:int(pitch), b:int(pitch * height) },
    element = element,
    space = space,
    rank = #extents,
    label = space == "shared" and "a shared array" or "an array",
  }
end

---A new array in shared memory.
---@param b cuda.gpu.Builder
---@param element cuda.gpu.Element
---@param extents integer[] width first
---@return cuda.gpu.Value
function memory.shared(b, element, extents)
  local shared, bytes = b.shared, bytes_of(element, extents)
  if shared.bytes + bytes > limits.shared_bytes then
    b:refuse("shared arrays take %.0f bytes, and a block has %d", shared.bytes + bytes, limits.shared_bytes)
  end
  shared[#shared + 1] = math.floor(bytes)
  shared.bytes = shared.bytes + shared[#shared]
  return new_array(b, element, extents, "shared", b:input("shared" .. #shared, SHARED_ADDRESS, "int", 0, 1 << 24))
end

local LOCAL_ADDRESS, CLEAR_16 = form("mov.u64", "l"), form("st.local.v2.u64 $1, {0, 0};", "-l", "store")
local CLEAR = form(
  "mov.b64 %seen64, $1;\n  add.s64 %wanted64, $1, $2;\n$clear$#:\n  st.local.v2.u64 [%seen64], {0, 0};\n"
    .. "  add.s64 %seen64, %seen64, 16;\n  setp.ne.u64 %again, %seen64, %wanted64;\n  @%again bra $clear$#;",
  "-ll",
  "store"
)

---Up to this size an array is cleared without a loop, so that the assembler may keep it in registers.
local SMALL_ARRAY_BYTES = 256

---A new array in the thread's local memory.
---@param b cuda.gpu.Builder
---@param element cuda.gpu.Element
---@param extents integer[] width first
---@param cleared boolean whether it starts as zeros
---@return cuda.gpu.Value
function memory.array(b, element, extents, cleared)
  local locals, size = b.locals, bytes_of(element, extents)
  if locals.bytes + size > limits.local_bytes then
    b:refuse(
      "a thread's arrays take %.0f bytes, and may take %d; use a buffer",
      locals.bytes + size,
      limits.local_bytes
    )
  end
  local address, bytes = b:input("array" .. #locals + 1, LOCAL_ADDRESS, "int"), math.floor(size)
  address.size, locals[#locals + 1], locals.bytes = bytes, address, locals.bytes + bytes
  if cleared and bytes > SMALL_ARRAY_BYTES then b:effect(CLEAR, "none", address, b:int(bytes)) end
  for offset = 0, cleared and bytes <= SMALL_ARRAY_BYTES and bytes - 1 or -1, 16 do
    b:effect(CLEAR_16, "none", address).offset = offset
  end
  return new_array(b, element, extents, "local", address)
end

return memory
