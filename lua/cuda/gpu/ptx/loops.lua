-- Stage 4: two passes over loops. One moves checks out of them, and the other lets a loop that waits for another thread
-- give up when that thread has failed.

local builder = require "cuda.gpu.ir.builder"
local faults = require "cuda.gpu.ptx.faults"

local loops = {}

---Lists all blocks so that only a loop's back edges lead backwards, and gives each its `position`. The side of a branch
---that only jumps is not in `b.blocks`, so it is placed just after its branch.
---@param b cuda.gpu.Builder
---@return cuda.gpu.Block[]
function loops.order(b)
  local order = {}
  local function add(block)
    order[#order + 1] = block
    block.position = #order
  end
  for _, block in ipairs(b.blocks) do
    add(block)
    if block.condition and not block.next.entered then add(block.next) end
    if block.condition and not block.otherwise.entered then add(block.otherwise) end
  end
  return order
end

local MOVABLE = { compute = true, add = true, min = true, max = true, lt = true, le = true, eq = true }
MOVABLE.negate, MOVABLE.both = true, true

---Whether a value is the same in every iteration.
---@param value cuda.gpu.Value
---@param header cuda.gpu.Block
---@param known table<cuda.gpu.Value, boolean>
---@return boolean
local function is_invariant(value, header, known)
  if not value.block or value.block.position < header.position then return true end
  if known[value] == nil then
    local invariant = value.form and MOVABLE[value.form.opcode] and not value.root or false
    for _, operand in ipairs(value) do
      invariant = invariant and is_invariant(operand, header, known)
    end
    known[value] = invariant
  end
  return known[value]
end

---Moves a value and what it needs to the end of the block before the loop. Its old place is left for checks.lua to
---skip.
---@param value cuda.gpu.Value
---@param header cuda.gpu.Block
local function move_out(value, header)
  if not value.block or value.block.position < header.position then return end
  for _, operand in ipairs(value) do
    move_out(operand, header)
  end
  value.block = header.parent
  table.insert(value.block, value)
end

---@param block cuda.gpu.Block
---@return boolean
local function has_effect(block)
  for _, value in ipairs(block) do
    if value.root and value.block == block then return true end
  end
  return false
end

---The next block that every path from `block` reaches, provided that nothing with an effect or a loop lies between.
---@param order cuda.gpu.Block[]
---@param block cuda.gpu.Block
---@return cuda.gpu.Block?
local function next_certain(order, block)
  local reached, open = { [block] = true }, 1
  for position = block.position, #order do
    local current = order[position]
    if reached[current] then
      if open == 1 and current ~= block then return current end
      if not current.next or current ~= block and has_effect(current) then return nil end
      open = open - 1
      for _, next in ipairs { current.next, current.otherwise } do
        if next.loop then return nil end
        open, reached[next] = open + (reached[next] and 0 or 1), true
      end
    end
  end
  return nil
end

---A check can be made before its loop if it does not depend on the iteration, and if the first iteration is sure to
---reach it before any effect or any other check. A thread then fails at the same point as it would have. The search
---can leave a loop that never repeats, and must stop where paths from outside join it.
---@param order cuda.gpu.Block[]
---@param header cuda.gpu.Block
local function hoist_from(order, header)
  local block, known = header, {} ---@type cuda.gpu.Block?
  while block and builder.common_dominator(block, header) == header do
    for _, value in ipairs(block) do
      if value.root and value.block == block then
        if value.form.opcode ~= "check" then return end
        for _, operand in ipairs(value) do
          if not is_invariant(operand, header, known) then return end
        end
        move_out(value, header)
      end
    end
    block = next_certain(order, block)
  end
end

---@param order cuda.gpu.Block[]
function loops.hoist_checks(order)
  for position = #order, 1, -1 do
    if order[position].loop then hoist_from(order, order[position]) end
  end
end

local GAVE_UP = "this loop stopped waiting, because a thread that failed a check may still hold the lock"

---A thread that fails a check ends, even if it holds a lock. So a loop that may be waiting, which is one that has no
---count and uses an atomic or a fence, looks for a failure each time that it repeats.
---@param b cuda.gpu.Builder
---@param order cuda.gpu.Block[]
function loops.watch_for_failure(b, order)
  local latest, can_fail = {}, false -- the last block so far with an atomic or a fence, and with a lock's atomic
  for _, root in ipairs(b.roots) do
    can_fail = can_fail or root.form.opcode == "check"
  end
  for _, block in ipairs(can_fail and order or {}) do
    for _, value in ipairs(block) do
      local opcode = value.form.opcode
      if opcode == "atomic" or opcode == "fence" then
        latest.wait, latest.where = block.position, value.where
      end
      if value.may_lock then latest.lock = block.position end
    end
    local header = not block.condition and block.next
    if
      header
      and header.position <= block.position
      and not header.counted
      and (latest.wait or 0) >= header.position
    then
      b.block, b.where = header.parent, latest.where
      b:effect(faults.START_WAITING, "none")
      b.block = block
      b:check(
        b:effect((latest.lock or 0) >= header.position and faults.MAY_RETRY or faults.MAY_WAIT, "bool"),
        "raised",
        GAVE_UP
      )
    end
  end
end

return loops
