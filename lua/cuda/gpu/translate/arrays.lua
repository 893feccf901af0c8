-- The integer keys of a thread's own tables: computed keys, and the length.
--
-- A table's layout (layouts.lua) bounds its keys. A read with a computed key selects among the fields within those
-- bounds, and a write selects for each of them between the old value and the new, so the table stays in registers. That
-- costs time in proportion to the table's size. A large table of numbers and booleans therefore keeps its items in
-- local memory instead, as two arrays: a tag for each item's type, and 8 bytes for its value. Those arrays and the
-- table's length are hidden fields of the table, so they follow it through variables like any other field.
--
-- These facts of a layout are used here. `computed`: a key was computed. `objects`: an item is not a number or a
-- boolean. `sparse`: a key lies far outside the bounds. `fixed`: the bounds no longer follow computed keys. `bool`,
-- `int`, `float`, `f32` and `f64`: an item in memory has that type.

local convert = require "cuda.gpu.ops.convert"
local elements = require "cuda.gpu.ir.elements"
local heap = require "cuda.gpu.translate.heap"
local integers = require "cuda.gpu.ops.integers"
local layouts = require "cuda.gpu.translate.layouts"
local limits = require "cuda.gpu.ir.limits"
local logic = require "cuda.gpu.ir.logic"
local memory = require "cuda.gpu.ops.memory"
local mixed = require "cuda.gpu.ops.mixed"
local numbers = require "cuda.gpu.ops.numbers"
local phi = require "cuda.gpu.translate.phi"
local unions = require "cuda.gpu.ir.unions"
local values = require "cuda.gpu.ir.values"

local NIL, RANK = values.NIL, values.RANK

local arrays = {}

---The most items that stay in registers, the most that may if they are tables, and the room in a table that grows.
local SMALL, MAX_OBJECTS, GROWING = 32, 128, 256

local TAGS, ITEMS, COUNT, HIGHEST = {}, {}, {}, {}
local NO_ITEM, FALSE, TRUE, INTEGER, FLOAT = 0, 1, 2, 3, 4

---@param layout cuda.gpu.Layout
---@return boolean
local function is_large(layout) return layout.computed and layout.last - layout.first >= SMALL end

---@param layout cuda.gpu.Layout
---@return boolean
local function in_memory(layout) return is_large(layout) and not layout.objects end

---Gives a new table its local memory, if it needs any.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
function arrays.prepare(t, reference)
  local b, layout = t.b, layouts.of(reference.site)
  if not in_memory(layout) then
    t.in_registers[reference.site] = true
    return
  end
  layouts.use(t, reference.site)
  local fields, size = reference.fields, { layout.last - layout.first + 1 }
  fields[TAGS], fields[ITEMS] = memory.array(b, elements.u8, size, true), memory.array(b, elements.i64, size, false)
  fields[COUNT], fields[HIGHEST], fields[TAGS].made = b:int(0), b:int(0), reference.time
end

---The table's arrays in local memory. A pass that has only now found that it needs them goes on without, and is
---repeated.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@return cuda.gpu.Value? tags
---@return cuda.gpu.Value items
local function storage(t, reference)
  if not in_memory(layouts.of(reference.site)) then return nil, NIL end
  layouts.use(t, reference.site)
  local tags = unions.narrow(t.b, heap.load(t, reference, TAGS))
  if tags.type == "buffer" then return tags, unions.without_nil(t.b, heap.load(t, reference, ITEMS)) end
  -- A loop's guess may still allow for the nil that an earlier pass found here, although every table now has arrays.
  local complete = tags.type == "union"
  for site in pairs(t.in_registers) do
    complete = complete and not in_memory(layouts.of(site))
  end
  t.unsettled = t.unsettled or not complete
  if not complete then return nil, NIL end
  return unions.without_nil(t.b, tags), unions.without_nil(t.b, heap.load(t, reference, ITEMS))
end

---@param layout cuda.gpu.Layout
---@return string?
local function float_type(layout) return layout.f64 and "f64" or layout.f32 and "f32" or layout.float and "float" end

