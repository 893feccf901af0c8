-- Calls: inlines Lua functions, and hands the others to builtins.lua and stdlib.lua.

local builtins = require "cuda.gpu.translate.builtins"
local flow = require "cuda.gpu.bytecode.flow"
local limits = require "cuda.gpu.ir.limits"
local phi = require "cuda.gpu.translate.phi"
local stdlib = require "cuda.gpu.translate.stdlib"
local tables = require "cuda.gpu.translate.tables"
local unions = require "cuda.gpu.ir.unions"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local values = require "cuda.gpu.ir.values"

---Arguments or results. A list is `uneven` if it is shorter on some paths, where it has been filled up with nil.
---@class cuda.gpu.List
---@field [integer] cuda.gpu.Value
---@field uneven boolean?

---@class cuda.gpu.Frame
---@field fn cuda.gpu.Value
---@field proto cuda.gpu.Prototype
---@field flow cuda.gpu.Flow
---@field origin cuda.UpvalueGuard that of the function, or of the one that made it
---@field caller cuda.gpu.Frame?
---@field depth integer
---@field base integer the slot of register 0
---@field top integer
---@field varargs cuda.gpu.List
---@field site table what is remembered of this call between passes
---@field waiting table<integer, cuda.gpu.Edge[]> the edges that wait at each instruction
---@field headers table<integer, cuda.gpu.Fork> the loops being walked
---@field returns cuda.gpu.Edge[]
---@field ins cuda.gpu.Instruction?

local calls = {}

local CALLABLE = { ["function"] = true, closure = true, own = true, table = true }

---@param t cuda.gpu.Translator
---@param fn cuda.gpu.Value
---@return cuda.gpu.Prototype
local function callee_prototype(t, fn)
  local b, repeats = t.b, 0
  local proto = upvalues.prototype(fn)
    or b:refuse("'%s' is a C function that kernels do not have; write it in Lua, or call it outside", fn.name or "?")
  local frame = t.frame
  while frame.caller do
    repeats, frame = repeats + (frame.proto == proto and 1 or 0), frame.caller --[[@as cuda.gpu.Frame]]
  end
  if repeats > limits.recursion then
    b:refuse(
      "recursion is not possible in a kernel; write a loop instead, or let constants end it within %d calls",
      limits.recursion
    )
  elseif t.frame.depth >= limits.call_depth then
    b:refuse("calls are nested more than %d deep; write a loop instead", limits.call_depth)
  end
  return proto
end

---@param t cuda.gpu.Translator
---@param fn cuda.gpu.Value a Lua function
---@param arguments cuda.gpu.List
---@return cuda.gpu.Edge[] returns
function calls.inline(t, fn, arguments)
  local proto, caller, where = callee_prototype(t, fn), t.frame, t.b.where
  local site = t:site(caller.ins)
  site[proto] = site[proto] or {}
  local frame = {
    fn = fn,
    proto = proto,
    flow = flow(proto),
    origin = (proto.root or fn).guard,
    caller = caller,
    depth = caller.depth + 1,
    base = caller.top + 1,
    top = caller.top + flow(proto).registers,
    varargs = { uneven = arguments.uneven, table.unpack(arguments, proto.parameters + 1) },
    site = site[proto],
    waiting = {},
    headers = {},
    returns = {},
  }
  t.frame = frame
  t:renew_cells(0)
  for i = 1, proto.parameters do
    t:set(i - 1, arguments[i] or { type = "nil", parameter_name = proto.locals[i] and proto.locals[i].name })
  end
  t:walk(1, #frame.flow.code)
  assert(not t.state and not next(frame.waiting), "every path through a function must end in a return")
  t.frame, t.b.where = caller, where
  return frame.returns
end

---A builtin takes and gives elements in place of tables.
---@param t cuda.gpu.Translator
---@param fn cuda.gpu.Value
---@param arguments cuda.gpu.List
---@return cuda.gpu.List
local function call_builtin(t, fn, arguments)
  local operands = {}
  for i, argument in ipairs(arguments) do
    operands[i] = tables.element(t, argument)
  end
  local results = { fn.builtin(t, fn.name or "?", table.unpack(operands)) }
  for i, result in ipairs(results) do
    results[i] = tables.box(t, result)
  end
  return results
end

---@param t cuda.gpu.Translator
---@param fn cuda.gpu.Value
---@param arguments cuda.gpu.List
---@return cuda.gpu.List
function calls.call(t, fn, arguments)
  local b = t.b
  if not t.state then
    return {}
  elseif fn.type == "union" then
    local cases = unions.cases(b, values.restrict(b, fn, CALLABLE, "%s cannot be called"))
    return t:split(cases, function(case) return calls.call(t, case, arguments) end)
  elseif fn.type ~= "function" and fn.type ~= "closure" then
    local handler = tables.metamethod(t, fn, "__call")
    if handler.type == "nil" or #arguments > limits.call_depth + 255 then
      b:refuse("%s cannot be called%s", values.describe(fn), fn.name and ("; check '%s'"):format(fn.name) or "")
    end
    return calls.call(t, handler, { uneven = arguments.uneven, fn, table.unpack(arguments) })
  elseif fn.step and fn.builtin == nil then
    fn.takes_lists, fn.builtin = upvalues.lookup(fn, stdlib), upvalues.lookup(fn, builtins) or false
  end
  if fn.takes_lists then return fn.takes_lists(t, fn.name or "?", arguments) end
  return fn.builtin and call_builtin(t, fn, arguments) or phi.join_results(t, calls.inline(t, fn, arguments))
end

return calls
