-- Finds where a tree of sources breaks an order of layers, given in the form of order.lua.

local function folder_of(path) return path:match "^(.*)/" end

-- The file that a line includes or requires, if it is one of ours. It need not exist.
local function used_file(sources, path, line)
  if not path:find "%.lua$" then
    local bracket, name = line:match '^%s*#%s*include%s*(["<])(.-)[">]'
    return name and (bracket == '"' or sources["src/" .. name]) and "src/" .. name
  end
  local name = not line:find "^%s*%-%-" and line:match "%f[%w_]require[%s(,]*[\"'](cuda%f[.\"'][%w_.]*)"
  if not name or name == "cuda.core" or name == "cuda.mpi.native" then return nil end
  local stem = "lua/" .. name:gsub("%.", "/")
  return sources[stem .. "/init.lua"] and stem .. "/init.lua" or stem .. ".lua"
end

-- For each folder, the set of those that it may use.
local function usable_folders(order)
  local usable = {}
  for _, stack in pairs(order.stacks) do
    for level, folder in ipairs(stack) do
      usable[folder] = usable[folder] or {}
      for below = 1, level do
        usable[folder][stack[below]] = true
      end
    end
  end
  return usable
end

local function is_within(path, place) return (path .. "/"):sub(1, #place + 1) == place .. "/" end

local function exception_for(order, path, used)
  for _, exception in ipairs(order.exceptions) do
    if is_within(used, exception.to) and is_within(path, exception.from) then return exception end
  end
end

local function check_uses(order, sources, usable, complain)
  local needed = {}
  for path, text in pairs(sources) do
    local allowed, number = usable[folder_of(path)], 0
    for line in text:gmatch "[^\n]*" do
      number = number + 1
      local used = used_file(sources, path, line)
      if used and not sources[used] then
        complain("%s:%d: uses %s, which does not exist", path, number, used)
      elseif used and allowed and not allowed[folder_of(used)] then
        local exception = exception_for(order, path, used)
        if exception then
          needed[exception] = true
        else
          complain("%s:%d: uses %s, which is not in a layer below it", path, number, used)
        end
      end
    end
  end
  for _, exception in ipairs(order.exceptions) do
    if not needed[exception] then complain("%s: no longer needs its exception for %s", exception.from, exception.to) end
  end
end

local function check_folders(order, sources, usable, complain)
  local seen, units = {}, {}
  for path in pairs(sources) do
    local folder, unit = folder_of(path), path:gsub("%.%w+$", "")
    if not seen[unit] then units[folder] = (units[folder] or 0) + 1 end
    seen[unit] = true
  end
  for folder, count in pairs(units) do
    if not usable[folder] then complain("%s: is not in the table of layers", folder) end
    if count > order.max_units then complain("%s: has %d units, and may have %d", folder, count, order.max_units) end
  end
  for folder in pairs(usable) do
    if not units[folder] then complain("%s: is in the table of layers, but has no files", folder) end
  end
end

-- `sources` maps each path to its text. Gives a sorted list of complaints.
return function(order, sources)
  local complaints, usable = {}, usable_folders(order)
  local function complain(format, ...) complaints[#complaints + 1] = format:format(...) end
  check_uses(order, sources, usable, complain)
  check_folders(order, sources, usable, complain)
  table.sort(complaints)
  return complaints
end
