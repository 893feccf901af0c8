-- Values whose kind is only known at run time, such as a variable that is either nil or a table.
--
-- Two values are of one kind if a single set of registers can hold either. All numbers are of one kind, as are all the
-- tables that a thread makes, whereas each function and each string is a kind of its own. A union is a list of cases,
-- one for each kind that it may have. A case has a guard, which is the boolean that says whether the union is of that
-- kind, and a value, which means nothing unless the guard is true. Exactly one guard is true.

local logic = require "cuda.gpu.ir.logic"

---@class cuda.gpu.Case
---@field guard cuda.gpu.Value
---@field value cuda.gpu.Value

local unions = {}

local KINDS = { int = "number", float = "number", f32 = "number", f64 = "number" }
for _, type in ipairs { "bool", "nil", "own", "cell", "table" } do
  KINDS[type] = type
end

---@param value cuda.gpu.Value not a union
---@return any kind which is the same in every pass
function unions.kind(value)
  if value.type == "closure" then return value.proto end
  return KINDS[value.type] or value.layout or value
end

---The value that has these cases, less those that the tests on the way here have ruled out.
---@param b cuda.gpu.Builder
---@param cases cuda.gpu.Case[]
---@return cuda.gpu.Value
function unions.new(b, cases)
  local union = { type = "union" }
  for _, case in ipairs(cases) do
    local lo, hi = b:range(case.guard)
    if lo == 1 then return case.value end
    union[#union + 1] = hi == 1 and case or nil
  end
  return union[2] and union or (union[1] or cases[1]).value
end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function unions.narrow(b, value) return value.type == "union" and unions.new(b, value) or value end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return cuda.gpu.Case[]
function unions.cases(b, value)
  if value.type == "union" then return value end
  return { { guard = b:bool(true), value = value } }
end

---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@param kind any
---@return cuda.gpu.Value guard whether the value is of that kind
---@return cuda.gpu.Value? value if it can be
function unions.find(b, value, kind)
  for _, case in ipairs(unions.cases(b, value)) do
    if unions.kind(case.value) == kind then return case.guard, case.value end
  end
  return b:bool(false), nil
end

---What the value is when it is not nil.
---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function unions.without_nil(b, value)
  local cases = {}
  for _, case in ipairs(unions.cases(b, value)) do
    cases[#cases + 1] = case.value.type ~= "nil" and case or nil
  end
  return cases[1] and unions.new(b, cases) or value
end

---Whether Lua would take `value` as true.
---@param b cuda.gpu.Builder
---@param value cuda.gpu.Value
---@return cuda.gpu.Value
function unions.truth(b, value)
  if value.type ~= "union" then return value.type == "bool" and value or b:bool(value.type ~= "nil") end
  local is_boolean, boolean = unions.find(b, value, "bool")
  local is_false = boolean and logic.both(b, is_boolean, logic.negate(b, boolean)) or is_boolean
  return logic.negate(b, logic.either(b, unions.find(b, value, "nil"), is_false))
end

return unions
