-- Lua's operations on tables, with their metamethods, for a thread's own tables and for constant ones.
--
-- A sequence of 2 to 4 numbers with no metatable also serves as an element. Operations on buffers and numbers take and
-- give elements as plain lists of channels. `element` and `box` convert between the two forms.

local arrays = require "cuda.gpu.translate.arrays"
local constants = require "cuda.gpu.translate.constants"
local convert = require "cuda.gpu.ops.convert"
local heap = require "cuda.gpu.translate.heap"
local logic = require "cuda.gpu.ir.logic"
local memory = require "cuda.gpu.ops.memory"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"

local NIL, RANK = values.NIL, values.RANK

local tables = {}

local METATABLE, MAX_INDEX_CHAIN = {}, 16
local CHANNELS = { x = 1, y = 2, z = 3, w = 4, r = 1, g = 2, b = 3, a = 4 }
local TABLES = { own = true, table = true }
local INDEXABLE = { own = true, table = true, buffer = true }
local OPERANDS = { own = true, table = true, int = true, float = true, f32 = true, f64 = true }
tables.TYPES, tables.OPERANDS = TABLES, OPERANDS

---@param t cuda.gpu.Translator
---@param site table?
---@return cuda.gpu.Value
function tables.new(t, site)
  local reference = heap.new(t, "own", site or t:site(t.frame.ins), {})
  arrays.prepare(t, reference)
  return reference
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
---@return any key a Lua value or a value from outside; none for an integer, or for a number that is computed
local function fixed_key(t, owner, key)
  if key.text or key.type == "bool" and key.constant ~= nil then
    return key.text or key.constant
  elseif key.type == "string" and owner.type == "own" then
    return upvalues.lookup(key, t.job.keys) or t.b:refuse("no table of the thread's own has the key '%s'", key.name)
  elseif key.type == "string" then
    return key
  elseif not RANK[key.type] or key.constant ~= key.constant then
    t.b:refuse(
      "%s cannot be a key in a kernel; use a number or a string",
      RANK[key.type] and "NaN" or values.describe(key)
    )
  end
  if key.constant and not math.tointeger(key.constant) then return key.constant end
  return nil
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@param key cuda.gpu.Value
---@return cuda.gpu.Value
function tables.rawget(t, owner, key)
  local b, fixed = t.b, fixed_key(t, owner, key)
  t.table_reads = t.table_reads + 1
  if fixed ~= nil then
    return unions.narrow(b, (owner.type == "own" and heap.load or constants.field)(t, owner, fixed))
  end
  key = convert.integer(b, key)
  if owner.type == "own" then return unions.narrow(b, arrays.get(t, owner, key)) end
  return key.constant and constants.field(t, owner, key.constant) or constants.item(t, owner, key)
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@param key cuda.gpu.Value
---@param value cuda.gpu.Value
---@param change cuda.gpu.Change?
function tables.rawset(t, owner, key, value, change)
  if owner.type == "table" and (owner.globals or not owner.name and t.frame.ins.op == "SETTABUP") then
    t.b:refuse("global '%s' cannot be assigned; declare it `local`, or store the result in a buffer", key.text or "?")
  elseif owner.type == "table" and key.text == "__index" then
    -- The usual constructor says `self.__index = self` each time, which changes nothing after the first.
    local present = constants.field(t, owner, "__index")
    if present == value then return end
    t.b:refuse(
      "table '%s' cannot be changed by a kernel; set its __index outside, before the launch",
      owner.name or "?"
    )
  elseif owner.type == "table" then
    t.b:refuse("table '%s' cannot be changed by a kernel; copy it, or store the result in a buffer", owner.name or "?")
  end
  local fixed = fixed_key(t, owner, key)
  if fixed == nil then return arrays.set(t, owner, convert.integer(t.b, key), value, change) end
  t.job.keys[fixed] = fixed
  heap.store(t, owner, fixed, value, change)
end

---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function tables.metatable(t, value)
  if value.type == "own" then return unions.narrow(t.b, heap.load(t, value, METATABLE)) end
  return value.type == "table" and constants.metatable(t, value) or NIL
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value one of the thread's own tables
---@param metatable cuda.gpu.Value
function tables.set_metatable(t, owner, metatable) heap.store(t, owner, METATABLE, metatable) end

