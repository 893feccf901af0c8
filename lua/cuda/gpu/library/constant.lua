-- gpu.constant: a deep copy of a table that cannot be changed.
--
-- A program holds only a proxy, which is an empty table whose metamethods read the copy. Tables inside the copy are
-- proxies too. A table's metatable is shared, not copied, so an object keeps its class.

local check = require "cuda.check"
local frozen = require "cuda.gpu.ir.frozen"

local constant = {}

local MAX_DEPTH <const> = 200

local function refuse_change() error("a table made by gpu.constant cannot be changed", 2) end

---@param proxy table
---@param key any
---@return any, any
local function next_field(proxy, key) return next(frozen[proxy].data, key) end

---@param copy table
---@param class table? the metatable of the original
---@return table
local function proxy_metatable(copy, class)
  local metatable = {}
  for event, handler in next, class or {} do
    metatable[event] = handler
  end
  local fallback = metatable.__index
  metatable.__index = not fallback and copy
    or function(proxy, key)
      local value = copy[key]
      if value ~= nil then return value end
      if type(fallback) == "function" then return fallback(proxy, key) end
      return fallback[key]
    end
  metatable.__len = metatable.__len or function() return #copy end
  metatable.__pairs = metatable.__pairs or function(proxy) return next_field, proxy, nil end
  metatable.__newindex, metatable.__metatable, metatable.__gc, metatable.__mode =
    refuse_change, class or false, nil, nil
  return metatable
end

---@param value any
---@param proxies table<table, table> by original, so that a table that appears twice is copied once
---@param depth integer
---@return any
local function freeze(value, proxies, depth)
  if type(value) ~= "table" or frozen[value] then return value end
  if proxies[value] then return proxies[value] end
  local class = getmetatable(value)
  if depth > MAX_DEPTH then
    check.refuse("constant", 1, ("its tables are nested more than %d deep"):format(MAX_DEPTH), depth)
  elseif class ~= nil and type(class) ~= "table" then
    check.refuse("constant", 1, "a table with a protected metatable cannot be copied", depth)
  end
  local copy, proxy = {}, {}
  proxies[value], frozen[proxy] = proxy, { data = copy, metatable = class }
  for key, field in next, value do
    copy[key] = freeze(field, proxies, depth + 1)
  end
  return setmetatable(proxy, proxy_metatable(copy, class))
end

---Returns a deep copy that cannot be changed, so that a launch need not look for changes in it.
---@generic T: table
---@param original T
---@return T
function constant.new(original)
  if type(original) ~= "table" then check.refuse("constant", 1, "table expected, got " .. check.kind(original)) end
  return (freeze(original, {}, 1))
end

return constant
