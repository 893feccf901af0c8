-- Proves that an index is below an extent, where ranges cannot, because the extent is only known at run time.
--
-- A bound says that one integer is at most another plus a constant. Bounds come from tests and from the limits of
-- loops, and each holds in the blocks that one block dominates. A proof follows them, and looks through the addition of
-- a constant, `min` and `max`.

local bounds = {}

local MAX_DEPTH, MAX_BOUNDS_SEARCHED, SAFE = 5, 4, 1 << 61

---Records that `x <= y + slack` from here on.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@param slack integer
function bounds.assume(b, x, y, slack)
  if not x.constant and not y.constant then x.bound = { block = b.block, value = y, slack = slack, older = x.bound } end
end

---@param x cuda.gpu.Value
---@return cuda.gpu.Value base
---@return integer term a constant, whose sum with the base is `x` and cannot wrap
function bounds.split(x)
  local term = 0
  while x.form and x.form.opcode == "add" and x[2].constant and math.ult(x[2].constant + (1 << 32), 1 << 33) do
    if x[1].lo < -SAFE or x[1].hi > SAFE then break end
    x, term = x[1], term + x[2].constant
  end
  return x, term
end

---Whether `x <= y + slack` is certain here.
---@param b cuda.gpu.Builder
---@param x cuda.gpu.Value
---@param y cuda.gpu.Value
---@param slack integer
---@param depth integer?
---@return boolean
function bounds.at_most(b, x, y, slack, depth)
  local _, highest = b:range(x)
  local lowest = b:range(y)
  if x == y or lowest > -SAFE and lowest < SAFE and highest <= lowest + slack then return x ~= y or slack >= 0 end
  depth = (depth or 0) + 1
  if depth > MAX_DEPTH then return false end
  local bound = x.bound
  for _ = 1, MAX_BOUNDS_SEARCHED do
    if not bound then break end
    if b:follows(bound.block) and bounds.at_most(b, bound.value, y, slack - bound.slack, depth) then return true end
    bound = bound.older
  end
  local opcode = x.form and x.form.opcode
  if opcode == "min" then
    return bounds.at_most(b, x[2], y, slack, depth) or bounds.at_most(b, x[1], y, slack, depth)
  elseif opcode == "max" then
    return bounds.at_most(b, x[1], y, slack, depth) and bounds.at_most(b, x[2], y, slack, depth)
  end
  local base, term = bounds.split(x)
  return base ~= x and bounds.at_most(b, base, y, slack - term, depth)
end

return bounds
