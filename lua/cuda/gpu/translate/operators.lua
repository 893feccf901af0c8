-- Lua's arithmetic and comparisons on values of any kind: numbers, elements, and tables with metamethods.

local constants = require "cuda.gpu.translate.constants"
local heap = require "cuda.gpu.translate.heap"
local logic = require "cuda.gpu.ir.logic"
local mixed = require "cuda.gpu.ops.mixed"
local tables = require "cuda.gpu.translate.tables"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"

local RANK, TABLES = values.RANK, tables.TYPES

local operators = {}

---Calls `operation` for each pair of kinds that two operands may have.
---@param t cuda.gpu.Translator
---@param role string
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@param operation fun(x: cuda.gpu.Value, y: cuda.gpu.Value): cuda.gpu.Value
---@return cuda.gpu.Value
local function each_pair(t, role, x, y, operation)
  local message, same = role .. " needs a number, not %s", x == y
  x = values.restrict(t.b, x, tables.OPERANDS, message)
  if same then
    return t:each(x, function(this) return operation(this, this) end)
  end
  y = values.restrict(t.b, y, tables.OPERANDS, message)
  return t:each(x, function(this)
    return t:each(y, function(that) return operation(this, that) end)
  end)
end

---@param t cuda.gpu.Translator
---@param name string as in the metamethod's, such as "add"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value the same as `x`, for a unary operator
---@return cuda.gpu.Value
function operators.arithmetic(t, name, x, y)
  return each_pair(t, "arithmetic", x, y, function(p, q)
    if RANK[p.type] and RANK[q.type] then return mixed[name](t.b, p, q) end
    return tables.by_metamethod(t, "__" .. name, p, q, function()
      local operands = { tables.element(t, p), tables.element(t, q) }
      return tables.box(t, values.each_channel(t.b, "arithmetic", mixed[name], operands))
    end)
  end)
end

---@param t cuda.gpu.Translator
---@param relation "lt"|"le"
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function operators.order(t, relation, x, y)
  local b = t.b
  if RANK[x.type] and RANK[y.type] then return mixed.compare(b, relation, x, y) end
  local result = each_pair(t, "a comparison", x, y, function(p, q)
    return tables.by_metamethod(t, "__" .. relation, p, q, function()
      p, q =
        values.number(b, tables.element(t, p), "a comparison"), values.number(b, tables.element(t, q), "a comparison")
      return mixed.compare(b, relation, p, q)
    end)
  end)
  return values.truth(b, result)
end

---@param t cuda.gpu.Translator
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value of the same type, or else both are numbers
---@return cuda.gpu.Value
local function equal_alike(t, x, y)
  local b = t.b
  if RANK[x.type] then
    return mixed.compare(b, "eq", x, y)
  elseif x.type == "bool" then
    return logic.equal(b, x, y)
  elseif x.time then
    return x.proto == y.proto and heap.same(t, x, y) or b:bool(false)
  elseif x.type == "table" then
    return constants.same(t, x, y)
  elseif x.parts then
    b:refuse("%s cannot be compared in a kernel; compare numbers taken from it", values.describe(x))
  end
  return b:bool(x.type == "nil" or upvalues.equal(x, y))
end

---@param t cuda.gpu.Translator
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function operators.rawequal(t, x, y)
  local b = t.b
  local result = b:bool(false)
  for _, this in ipairs(unions.cases(b, x)) do
    for _, that in ipairs(unions.cases(b, y)) do
      local p, q = this.value, that.value
      if p.type == q.type or RANK[p.type] and RANK[q.type] then
        result = logic.either(b, result, logic.both(b, logic.both(b, this.guard, that.guard), equal_alike(t, p, q)))
      end
    end
  end
  return result
end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return boolean
local function may_be_table(b, value)
  return (select(2, unions.find(b, value, "own")) or select(2, unions.find(b, value, "table"))) ~= nil
end

---@param t cuda.gpu.Translator
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@return cuda.gpu.Value
function operators.equal(t, x, y)
  local b = t.b
  if RANK[x.type] and RANK[y.type] then
    return mixed.compare(b, "eq", x, y)
  elseif x.place and RANK[y.type] or y.place and RANK[x.type] then -- false in Lua, but surely a missing index
    values.number(b, tables.element(t, x.place and x or y), "a comparison")
  elseif not (may_be_table(b, x) and may_be_table(b, y)) then
    return operators.rawequal(t, x, y)
  end
  local function compare(p, q)
    local same = operators.rawequal(t, p, q)
    if not (TABLES[p.type] and TABLES[q.type]) then return same end
    if tables.metamethod(t, p, "__eq").type == "nil" and tables.metamethod(t, q, "__eq").type == "nil" then
      return same
    end
    local function ask()
      return tables.by_metamethod(t, "__eq", p, q, function() return b:bool(false) end)
    end
    return t:either(same, function() return b:bool(true) end, ask)
  end
  return values.truth(
    b,
    t:each(x, function(p)
      return t:each(y, function(q) return compare(p, q) end)
    end)
  )
end

return operators