---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value
---@param event string
---@return cuda.gpu.Value
function tables.metamethod(t, value, event)
  local metatable = tables.metatable(t, value)
  if metatable.type == "nil" then return NIL end
  return t:each(
    metatable,
    function(case) return case.type == "nil" and NIL or tables.rawget(t, case, values.string(event)) end
  )
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@return cuda.gpu.Value[]? its items, if it serves as an element
local function channels_of(t, owner)
  local b, parts = t.b, {}
  for k = 1, 5 do
    local item = tables.rawget(t, owner, b:int(k))
    if item.type == "nil" then break end
    parts[k] = item
    if k == 5 or not select(2, unions.find(b, item, "number")) then return nil end
  end
  return parts[2] and tables.metatable(t, owner).type == "nil" and parts or nil
end

---The element that a table serves as. Any other value is returned as it is.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function tables.element(t, value)
  local b = t.b
  if
    value.type == "union" and (select(2, unions.find(b, value, "own")) or select(2, unions.find(b, value, "table")))
  then
    value = values.restrict(b, value, OPERANDS, "an element is needed here, not %s")
    return t:each(value, function(case) return tables.element(t, case) end)
  end
  local parts = TABLES[value.type] and channels_of(t, value)
  for k, part in ipairs(parts or {}) do
    parts[k] = values.number(b, part, "a channel")
  end
  return parts and values.channels(parts) or value
end

local STORABLE = { channels = true, int = true, float = true, f32 = true, f64 = true }

---Calls `store` with the number or the element that a value is.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value
---@param store fun(element: cuda.gpu.Value)
function tables.store(t, value, store)
  t:each(values.restrict(t.b, tables.element(t, value), STORABLE, "a store needs a number, not %s"), store)
end

---Makes a table of an element or of a record argument. Any other value is returned as it is.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value
---@param site table?
---@return cuda.gpu.Value
function tables.box(t, value, site)
  if value.type == "union" then
    for _, case in ipairs(value) do
      if case.value.type == "channels" then
        return t:each(value, function(this) return tables.box(t, this, site) end)
      end
    end
  end
  if value.type ~= "channels" and value.type ~= "record" then return value end
  if site and value.boxed then return value.boxed end -- an argument that is passed twice
  local fields = value.parts or value.fields
  local reference = tables.new(t, site)
  for key, field in pairs(fields) do
    if field.type == "channels" or field.type == "record" then
      reference.site.nested = reference.site.nested or {}
      reference.site.nested[key] = reference.site.nested[key] or {}
      field = tables.box(t, field, reference.site.nested[key])
    end
    tables.rawset(t, reference, values.literal(t.b, key), field)
  end
  reference.place, value.boxed = value.place, reference
  return reference
end

