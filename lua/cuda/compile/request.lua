-- Checks the arguments of ctx:compile and turns them into what NVRTC takes. The core has checked the option names.
local ascii = require "cuda.ascii"
local core = require "cuda.core"
local includes = require "cuda.compile.includes"
local paths = require "cuda.compile.paths"
local redirect = require "cuda.compile.redirect"

local request = {}

local MACRO = "^[A-Za-z_][0-9A-Za-z_]*"

---@class cuda.compile.Request
---@field source string
---@field name string
---@field headers table<string, string>
---@field options string[] with the defines and include folders
---@field kernels string[]
---@field checked? boolean
---@field has_lines? boolean whether the options ask for line information
---@field inputs? cuda.compile.Inputs set by its first build

---Ends the check; `request.check` catches this.
local function refuse(argument, format, ...) error({ argument = argument, message = format:format(...) }, 0) end

---@param text string
---@return string
local function source_text(text, argument, what)
  if text:find("^\xFF\xFE") or text:find("^\xFE\xFF") then refuse(argument, "%s is UTF-16; save it as UTF-8", what) end
  local nul = text:find("\0", 1, true)
  if nul then
    refuse(argument, "line %d of %s holds a NUL byte", select(2, text:sub(1, nul):gsub("\n", "")) + 1, what)
  end
  return includes.normalized(text)
end

---@return string
local function line(value, what)
  if type(value) ~= "string" then refuse(3, "%s must be a string, got %s", what, type(value)) end
  if value == "" or value:find("[\0\r\n]") then refuse(3, "%s must be one line of text, got %q", what, value) end
  return value
end

---@return table
local function table_option(options, key)
  local value = options[key]
  if value ~= nil and type(value) ~= "table" then refuse(3, "option '%s' must be a table, got %s", key, type(value)) end
  return value or {}
end

---@return string[]
local function lines(options, key)
  local given, list = table_option(options, key), {}
  for _ in pairs(given) do
    local i = #list + 1
    if given[i] == nil then refuse(3, "option '%s' must be a sequence of strings", key) end
    list[i] = line(given[i], ("%s[%d]"):format(key, i))
  end
  return list
end

---A float keeps its point and all its digits, so that C reads the same double.
---@param number number
local function literal(number, name)
  if math.type(number) == "integer" and number == math.mininteger then return "(-9223372036854775807LL - 1)" end
  if math.type(number) == "integer" then return ("%d"):format(number) end
  if number ~= number or math.abs(number) == math.huge then refuse(3, "defines.%s must be finite", name) end
  return (("%.16e"):format(number):gsub("[^-+0-9e]+", ".")) -- whatever the locale writes for the point
end

---Refuses a macro's value that would reach past its own line, into the next macro or into the source.
---@param value string
---@return string
local function contained(value, what)
  local position = value:find("[\"'/]")
  while position do
    local opening = value:match("^/[/*]", position) or value:sub(position, position)
    local closing = position ---@type integer?
    if opening == "//" then break end
    if opening == "/*" then
      closing = select(2, value:find("*/", position + 2, true))
      if not closing then refuse(3, "%s opens a comment and does not close it: %q", what, value) end
    elseif opening ~= "/" and not value:sub(position - 1, position):find("^%x'") then -- 1'000 is a number
      repeat
        closing = value:find("[\\" .. opening .. "]", closing + 1)
        local escapes = closing and value:sub(closing, closing) == "\\"
        closing = escapes and closing + 1 or closing
      until not escapes
    end
    position = value:find("[\"'/]", (closing or position) + 1)
  end
  if value:find("\\[ \t]*$") then refuse(3, "%s must not end in a backslash, got %q", what, value) end
  return value
end

---@param name any
---@return boolean
local function is_macro(name)
  return type(name) == "string" and (name:find(MACRO .. "$") or name:find(MACRO .. "%([0-9A-Za-z_, .]*%)$")) ~= nil
end

---@return string?
local function define(key, value)
  if math.type(key) == "integer" then
    local what = ("defines[%d]"):format(key)
    local name, rest = line(value, what):match("^ *([^=]-) *%f[=\0](.*)")
    if not is_macro(name) then refuse(3, "%s must be NAME or NAME=value, got %q", what, value) end
    return "-D" .. name .. contained(rest, what)
  end
  if not is_macro(key) then refuse(3, "option 'defines' has the key '%s', which is no macro name", tostring(key)) end
  if type(value) == "boolean" then return value and "-D" .. key or nil end
  if type(value) == "number" then value = literal(value, key) end
  local what = "defines." .. key
  return ("-D%s=%s"):format(key, value == "" and "" or contained(line(value, what), what))
end

