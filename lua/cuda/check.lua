-- Argument checks for the public functions that are written in Lua. The messages match those of the functions in C.
-- Each check takes the public function's name first, must be called directly by it, and reports its caller's line.
local core = require "cuda.core"

local check = {}

---@class cuda.check.Option
---@field key string
---@field expected string such as "a boolean"
---@field accepts fun(value: any): boolean

---Raises a standard argument error.
---@param name string
---@param position integer
---@param reason string
---@param depth? integer how many of our functions lie between the public one and this
function check.refuse(name, position, reason, depth)
  error(("bad argument #%d to '%s' (%s)"):format(position, name, reason), 3 + (depth or 0))
end

---The kind of one of our objects, or else the value's type.
---@param value any
---@return string
function check.kind(value) return core.type(value) or type(value) end

---Whether the value is an object of that kind. A closed one counts, since using it raises an error of its own.
---@param value any
---@param kind string
---@return boolean
function check.is(value, kind) return core.type(value) == kind or core.type(value) == "closed " .. kind end

---@param value any
---@return string
function check.describe(value)
  if type(value) == "string" then return ("'%s'"):format(value) end
  return (type(value) == "number" or type(value) == "boolean") and tostring(value) or check.kind(value)
end

---@param name string
---@param position integer
---@param value any
---@param kind string
function check.object(name, position, value, kind)
  if check.is(value, kind) then return end
  check.refuse(name, position, ("%s expected, got %s"):format(kind, check.kind(value)), 1)
end

---@param key string
---@return cuda.check.Option
function check.flag(key)
  return { key = key, expected = "a boolean", accepts = function(value) return type(value) == "boolean" end }
end

---@param valid cuda.check.Option[]
---@param key any
---@param value any
---@return string?
local function option_problem(valid, key, value)
  local keys = {}
  for i, option in ipairs(valid) do
    if option.key == key then
      if option.accepts(value) then return nil end
      return ("%s must be %s, got %s"):format(key, option.expected, check.describe(value))
    end
    keys[i] = option.key
  end
  return ("unknown option %s; the valid ones are: %s"):format(check.describe(key), table.concat(keys, ", "))
end

---@param options any
---@param valid cuda.check.Option[]
---@return string? problem
function check.options_problem(options, valid)
  if type(options) ~= "table" then return "the options must be a table, got " .. check.describe(options) end
  for key, value in pairs(options) do
    local problem = option_problem(valid, key, value)
    if problem then return problem end
  end
  return nil
end

---@param name string
---@param position integer
---@param options any
---@param valid cuda.check.Option[]
---@return table options empty if none were given
function check.options(name, position, options, valid)
  if options == nil then return {} end
  local problem = check.options_problem(options, valid)
  if problem then check.refuse(name, position, problem, 1) end
  return options
end

return check
