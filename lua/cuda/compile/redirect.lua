-- Rewrites #include lines to name headers in memory, for the cases in which NVRTC would not find or read the file.
--
-- NVRTC finds a header in memory only by its exact name, and before any file. What such a header includes is then
-- looked for on disk, in the folder of that name.
local includes = require "cuda.compile.includes"
local paths = require "cuda.compile.paths"

local redirect = {}

local DIRECTIVES = { "(\n[ \t]*#[ \t]*include[ \t]*)", "(__has_include[ \t]*%([ \t]*)" }

---@param text string
---@param choose fun(name: string, quoted: boolean): string? gives the header to include instead
---@return string
local function rewritten(text, choose)
  local function replace(directive, open, name)
    local header = choose(name, open == '"')
    return header and header ~= name and ('%s"%s"'):format(directive, header) or nil
  end
  text = "\n" .. text
  for _, directive in ipairs(DIRECTIVES) do
    text = text:gsub(directive .. '(")([^"\n]*)"', replace):gsub(directive .. "(<)([^>\n]*)>", replace)
  end
  return text:sub(2)
end

---Lets the source and the headers that were given as text include those headers by relative paths, as if they were
---files.
---@param request cuda.compile.Request
function redirect.to_neighbours(request)
  local headers, by_path = request.headers, {}
  if not next(headers) then return end
  for name in pairs(headers) do
    local path = paths.simplified(name)
    if not by_path[path] or #name < #by_path[path] then by_path[path] = name end
  end
  local function within(own_name, text)
    return rewritten(text, function(name, quoted)
      local neighbour = quoted and by_path[paths.simplified(paths.join(paths.folder(own_name), name))]
      if neighbour and neighbour ~= own_name then return neighbour end
      return headers[name] and name or neighbour or by_path[paths.simplified(name)]
    end)
  end
  request.source = within(request.name, request.source)
  for name, text in pairs(headers) do
    headers[name] = within(name, text)
  end
end

---Puts a copy of each included file in memory. NVRTC cannot read a file that starts with a byte-order mark or ends its
---lines with CR alone, and its assembler cannot read the line information of a file whose path has a quote.
---@param unit cuda.compile.Unit
---@param scan cuda.compile.Scan
function redirect.to_copies(unit, scan)
  local given, copies, queue, headers = unit.headers, {}, {}, {}
  local looks_beside = not table.concat(unit.options, "\n"):find("-no-source-include", 1, true)

  local function copy_of(file)
    if copies[file] then return copies[file] end
    local name = file.path:gsub('"', "'")
    while given[name] or headers[name] or name == unit.name do
      name = paths.respelled(name)
    end
    copies[file], headers[name], queue[#queue + 1] = name, "", file
    return name
  end

  local function find(name, folder)
    if given[name] then return nil end
    local file = folder and scan.known[paths.join(folder, name)]
    for _, searched in ipairs(scan.folders) do
      file = file or scan.known[paths.join(searched, name)]
    end
    return file and copy_of(file) or nil
  end

  local function within(path, text)
    local folder = paths.folder(path)
    return rewritten(
      text,
      function(name, quoted) return find(name, (quoted and looks_beside or paths.is_absolute(name)) and folder) end
    )
  end

  for i, name in pairs(includes.values_of(unit.options, "include", "pre%-include")) do
    unit.options[i] = unit.options[i]:sub(1, -#name - 1) .. (find(name, ".") or name)
  end
  unit.source = within(unit.name, unit.source)
  for name, text in pairs(given) do
    headers[name] = within(name, text)
  end
  for name, file in pairs(scan.by_macro) do
    local copy = file and not given[name] and copy_of(file)
    if copy and not headers[name] then headers[name] = ('#include "%s"\n'):format(copy) end
  end
  for _, file in ipairs(queue) do
    headers[copies[file]] = within(file.path, (includes.normalized(file.text):gsub("\0", " ")))
  end
  unit.headers = headers
end

return redirect