local GIVES_LINES = { G = true, ["device-debug"] = true, lineinfo = true, ["generate-line-info"] = true }

---@param list string[]
---@return boolean
local function gives_lines(list)
  for _, option in ipairs(list) do
    if GIVES_LINES[option:match("^%-%-?(.*)")] then return true end
  end
  return false
end

---NVRTC drops the blanks around an option's value, so a folder's own are kept from its ends.
---@param folder string
---@return string
local function include_option(folder)
  local guarded = folder:gsub("^[ \t=]", "./%0"):gsub("[ \t]$", "%0/")
  return "--include-path=" .. guarded
end

---@return string[]
local function compiler_options(options)
  local list = {}
  for key, value in pairs(table_option(options, "defines")) do
    list[#list + 1] = define(key, value)
  end
  table.sort(list, ascii.less) -- for a cache key that does not depend on the table's order
  for _, folder in ipairs(lines(options, "include_dirs")) do
    if core.restricted() then refuse(3, "option 'include_dirs' is not allowed in restricted mode") end
    list[#list + 1] = include_option(folder)
  end
  for i, option in ipairs(lines(options, "options")) do
    -- NVRTC passes over blanks around an option, so we must too.
    list[#list + 1] = option:match("[^ \t-\r].*[^ \t-\r]") or option
    if option:find("^ *%-D") or option:find("^ *%-%-define") then contained(option, ("options[%d]"):format(i)) end
  end
  -- Without line information, the reports of LUACUDA_CPU_CHECK could not name a line of CUDA C.
  local checks = os and os.getenv and os.getenv("LUACUDA_CPU_CHECK") or ""
  if checks:find("[A-Za-z]") and not gives_lines(list) then list[#list + 1] = "-lineinfo" end
  return list
end

---NVRTC would take some names for an option or for one of the headers, and its assembler cannot read a quote in one.
---@param checked cuda.compile.Request
local function make_name_plain(checked)
  local folder, name = paths.folder(checked.name), checked.name:gsub('"', "'"):gsub("^%-", "./-")
  if folder:find('"') and not core.restricted() then table.insert(checked.options, 1, include_option(folder)) end
  while checked.headers[name] do
    name = paths.respelled(name)
  end
  checked.name = name
end

---@return table<string, string>
local function headers(options)
  local texts = {}
  for name, text in pairs(table_option(options, "headers")) do
    if type(name) ~= "string" or type(text) ~= "string" then
      refuse(3, "option 'headers' must map include names to their text")
    end
    texts[line(name, "a header's name")] = source_text(text, 3, ("header '%s'"):format(name))
  end
  return texts
end

---NVRTC pastes a kernel's name into a line of source, so nothing in it may end that line or open a comment.
---@param expression string
---@return string? problem
function request.expression_problem(expression)
  local plain = expression:find("^[0-9A-Za-z_:<>,*&()%[%] .'+/%%?!~|^=\x80-\xFF-]+$")
  if plain and not expression:find("/[/*]") and not expression:find("??", 1, true) then return nil end
  return ("%q is not the name of a kernel"):format(expression)
end

---@return cuda.compile.Request
local function check(source, options)
  local kernels = lines(options, "kernels")
  for _, expression in ipairs(kernels) do
    local problem = request.expression_problem(expression)
    if problem then refuse(3, "option 'kernels': %s", problem) end
  end
  if options.checked ~= nil and type(options.checked) ~= "boolean" then
    refuse(3, "option 'checked' must be a boolean, got %s", type(options.checked))
  end
  local checked = {
    source = source_text(source, 2, "the source"),
    name = options.name == nil and "source.cu" or line(options.name, "option 'name'"),
    headers = headers(options),
    options = compiler_options(options),
    kernels = kernels,
    checked = options.checked,
  }
  checked.has_lines = gives_lines(checked.options)
  redirect.to_neighbours(checked)
  make_name_plain(checked)
  return checked
end

---@param source string
---@param options cuda.CompileOptions
---@return cuda.compile.Request?, cuda.compile.Failure?
function request.check(source, options)
  local ok, result = pcall(check, source, options)
  if ok then return result end
  if type(result) ~= "table" or not rawget(result, "argument") then error(result, 0) end
  return nil, result --[[@as cuda.compile.Failure]]
end

---A copy of a request that also asks for one more kernel or variable, if one is given.
---@param original cuda.compile.Request
---@param expression string?
---@return cuda.compile.Request
function request.with_kernel(original, expression)
  local copy = {}
  for key, value in pairs(original) do
    copy[key] = value
  end
  if expression then copy.kernels = table.move(original.kernels, 1, #original.kernels, 2, { expression }) end
  return copy
end

return request
