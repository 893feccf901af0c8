-- Refuses file access that the host does not allow. Every function that opens a file calls this first, since a script
-- can require any module of cuda.file by itself.
local core = require "cuda.core"

---@param call string
return function(call)
  if core.restricted() then core.raise("not_permitted", call, "the host runs this script in restricted mode") end
  if io and os then return end
  core.raise("not_supported", call, "cuda.file needs Lua's io and os libraries, which the host has not opened")
end
