-- The functions of Lua's base and table libraries that work in a kernel. A host may have removed any of them.
--
-- The table is keyed by the function object, as that of builtins.lua is. These functions get their arguments as a list,
-- with tables left as they are, and return a list.

local convert = require "cuda.gpu.ops.convert"
local generic_for = require "cuda.gpu.translate.generic_for"
local integers = require "cuda.gpu.ops.integers"
local operators = require "cuda.gpu.translate.operators"
local phi = require "cuda.gpu.translate.phi"
local printing = require "cuda.gpu.ops.printing"
local standard = require "cuda.gpu.library.standard"
local tables = require "cuda.gpu.translate.tables"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"
local varargs = require "cuda.gpu.translate.varargs"

local NIL, RANK = values.NIL, values.RANK

---@type table<function|false, fun(t: cuda.gpu.Translator, name: string, arguments: cuda.gpu.List): cuda.gpu.List>
local stdlib = {}

local MAX_UNPACKED, refuse_uneven = varargs.MAX_UNPACKED, varargs.refuse_uneven

---@param t cuda.gpu.Translator
---@param name string
---@param value cuda.gpu.Value?
---@return cuda.gpu.Value
local function whole(t, name, value) return convert.integer(t.b, values.number(t.b, value, name)) end

---Inlines a function of library/standard.lua.
---@param t cuda.gpu.Translator
---@param body function
---@param ... cuda.gpu.Value
---@return cuda.gpu.List
local function in_lua(t, body, ...) return { t:call_library(body, { ... }) } end

---Defines a function whose first argument is a table.
---@param fn function?
---@param operation fun(t: cuda.gpu.Translator, name: string, owner: cuda.gpu.Value, list: cuda.gpu.List): any
local function on_table(fn, operation)
  stdlib[fn or false] = function(t, name, arguments)
    local first = values.restrict(t.b, arguments[1] or NIL, tables.TYPES, "a table is needed here, not %s")
    return t:split(unions.cases(t.b, first), function(owner)
      if not tables.TYPES[owner.type] then
        local advice = owner.type == "buffer" and "; index a buffer from 0 to its width - 1" or ""
        t.b:refuse("%s needs a table, not %s%s", name, values.describe(owner), advice)
      end
      return operation(t, name, owner, arguments)
    end)
  end
end

on_table(ipairs, function(t, _, owner) return { generic_for.IPAIRS, owner, t.b:int(0) } end)
on_table(rawlen, function(t, _, owner) return { tables.rawlen(t, owner) } end)
on_table(rawget, function(t, _, owner, arguments) return { tables.rawget(t, owner, arguments[2] or NIL) } end)

on_table(rawset, function(t, _, owner, arguments)
  tables.rawset(t, owner, arguments[2] or NIL, arguments[3] or NIL)
  return { owner }
end)

on_table(setmetatable, function(t, name, owner, arguments)
  local metatable = arguments[2] or NIL
  if owner.type ~= "own" or tables.metamethod(t, owner, "__metatable").type ~= "nil" then
    t.b:refuse("%s can only change a table that the kernel has made, and whose metatable is not protected", name)
  end
  for _, case in ipairs(unions.cases(t.b, metatable)) do
    if not tables.TYPES[case.value.type] and case.value.type ~= "nil" or not arguments[2] then
      t.b:refuse("%s needs a table as the metatable, not %s", name, values.describe(case.value))
    end
  end
  tables.set_metatable(t, owner, metatable)
  return { owner }
end)

stdlib[getmetatable or false] = function(t, name, arguments)
  local function metatable_of(value)
    if value.type == "string" or value.parts then
      t.b:refuse("%s of %s is not known in a kernel", name, values.describe(value))
    end
    local shown = tables.metamethod(t, value, "__metatable")
    return phi.choose(t, unions.find(t.b, shown, "nil"), tables.metatable(t, value), unions.without_nil(t.b, shown))
  end
  return { t:each(arguments[1] or NIL, metatable_of) }
end

stdlib[rawequal or false] = function(t, _, arguments)
  return { operators.rawequal(t, arguments[1] or NIL, arguments[2] or NIL) }
end

