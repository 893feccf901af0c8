-- Decides which numbers from outside a kernel are passed to it as hidden arguments, instead of being compiled in.
--
-- A number is known by its path: the upvalues and fields that lead to it from the kernel's function. It is a constant
-- until a compilation finds another value there than the last one did. From then on it is a hidden argument, so that a
-- time step or a counter costs one more compilation in all. The exception is a number that shapes the code: one without
-- whose value the kernel would be refused, or a table of the thread's own would lose its known size.

local compile = require "cuda.gpu.compile"
local core = require "cuda.core"
local limits = require "cuda.gpu.ir.limits"
local parameters = require "cuda.gpu.ops.parameters"

---What one kernel has seen at each path.
---@class cuda.gpu.History
---@field last table<string, string> the number's type and bits
---@field varies table<string, boolean> true once it has changed, and false once it is known to shape the code

---@class cuda.gpu.Attempt
---@field ok boolean
---@field paths string[] those that were hidden
---@field request cuda.gpu.Request
---@field [integer] any what the compiler returned or raised

local hidden = {}

---@return cuda.gpu.History
function hidden.history() return { last = {}, varies = {} } end

---@param value cuda.gpu.Value something read from outside
---@return string?
local function path_of(value)
  if not value.from then return "" end
  local start = value.route ~= nil and value.step and path_of(value.from)
  return start and ("%s[%q]"):format(start, value.route) or nil
end

---@param history cuda.gpu.History
---@param path string
---@param number number
local function note(history, path, number)
  local bits = math.type(number) .. string.pack(math.type(number) == "integer" and "j" or "n", number)
  if history.varies[path] == nil and (history.last[path] or bits) ~= bits then history.varies[path] = true end
  history.last[path] = bits
end

---@param history cuda.gpu.History
---@param subject function
---@param options table the request, less its guard
---@param allowed table<string, boolean> the paths that may be hidden
---@return cuda.gpu.Attempt
local function attempt(history, subject, options, allowed)
  local guard, paths = core.upvalue_guard(subject), {}
  local function read_number(b, value)
    if value.hidden == nil then
      local path = path_of(value)
      if path then note(history, path, value.identity) end
      value.hidden = path and allowed[path] and #paths < limits.hidden and guard:hide(value.step) or false
      paths[#paths + 1] = value.hidden and path or nil
    end
    return value.hidden and parameters.hidden(b, value.hidden, value.identity)
  end
  local request = setmetatable({ guard = guard, read_number = read_number }, { __index = options })
  local results = { paths = paths, request = request, pcall(compile, request) }
  results.ok = table.remove(results, 1)
  return results
end

---Finds out which of the numbers that `wanted` hid shape the code, and hides the others.
---@param history cuda.gpu.History
---@param subject function
---@param options table
---@param wanted cuda.gpu.Attempt
---@return cuda.gpu.Attempt
local function keep_shape(history, subject, options, wanted)
  local best, allowed = attempt(history, subject, options, {}), {}
  local function is_like_best(other) return other.ok and other.request.unsized == best.request.unsized end
  if not best.ok then return best end
  if is_like_best(wanted) then return wanted end
  for path, varies in pairs(history.varies) do
    allowed[path] = varies
    local trial = varies and attempt(history, subject, options, allowed)
    if trial and is_like_best(trial) then
      best = trial
    else
      allowed[path], history.varies[path] = nil, false
    end
  end
  return best
end

---Compiles a kernel's function.
---@param history cuda.gpu.History
---@param subject function
---@param options table the request, less its guard
---@return cuda.UpvalueGuard guard
---@return any ... what the compiler returns
function hidden.compile(history, subject, options)
  local result = attempt(history, subject, options, history.varies)
  if result.paths[1] and not (result.ok and result.request.unsized == 0) then
    result = keep_shape(history, subject, options, result)
  end
  if not result.ok then error(result[1], 0) end
  return result.request.guard, table.unpack(result)
end

return hidden
