-- The Lua compiler: turns a Lua function and the types of a launch's arguments into one PTX module.
--
-- This file runs the five stages:
-- 1. bytecode/undump.lua reads the function's bytecode into a prototype.
-- 2. bytecode/flow.lua decodes the instructions and finds the loops.
-- 3. translate/ turns them into the intermediate code of ir/builder.lua, with the operations of ops/.
-- 4. In ptx/, branches.lua, loops.lua and checks.lua rearrange that code, and widths.lua and writes.lua analyse it.
-- 5. ptx/emit.lua writes it as PTX, and ptx/faults.lua adds the code that reports a failed check.
--
-- Every call is inlined, except a call of a routine: a function of ops/mathlib.lua, which becomes a PTX function of its
-- own. A wrapper is a kernel of ours, such as that of gpu.map, which calls the user's function. If that function is
-- ours too, the launch may start with a *call site*, the argument `{ [file] = line }`, which failed checks then name.

local branches = require "cuda.gpu.ptx.branches"
local checks = require "cuda.gpu.ptx.checks"
local core = require "cuda.core"
local emit = require "cuda.gpu.ptx.emit"
local upvalues = require "cuda.gpu.bytecode.upvalues"
local faults = require "cuda.gpu.ptx.faults"
local grid_barrier = require "cuda.gpu.ptx.grid_barrier"
local interrupts = require "cuda.gpu.ptx.interrupts"
local loops = require "cuda.gpu.ptx.loops"
local mathlib = require "cuda.gpu.ops.mathlib"
local parameters = require "cuda.gpu.ops.parameters"
local printing = require "cuda.gpu.ops.printing"
local translate = require "cuda.gpu.translate.translator"
local widths = require "cuda.gpu.ptx.widths"
local writes = require "cuda.gpu.ptx.writes"

local REGISTERS = [[
  .reg .pred %p<#>;
  .reg .b32 %r<#>;
  .reg .b64 %l<#>;
  .reg .f32 %f<#>;
  .reg .f64 %d<#>;
  .reg .b16 %half;
  .reg .b32 %seen32, %wanted32;
  .reg .b64 %seen64, %wanted64;
  .reg .pred %again;
  ]]

---@param heading string
---@param declared {name: string, ptx: string}[]
---@param declarations string[]
---@param listing cuda.gpu.Listing
---@return string
local function function_text(heading, declared, declarations, listing)
  local list = {}
  for i, parameter in ipairs(declared) do
    list[i] = ("\n  .param .%s %s"):format(parameter.ptx, parameter.name)
  end
  local body = table.concat(declarations) .. table.concat(listing, "\n  ")
  return ("%s(%s\n)\n{\n%s%s\n}\n"):format(
    heading,
    table.concat(list, ","),
    REGISTERS:gsub("#", listing.temporaries + 1),
    body
  )
end

---@type table<string, string>
local routines = {}

---The PTX of a routine of the math library, which is itself compiled from Lua when first needed.
---@param name string such as "lua_exp_f32"
---@return string
local function routine_text(name)
  if not routines[name] then
    local operation, type = name:match("^lua_(.+)_(f%d+)$")
    local fn = upvalues.subject(core.upvalue_guard(mathlib[type][operation]))
    local proto = assert(upvalues.prototype(fn))
    local declared = {}
    local function arguments(b)
      local list = {}
      for i = 1, proto.parameters do
        list[i] = parameters.scalar(b, i, type)
        declared[i] = list[i].parameter
      end
      return list
    end
    local b = translate { fn = fn, arguments = arguments, where = proto, checked = false, routine = true }
    assert(b.result.type == type, "a routine must return its own type")
    widths(b)
    routines[name] = function_text(
      (".func (.param .%s result) %s"):format(type, name),
      declared,
      {},
      emit.body(b, loops.order(b), false)
    )
  end
  return routines[name]
end

