-- Tables from outside the kernel, which it can only read.
--
-- With a constant key, a field is itself a constant. With a computed key, the candidates are listed as constant data
-- (ops/data.lua). If they are tables, the result is a choice: a list of `options` and `which`, the number of the one
-- that was picked. A field of a choice is then read from a list of that field in every option, so an array of records
-- becomes one array for each field that the kernel uses.

local convert = require "cuda.gpu.ops.convert"
local data = require "cuda.gpu.ops.data"
local integers = require "cuda.gpu.ops.integers"
local limits = require "cuda.gpu.ir.limits"
local phi = require "cuda.gpu.translate.phi"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"

local NIL = values.NIL

---Numbers and booleans as themselves, NIL for nil, and a hidden argument as its value. A gap is never read.
---@alias cuda.gpu.Items table<integer, any>

local constants = {}

---@param item number|boolean|cuda.gpu.Value
---@return any
local function kind_of(item) return type(item) == "table" and unions.kind(item) or type(item) end

---@param items cuda.gpu.Items
---@param transform fun(item: any): number?
---@return table<integer, number>
local function mapped(items, transform)
  local list = {}
  for i, item in pairs(items) do
    list[i] = transform(item)
  end
  return list
end

---@param b cuda.gpu.Builder
---@param index cuda.gpu.Value
---@param items table<integer, number>
---@param count integer
---@return cuda.gpu.Value
local function pick_number(b, index, items, count)
  local wholes = mapped(items, function(n) return math.type(n) == "integer" and n or nil end)
  local flags = mapped(items, function(n) return math.type(n) == "integer" and 1 or 0 end)
  local is_integer, integer =
    data.boolean(b, index, flags, count), next(wholes) and data.integer(b, index, wholes, count)
  if integer and is_integer.constant then return integer end
  local float = data.float(b, index, mapped(items, function(n) return n * 1.0 end), count)
  return integer and values.mixed(b, is_integer, integer, float) or float
end

---@param t cuda.gpu.Translator
---@param index cuda.gpu.Value
---@param items cuda.gpu.Items all of one kind
---@param count integer
---@return cuda.gpu.Value
local function pick_alike(t, index, items, count)
  local b, first = t.b, items[next(items)]
  if type(first) == "number" then
    return pick_number(b, index, items, count)
  elseif type(first) == "boolean" then
    return data.boolean(b, index, mapped(items, function(flag) return flag and 1 or 0 end), count)
  elseif first.type ~= "table" then
    return upvalues.usable(b, first)
  end
  local options, numbers = {}, {}
  for i = 1, count do
    numbers[i] = items[i] and phi.number_of(t, items[i])
    if items[i] then phi.add_options(options, items[i]) end
  end
  if not options[2] then return first end
  return { type = "table", name = options[1].name, options = options, which = data.integer(b, index, numbers, count) }
end

