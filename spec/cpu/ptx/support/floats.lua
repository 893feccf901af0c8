-- What the ISA says that modifiers do to floating-point operations, as models for forms.lua.
local ieee = require "spec.cpu.ptx.support.ieee"

local floats = {}

floats.NAN = 0 / 0

local EITHER_ZERO = { 0.0, 0.0 }

function floats.mode(has)
  return (has.rz or has.rzi) and "rz" or (has.rm or has.rmi) and "rm" or (has.rp or has.rpi) and "rp" or "rn"
end

-- `operation` with its subnormal operands taken as zero, under .ftz.
function floats.flushing(t, has, operation)
  if not has.ftz then return operation end
  local f = t.format
  return function(a, b, c) return operation(ieee.flush(f, a), b and ieee.flush(f, b), c and ieee.flush(f, c)) end
end

-- Rounds a result of ieee.lua to type t, then applies .ftz (if `flush`), .satfinite, .sat and .relu.
function floats.finish(t, has, flush, unrounded)
  local f = t.format
  local x = ieee.round(f, floats.mode(has), unrounded)
  if flush then
    -- The ISA does not say whether a result is judged subnormal before or after it is rounded.
    if math.abs(x) == f.min_normal and math.abs(ieee.round(f, "rz", unrounded)) < f.min_normal then return nil end
    x = ieee.flush(f, x)
  end
  if has.satfinite and math.abs(x) == math.huge then x = ieee.with_sign(x < 0, f.largest) end
  if has.sat then return x > 0 and math.min(x, 1.0) or 0.0 end
  if has.relu and x <= 0 then return x == 0 and EITHER_ZERO or 0.0 end
  return x
end

function floats.rounded(t, has, operation)
  return floats.flushing(t, has, function(a, b, c) return floats.finish(t, has, has.ftz, operation(a, b, c)) end)
end

function floats.min_or_max(t, has)
  local function pick(a, b)
    if a ~= a or b ~= b then return has.NaN and floats.NAN or a ~= a and b or a end
    local a_is_less = a < b or a == b and ieee.is_negative(a)
    return a_is_less == (has.min == true) and a or b
  end
  return floats.flushing(t, has, function(a, b)
    if not has.xorsign then return pick(a, b) end
    -- A NaN's sign counts here, and does not survive the way into Lua.
    if a ~= a or b ~= b then return nil end
    return ieee.with_sign(ieee.is_negative(a) ~= ieee.is_negative(b), pick(math.abs(a), math.abs(b)))
  end)
end

-- The model for a packed type, given that for each half. Other types' models pass through.
function floats.per_half(t, model)
  if not t.half then return model end
  return function(a0, a1, b0, b1, c0, c1) return model(a0, b0, c0), model(a1, b1, c1) end
end

return floats
