-- Turns the -D and -U options of a compile into a preamble of #define and #undef lines.
--
-- NVRTC defines the macros of its options before it reads its own built-in header, so a macro named T would break the
-- templates there. A preamble is read after that header.
local core = require "cuda.core"

local defines = {}

---Returns nothing for a macro that must stay an option because it configures the built-in header: NDEBUG, and any name
---that starts with "CUDA" or an underscore.
---@param option string
---@return string? directive
local function directive_for(option)
  local defined = option:match("^%-D[= ]?([A-Za-z].*)") or option:match("^%-%-define%-macro[= ]([A-Za-z].*)")
  local undefined = option:match("^%-U[= ]?([A-Za-z].*)") or option:match("^%-%-undefine%-macro[= ]([A-Za-z].*)")
  local name, equals, value = (defined or undefined or ""):match("^([^=]*)(=?)(.*)")
  if name == "" or name == "NDEBUG" or name:find("^CUDA") then return nil end
  if undefined then return ("#undef %s\n"):format(name) end
  -- The blank line keeps a value that ends in a backslash from swallowing the next directive.
  return ("#define %s %s\n\n"):format(name, equals == "" and "1" or value)
end

---Moves the unit's macros from its options into a header that precedes its source. Line numbers do not change.
---@param unit cuda.compile.Unit
function defines.move_to_preamble(unit)
  local options, directives, has_pre_include = {}, {}, false
  for _, option in ipairs(unit.options) do
    local directive = directive_for(option)
    table.insert(directive and directives or options, directive or option)
    if option:find("^%-%-?pre%-include") or option:find("^%-include") then has_pre_include = true end
  end
  if #directives == 0 then return end
  local text = table.concat(directives)
  -- The name depends on the text, so that a precompiled header made with other macros is never reused.
  local header = ("luacuda/defines_%s.h"):format(core.digest(text):sub(1, 16))
  unit.options, unit.headers[header] = options, text
  if has_pre_include then -- those files come before the source, and must see the macros too
    table.insert(options, 1, "--pre-include=" .. header)
  else
    unit.source = ('#include "%s"\n#line 1\n%s'):format(header, unit.source)
  end
end

return defines
