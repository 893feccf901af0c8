-- Stage 4: makes one branch of the two that `p and q` or `p or q` gives, where `q` is cheap and has no effect.
--
-- The assembler predicates the code behind a single branch, so that its loads start together with their neighbours. It
-- does not always do so behind two.

local logic = require "cuda.gpu.ir.logic"

local CHEAP, MAX_VALUES = { add = true, min = true, max = true, lt = true, le = true, eq = true, negate = true }, 4

---@param block cuda.gpu.Block
---@return cuda.gpu.Block? side of its branch that does nothing but jump
---@return cuda.gpu.Block other
local function sides_of(block)
  local side, other = block.next, block.otherwise ---@type any, any
  if side.entered then
    side, other = other, side
  end
  return not side.entered and not side[1] and side.next and side or nil, other
end

---@param block cuda.gpu.Block
---@return boolean
local function is_cheap(block)
  for i, value in ipairs(block) do
    if i > MAX_VALUES or not CHEAP[value.form.opcode] then return false end
  end
  return true
end

---Whether two sides go to one block and give it the same values.
---@param first cuda.gpu.Block
---@param second cuda.gpu.Block?
---@return boolean
local function alike(first, second)
  if not second or first.next ~= second.next then return false end
  for _, phi in ipairs(first.next.phis) do
    if phi[first.edge] ~= phi[second.edge] then return false end
  end
  return true
end

---@param b cuda.gpu.Builder
---@param block cuda.gpu.Block
---@param side cuda.gpu.Block
---@return cuda.gpu.Value whether the block's branch goes the other way
local function avoids(b, block, side)
  if block.next == side then return logic.negate(b, block.condition) end
  return block.condition
end

---@param b cuda.gpu.Builder
---@param block cuda.gpu.Block one that branches
local function merge_with_next(b, block)
  local first, following = sides_of(block)
  if not first or not following.condition or not is_cheap(following) then return end
  local second, onward = sides_of(following)
  if not second or not alike(first, second) then return end
  b.block, b.where = following, following.condition.where or b.where
  following.condition = logic.both(b, avoids(b, block, first), avoids(b, following, second))
  following.next, following.otherwise = onward, second
  block.condition, block.next, block.otherwise = nil, following, nil
end

---@param b cuda.gpu.Builder
return function(b)
  for _, block in ipairs(b.blocks) do
    if block.condition then merge_with_next(b, block) end
  end
end
