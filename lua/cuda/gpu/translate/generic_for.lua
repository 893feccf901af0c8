-- The generic `for`, and the iterator that ipairs gives it.

local arrays = require "cuda.gpu.translate.arrays"
local constants = require "cuda.gpu.translate.constants"
local integers = require "cuda.gpu.ops.integers"
local logic = require "cuda.gpu.ir.logic"
local tables = require "cuda.gpu.translate.tables"
local unions = require "cuda.gpu.ir.unions"
local values = require "cuda.gpu.ir.values"

local NIL = values.NIL

local generic_for = {}

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value a table
---@return cuda.gpu.Value? how many values ipairs gives, if that can be told beforehand
local function count_of(t, owner)
  if not tables.TYPES[owner.type] or tables.metamethod(t, owner, "__index").type ~= "nil" then return nil end
  if owner.type == "own" then return arrays.count(t, owner, false) end
  return constants.count(t, owner)
end

---@param t cuda.gpu.Translator
---@param owner cuda.gpu.Value
---@param key cuda.gpu.Value
---@return cuda.gpu.List
local function next_item(t, owner, key)
  local b = t.b
  local count = not key.constant and owner.type == "table" and count_of(t, owner) or nil
  local more = count and integers.compare(b, "le", key, count)
  local value
  if not count or not more then
    value = tables.index(t, owner, key)
    more = logic.negate(b, (unions.find(b, value, "nil")))
  elseif b:range(count) > 0 then -- reading the last value again needs no branch
    value = tables.index(t, owner, integers.min(b, key, count))
  else
    value = t:either(more, function() return tables.index(t, owner, key) end, function() return NIL end)
  end
  local cases = { { guard = logic.negate(b, more), value = NIL }, { guard = more, value = key } }
  return { unions.new(b, cases), unions.without_nil(b, value) }
end

---@type cuda.gpu.Value
generic_for.IPAIRS = {
  type = "function",
  name = "ipairs",
  takes_lists = function(t, _, arguments)
    local key = integers.add(t.b, values.number(t.b, arguments[2], "ipairs"), t.b:int(1))
    return t:split(unions.cases(t.b, arguments[1]), function(owner) return next_item(t, owner, key) end)
  end,
}

---Calls the iterator, and sets the loop's variables.
---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
---@return cuda.gpu.Value whether the loop is over
local function step(t, ins)
  local b, loop = t.b, ins.loop
  local results = t:call(t:get(loop.iterator), { t:get(loop.state), t:get(loop.control) })
  local first = results[1] or NIL
  t:spread(results, loop.variable, ins.results)
  t:set(loop.variable, unions.without_nil(b, first))
  t:set(loop.control, unions.without_nil(b, first))
  return (unions.find(b, first, "nil"))
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function generic_for.prepare(t, ins)
  if t:get(ins.loop.closing).type ~= "nil" then t.b:refuse("a 'for' in a kernel cannot have a closing value") end
  t:branch(step(t, ins), true, ins.target)
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function generic_for.advance(t, ins) t:branch(step(t, ins), false, ins.target) end

---@param t cuda.gpu.Translator
---@param head cuda.gpu.Instruction
---@return integer? trips of a loop that is being entered, if they are known
function generic_for.trips(t, head)
  local count = t:get(head.loop.iterator) == generic_for.IPAIRS and count_of(t, t:get(head.loop.state))
  return count and t:get(head.loop.control).constant and count.constant or nil
end

return generic_for
