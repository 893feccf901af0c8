-- Reads what a kernel takes from outside itself: upvalues, globals and table fields. They are compiled in as constants,
-- unless hidden.lua makes a number an argument.
--
-- Every read goes through a guard (src/binding/lua_kernel/upvalues.c), which records it so that a later launch can tell
-- whether the value has changed. The guard numbers its reads, and calls each one a step. It returns numbers and
-- booleans as they are, but identifies a table, string or function only by the first step that gave it. Each of those
-- has one value here, however it was reached. The tables of gpu.constant cannot change, so they are read directly.

local frozen = require "cuda.gpu.ir.frozen"
local limits = require "cuda.gpu.ir.limits"
local undump = require "cuda.gpu.bytecode.undump"
local values = require "cuda.gpu.ir.values"

local upvalues = {}

---Gives the hidden argument that stands for a number, or nothing to compile the number in.
---@alias cuda.gpu.ReadNumber fun(b: cuda.gpu.Builder, value: cuda.gpu.Value): cuda.gpu.Value|false

local READ_NUMBER, ITEMS_READ = {}, {}
local SHORT = 32 -- the most numbers of a sequence that are read one by one
local OBJECTS = { table = true, string = true, ["function"] = true }

---@param from cuda.gpu.Value what it was read from
---@param route any which of its upvalues or fields it is
---@param name string?
---@param step integer?
---@param kind string
---@param content any the number or boolean, or else something equal only for the same object
---@return cuda.gpu.Value
local function found(from, route, name, step, kind, content)
  local guard, known = from.guard, from.known
  local value = OBJECTS[kind] and known[content]
  if not value then
    value = { type = kind, guard = guard, known = known, step = step, identity = content, name = name, reads = {} }
    value.from, value.route = from, route
    if kind == "table" then
      value.frozen = step and guard:lookup(step, frozen) or frozen[content]
      value = value.frozen and known[value.frozen] or value
      known[value.frozen or content] = value
    end
    if OBJECTS[kind] then known[content] = value end
  end
  return value
end

---A Lua value that the compiler itself holds.
---@param from cuda.gpu.Value something read through the same guard
---@param name string?
---@param object any
---@return cuda.gpu.Value
function upvalues.given(from, name, object)
  local kind = type(object)
  if kind == "string" then
    return values.string(object)
  elseif not OBJECTS[kind] or frozen[object] then
    return found(from, nil, name, nil, kind, object)
  end
  from.known[object] = from.known[object] or found(from, nil, name, from.guard:given(object))
  return from.known[object]
end

---What was read, as a kernel's code can use it.
---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function upvalues.usable(b, value)
  if value.type == "number" or value.type == "boolean" then
    local read_number = value.type == "number" and value.known[READ_NUMBER]
    return read_number and read_number(b, value) or values.literal(b, value.identity)
  elseif value.type == "userdata" or value.type == "thread" then
    local advice = "pass a buffer as an argument of the launch"
    b:refuse("'%s' is a %s from outside the kernel; %s", value.name or "?", value.type, advice)
  end
  return value
end

---The function that a guard was made for.
---@param guard cuda.UpvalueGuard
---@param read_number cuda.gpu.ReadNumber?
---@return cuda.gpu.Value
function upvalues.subject(guard, read_number)
  return {
    type = "function",
    guard = guard,
    known = { [READ_NUMBER] = read_number },
    step = guard:subject(),
    reads = {},
  }
end

---@param fn cuda.gpu.Value
---@return cuda.gpu.Prototype? none for a C function
function upvalues.prototype(fn)
  if not fn.proto then
    local bytes = fn.guard:dump(fn.step)
    fn.proto = bytes and undump.read(bytes)
  end
  return fn.proto
end

---@param b cuda.gpu.Builder
---@param fn cuda.gpu.Value
---@param index integer from 1
---@return cuda.gpu.Value
function upvalues.upvalue(b, fn, index)
  if not fn.reads[index] then
    local name, step, kind, content = fn.proto.upvalues[index].name, fn.guard:upvalue(fn.step, index)
    fn.reads[index] = found(fn, index, name, step, kind, content)
    if name == "_ENV" and kind == "table" then fn.reads[index].globals = step end
  end
  return upvalues.usable(b, fn.reads[index])
end