---@param t cuda.gpu.Translator
---@param index cuda.gpu.Value
---@param items cuda.gpu.Items
---@param count integer
---@return cuda.gpu.Value
local function pick_constant(t, index, items, count)
  local b, groups, by_kind, tags = t.b, {}, {}, {}
  for i = 1, count do
    if items[i] ~= nil then
      local kind = kind_of(items[i])
      if not by_kind[kind] then
        groups[#groups + 1] = {}
        by_kind[kind] = #groups
      end
      groups[by_kind[kind]][i], tags[i] = items[i], by_kind[kind]
    end
  end
  if not groups[2] then return groups[1] and pick_alike(t, index, items, count) or NIL end
  local tag, cases = data.integer(b, index, tags, count), {}
  for i, group in ipairs(groups) do
    cases[i] = { guard = integers.compare(b, "eq", tag, b:int(i)), value = pick_alike(t, index, group, count) }
  end
  return unions.new(b, cases)
end

---`items[index + 1]`. It takes the hidden arguments out of the list, since they cannot be part of the module's data.
---@param t cuda.gpu.Translator
---@param index cuda.gpu.Value
---@param items cuda.gpu.Items
---@param count integer
---@return cuda.gpu.Value
local function pick(t, index, items, count)
  local b, places, arguments = t.b, {}, {}
  for i = 1, count do
    if type(items[i]) == "table" and items[i].id then
      places[#places + 1], arguments[i], items[i] = i, items[i], nil
    end
  end
  local value = (next(items) or not places[1]) and pick_constant(t, index, items, count)
  for _, i in ipairs(places) do
    value = value and phi.choose(t, integers.compare(b, "eq", index, b:int(i - 1)), arguments[i], value) or arguments[i]
  end
  return value --[[@as cuda.gpu.Value]]
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.Value index of the option that was picked, from 0
---@return table<integer, cuda.gpu.Value> options by that index plus 1
---@return integer count
local function spread(t, owner)
  if not owner.options then return t.b:int(0), { owner }, 1 end
  local lo, hi, options = math.maxinteger, 0, {}
  for _, option in ipairs(owner.options) do
    lo, hi = math.min(lo, option.number), math.max(hi, option.number)
  end
  for _, option in ipairs(owner.options) do
    options[option.number - lo + 1] = option
  end
  return integers.sub(t.b, owner.which, t.b:int(lo)), options, hi - lo + 1
end

---What was read, as an item of a list.
---@param b cuda.gpu.Builder
---@param found number|cuda.gpu.Value?
---@return any
local function listed(b, found)
  if type(found) == "number" then return found end
  if not found or found.type == "nil" then return NIL end
  if found.type ~= "number" and found.type ~= "boolean" then return found end
  local value = upvalues.usable(b, found)
  if value.constant == nil then return value end
  return value.constant
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param read fun(option: cuda.gpu.Value, key: any): any gives something read, or an integer
---@param key any
---@return cuda.gpu.Value
local function read_each(t, owner, read, key)
  if not owner.options then
    local found = read(owner, key)
    if type(found) == "number" then return t.b:int(found) end
    return upvalues.usable(t.b, found)
  end
  local index, options, count = spread(t, owner)
  local items = {}
  for i = 1, count do
    if options[i] then items[i] = listed(t.b, read(options[i], key)) end
  end
  return pick(t, index, items, count)
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key any a constant
---@return cuda.gpu.Value
function constants.field(t, owner, key) return read_each(t, owner, upvalues.field, key) end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.Value
function constants.metatable(t, owner) return read_each(t, owner, upvalues.metatable) end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.Value
function constants.length(t, owner) return read_each(t, owner, upvalues.length) end

---@param option cuda.gpu.Value
---@return integer
local function count_items(option) return #upvalues.sequence(option) end

---How many values come before the first nil.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.Value
function constants.count(t, owner) return read_each(t, owner, count_items) end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param size number
local function limit_size(t, owner, size)
  if size > limits.constants then
    local advice = "pass it in a buffer"
    t.b:refuse("the keys of table '%s' span more than %d values; %s", owner.name or "?", limits.constants, advice)
  end
end

---`owner[key]` as Lua has it: nil wherever the table has no value.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value an integer
---@return cuda.gpu.Value
local function item_or_nil(t, owner, key)
  local b, first, last, rows = t.b, math.maxinteger, math.mininteger, {}
  local index, options, count = spread(t, owner)
  local lo, hi = b:range(key)
  for i, option in pairs(options) do
    local sequence = upvalues.sequence(option)
    rows[i] = table.move(sequence, 1, #sequence, 1, {})
    for _, other in ipairs(upvalues.other_keys(option)) do
      rows[i][other] = upvalues.field(option, other)
    end
    for k in pairs(rows[i]) do
      if k >= lo and k <= hi then
        first, last = math.min(first, k), math.max(last, k)
      end
    end
    upvalues.fix_keys(option)
  end
  if first > last then return NIL end
  limit_size(t, owner, count * (last - (first + 0.0) + 1))
  local width, items = last - first + 1, {}
  for i, row in pairs(rows) do
    for column = 1, width do
      items[(i - 1) * width + column] = listed(b, row[first + column - 1])
    end
  end
  local column = integers.sub(b, key, b:int(first))
  local inside = integers.below(b, column, b:int(width))
  column = integers.min(b, integers.max(b, column, b:int(0)), b:int(width - 1))
  local item = pick(t, integers.add(b, integers.mul(b, index, b:int(width)), column), items, count * width)
  return phi.choose(t, inside, item, NIL) or NIL
end

---Whether a key outside a table's sequence is more likely meant than a mistake.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param option cuda.gpu.Value one of the tables that it may be
---@param key cuda.gpu.Value
---@return boolean
local function expects_nil(t, owner, option, key)
  local lo, hi = t.b:range(key)
  if lo >= 1 and hi <= count_items(option) then return false end
  local others = upvalues.other_keys(option)
  local is_sequence = not others[2] and (others[1] or 0) == 0
  return t.frame.ins.is_tested or not is_sequence or owner == option and upvalues.metatable(option).type ~= "nil"
end

---`owner[key]`, for a computed key. The key of a sequence is checked, unless the code tests what it finds.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value a number
---@return cuda.gpu.Value
function constants.item(t, owner, key)
  local b, first, last = t.b, 1, 0
  local index, options, count = spread(t, owner)
  key = convert.integer(b, key)
  for i = 1, count do
    if options[i] then
      if expects_nil(t, owner, options[i], key) then return item_or_nil(t, owner, key) end
      last = math.max(last, count_items(options[i]))
      if b:range(key) <= 0 and upvalues.field(options[i], 0).type ~= "nil" then first = 0 end
    end
  end
  local width, items = last - first + 1, {}
  if width == 0 then
    b:refuse(
      "table '%s' has no integer key, so it cannot be read with a computed one; fill it first",
      owner.name or "?"
    )
  end
  limit_size(t, owner, count * width)
  local column = integers.sub(b, key, b:int(first))
  if b.checked then
    local extent = integers.add(b, constants.count(t, owner), b:int(1 - first))
    local label = ("table '%s'"):format(owner.name or "?")
    b:check(integers.below(b, column, extent), "key", label, key, constants.count(t, owner))
    b:assume(column, 0, width - 1)
    b:assume(key, first, last)
  end
  for i, option in pairs(options) do
    local start, sequence = (i - 1) * width + 1 - first, upvalues.sequence(option)
    for k, item in ipairs(sequence) do
      items[start + k] = listed(b, item)
    end
    if first == 0 then items[start] = listed(b, upvalues.field(option, 0)) end
  end
  return pick(t, integers.add(b, integers.mul(b, index, b:int(width)), column), items, count * width)
end

---Whether two constant tables are the same one.
---@param t cuda.gpu.Translator
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function constants.same(t, x, y)
  if x == y then return t.b:bool(true) end
  for _, side in ipairs { x, y } do
    for _, option in ipairs(side.options or { side }) do
      upvalues.pin(option)
    end
  end
  return integers.compare(t.b, "eq", phi.which(t, x), phi.which(t, y))
end

return constants