---@param name string
---@param bytes string
---@return string
local function data_text(name, bytes)
  local words = {}
  bytes = bytes .. ("\0"):rep(-#bytes % 8)
  for at = 1, #bytes, 8 do
    words[#words + 1] = ("0x%X"):format((string.unpack("<i8", bytes, at)))
  end
  return (".global .align 8 .b64 %s[%d] = {%s};\n"):format(name, #words, table.concat(words, ", "))
end

---@param b cuda.gpu.Builder
---@param order cuda.gpu.Block[]
---@param name string
---@param interruptible cuda.gpu.Prototype? the function, if its kernel must look for interrupts
---@param call_site cuda.gpu.Argument?
---@return string ptx
---@return table[] parameters
local function module_text(b, order, name, interruptible, call_site)
  local listing, parts, declarations = emit.body(b, order, true), {}, {}
  for i, file in ipairs(listing.files) do
    -- PTX strings have no escapes and must be ASCII. Reports take the exact name from elsewhere.
    parts[i] = ('.file %d "%s"\n'):format(i, file:sub(-255):gsub('[%c"\\\128-\255]', "_"))
  end
  for _, routine in ipairs(listing.routines) do
    parts[#parts + 1] = routine_text(routine)
  end
  for i, bytes in ipairs(b.shared) do
    declarations[i] = (".shared .align 16 .b8 shared%d[%d];\n  "):format(i, bytes)
  end
  for _, address in ipairs(b.locals) do
    declarations[#declarations + 1] = address.live
        and (".local .align 16 .b8 %s[%d];\n  "):format(address.source, address.size)
      or nil
  end
  for _, address in ipairs(b.data) do
    parts[#parts + 1] = address.live and data_text(address.source, address.bytes) or nil
  end
  parts[#parts + 1] = b.print_arguments and printing.DECLARATION
  if interruptible then
    interrupts.add(listing, interruptible)
    declarations[#declarations + 1] = interrupts.REGISTERS .. "\n  "
  end
  if listing.gates[1] then
    parts[#parts + 1] = faults.append(listing, call_site)
    declarations[#declarations + 1] = faults.REGISTERS .. "\n  "
    table.move(faults.PARAMETERS, 1, #faults.PARAMETERS, #listing.parameters + 1, listing.parameters)
  end
  parts[#parts + 1] =
    grid_barrier.add_to(function_text(".visible .entry " .. name, listing.parameters, declarations, listing))
  return table.concat(parts, "\n"), listing.parameters
end

---@param proto cuda.gpu.Prototype
---@param count integer
---@return string? message
local function argument_count_error(proto, count)
  if count == proto.parameters or count > proto.parameters and proto.variadic then return nil end
  local names = {}
  for i = 1, proto.parameters do
    names[i] = proto.locals[i] and proto.locals[i].name or "?"
  end
  local takes = ("%d argument%s (%s)"):format(#names, #names == 1 and "" or "s", table.concat(names, ", "))
  return ("the kernel at %s:%d takes %s, got %d"):format(proto.file, proto.line, takes, count)
end

---@param proto cuda.gpu.Prototype
---@return string name for the entry, by which a profiler shows where the function is
local function entry_name(proto)
  local stem = proto.file:gsub("%.lua$", ""):sub(-40):match("[0-9A-Z_a-z]*$")
  return ("lua_%s_%d"):format(stem, proto.line)
end

---Gives what errors call a wrapper's argument and, if the user's function gets it, the number of that parameter.
---@alias cuda.gpu.Label fun(i: integer, arguments: cuda.gpu.Argument[]): string?, integer?

---@class cuda.gpu.Request
---@field guard cuda.UpvalueGuard of the user's function
---@field arguments cuda.gpu.Argument[]
---@field checked boolean
---@field interruptible boolean?
---@field read_number cuda.gpu.ReadNumber? decides which numbers from outside are hidden arguments
---@field unsized integer? set by the compiler: how many stores to tables have a key that nothing bounds
---@field wide boolean whether the launch has more than `limits.narrow` threads across
---@field wrapper function? our own kernel, which takes the user's function as an extra first argument
---@field call_site cuda.gpu.Argument?
---@field label cuda.gpu.Label?

---@param request cuda.gpu.Request
---@return string|integer name the entry's name; or, if the argument count is wrong, the position to report
---@return string ptx all but the header, which depends on the device; or the error message for that position
---@return {ptx: string, argument: integer, property: string, written: boolean?}[]? parameters
return function(request)
  local fn = upvalues.subject(request.guard, request.read_number)
  local proto = assert(upvalues.prototype(fn))
  local message = not request.wrapper and argument_count_error(proto, #request.arguments)
  if message then return math.min(#request.arguments, proto.parameters) + 1, message end
  local internal = request.wrapper and core.upvalue_guard(request.wrapper)
  local function arguments(b)
    local list = { internal and fn or nil }
    for i, argument in ipairs(request.arguments) do
      local label, place = nil, not internal and i or nil
      if request.label then
        label, place = request.label(i, request.arguments)
      end
      local variable = place and place <= proto.parameters and proto.locals[place]
      label = variable and "'" .. variable.name .. "'" or label or "argument " .. i
      list[#list + 1] = parameters.value(b, request.call_site and i + 1 or i, argument, label)
    end
    return list
  end
  local b = translate {
    fn = internal and upvalues.subject(internal) or fn,
    arguments = arguments,
    where = proto,
    internal = internal,
    checked = request.checked,
    wide = request.wide,
  }
  request.unsized = b.unsized
  branches(b)
  local order = loops.order(b)
  loops.hoist_checks(order)
  loops.watch_for_failure(b, order)
  checks(b, order)
  widths(b)
  writes(b)
  local name = entry_name(proto)
  return name, module_text(b, order, name, request.interruptible and proto or nil, request.call_site)
end
