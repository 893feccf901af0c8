-- Reads the classes, functions and aliases that the LuaLS annotations under lua/cuda declare.
local process = require "spec.support.process"

-- A class has `parents` and `members`. Each member maps to the text of its parameters' types, or of its own type.
local classes, aliases = {}, {}

-- The functions of each file's plain tables, by a name such as "map.generate".
local functions = {}

local function read(path)
  local variables, class, alias, constructor, types = {}, nil, nil, nil, ""
  for line in io.lines(path) do
    local tag, rest = line:match("^%s*%-%-%-@(%a+) (.*)")
    if tag == "class" then
      local name, parents = rest:match("([%w_.]+):?(.*)")
      class = classes[name] or { parents = {}, members = {} }
      classes[name] = class
      for parent in parents:gmatch("[%w_.]+") do
        class.parents[#class.parents + 1] = parent
      end
    elseif tag == "field" then
      local name, type = rest:match("^([%w_]+)%?? (.*)")
      if name and name ~= "private" then class.members[name] = type end
    elseif tag == "param" or tag == "type" then
      types = types .. " " .. rest
    elseif tag == "alias" then
      alias = rest:match("%S+")
      aliases[alias] = rest
    elseif line:find("^%-%-%-|") then
      aliases[alias] = aliases[alias] .. line
    elseif not line:find("^%s*%-%-") then
      local variable = line:match("^local ([%w_]+) = {")
      if variable and class then
        variables[variable], constructor = class, class
      end
      if constructor then
        for name, value in line:gsub("^local .-{", ""):gmatch("([%w_]+) = ([%w_.]+)") do
          constructor.members[name] = types .. " =" .. value
        end
        if line:find("}$") then constructor = nil end
      end
      local owner, name = line:match("^function ([%w_]+)[.:]([%w_]+)")
      if owner then functions[owner .. "." .. name] = types end
      if variables[owner] then variables[owner].members[name] = types end
      class, types = nil, ""
    end
  end
end

for path in process.output({ "find", "lua/cuda", "-name", "*.lua" }):gmatch("[^\n]+") do
  read(path)
end

local annotated = {}

--- The members of a class, with those that it inherits.
function annotated.members(name)
  local class = assert(classes[name], "no annotation under lua/cuda declares the class " .. name)
  local members = {}
  for _, parent in ipairs(class.parents) do
    for member, types in pairs(annotated.members(parent)) do
      members[member] = types
    end
  end
  for member, types in pairs(class.members) do
    -- A module's `copy = core.copy` has the annotations of core.copy, and none if that has none.
    local own, source = types:match("^(.*) =([%w_.]+)$")
    if own == "" then types = functions[source] or classes["cuda.core"].members[source:match("^core%.(.*)")] end
    members[member] = types
  end
  return members
end

local function is_options(name)
  for _, parent in ipairs(classes[name] and classes[name].parents or {}) do
    if parent == "cuda.Options" or is_options(parent) then return true end
  end
  return false
end

--- The keys of the options table among a member's parameters. Its class must derive from cuda.Options.
function annotated.options(types)
  for name in types:gmatch("cuda%.[%w_.]*%w") do
    if is_options(name) then return annotated.members(name) end
  end
  return {}
end

--- The set of strings that an alias allows.
function annotated.strings(alias)
  local set = {}
  for value in assert(aliases[alias], "no annotation declares the alias " .. alias):gmatch('"([%w_]+)"') do
    set[value] = true
  end
  return set
end

return annotated