---A field, without regard to metatables. It is not yet `usable`.
---@param owner cuda.gpu.Value
---@param key string|number|boolean|cuda.gpu.Value a string from outside is known only as a value
---@return cuda.gpu.Value
function upvalues.field(owner, key)
  if not owner.reads[key] then
    local guard = owner.guard
    local name = not owner.globals and owner.name or nil ---@type any without one, it most likely reads a global
    local data = owner.frozen and owner.frozen.data
    if type(key) == "table" then
      name = (name or "_ENV") .. "[...]"
    else
      name = type(key) ~= "string" and ("%s[%s]"):format(name or "_ENV", key) or name and name .. "." .. key or key
    end
    if data and type(key) == "table" then
      owner.reads[key] = upvalues.given(owner, name, upvalues.lookup(key, data))
    elseif data then
      owner.reads[key] = upvalues.given(owner, name, data[key])
    elseif type(key) == "table" then
      owner.reads[key] = found(owner, nil, name, guard:field_at(owner.step, key.step))
    else
      owner.reads[key] = found(owner, key, name, guard:field(owner.step, key))
    end
  end
  return owner.reads[key]
end

---A global that an __index function serves, as sandboxes and test runners often do.
---@param b cuda.gpu.Builder
---@param globals cuda.gpu.Value
---@param name string
---@return cuda.gpu.Value
function upvalues.served(b, globals, name)
  local field = upvalues.field(globals, name)
  field.served = field.served or found(globals, name, name, globals.guard:global(globals.globals, name))
  return upvalues.usable(b, field.served)
end

---@param owner cuda.gpu.Value a table
---@return cuda.gpu.Value
function upvalues.metatable(owner)
  owner.metatable = owner.metatable
    or owner.frozen and upvalues.given(owner, owner.name, owner.frozen.metatable)
    or found(owner, "metatable", owner.name, owner.guard:metatable(owner.step))
  return owner.metatable
end

---What `#` gives, without regard to metatables.
---@param owner cuda.gpu.Value a table
---@return integer
function upvalues.length(owner)
  owner.length = owner.length or owner.frozen and #owner.frozen.data or select(3, owner.guard:length(owner.step))
  return owner.length
end

---A table's values from key 1 up to the first nil, none of them `usable` yet. A long list of numbers is compared as a
---whole, which is quicker, and those are listed as themselves. Otherwise each is a read that can be hidden.
---@param owner cuda.gpu.Value
---@return (number|cuda.gpu.Value)[]
function upvalues.sequence(owner)
  local known = owner.known
  local min = (known[ITEMS_READ] or 0) < limits.hidden and SHORT + 1 or 0
  owner.sequence = owner.sequence or not owner.frozen and owner.guard:numbers(owner.step, min)
  if not owner.sequence then
    local list, data = {}, owner.frozen and owner.frozen.data or {}
    repeat
      local item = data[#list + 1]
      item = math.type(item or false) and item or upvalues.field(owner, #list + 1)
      if type(item) == "table" and item.type == "number" then known[ITEMS_READ] = (known[ITEMS_READ] or 0) + 1 end
      local is_end = type(item) == "table" and item.type == "nil"
      list[#list + 1] = not is_end and item or nil
    until is_end
    owner.sequence = list
  end
  return owner.sequence
end

---A table's integer keys outside its sequence. Launches do not look for new ones, unless `upvalues.fix_keys` is called.
---@param owner cuda.gpu.Value
---@return integer[]
function upvalues.other_keys(owner)
  if not owner.other_keys then
    local length = #upvalues.sequence(owner)
    local keys = not owner.frozen and owner.guard:other_keys(owner.step, length) or {}
    for key in next, owner.frozen and owner.frozen.data or {} do
      keys[#keys + 1] = math.type(key) == "integer" and not math.ult(key - 1, length) and key or nil
    end
    table.sort(keys)
    owner.other_keys = keys
  end
  return owner.other_keys
end

---Makes launches check how many integer keys a table has. That fixes them all, once each has been read.
---@param owner cuda.gpu.Value
function upvalues.fix_keys(owner)
  owner.keys_fixed = owner.keys_fixed or owner.frozen or owner.guard:count_keys(owner.step)
end

---Makes launches check that a table is the very same one, and not only that the fields read from it are equal.
---@param owner cuda.gpu.Value
function upvalues.pin(owner)
  if owner.step then owner.guard:pin(owner.step) end
end

---Returns `choices[v]`, where `v` is the string or function that `value` represents.
---@generic T
---@param value cuda.gpu.Value
---@param choices table<any, T>
---@return T?
function upvalues.lookup(value, choices)
  if value.step then return value.guard:lookup(value.step, choices) end
  return value.text and choices[value.text]
end

---Whether two strings, or two functions from outside, are equal.
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return boolean
function upvalues.equal(x, y)
  return x == y or (x.text or y.text) and upvalues.lookup(x.text and y or x, { [x.text or y.text] = true }) or false
end

return upvalues
