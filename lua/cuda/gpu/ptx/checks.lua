-- Stage 4: merges checks, so that they do not come between a thread's loads.
--
-- A GPU hides the time of a load by starting the next one, but it cannot start one that lies behind a branch. A region
-- is a stretch of a block in which nothing has an effect but checks. All the checks of a region share one branch, which
-- is called a gate. Whatever the checks need is computed before the gate, and all else after it. A load that a check
-- needs, as in `a[b[i]]`, is predicated on the checks that came before it. So no access is made with a bad index, and
-- nothing that the thread does after a failed check can be seen. Behind the gate, the code of faults.lua repeats the
-- checks in their first order, to report the first that failed.

local bounds = require "cuda.gpu.ir.bounds"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"

local BOTH, GATE = form("and.pred", "ppp", "both"), form("gate", "-p", "gate")

---More checks than this would keep too many values in registers for the report.
local MAX_CHECKS = 48
local MAX_TERM = 1 << 28

---Marks the values of a region that its checks need.
---@param region cuda.gpu.Value[]
---@return table<cuda.gpu.Value, true>
local function needed_by_checks(region)
  local needed = {}
  for i = #region, 1, -1 do
    local value = region[i]
    if needed[value] or value.form.opcode == "check" then
      for _, operand in ipairs(value) do
        needed[operand] = true
      end
    end
  end
  return needed
end

---Of indices that differ only by constants and have the same extent, the gate tests just the lowest and the highest.
---A later index may have been computed in 32 bits because an earlier one passed its check, so any that is longer, or
---far enough from the others to wrap, is tested too.
---@param checks cuda.gpu.Value[]
---@return table<cuda.gpu.Value, true> the checks that it tests
local function extremes(checks)
  local tested, groups = {}, {}
  for _, check in ipairs(checks) do
    if check.is_bounds then
      local is_long = integers.mode(check[2].lo, check[2].hi) ~= "s32"
      check[2], check.term = bounds.split(check[2])
      tested[check] = is_long or math.abs(check.term) > MAX_TERM
      local key = check[2].id << 32 | check[3].id
      local group = groups[key] or { lowest = check, highest = check }
      group.lowest = check.term < group.lowest.term and check or group.lowest
      group.highest = check.term > group.highest.term and check or group.highest
      groups[key] = group
    else
      tested[check] = true
    end
  end
  for _, group in pairs(groups) do
    tested[group.lowest], tested[group.highest] = true, true
  end
  return tested
end

---Appends a region to `b.block` in its new order.
---@param b cuda.gpu.Builder
---@param region cuda.gpu.Value[]
---@param checks cuda.gpu.Value[] those among its values
local function schedule(b, region, checks)
  local block, needed, pending, passed = b.block, needed_by_checks(region), {}, nil
  local function test_pending()
    local tested = extremes(pending)
    for _, check in ipairs(pending) do
      b.where = check.where
      if tested[check] then passed = passed and b:append(BOTH, "bool", passed, check[1]) or check[1] end
      if check.is_bounds then check[1] = b:bool(false) end -- the report compares the index itself
    end
    pending = {}
  end
  for _, value in ipairs(region) do
    if value.form.opcode == "check" then
      pending[#pending + 1] = value
    elseif needed[value] then
      if value.form.opcode == "load" then
        test_pending()
        value.predicate = passed
      end
      block[#block + 1] = value
    end
  end
  test_pending()
  b:effect(GATE, "none", passed).checks = checks
  for _, value in ipairs(region) do
    if not needed[value] and value.form.opcode ~= "check" then block[#block + 1] = value end
  end
end

---@param b cuda.gpu.Builder
---@param block cuda.gpu.Block
local function merge_in(b, block)
  local old, region, checks = table.move(block, 1, #block, 1, {}), {}, {}
  for i = #block, 1, -1 do
    block[i] = nil
  end
  b.block = block
  local function finish()
    if checks[1] then
      schedule(b, region, checks)
    else
      table.move(region, 1, #region, #block + 1, block)
    end
    region, checks = {}, {}
  end
  for _, value in ipairs(old) do
    local is_check = value.form.opcode == "check"
    if value.block == block then -- or else it was moved out of its loop
      if value.root and not is_check or is_check and #checks == MAX_CHECKS then finish() end
      if value.root and not is_check then
        block[#block + 1] = value
      else
        region[#region + 1], checks[#checks + 1] = value, is_check and value or nil
      end
    end
  end
  finish()
end

---@param b cuda.gpu.Builder
---@param order cuda.gpu.Block[]
return function(b, order)
  for _, block in ipairs(order) do
    for _, value in ipairs(block) do
      if value.form.opcode == "check" or value.block ~= block then
        merge_in(b, block)
        break
      end
    end
  end
end
