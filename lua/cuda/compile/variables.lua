-- Tells whether compiled code has variables, which a second copy of its module would not share with the first.
local variables = {}

-- The compiler's own strings and tables, which never change, and the checks' list of failed launches.
local NOT_THE_USERS = {
  "^%$",
  "^__cudart_",
  "^__unnamed",
  "^__T[0-9]",
  "^__const[_$]+%$",
  "^__func__",
  "^__FUNCTION__",
  "^__PRETTY_FUNCTION__",
  "luacuda_failed_launches",
}

---@param name string
---@return boolean
local function is_users(name)
  for _, pattern in ipairs(NOT_THE_USERS) do
    if name:find(pattern) then return false end
  end
  return true
end

---@param ptx string as NVRTC writes it
---@return string? name of a __device__ or __constant__ variable that the code refers to
function variables.first_used(ptx)
  local declared = {}
  for line in ptx:gmatch("[^\n]+") do
    local space = line:match("^%.visible %.(%a+) ")
      or line:match("^%.weak %.(%a+) ")
      or line:match("^%.common %.(%a+) ")
      or line:match("^%.(%a+) ")
    if space == "global" or space == "const" then
      local name = line:match(" ([%a_$][%w_$]*)")
      if name and is_users(name) then declared[name] = true end
    elseif not line:find("^%s*//") and not line:find("^%.b%d") then
      for word in line:gmatch("%.?[%w_$]+") do
        if declared[word] then return word end
      end
    end
  end
end

return variables