---The key that stands for a channel's name in an element, such as 1 for "x".
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@param key cuda.gpu.Value
---@return cuda.gpu.Value?
function tables.channel_key(t, owner, key)
  local channel = key.type == "string" and upvalues.lookup(key, CHANNELS)
  if not channel and not owner.place then return nil end
  local parts = channels_of(t, owner)
  if parts and channel and parts[channel] then
    return t.b:int(channel)
  elseif parts and owner.place and (channel or key.constant and not parts[key.constant]) then
    local names = "." .. table.concat({ "x", "y", "z", "w" }, ", .", 1, #parts)
    t.b:refuse("this element's channels are %s, or [1] to [%d]", names, #parts)
  end
  return nil
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
local function refuse_indexing(t, owner)
  local advice = owner.type == "nil" and owner.name and ("'%s' is not defined"):format(owner.name)
    or RANK[owner.type] and "a buffer takes one index for each of its dimensions"
    or owner.type == "string" and "use its methods outside the kernel, and put any bytes in a table or a buffer"
    or "only tables, buffers and arrays can"
  t.b:refuse("%s cannot be indexed; %s", values.describe(owner), advice)
end

local KEYS = { int = true, float = true, f32 = true, f64 = true, string = true }

---Calls `access` for each kind of table or buffer that `owner` may be, and each kind of key.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
---@param access fun(owner: cuda.gpu.Value, key: cuda.gpu.Value): cuda.gpu.Value?
---@return cuda.gpu.Value
local function for_each_kind(t, owner, key, access)
  owner = values.restrict(t.b, owner, INDEXABLE, "%s cannot be indexed")
  key = values.restrict(t.b, key, KEYS, "%s cannot be an index")
  return t:each(owner, function(this_owner)
    return t:each(key, function(this_key) return access(this_owner, this_key) end)
  end)
end

---@param t cuda.gpu.Translator
---@param depth integer?
---@return integer
local function deeper(t, depth)
  if depth == MAX_INDEX_CHAIN then t.b:refuse("metatables are chained more than %d deep", MAX_INDEX_CHAIN) end
  return (depth or 0) + 1
end

---`owner[key]`.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
---@param depth integer? of the __index tables that led here
---@param globals cuda.gpu.Value? the _ENV from which they led
---@return cuda.gpu.Value
function tables.index(t, owner, key, depth, globals)
  local b = t.b
  if owner.type == "union" or key.type == "union" then
    return for_each_kind(t, owner, key, function(x, y) return tables.index(t, x, y, depth, globals) end)
  elseif owner.type == "buffer" then
    return key.text and memory.field(b, owner, key.text) or tables.box(t, memory.index(b, owner, key))
  elseif not TABLES[owner.type] then
    refuse_indexing(t, owner)
  end
  local value = tables.rawget(t, owner, key)
  local missing = unions.find(b, value, "nil")
  if missing.constant == false then return value end
  local handler = tables.metamethod(t, owner, "__index")
  if handler.type == "nil" then
    local channel = missing.constant and tables.channel_key(t, owner, key)
    return channel and tables.rawget(t, owner, channel) or value
  end
  globals = globals or owner.globals and key.text and owner or nil
  local function look_further(case)
    if case.type == "nil" or TABLES[case.type] then
      local found = case.type ~= "nil" and tables.index(t, case, key, deeper(t, depth), globals)
      return found and not (found.type == "nil" and value.type == "nil") and found or value
    end
    return globals and upvalues.served(b, globals, key.text) or t:call(case, { owner, key })[1]
  end
  return t:either(
    missing,
    function() return t:each(handler, look_further) end,
    function() return unions.without_nil(b, value) end
  )
end

---`owner[key] = value`.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
---@param value cuda.gpu.Value
---@param change cuda.gpu.Change?
---@param depth integer?
function tables.assign(t, owner, key, value, change, depth)
  local b = t.b
  if owner.type == "union" or key.type == "union" then
    for_each_kind(t, owner, key, function(x, y) tables.assign(t, x, y, value, change, depth) end)
    return
  elseif owner.type == "buffer" then
    return tables.store(t, value, function(element) memory.assign(b, owner, key, element) end)
  elseif not TABLES[owner.type] then
    refuse_indexing(t, owner)
  end
  local handler = not owner.globals and tables.metamethod(t, owner, "__newindex") or NIL
  if handler.type == "nil" then
    local channel = tables.channel_key(t, owner, key)
    return tables.rawset(
      t,
      owner,
      channel and tables.rawget(t, owner, key).type == "nil" and channel or key,
      value,
      change
    )
  end
  local handled = logic.both(b, unions.find(b, tables.rawget(t, owner, key), "nil"), values.truth(b, handler))
  t:either(handled, function()
    t:each(unions.without_nil(b, handler), function(case)
      if TABLES[case.type] then return tables.assign(t, case, key, value, nil, deeper(t, depth)) end
      t:call(case, { owner, key, value })
    end)
  end, function() tables.rawset(t, owner, key, value) end)
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@return cuda.gpu.Value
function tables.rawlen(t, owner)
  return owner.type == "own" and arrays.count(t, owner, true) or constants.length(t, owner)
end

---Calls the handler of an event that `x` or else `y` has. Without one, the result is that of `otherwise`.
---@param t cuda.gpu.Translator
---@param event string
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@param otherwise fun(): cuda.gpu.Value
---@return cuda.gpu.Value
function tables.by_metamethod(t, event, x, y, otherwise)
  local function try(operand, fallback)
    return t:each(
      tables.metamethod(t, operand, event),
      function(handler) return handler.type == "nil" and fallback() or t:call(handler, { x, y })[1] end
    )
  end
  return try(x, function() return x == y and otherwise() or try(y, otherwise) end)
end

---`#owner`.
---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.Value
function tables.length(t, owner)
  return t:each(values.restrict(t.b, owner, TABLES, "'#' does not apply to %s"), function(case)
    if not TABLES[case.type] then
      t.b:refuse("'#' does not apply to %s in a kernel; a buffer has .width, .height and .depth", values.describe(case))
    end
    return tables.by_metamethod(t, "__len", case, case, function() return tables.rawlen(t, case) end)
  end)
end

return tables
