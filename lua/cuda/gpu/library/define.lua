-- Defines the functions of the library, which are ordinary Lua and work both inside a kernel and outside one.
--
-- Each has a body for the interpreter and a body for the compiler, and most have the same one for both. The compiler
-- inlines its body like any helper, except that a refusal or a failed check in it names the line of the user's call.

local intrinsics = require "cuda.gpu.ir.intrinsics"

local refuse, number_type = intrinsics.private.refuse, math.type

local define = {}

---The body that the compiler inlines, by the function that a program calls.
---@type table<function, function>
define.compiled = {}

---@param ok boolean
---@param ... any
---@return any ...
local function blame_caller(ok, ...)
  if ok then return ... end
  local problem = ...
  -- Lua's own errors name a line and a variable of the library, which mean nothing to the caller.
  if type(problem) == "string" then problem = problem:gsub("^[^\n]-%.lua:%d+: ", ""):gsub(" %(local '%a+'%)", "") end
  error(problem, 2)
end

---@generic F: function
---@param body F
---@param compiled function? the body for the compiler, if it differs
---@return F
function define.fn(body, compiled)
  local function fn(...) return blame_caller(pcall(body, ...)) end
  define.compiled[fn] = compiled or body
  return fn
end

---@param value any
---@param channel integer
---@return number
local function channel_of(value, channel)
  if number_type(value) then return value end
  if not number_type(value[channel]) then refuse "the channels of an element must be numbers" end
  return value[channel]
end

---@param value any
---@param count integer? of the channels of the operands before it
---@return integer? count
local function count_channels(value, count)
  if number_type(value) then return count end
  if type(value) ~= "table" or #value < 2 or #value > 4 then
    refuse "a number, or an element of 2 to 4 channels, is expected"
  elseif count and count ~= #value then
    refuse "the elements have different numbers of channels"
  end
  return #value
end

---Applies a function of three numbers to each channel, if any operand is an element. A number stands for all channels.
---@param fn fun(x: number, y: number, z: number): number
---@param x any
---@param y any
---@param z any
---@return any
function define.each_channel(fn, x, y, z)
  local count = count_channels(z, count_channels(y, count_channels(x)))
  if not count then return fn(x, y, z) end
  local function at(channel) return fn(channel_of(x, channel), channel_of(y, channel), channel_of(z, channel)) end
  if count == 2 then
    return { at(1), at(2) }
  elseif count == 3 then
    return { at(1), at(2), at(3) }
  end
  return { at(1), at(2), at(3), at(4) }
end

return define
