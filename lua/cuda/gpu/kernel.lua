-- Makes kernel objects, which call the compiler when a launch needs it.

local check = require "cuda.check"
local core = require "cuda.core"
local hidden = require "cuda.gpu.hidden"

local kernel = {}

---@param name string
---@param fn any the first argument, which must be a Lua function
---@return string
function kernel.bytecode(name, fn)
  local bytes = type(fn) == "function" and core.upvalue_guard(fn):dump(0)
  if not bytes then
    local got = type(fn) == "function" and "a C function" or type(fn)
    check.refuse(name, 1, "Lua function expected, got " .. got, 1)
  end
  return bytes --[[@as string]]
end

local function refuse_unchecked()
  core.raise("not_permitted", "launch", "the host lets this script run only checked kernels; remove `unchecked`")
end

---Whether to check the user's function in a wrapper. Our own kernels may go unchecked even where the user's may not.
---@param options {unchecked: boolean?}
---@return boolean
function kernel.is_checked(options)
  if options.unchecked and core.kernels_restricted() then refuse_unchecked() end
  return not options.unchecked
end

---@param fn function? none for a kernel that is given its function at each launch
---@param checked boolean
---@param wrapper function? our own kernel, which takes the function as an extra first argument
---@param label cuda.gpu.Label? for the wrapper's other arguments
---@return cuda.LuaKernel
function kernel.new(fn, checked, wrapper, label)
  local history = hidden.history()
  return core.lua_kernel(fn, function(subject, arguments, wide, interruptible, must_check)
    if must_check and not checked and not wrapper then refuse_unchecked() end
    local request = { arguments = arguments, checked = checked, wide = wide, wrapper = wrapper, label = label }
    request.call_site = wrapper and arguments[1].kind == "table" and table.remove(arguments, 1) or nil
    request.interruptible = interruptible and checked
    return hidden.compile(history, subject, request)
  end)
end

return kernel
