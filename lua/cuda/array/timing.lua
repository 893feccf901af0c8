-- ctx:time, which measures queued work with events.

local check = require "cuda.check"
local core = require "cuda.core"

local timing = {}

local DEFAULT_REPEATS <const> = 10

local REPEATS = { key = "repeats", expected = "an integer of at least 1" }
function REPEATS.accepts(value) return math.type(value) ~= nil and math.tointeger(value) ~= nil and value >= 1 end

---@param ctx cuda.Context
---@param fn fun()
---@param options cuda.TimeOptions?
---@return number milliseconds
function timing.time(ctx, fn, options)
  check.object("time", 0, ctx, "context")
  if type(fn) ~= "function" then check.refuse("time", 1, "function expected, got " .. check.kind(fn)) end
  local repeats = check.options("time", 2, options, { REPEATS }).repeats or DEFAULT_REPEATS
  if core.is_captured(ctx) then
    check.refuse("time", 1, "work that is being captured does not run, and so has no time")
  end
  local start <close> = ctx:event()
  local stop <close> = ctx:event()
  local times = {}
  fn()
  for _ = 1, repeats do
    ctx:synchronize()
    start:record():synchronize() -- so that work in any stream starts after it
    fn()
    core.join_streams(ctx)
    times[#times + 1] = core.elapsed(start, stop:record())
  end
  ctx:synchronize()
  table.sort(times)
  return (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2
end

return timing
