-- Operations on the booleans of the intermediate code.

local form = require "cuda.gpu.ir.opcode"

local NOT, BOTH, DIFFER = form("not.pred", "pp", "negate"), form("and.pred", "ppp", "both"), form("xor.pred", "ppp")

local logic = {}

---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@return cuda.gpu.Value
function logic.negate(b, condition)
  if condition.constant ~= nil then return b:bool(not condition.constant) end
  return condition.form == NOT and condition[1] or (b:pure(NOT, "bool", condition))
end

---@type cuda.gpu.Binary
function logic.both(b, p, q)
  if p.constant ~= nil or q.constant ~= nil then return (p.constant == true or q.constant == false) and q or p end
  return p == q and p or (b:pure(BOTH, "bool", p, q))
end

---@type cuda.gpu.Binary
function logic.either(b, p, q)
  if p.constant ~= nil or q.constant ~= nil then return (p.constant == false or q.constant == true) and q or p end
  return logic.negate(b, logic.both(b, logic.negate(b, p), logic.negate(b, q)))
end

---@type cuda.gpu.Binary
function logic.equal(b, p, q)
  if p.constant ~= nil then
    p, q = q, p
  end
  if q.constant ~= nil then return q.constant and p or logic.negate(b, p) end
  return logic.negate(b, (b:pure(DIFFER, "bool", p, q)))
end

---@param b cuda.gpu.Builder
---@param condition cuda.gpu.Value
---@param p cuda.gpu.Value
---@param q cuda.gpu.Value
---@return cuda.gpu.Value
function logic.select(b, condition, p, q)
  if p == q then return p end
  return logic.either(b, logic.both(b, condition, p), logic.both(b, logic.negate(b, condition), q))
end

return logic
