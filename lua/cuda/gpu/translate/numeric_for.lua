-- The numeric `for`. Its registers hold the counter, the limit, the step, and the loop's visible variable.

local bounds = require "cuda.gpu.ir.bounds"
local convert = require "cuda.gpu.ops.convert"
local integers = require "cuda.gpu.ops.integers"
local logic = require "cuda.gpu.ir.logic"
local mixed = require "cuda.gpu.ops.mixed"
local numbers = require "cuda.gpu.ops.numbers"
local values = require "cuda.gpu.ir.values"

local numeric_for = {}

---@param b cuda.gpu.Builder
---@param step cuda.gpu.Value
---@return cuda.gpu.Value
local function is_rising(b, step)
  if step.type == "int" and b:range(step) >= 0 then
    return b:bool(true) -- a step of zero is an error
  end
  return mixed.compare(b, "lt", b:int(0), step)
end

---Whether `counter` has not passed `limit`.
---@param b cuda.gpu.Builder
---@param rising cuda.gpu.Value
---@param counter cuda.gpu.Value
---@param limit cuda.gpu.Value
---@return cuda.gpu.Value
local function in_range(b, rising, counter, limit)
  if rising.constant == false then return mixed.compare(b, "le", limit, counter) end
  local up = mixed.compare(b, "le", counter, limit)
  return rising.constant and up or logic.select(b, rising, up, mixed.compare(b, "le", limit, counter))
end

---Lua takes a limit of NaN for one below all integers, so a rising loop is skipped and a falling one is not.
---@param b cuda.gpu.Builder
---@param rising cuda.gpu.Value
---@param first cuda.gpu.Value
---@param limit cuda.gpu.Value any number
---@return cuda.gpu.Value runs
---@return cuda.gpu.Value limit
local function integer_loop(b, rising, first, limit)
  if limit.type == "int" then return in_range(b, rising, first, limit), limit end
  local is_integer, integer = mixed.integer_part(b, limit)
  local float = limit.float or limit
  float = convert.select(b, convert.compare(b, "eq", float, float), float, b:constant(float.type, -math.huge))
  local runs = in_range(b, rising, first, integer and values.mixed(b, is_integer, integer, float) or float)
  local rounded = integers.select(b, rising, convert.saturated(b, float, "rmi"), convert.saturated(b, float, "rpi"))
  return runs, integer and integers.select(b, is_integer, integer, rounded) or rounded
end

---Lua skips a loop of floats only if it starts past its limit, so a NaN gives one trip.
---@param b cuda.gpu.Builder
---@param rising cuda.gpu.Value
---@param first cuda.gpu.Value
---@param limit cuda.gpu.Value
---@return cuda.gpu.Value runs
local function float_loop(b, rising, first, limit)
  local past_up, past_down = convert.compare(b, "lt", limit, first), convert.compare(b, "lt", first, limit)
  return logic.negate(b, logic.select(b, rising, past_up, past_down))
end

---The loop counts in integers if both its start and its step are integers, which may be known only at run time.
---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function numeric_for.prepare(t, ins)
  local b, loop = t.b, ins.loop
  local first = values.number(b, t:get(ins.a), "the start of a 'for'")
  local limit = values.number(b, t:get(ins.a + 1), "the limit of a 'for'")
  local step = values.number(b, t:get(ins.a + 2), "the step of a 'for'")
  if step.constant == 0 then
    b:refuse("the step of this 'for' is zero; leave it out to count by 1")
  elseif b.checked then
    b:check(logic.negate(b, mixed.compare(b, "eq", step, b:int(0))), "step")
  end
  local first_is_integer, whole_first = mixed.integer_part(b, first)
  local step_is_integer, whole_step = mixed.integer_part(b, step)
  local counts, rising = logic.both(b, first_is_integer, step_is_integer), is_rising(b, step)
  local runs, wholes = counts, { whole_first, nil, whole_step }
  if whole_first and whole_step then
    runs, wholes[2] = integer_loop(b, rising, whole_first, limit)
  end
  local chosen, type = wholes, numbers.float_type(first, limit, step)
  if not counts.constant then
    chosen = { convert.float(b, first, type), convert.float(b, limit, type), convert.float(b, step, type) }
    runs = logic.select(b, counts, runs, float_loop(b, rising, chosen[1], chosen[2]))
    for i = 1, wholes[2] and 3 or 0 do
      chosen[i] = mixed.select(b, counts, wholes[i], chosen[i])
    end
  end
  t:set(loop.counter, chosen[1])
  t:set(loop.limit, chosen[2])
  t:set(loop.step, chosen[3])
  t:branch(runs, false, ins.target)
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function numeric_for.enter(t, ins)
  local b, loop = t.b, ins.loop
  local counter = t:get(loop.counter)
  local rising = counter.type == "int" and not counter.constant and is_rising(b, t:get(loop.step)).constant
  if rising then bounds.assume(b, counter, t:get(loop.limit), 0) end
  t:set(loop.variable, counter)
end

---Whether there is another step to take, by the distance that is left, since the next value may wrap.
---@param b cuda.gpu.Builder
---@param rising cuda.gpu.Value
---@param counter cuda.gpu.Value
---@param limit cuda.gpu.Value
---@param step cuda.gpu.Value
---@return cuda.gpu.Value
local function has_room(b, rising, counter, limit, step)
  local left = integers.select(b, rising, integers.sub(b, limit, counter), integers.sub(b, counter, limit))
  return logic.negate(b, integers.below(b, left, integers.abs(b, step)))
end

---@param t cuda.gpu.Translator
---@param ins cuda.gpu.Instruction
function numeric_for.advance(t, ins)
  local b, loop = t.b, ins.loop
  local counter, limit, step = t:get(loop.counter), t:get(loop.limit), t:get(loop.step)
  local rising, next = is_rising(b, step), mixed.add(b, counter, step)
  local again
  if counter.type == "int" and (next.constant or next.lo == math.mininteger) then
    again = has_room(b, rising, counter, limit, step)
  elseif counter.integer and limit.integer and step.integer then
    local by_distance = has_room(b, rising, counter.integer, limit.integer, step.integer)
    again = logic.select(b, counter.is_integer, by_distance, in_range(b, rising, next.float, limit.float))
  else
    again = in_range(b, rising, next, limit)
  end
  t:set(loop.counter, next)
  t:branch(again, true, ins.target)
end

---What is known of a loop as it is entered.
---@param t cuda.gpu.Translator
---@param head cuda.gpu.Instruction
---@return integer[]? range of an integer counter
---@return number? trips if they are known
function numeric_for.bounds(t, head)
  local b, loop = t.b, head.loop
  local first, limit, step = t:get(loop.counter), t:get(loop.limit), t:get(loop.step)
  if first.type ~= "int" then return nil, nil end
  local rising = is_rising(b, step).constant
  local first_lo, first_hi = b:range(first)
  local limit_lo, limit_hi = b:range(limit)
  local lo = rising == true and first_lo or math.min(first_lo, limit_lo)
  local hi = rising == false and first_hi or math.max(first_hi, limit_hi)
  local known = first.constant and limit.constant and step.constant and hi - lo >= 0
  return { lo, hi }, known and (hi - lo) // math.abs(step.constant + 0.0) + 1 or nil
end

return numeric_for