on_table(table.unpack, function(t, name, owner, arguments)
  local b, list = t.b, {}
  local function bound(value) return value and value.type ~= "nil" and values.number(b, value, name) end
  local first, last =
    bound(arguments[2]) or b:int(1), bound(arguments[3]) or values.number(b, tables.length(t, owner), name)
  local _, most = b:range(last)
  if first.type ~= "int" or last.type ~= "int" or not first.constant or most > first.constant + MAX_UNPACKED then
    b:refuse("%s needs integer bounds, a constant start, and at most %d values; use a loop", name, MAX_UNPACKED)
  end
  for k = first.constant, most do
    local function item() return tables.index(t, owner, b:int(k)) end
    list[#list + 1] = t:either(integers.compare(b, "le", b:int(k), last), item, function() return NIL end)
  end
  list.uneven = not last.constant
  return list
end)

stdlib[table.pack or false] = function(t, name, arguments)
  refuse_uneven(t, name, arguments)
  return { varargs.pack(t, arguments) }
end

-- Lua 5.5 has this. Its sizes are only hints.
stdlib[rawget(table, "create") or false] = function(t, name, arguments)
  for i = 1, arguments[2] and arguments[2].type ~= "nil" and 2 or 1 do
    local size = whole(t, name, arguments[i])
    t.b:check(integers.below(t.b, size, t.b:int(1 << 31)), "raised", "a size given to table.create is out of range")
  end
  return { tables.new(t) }
end

on_table(table.insert, function(t, name, owner, arguments)
  refuse_uneven(t, name, arguments)
  if #arguments == 3 then return in_lua(t, standard.insert, owner, whole(t, name, arguments[2]), arguments[3]) end
  if #arguments ~= 2 then t.b:refuse("%s has the wrong number of arguments; give it two or three", name) end
  local length = values.number(t.b, tables.length(t, owner), name)
  tables.assign(t, owner, operators.arithmetic(t, "add", length, t.b:int(1)), arguments[2])
  return {}
end)

on_table(table.remove, function(t, name, owner, arguments)
  if arguments[2] and arguments[2] ~= NIL then
    return in_lua(t, standard.remove, owner, whole(t, name, arguments[2]))
  end
  local length = values.number(t.b, tables.length(t, owner), name)
  local last = tables.index(t, owner, length)
  tables.assign(t, owner, length, NIL)
  return { last }
end)

on_table(table.move, function(t, name, owner, arguments)
  local first, last, to = whole(t, name, arguments[2]), whole(t, name, arguments[3]), whole(t, name, arguments[4])
  return in_lua(t, standard.move, owner, first, last, to, arguments[5])
end)

on_table(table.sort, function(t, _, owner, arguments) return in_lua(t, standard.sort, owner, arguments[2]) end)

stdlib[math.modf] = function(t, name, arguments)
  local number = values.number(t.b, arguments[1], name)
  return in_lua(t, standard.modf, number)
end

for fn, body in pairs { [math.tointeger] = standard.tointeger, [tonumber or false] = standard.tonumber } do
  stdlib[fn] = function(t, _, arguments) return in_lua(t, body, table.unpack(arguments)) end
end

stdlib[select] = function(t, name, arguments)
  local which = arguments[1] or NIL
  if which.type == "string" and upvalues.lookup(which, { ["#"] = true }) then
    refuse_uneven(t, name, arguments)
    return { t.b:int(#arguments - 1) }
  elseif which.type ~= "int" or not which.constant or which.constant == 0 or which.constant <= -#arguments then
    t.b:refuse("%s needs '#' or a constant position first; to compute the position, index {...}", name)
  elseif which.constant < 0 then
    refuse_uneven(t, name, arguments)
  end
  return { uneven = arguments.uneven, select(which.constant, table.unpack(arguments, 2)) }
end

---Applies a function that gives a constant for each kind of value. The result is a union of those constants.
---@param t cuda.gpu.Translator
---@param value cuda.gpu.Value?
---@param classify fun(value: cuda.gpu.Value): cuda.gpu.Value
---@return cuda.gpu.List
local function by_kind(t, value, classify)
  local result
  for _, case in ipairs(unions.cases(t.b, value or NIL)) do
    result = phi.choose(t, case.guard, classify(case.value), result or classify(case.value))
  end
  return { result }
end

local LUA_TYPES = { bool = "boolean", own = "table", closure = "function" }

stdlib[type] = function(t, _, arguments)
  return by_kind(
    t,
    arguments[1],
    function(value)
      return values.string(
        RANK[value.type] and "number" or value.parts and "userdata" or LUA_TYPES[value.type] or value.type
      )
    end
  )
end

stdlib[math.type] = function(t, _, arguments)
  return by_kind(t, arguments[1], function(value)
    if not RANK[value.type] then return NIL end
    local is_integer = value.is_integer or t.b:bool(value.type == "int")
    return phi.choose(t, is_integer, values.string("integer"), values.string("float")) or NIL
  end)
end

---@param t cuda.gpu.Translator
---@param condition cuda.gpu.Value
---@param message cuda.gpu.Value?
---@param otherwise string
local function raise_unless(t, condition, message, otherwise)
  if message and not message.text then t.b:refuse("a kernel's error message must be a string literal") end
  t.b:check(condition, "raised", message and message.text or otherwise)
  integers.learn(t.b, condition, true)
end

stdlib[assert] = function(t, _, arguments)
  raise_unless(t, values.truth(t.b, arguments[1] or NIL), arguments[2], "assertion failed!")
  return arguments
end

stdlib[error] = function(t, _, arguments)
  raise_unless(t, t.b:bool(false), arguments[1], "error")
  t:end_in_failure()
  return {}
end

---Prints on a path of its own for each combination of types that the values may have.
---@param t cuda.gpu.Translator
---@param shown cuda.gpu.Value[]
local function print_each(t, shown)
  for i, value in ipairs(shown) do
    local function replaced(case)
      local list = { table.unpack(shown, 1, i - 1) }
      local parts = case.type == "channels" and case.parts or { case }
      table.move(parts, 1, #parts, i, list)
      print_each(t, table.move(shown, i + 1, #shown, #list + 1, list))
    end
    if value.type == "union" then return t:each(value, replaced) end
    if value.is_integer and not printing.fits_float(t.b, value.integer) then
      local function as(part)
        return function() replaced(part) end
      end
      return t:either(value.is_integer, as(value.integer), as(value.float))
    end
    local element = tables.element(t, value)
    if element.type == "channels" then return replaced(element) end
  end
  printing.line(t.b, shown)
end

stdlib[print or false] = function(t, name, arguments)
  refuse_uneven(t, name, arguments)
  print_each(t, arguments)
  return {}
end

for fn, advice in pairs {
  [pairs or false] = "use ipairs, or name the fields",
  [next or false] = "use ipairs, or name the fields",
  [math.random or false] = "use gpu.random(seed, i)",
} do
  stdlib[fn] = function(t, name) return t.b:refuse("'%s' does not exist in a kernel; %s", name, advice) end
end

stdlib[false] = nil

return stdlib
