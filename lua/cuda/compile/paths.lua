-- Takes the paths of source files apart, as NVRTC does on this system.
local core = require "cuda.core"

local paths = {}

local SEPARATORS = core.separator == "/" and "/" or "/\\"

---@param path string
---@return string
function paths.folder(path) return path:match("^(.*)[" .. SEPARATORS .. "]") or "." end

---A longer path of the same file, for when NVRTC has already been given something else under this one.
---@param path string
---@return string
function paths.respelled(path)
  return paths.folder(path) .. "/./" .. (path:match("^.*[" .. SEPARATORS .. "](.*)") or path)
end

---@param path string
---@return boolean
function paths.is_absolute(path)
  return path:find("^[" .. SEPARATORS .. "]") ~= nil or (core.separator ~= "/" and path:find("^[A-Za-z]:") ~= nil)
end

---The path of `name`, when it is looked for in `folder`.
---@param folder string
---@param name string
---@return string
function paths.join(folder, name) return paths.is_absolute(name) and name or folder .. "/" .. name end

---Drops "." and "name/.." from a path.
---@param path string
---@return string
function paths.simplified(path)
  local parts = {}
  for part in path:gmatch("[^" .. SEPARATORS .. "]+") do
    if part == ".." and #parts > 0 and parts[#parts] ~= ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return path:match("^/?") .. table.concat(parts, "/")
end

return paths