---@param b cuda.gpu.Builder
---@param layout cuda.gpu.Layout
---@param key cuda.gpu.Value
---@return cuda.gpu.Value inside whether the key is within the layout's bounds
---@return cuda.gpu.Value index from 0
local function locate(b, layout, key)
  local index = integers.sub(b, key, b:int(layout.first))
  return integers.below(b, index, b:int(layout.last - layout.first + 1)), index
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param tags cuda.gpu.Value
---@param items cuda.gpu.Value
---@param key cuda.gpu.Value
---@return cuda.gpu.Value
local function read_memory(t, layout, tags, items, key)
  local b, type = t.b, float_type(layout)
  local inside, index = locate(b, layout, key)
  index = integers.select(b, inside, index, b:int(0))
  local tag = integers.select(b, inside, memory.unchecked(b, memory.index, tags, index), b:int(NO_ITEM))
  local bits = memory.unchecked(b, memory.index, items, index)
  local function is(wanted) return integers.compare(b, "eq", tag, b:int(wanted)) end
  local cases = { { guard = is(NO_ITEM), value = NIL } }
  bits.long = layout.long
  if layout.bool then cases[2] = { guard = logic.either(b, is(FALSE), is(TRUE)), value = is(TRUE) } end
  if layout.int or type then
    local number = type and convert.from_bits(b, bits, type) or bits
    if type and layout.int then
      number = values.mixed(b, is(INTEGER), bits, convert.select(b, is(INTEGER), convert.float(b, bits, type), number))
    end
    cases[#cases + 1] = { guard = integers.compare(b, "le", b:int(INTEGER), tag), value = number }
  end
  return unions.new(b, cases)
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param value cuda.gpu.Value
---@return cuda.gpu.Value tag
---@return cuda.gpu.Value? bits
local function encode(t, layout, value)
  local b = t.b
  local tag, bits = b:int(NO_ITEM), nil
  for _, case in ipairs(unions.cases(b, value)) do
    local item = case.value
    if item.type == "bool" then
      layouts.set(t, layout, "bool", true)
      tag = integers.select(b, case.guard, integers.select(b, item, b:int(TRUE), b:int(FALSE)), tag)
    elseif RANK[item.type] then
      local is_integer, integer = mixed.integer_part(b, item)
      if integer then layouts.set(t, layout, "int", true) end
      if integer and integer.long then layouts.set(t, layout, "long", true) end
      if item.type ~= "int" then
        layouts.set(t, layout, numbers.float_type(item), true)
        bits = convert.bits(b, convert.float(b, item, float_type(layout) --[[@as string]]))
      end
      bits = bits and integer and integers.select(b, is_integer, integer, bits) or bits or integer
      tag = integers.select(b, case.guard, integers.select(b, is_integer, b:int(INTEGER), b:int(FLOAT)), tag)
    end
  end
  return tag, bits
end

---As in `storage`, a loop's guess may still allow for nil in these.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@return cuda.gpu.Value count
---@return cuda.gpu.Value highest
local function length_fields(t, reference)
  local count, highest = heap.load(t, reference, COUNT), heap.load(t, reference, HIGHEST)
  return unions.without_nil(t.b, count), unions.without_nil(t.b, highest)
end

---Keeps the number of items at keys from 1 up, and a key above which there is none. The two are equal unless the table
---has, or has had, a hole.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param key cuda.gpu.Value
---@param old cuda.gpu.Value the tag that is replaced
---@param tag cuda.gpu.Value
local function keep_length(t, reference, key, old, tag)
  local b = t.b
  local zero, one = b:int(0), b:int(1)
  local count, highest = length_fields(t, reference)
  local change = integers.sub(b, integers.min(b, tag, one), integers.min(b, old, one))
  local lowered = integers.select(b, integers.compare(b, "eq", key, highest), integers.sub(b, key, one), highest)
  local moved = integers.select(b, integers.compare(b, "eq", tag, zero), lowered, integers.max(b, highest, key))
  heap.store(t, reference, HIGHEST, integers.max(b, moved, zero))
  change = integers.select(b, integers.compare(b, "lt", zero, key), change, zero)
  heap.store(t, reference, COUNT, integers.add(b, count, change))
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param value cuda.gpu.Value
local function note_item(t, layout, value)
  for _, case in ipairs(unions.cases(t.b, value)) do
    local type = case.value.type
    if not (RANK[type] or type == "bool" or type == "nil") then layouts.set(t, layout, "objects", true) end
  end
end

---Notes that a table is indexed by a computed key, and gives its layout.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@return cuda.gpu.Layout
local function computed(t, reference)
  local layout = layouts.of(reference.site)
  layout.computed, layout.used = true, t.pass
  if layout.sparse then
    t.b:refuse("this table has a key beyond %d, so it has no length and takes no computed key", limits.table_size)
  end
  return layout
end

---The keys among which a computed one must select.
---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param key cuda.gpu.Value
---@return integer first
---@return integer last
local function candidates(t, layout, key)
  local lo, hi = t.b:range(key)
  lo, hi = math.max(lo, layout.first), math.min(hi, layout.last)
  if in_memory(layout) then
    return math.max(lo, math.min(hi, 1)), math.min(hi, math.max(lo, 1)) -- any will do in a pass that is repeated
  elseif hi - lo > MAX_OBJECTS then
    local advice = "keep each field in an array of its own"
    t.b:refuse("a computed key can choose among at most %d tables, strings or functions; %s", MAX_OBJECTS, advice)
  end
  return lo, hi
end

---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param key cuda.gpu.Value an integer
---@return cuda.gpu.Value
function arrays.get(t, reference, key)
  local b, layout = t.b, key.constant and layouts.of(reference.site) or computed(t, reference)
  local tags, items = storage(t, reference)
  if tags then
    return read_memory(t, layout, tags, items, key)
  elseif key.constant then
    return heap.load(t, reference, key.constant)
  end
  local first, last = candidates(t, layout, key)
  if first > last then return NIL end
  local function select_among(lo, hi)
    if lo == hi then return heap.load(t, reference, lo) end
    local middle = (lo + hi) // 2
    local lower = integers.compare(b, "le", key, b:int(middle))
    return phi.choose(t, lower, select_among(lo, middle), select_among(middle + 1, hi))
  end
  local inside = integers.below(b, integers.sub(b, key, b:int(first)), b:int(last - first + 1))
  return phi.choose(t, inside, select_among(first, last), NIL) or NIL
end

---Makes room for a computed key. If nothing bounds the key, the table keeps the size that constant keys gave it.
---One that has none, or that computed keys have made grow, gets a standard size.
---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param key cuda.gpu.Value
local function make_room(t, layout, key)
  local lo, hi = t.b:range(key)
  local room = layout.objects and SMALL or GROWING
  local most = layout.objects and MAX_OBJECTS or limits.table_size
  t.b.unsized = t.b.unsized + (hi > most and 1 or 0)
  if hi > layout.last and hi <= most and not layout.fixed and layout.grew ~= t.pass then
    layout.growths, layout.grew = (layout.growths or 0) + 1, t.pass
  end
  if not layout.fixed and ((layout.growths or 0) > 2 or hi > most and (layout.last < 1 or layout.growths)) then
    layout.fixed = true
    layouts.cover(t, layout, lo < 1 and 0 or 1, room)
  elseif not layout.fixed then
    layouts.cover(t, layout, lo >= -SMALL and lo or 0, hi <= most and hi or 0)
  end
end

---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param key cuda.gpu.Value an integer
---@param value cuda.gpu.Value
---@param change cuda.gpu.Change?
function arrays.set(t, reference, key, value, change)
  local b, n = t.b, key.constant
  local layout = n and layouts.of(reference.site) or computed(t, reference)
  note_item(t, layout, value)
  if not n then
    make_room(t, layout, key)
  elseif n >= -limits.table_size and n <= limits.table_size then
    layouts.cover(t, layout, n, n)
  else
    layouts.set(t, layout, "sparse", true)
  end
  local tags, items = storage(t, reference)
  if n and not tags then return heap.store(t, reference, n, value, change) end
  local inside, index = locate(b, layout, key)
  b:check(inside, "room", "", key, b:int(layout.last))
  b:assume(key, layout.first, layout.last)
  if tags then
    local tag, bits = encode(t, layout, value)
    keep_length(t, reference, key, memory.unchecked(b, memory.index, tags, index), tag)
    memory.unchecked(b, memory.assign, tags, index, tag)
    if bits then memory.unchecked(b, memory.assign, items, index, bits) end
    return
  end
  local first, last = candidates(t, layout, key)
  for k = first, last do
    local chosen = phi.choose(t, integers.compare(b, "eq", key, b:int(k)), value, heap.load(t, reference, k))
    heap.store(t, reference, k, chosen or NIL, change)
  end
end

local HOLES = "the length of a table with holes is not defined; keep the count in a variable"

---How many items come before the first nil.
---@param t cuda.gpu.Translator
---@param reference cuda.gpu.Value
---@param strict boolean whether a later item fails a check, as it must for `#`
---@return cuda.gpu.Value? none if it is not strict, and the items are in memory
function arrays.count(t, reference, strict)
  local b, layout = t.b, layouts.use(t, reference.site)
  if storage(t, reference) then
    if not strict then return nil end
    local count, highest = length_fields(t, reference)
    b:check(integers.compare(b, "eq", count, highest), "raised", HOLES)
    b:assume(count, 0, layout.last)
    return count
  end
  local count, dense, whole = b:int(0), b:bool(true), b:bool(not layout.sparse)
  for k = 1, in_memory(layout) and 1 or layout.last do
    local present = logic.negate(b, (unions.find(b, unions.narrow(b, heap.load(t, reference, k)), "nil")))
    whole = logic.both(b, whole, logic.either(b, dense, logic.negate(b, present)))
    dense = logic.both(b, dense, present)
    count = integers.select(b, dense, b:int(k), count)
  end
  if strict and whole.constant == false then b:refuse(HOLES) end
  if strict then b:check(whole, "raised", HOLES) end
  return count
end

return arrays
