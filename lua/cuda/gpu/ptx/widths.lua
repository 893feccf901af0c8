-- Stage 4: finds which values are used, and which integers need a 64-bit register.
--
-- A value is live if a side effect, a branch or the function's result depends on it. Only live values are emitted.
-- Lua's integers have 64 bits, but a GPU is faster with 32, so an integer is wide (held in 64 bits) only if its range
-- does not fit 32 bits and some user of it needs the upper half. Both properties spread backwards from users to
-- operands, through a work list, until nothing changes.

local integers = require "cuda.gpu.ops.integers"

---Sets `live` on each value that matters, and `wide` on each such integer that is held in 64 bits.
---@param b cuda.gpu.Builder
return function(b)
  local work, count = {}, 0

  ---@param value cuda.gpu.Value
  ---@param whole boolean whether all 64 bits are wanted
  local function use(value, whole)
    if value.constant ~= nil then return end
    assert(value.phi or value.form, "only numbers and booleans can be operands")
    local result = value.phi and "i" or value.form.result
    local wide = result == "l"
      or whole and result == "i" and value.type == "int" and integers.mode(value.lo, value.hi) == "s64"
    if not value.live or wide and not value.wide then
      value.live, value.wide, count = true, wide, count + 1
      work[count] = value
    end
  end

  for _, root in ipairs(b.roots) do
    use(root, false)
  end
  for _, block in ipairs(b.blocks) do
    if block.condition then use(block.condition, false) end
  end
  if b.result then use(b.result, false) end
  while count > 0 do
    local value = work[count]
    local form = value.wide and value.widening or value.form
    count = count - 1
    if value.predicate then use(value.predicate, false) end
    for i = 1, form and #form or #value do
      local letter = form and form[i] or "i"
      use(value[i], letter == "l" or letter == "i" and value.wide)
    end
  end
end
