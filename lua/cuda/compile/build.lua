-- Builds one form of a program: from the cache if it is there, else with NVRTC.
local cache = require "cuda.compile.cache"
local core = require "cuda.core"
local defines = require "cuda.compile.defines"
local includes = require "cuda.compile.includes"
local probe = require "cuda.compile.probe"
local redirect = require "cuda.compile.redirect"
local standard_headers = require "cuda.compile.standard_headers"
local substitutes = require "cuda.compile.substitutes"

local BYTE_ORDER_MARK = "\xEF\xBB\xBF"

---What NVRTC is given. The preamble of defines and any fallback headers are added to it.
---@class cuda.compile.Unit
---@field source string
---@field name string
---@field headers table<string, string>
---@field options string[]
---@field session cuda.compile.Session

---@class cuda.compile.Build
---@field ptx string
---@field cubin string empty unless the target is a real architecture
---@field log string
---@field names table<string, string> entries and variables, by the expressions in `kernels`
---@field probes table<string, string> mangled names that spell the parameters, by entry
---@field image? string what to load: `ptx` or `cubin`
---@field has_lines? boolean whether it has line information, which the driver is asked to keep
---@field variable? string one that a second copy of the module would not share

---What the first build of a request read from disk. Later builds must read the same.
---@class cuda.compile.Inputs
---@field digests table<string, string> by path
---@field unsure? string why they may not be all

