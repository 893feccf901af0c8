-- Finds the files on disk that a compile may read. NVRTC does not list them, so a scan follows every #include, even one
-- inside a false #if, into every folder where it might be found.
--
-- A scan is traced if its files are all that the compile can read. It is plain if, moreover, every name is written out
-- in its #include. Only a plain scan is trusted for the cache, and only a traced one for a late template instance.
local ascii = require "cuda.ascii"
local core = require "cuda.core"
local paths = require "cuda.compile.paths"

local includes = {}

local MAX_FILES = 4096

---@class cuda.compile.File
---@field path string
---@field text string
---@field digest string

---@class cuda.compile.Scan
---@field folders string[] the user's, from -I
---@field toolkit string[] folders whose headers come with the compiler
---@field known table<string, cuda.compile.File|false> by path, and by identity
---@field files cuda.compile.File[]
---@field digests table<string, string> of those, by path
---@field macros table<string, string[]> every definition of each macro
---@field computed { macro: string, folder: string }[] the includes that a macro names
---@field followed table<string, true> the toolkit's headers and the macros' definitions that have been looked at
---@field by_macro table<string, cuda.compile.File|false> by the name that a macro gives; false if it may mean several
---@field not_plain? boolean
---@field untraced? string why it is not traced

---@param scan cuda.compile.Scan
---@param path string
---@return cuda.compile.File|false file
---@return boolean? new
local function file_at(scan, path)
  if scan.known[path] ~= nil then return scan.known[path] end
  local text = core.read_file(path)
  scan.known[path] = false
  if not text then return false end
  local file = { path = path, text = text, digest = core.digest(text) }
  local identity = file.digest .. paths.simplified(path) -- headers can include each other through ".."
  local earlier = scan.known[identity]
  if not earlier then
    scan.known[identity], scan.files[#scan.files + 1], scan.digests[path] = file, file, file.digest
  end
  scan.known[path] = earlier or file
  return earlier or file, not earlier
end

---Drops a byte-order mark, and ends every line with LF.
---@param text string
---@return string
function includes.normalized(text) return (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n")) end

---Joins continued lines, and rewrites as "#include" any include that is spelled with a digraph, a trigraph or a
---comment. An include that the scan missed would let the cache return stale code.
---@param text string
---@return string
local function plainly_spelled(text)
  text = includes.normalized(text):gsub("[\f\v]", " "):gsub("%?%?/", "\\"):gsub("\\[ \t]*\n", "")
  text = text:gsub("%%:", "#"):gsub("%?%?=", "#"):gsub("%*/[ \t]*include", "\n#include"):gsub("%*/[ \t]*#", "\n#")
  return "\n" .. text:gsub("#[ \t]*embed", "#include"):gsub("include_next", "include")
end

---@param text string plainly spelled
---@return string[]
local function written_names(text)
  local names = {}
  for _, pattern in ipairs { 'include[ \t(]*"([^"\n]*)', "include[ \t(]*<([^>\n]*)" } do
    for name in text:gmatch(pattern) do
      names[#names + 1] = name
    end
  end
  return names
end

local scan_text

---@param scan cuda.compile.Scan
---@param path string
---@return cuda.compile.File|false
local function follow_path(scan, path)
  if #scan.files > MAX_FILES then
    scan.untraced = ("its source includes more than %d files"):format(MAX_FILES)
    return false
  end
  local file, new = file_at(scan, path)
  if file and new then scan_text(scan, file.text, paths.folder(file.path)) end
  return file
end

---What each of the toolkit's headers includes, by path. They are many, and are read once in a process.
---@type table<string, string[]>
local toolkit_names = {}

---The toolkit's headers do not change, but what they include is looked for in the user's folders first.
---@param scan cuda.compile.Scan
---@param root string
---@param name string
local function follow_toolkit(scan, root, name)
  local path = paths.join(root, name)
  if scan.followed[path] then return end
  scan.followed[path] = true
  toolkit_names[path] = toolkit_names[path] or written_names(core.read_file(path) or "")
  for _, inner in ipairs(toolkit_names[path]) do
    for _, folder in ipairs(scan.folders) do
      follow_path(scan, paths.join(folder, inner))
    end
    follow_toolkit(scan, root, paths.simplified(paths.join(paths.folder(name), inner)))
    for _, other in ipairs(scan.toolkit) do
      follow_toolkit(scan, other, paths.simplified(inner))
    end
  end
end

---@param scan cuda.compile.Scan
---@param name string
---@param folder string of the file that includes it
---@return cuda.compile.File[] found
local function follow(scan, name, folder)
  local found = {}
  for i = 0, #scan.folders do
    found[#found + 1] = follow_path(scan, paths.join(scan.folders[i] or folder, name)) or nil
  end
  for _, root in ipairs(scan.toolkit) do
    if file_at(scan, paths.join(root, name)) and #scan.folders > 0 then follow_toolkit(scan, root, name) end
  end
  return found
end

---Notes an include whose name is not written out.
---@param scan cuda.compile.Scan
---@param operand string what follows the word "include"
---@param folder string
local function note_computed(scan, operand, folder)
  local macro = operand:match("^[A-Za-z_][0-9A-Za-z_]*")
  scan.not_plain = true
  if macro then
    table.insert(scan.computed, { macro = macro, folder = folder })
  else
    scan.untraced = ("the file of an #include is named by '%s'"):format(operand:sub(1, 60))
  end
end

---@param scan cuda.compile.Scan
---@param text string
---@param folder string
function scan_text(scan, text, folder)
  text = plainly_spelled(text):gsub("(include[ \t(]*)/%*[^*]*%*/", "%1 ")
  for macro, body in text:gmatch("#[ \t]*define[ \t]+([0-9A-Za-z_]+)([^\n]*)") do
    scan.macros[macro] = scan.macros[macro] or {}
    table.insert(scan.macros[macro], body)
  end
  for _, directive in ipairs { "\n[ \t]*#[ \t]*include%f[^0-9A-Za-z_]", "__has_include[ \t]*%(" } do
    for operand in text:gmatch(directive .. '[ \t]*([^ \t\n"<][^\n]*)') do
      note_computed(scan, operand, folder)
    end
  end
  if text:find("__TIME") or text:find("__DATE__") then scan.not_plain = true end
  for _, name in ipairs(written_names(text)) do
    follow(scan, name, folder)
  end
end

---Follows every definition of each macro that names a file.
---@param scan cuda.compile.Scan
---@return boolean found whether it met a new one, whose file may define more
local function follow_macros(scan)
  local found = false
  for _, use in ipairs(scan.computed) do
    for _, body in ipairs(scan.macros[use.macro] or {}) do
      local key = use.folder .. "\n" .. body
      local name = body:match('^[ \t]*"([^"]*)"') or body:match("^[ \t]*<([^>]*)>")
      if not scan.followed[key] then
        scan.followed[key], found = true, true
        for _, file in ipairs(name and follow(scan, name, use.folder) or {}) do
          scan.by_macro[name] = (scan.by_macro[name] == nil or scan.by_macro[name] == file) and file
        end
        local alias = body:match("^[ \t]+([0-9A-Za-z_]+)[ \t]*$") ---@type string?
        if alias then note_computed(scan, alias, use.folder) end
        if not alias and not name then scan.untraced = ("the macro %s computes a header's name"):format(use.macro) end
      end
    end
  end
  return found
end

---The values of an option that may be spelled -Ix, -I x, -I=x or --include-path=x, by their place in `options`.
---@param options string[]
---@param short string
---@param long string
---@return table<integer, string>
function includes.values_of(options, short, long)
  local values = {}
  for i, option in ipairs(options) do
    local rest = option:match("^%-%-" .. long .. "(.*)") or option:match("^%-" .. short .. "(.*)")
    if rest == "" then values[i + 1] = options[i + 1] end
    if rest and rest ~= "" then values[i] = rest:match("^[ =]?(.*)") end
  end
  return values
end

---@param scan cuda.compile.Scan
---@param options string[]
---@param short string
---@param long string
---@return string[]
local function paths_in(scan, options, short, long)
  local values, list = includes.values_of(options, short, long), {}
  for i = 1, #options do
    list[#list + 1] = values[i]
    if values[i] and not values[i]:find("^[^ \t=]") then
      scan.untraced = ("the option '%s' is unclear"):format(options[i])
    end
  end
  return list
end

---In restricted mode no file can be read, and the scan is empty.
---@param request cuda.compile.Request
---@param toolkit string[]
---@return cuda.compile.Scan
function includes.scan(request, toolkit)
  local scan = { folders = {}, toolkit = toolkit, known = {}, files = {}, macros = {}, computed = {}, followed = {} }
  scan.by_macro, scan.digests = {}, {}
  if core.restricted() then return scan end
  local home, options = paths.folder(request.name), request.options
  scan.folders = paths_in(scan, options, "I", "include%-path")
  for _, name in ipairs(paths_in(scan, options, "include", "pre%-include")) do
    follow(scan, name, ".")
    follow(scan, name, home)
  end
  local definitions = includes.values_of(options, "D", "define%-macro")
  for i = 1, #options do
    if definitions[i] then scan_text(scan, "#define " .. definitions[i]:gsub("=", " ", 1), home) end
  end
  local names = {}
  for name in pairs(request.headers) do
    names[#names + 1] = name
  end
  table.sort(names, ascii.less)
  for _, name in ipairs(names) do
    scan_text(scan, request.headers[name], paths.folder(name))
  end
  scan_text(scan, request.source, home)
  repeat
  until not follow_macros(scan)
  return scan
end

---@param before table<string, string> digests by path
---@param after table<string, string>
---@return string? path of a file that has changed, come or gone
function includes.changed(before, after)
  for _, pair in ipairs { { before, after }, { after, before } } do
    for path, digest in pairs(pair[1]) do
      if pair[2][path] ~= digest then return path end
    end
  end
end

return includes
