-- Makes and caches the kernels of the whole-buffer methods, and sizes their grids from the device.
--
-- A *wrapper* is a kernel of ours whose first parameter is a function, its *subject*. If the subject is the user's,
-- each launch checks its upvalues as it does for any kernel. Our own functions never change, so their launches check
-- nothing.

local builtins = require "cuda.gpu.translate.builtins"
local compile = require "cuda.gpu.compile"
local core = require "cuda.core"
local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local operation = require "cuda.array.operation"
local types = require "cuda.array.types"

local describe, shared = intrinsics.private.describe, intrinsics.public.shared

local kernels = {}

---The threads in a block, unless a kernel has a reason for another number.
kernels.BLOCK = 256

local MAX_CACHED <const> = 64

---@class cuda.array.Kernel
---@field kernel cuda.LuaKernel
---@field subject function

---Makes a kernel of one of our own functions, whose upvalues must never change.
---@param fn function
---@param checked boolean? whether its indices and divisors are checked
---@param wrapper function? the kernel, if that is not `fn` itself
---@param label cuda.gpu.Label?
---@return cuda.array.Kernel
function kernels.new(fn, checked, wrapper, label)
  operation.can_fail[fn] = checked or nil
  local body = wrapper and function(_, ...) return wrapper(fn, ...) end or function(_, ...) return fn(...) end
  return { kernel = kernel.new(nil, checked or false, body, label), subject = fn }
end

---Returns a function that calls `make` once for each list of strings, numbers and booleans, and keeps the results.
---@generic F: function
---@param make F
---@return F
function kernels.memoize(make)
  local root, RESULT = {}, {}
  return function(...)
    local node = root
    for i = 1, select("#", ...) do
      local key = select(i, ...) or false
      node[key] = node[key] or {}
      node = node[key]
    end
    node[RESULT] = node[RESULT] or make(...)
    return node[RESULT]
  end
end

---@type table<function, string>
local bytecodes = setmetatable({}, { __mode = "k" })

---@type table<function, function>
local wrapped_builtins = {}

---Prepares a user's function to be a subject. The compiler knows a builtin such as math.max by its identity, whereas
---the cache needs bytecode, so a builtin is wrapped in a Lua function. Its name stands in for the bytecode, which is
---the same for all of those.
---@param fn any
---@return function? subject none unless it is a Lua function or a builtin
---@return string bytecode
function kernels.subject(fn)
  if type(fn) ~= "function" then return nil, "" end
  if builtins[fn] and not wrapped_builtins[fn] then
    local function wrapped(...) return fn(...) end
    wrapped_builtins[fn], bytecodes[wrapped], operation.can_fail[wrapped] = wrapped, tostring(fn), true
  end
  local subject = wrapped_builtins[fn] or fn
  bytecodes[subject] = bytecodes[subject] or core.upvalue_guard(subject):dump(0)
  return bytecodes[subject] and subject, bytecodes[subject]
end

---When `newer` is full it replaces `older`, which drops what has not been used recently.
local newer, older, newer_count = {}, {}, 0

---Returns a table in which to keep the kernels of a user's function. Its key is the bytecode, because
---`function(a, b) ... end` in a loop is a new function each time.
---@param bytecode string
---@return table
function kernels.store(bytecode)
  local found = newer[bytecode]
  if not found then
    if newer_count == MAX_CACHED then
      newer, older, newer_count = {}, newer, 0
    end
    found = older[bytecode] or {}
    newer[bytecode], newer_count = found, newer_count + 1
  end
  return found
end

---Inside a probe, reports the values that the subject returned.
---@param ... any
function kernels.report(...)
  local first = ...
  local is_element = type(first) == "table"
  local sink = shared("f64", 4) -- a store keeps the code that computes each value
  for k = 1, is_element and #first or select("#", ...) do
    local value = select(is_element and 1 or k, ...)
    if is_element then value = first[k] end
    describe(k, value)
    if math.type(value) then sink[k - 1 & 3] = value end
  end
end

local SCALARS = { int = "i64", bool = "u8" }

---The one scalar for a result's channels. As in a kernel, an f32 stays f32 beside an integer or a plain float.
---@param described string[] the type of each, as the compiler names it
---@return string?
local function common_scalar(described)
  local integer, float
  for _, name in ipairs(described) do
    name = SCALARS[name] or name
    if name ~= "float" and not elements[name] then return nil end
    if types.is_float(name) then
      float = float and float ~= name and types.promote(float, name) or name
    else
      integer = types.promote(integer or name, name)
    end
  end
  return float == "float" and "f64" or float or integer
end

---A subject is inlined no more often than gives this much PTX.
local MAX_REPEATED_PTX <const> = 64000

---Makes a *probe*, which is compiled but never launched, to find out what a subject returns.
---@param wrapper function which calls the subject, and passes its results to `kernels.report`
---@return cuda.LuaKernel
function kernels.probe(wrapper)
  return core.lua_kernel(nil, function(subject, arguments)
    local guard, described = core.upvalue_guard(subject), {}
    intrinsics.described = described
    local _, ptx = compile { guard = guard, arguments = arguments, checked = false, wide = false, wrapper = wrapper }
    local scalar = common_scalar(described)
    local uses_threads = ptx:find "%%n?c?ta?id" or ptx:find "shfl%." or ptx:find "vote%." or ptx:find "bar%."
    local repeats = (uses_threads or ptx:find "shared2") and 1 or MAX_REPEATED_PTX // #ptx
    return guard, (scalar and #described <= 4 and types.name(scalar, #described) or "") .. " " .. repeats, "", {}
  end)
end

---@param probe cuda.LuaKernel
---@param subject function
---@param ... any the wrapper's other arguments
---@return string type of the subject's result, or "" if it gives none
---@return integer repeats how often one thread may call it: 1 if it is long, or depends on which thread calls it
function kernels.ask(probe, subject, ...)
  local ok, answer = pcall(core.variant_name, probe, subject, ...)
  if not ok then operation.raise_again(subject, answer) end
  local type, repeats = answer:match "(.*) (.*)"
  return type, tonumber(repeats) --[[@as integer]]
end

---@type table<cuda.Context, integer>
local resident_threads = setmetatable({}, { __mode = "k" })

---How many threads the buffer's device runs at once. A grid needs about this many to use all of it.
---@param buffer cuda.Buffer
---@return integer
function kernels.resident_threads(buffer)
  local ctx = buffer.context
  if not resident_threads[ctx] then
    local device = ctx.device
    resident_threads[ctx] = device:attribute "multiprocessor_count" * device:attribute "max_threads_per_multiprocessor"
  end
  return resident_threads[ctx]
end

---@param count integer
---@param size integer
---@return integer groups of that size that hold them all
function kernels.groups(count, size) return (count + size - 1) // size end

---@param n integer
---@param max integer a power of two
---@return integer power the least power of two that is at least `n`, or else `max`
function kernels.power_of_two(n, max)
  local power = 1
  while power < n and power < max do
    power = power * 2
  end
  return power
end

return kernels