---@param nvrtc cuda.compile.Nvrtc
---@param request cuda.compile.Request
---@param form cuda.compile.Form
---@return string[]
local function all_options(nvrtc, request, form)
  local options = table.move(request.options, 1, #request.options, 1, {})
  options[#options + 1] = form.architecture
  for _, folder in ipairs(nvrtc.include_dirs) do
    options[#options + 1] = "--include-path=" .. folder
  end
  return options
end

---Adds the stand-in that a failed compile lacked. It is supplied only after a failure, so it never hides a real header.
---@param unit cuda.compile.Unit
---@param log string
---@return boolean added
local function add_stand_in(unit, log)
  -- The toolkit's cuda.h is all host functions, which NVRTC refuses, yet many kernels' files include it.
  -- Its device_functions.h only passes on to a file in crt, which is a package of its own.
  local missing = log:match('open source file "crt/(device_functions%.h)"')
    or log:match('open source file "([0-9A-Za-z_./]+)"')
    or log:match("[/\\](cuda%.h)%(%d+%): error")
  if not standard_headers[missing] or unit.headers[missing] then return false end
  unit.headers[missing] = standard_headers[missing]
  return true
end

---nvcc includes several headers by itself, so source that was written for it may use their names without an #include.
---@param log string
---@return string?
local function header_to_include(log)
  local name = log:match('identifier "([0-9A-Za-z_]+)" is undefined')
  if not name then return nil end
  for _, header in ipairs { "stddef.h", "limits.h", "float.h", "math.h", "stdlib.h", "stdint.h", "sys/types.h" } do
    local text = standard_headers[header]
    if text:find("#define " .. name .. "[ (]") or text:find(" " .. name .. "[,;]") then
      return ("; for %s, include <%s>"):format(name, header)
    end
  end
end

---What the user can do about a failure whose log does not say.
---@param nvrtc cuda.compile.Nvrtc
---@param log string
---@return string
local function advice(nvrtc, log)
  local missing = log:match('open source file "([^"\n]*)"')
  local text = substitutes[missing] and ("; NVRTC has no <%s>: %s"):format(missing, substitutes[missing]) or ""
  if log:find("\xFF\xFE", 1, true) or log:find("\xFE\xFF", 1, true) then
    return "; a file in the log is UTF-16, so save it as UTF-8"
  elseif log:find(BYTE_ORDER_MARK, 1, true) then
    return "; a file in the log holds a byte-order mark, so save it without one"
  elseif #nvrtc.include_dirs == 0 and not core.restricted() and missing then
    return text
      .. "; if the missing header is CUDA's, install those beside NVRTC (conda's cuda-cudart-dev, pip's "
      .. "nvidia-cuda-runtime) or name their folder in include_dirs"
  end
  return header_to_include(log) or text
end

---@param scan cuda.compile.Scan
---@param field "path"|"text"
---@param pattern string
---@return boolean
local function any_file(scan, field, pattern)
  for _, file in ipairs(scan.files) do
    if file[field]:find(pattern) then return true end
  end
  return false
end

---@param nvrtc cuda.compile.Nvrtc
---@param request cuda.compile.Request
---@param options string[]
---@param scan cuda.compile.Scan
---@return cuda.compile.Build?, cuda.compile.Failure?
local function compile(nvrtc, request, options, scan)
  local session <close> = core.nvrtc_session()
  local unit = { source = request.source, name = request.name, headers = {}, session = session }
  unit.options = table.move(options, 1, #options, 1, {})
  for name, text in pairs(request.headers) do
    unit.headers[name] = text
  end
  local unreadable = any_file(scan, "text", "^" .. BYTE_ORDER_MARK) or any_file(scan, "text", "\r[^\n\0]")
  if unreadable or (request.has_lines and any_file(scan, "path", '"')) then redirect.to_copies(unit, scan) end
  defines.move_to_preamble(unit)
  if request.checked then -- it comes first, so that neither a macro nor the unchecked header's file can affect it
    unit.headers["luacuda/pitched.cuh"] = core.checked_header
    unit.source = "#include <luacuda/pitched.cuh>\n#line 1\n" .. unit.source
  end
  local build, failure
  repeat
    build, failure = core.nvrtc_compile(unit.source, unit.name, unit.headers, unit.options, request.kernels, session)
  until build or not add_stand_in(unit, failure.log)
  if build then
    build.probes = probe.types(nvrtc, unit, build)
  else
    failure.message = failure.message .. advice(nvrtc, failure.log)
  end
  return build, failure
end

---@param inputs cuda.compile.Inputs
---@param scan cuda.compile.Scan
---@return string? difference why this scan may not see the files that `inputs` are of
local function difference(inputs, scan)
  local path = includes.changed(inputs.digests, scan.digests)
  return inputs.unsure or path and ("'%s' has changed since"):format(path)
end

---@param why string
---@return cuda.compile.Failure
local function stale(why)
  local text = "this needs a second compile, which might not see the headers that the module was compiled with: %s; "
    .. "list template instances in the `kernels` option, or compile the module again"
  return { name = "not_supported", message = text:format(why) }
end

---@param nvrtc cuda.compile.Nvrtc
---@param request cuda.compile.Request
---@param form cuda.compile.Form
---@return cuda.compile.Build?, cuda.compile.Failure?
return function(nvrtc, request, form)
  local options, scan = all_options(nvrtc, request, form), includes.scan(request, nvrtc.include_dirs)
  local earlier = request.inputs
  local why = earlier and difference(earlier, scan)
  if why then return nil, stale(why) end
  local inputs = earlier or { digests = scan.digests, unsure = scan.untraced }
  local key = cache.key(nvrtc, request, options, scan)
  local build = key and cache.get(key) or nil
  if not build then
    local failure
    build, failure = compile(nvrtc, request, options, scan)
    if not build then return nil, failure end
    why = difference(inputs, includes.scan(request, nvrtc.include_dirs)) -- a file may have been edited meanwhile
    if why and earlier then return nil, stale(why) end
    inputs.unsure = why
    if key and not why then cache.put(key, build) end
  end
  request.inputs, build.has_lines = inputs, request.has_lines
  build.image = form.cubin and build.cubin or build.ptx
  if build.image ~= "" then return build end
  return nil,
    {
      name = "invalid_value",
      message = "with these options NVRTC makes neither PTX nor a cubin, so there is no code that a driver can load",
    }
end
