-- Letter case and order as ASCII has them. Lua's `upper`, `lower` and `<` follow the host program's locale, as do the
-- pattern classes %a, %l, %u, %w and %s, so patterns that read a user's text spell their characters out.
local ascii = {}

local function other_case(letter) return string.char(letter:byte() ~ 0x20) end

---@param text string
---@return string
function ascii.upper(text) return (text:gsub("[a-z]", other_case)) end

---@param text string
---@return string
function ascii.lower(text) return (text:gsub("[A-Z]", other_case)) end

---Orders strings by their bytes, for table.sort.
---@param a string
---@param b string
---@return boolean
function ascii.less(a, b)
  if a == b then return false end
  local i = 1
  while a:byte(i) == b:byte(i) do
    i = i + 1
  end
  return (a:byte(i) or -1) < (b:byte(i) or -1)
end

return ascii
