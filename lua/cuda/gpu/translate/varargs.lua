-- A function's extra arguments: `...`, and the table that Lua 5.5 lets a function name, as in `function(...list)`.
--
-- Lua makes that table only if the function changes it or passes it on, and `...` then reads from the table. Otherwise
-- `list[i]` and `list.n` are GETVARG instructions, which read the arguments themselves.

local tables = require "cuda.gpu.translate.tables"
local values = require "cuda.gpu.ir.values"

local RANK = values.RANK

local varargs = {}

varargs.MAX_UNPACKED = 250

---@param t cuda.gpu.Translator
---@param name string what would count the values
---@param list cuda.gpu.List
function varargs.refuse_uneven(t, name, list)
  if list.uneven then
    t.b:refuse(
      "%s is given more values on some paths than on others; return as many on each, with nil if need be",
      name
    )
  end
end

---What table.pack gives.
---@param t cuda.gpu.Translator
---@param list cuda.gpu.List
---@return cuda.gpu.Value
function varargs.pack(t, list)
  local packed = tables.new(t)
  for i, value in ipairs(list) do
    tables.rawset(t, packed, t.b:int(i), value)
  end
  tables.rawset(t, packed, values.string("n"), t.b:int(#list))
  return packed
end

---@param t cuda.gpu.Translator
function varargs.make_table(t)
  varargs.refuse_uneven(t, "the table of '...'", t.frame.varargs)
  t:set(t.frame.proto.parameters, varargs.pack(t, t.frame.varargs))
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function varargs.index(t, ins)
  local list, key = t.frame.varargs, t:get(ins.c)
  if not RANK[key.type] then varargs.refuse_uneven(t, "the table of '...'", list) end
  t:set(ins.a, key.type == "int" and list[key.constant] or tables.index(t, varargs.pack(t, list), key))
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@return cuda.gpu.List
local function from_table(t, owner)
  local list, count = {}, tables.rawget(t, owner, values.string("n"))
  if count.type ~= "int" or not count.constant or count.constant < 0 or count.constant > varargs.MAX_UNPACKED then
    t.b:refuse("'...' needs the n of its table to be a constant from 0 to %d; index the table", varargs.MAX_UNPACKED)
  end
  for i = 1, count.constant do
    list[i] = tables.rawget(t, owner, t.b:int(i))
  end
  return list
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function varargs.spread(t, ins)
  local frame = t.frame
  t:spread(frame.proto.vararg_table and from_table(t, t:get(ins.b)) or frame.varargs, ins.a, ins.results)
end

return varargs
