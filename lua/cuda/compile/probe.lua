-- Finds the C++ parameter types of kernels, which PTX does not show and an extern "C" name does not encode.
--
-- A probe is an empty template instantiated on a kernel's type, so its mangled name encodes the parameter types. A
-- second compile asks NVRTC for those names, and its code is discarded. If a kernel's name is overloaded, a picker
-- selects the right overload: it is a declared function that accepts only a void function with as many parameters.
local core = require "cuda.core"

local probe = {}

local TEMPLATE = "\n\ntemplate <class luacuda_type> __global__ void luacuda_probe() {}\n"
local SYNTAX_ONLY_SINCE = 12080

---@param expression string
local function probe_of(expression) return ("luacuda_probe<decltype(%s)>"):format(expression) end

---Returns a `using namespace` directive for each namespace in the source. The PTX name of an extern "C" kernel does not
---say which namespace declares it.
---@param source string
---@return string
local function opened_namespaces(source)
  local code = source:gsub("//[^\n]*", ""):gsub("%f[0-9A-Za-z_]namespace[ \t-\r]+([0-9A-Za-z_:]+)[ \t-\r]*{", "\1%1{")
  local paths, directives = { "" }, {}
  for before, brace in (code .. "}"):gmatch("([^{}]*)([{}])") do
    local name = before:match("\1([0-9A-Za-z_:]+)$")
    if brace == "{" then
      paths[#paths + 1] = paths[#paths] .. (name and "::" .. name or "")
      if name then directives[#directives + 1] = ("using namespace %s;\n"):format(paths[#paths]) end
    elseif #paths > 1 then
      paths[#paths] = nil
    end
  end
  return table.concat(directives)
end

---@param build cuda.compile.Build
---@return table<string, string> entries of the kernels to probe, by C++ expression
local function wanted(build)
  local entries, is_entry = {}, {}
  for entry in build.ptx:gmatch("%.entry ([0-9A-Za-z_$]+)") do
    is_entry[entry] = true
    if not entry:find("^_Z") then entries[entry] = entry end
  end
  for expression, entry in pairs(build.names) do
    if is_entry[entry] then entries[expression:gsub("^ *&", "")] = entry end
  end
  return entries
end

---Returns a call that selects, among the functions of this name, the void one with as many parameters as the kernel.
---@param expression string
---@param ptx_parameters string the kernel's list
---@param number integer tells this picker from others
---@return string call
---@return string declaration
local function picker(expression, ptx_parameters, number)
  local types = {}
  for _ in ptx_parameters:gmatch("%.param") do
    types[#types + 1] = "luacuda_type" .. #types
  end
  local list = table.concat(types, ", ")
  local head = list == "" and "" or ("template <%s> "):format((list:gsub("luacuda_", "class %0")))
  return ("luacuda_pick%d(%s)"):format(number, expression),
    ("%s__device__ void (*luacuda_pick%d(void (*)(%s)))(%s);\n"):format(head, number, list, list)
end

---@param entries table<string, string>
---@param log string?
---@return table<string, string> taken the entries that the log reports errors for, now removed from `entries`
local function take_failed(entries, log)
  local failed, taken = {}, {}
  for quoted in (log or ""):gmatch('expression was: "([^"]*)"') do
    failed[quoted:gsub(" ", "")] = true
  end
  for expression, entry in pairs(entries) do
    if failed[probe_of(expression):gsub(" ", "")] then
      taken[expression], entries[expression] = entry, nil
    end
  end
  return taken
end

---Adds to `entries` a picker for each of `overloaded`: a kernel may share its name with device functions.
---@param entries table<string, string>
---@param overloaded table<string, string>
---@param ptx string
---@return string declarations
local function add_pickers(entries, overloaded, ptx)
  local parameters, declarations = {}, {}
  for entry, list in ptx:gmatch("%.entry ([0-9A-Za-z_$]+)%(([^)]*)") do
    parameters[entry] = list
  end
  for expression, entry in pairs(overloaded) do
    local call, declaration = picker(expression, parameters[entry] or "", #declarations)
    entries[call], declarations[#declarations + 1] = entry, declaration
  end
  return table.concat(declarations)
end

---@return table<string, string>? probes by entry
---@return string? log
local function ask(unit, options, entries, preamble)
  local expressions, probes = {}, {}
  for expression in pairs(entries) do
    expressions[#expressions + 1] = probe_of(expression)
  end
  if #expressions == 0 then return probes end
  local source = unit.source .. TEMPLATE .. preamble
  local result, failure = core.nvrtc_compile(source, unit.name, unit.headers, options, expressions, unit.session)
  if not result then return nil, failure.log end
  for expression, entry in pairs(entries) do
    probes[entry] = result.names[probe_of(expression)]
  end
  return probes
end

---A kernel that cannot be probed is left out, and is checked against its PTX.
---@param nvrtc cuda.compile.Nvrtc
---@param unit cuda.compile.Unit
---@param build cuda.compile.Build
---@return table<string, string> probes mangled names, by entry
function probe.types(nvrtc, unit, build)
  local quick = table.move(unit.options, 1, #unit.options, 1, {})
  if nvrtc.version >= SYNTAX_ONLY_SINCE then quick[#quick + 1] = "--fdevice-syntax-only" end
  local entries = wanted(build)
  local probes, log = ask(unit, quick, entries, "")
  if probes then return probes end
  local failed, rest = take_failed(entries, log), {}
  local preamble = opened_namespaces(unit.source) .. add_pickers(rest, failed, build.ptx)
  probes, log = ask(unit, quick, rest, preamble)
  if not probes and next(take_failed(rest, log)) then probes = ask(unit, quick, rest, preamble) end
  probes = probes or {}
  for entry, name in pairs(ask(unit, quick, entries, "") or {}) do
    probes[entry] = name
  end
  return probes
end

return probe
