-- Asks NVIDIA's assembler, which is part of NVRTC, what a kernel needs on some architecture.
local build = require "cuda.compile.build"
local request = require "cuda.compile.request"

local resources = {}

---NVRTC takes no PTX, but it copies inline assembly into its own. So the text closes an empty kernel, stands at the
---top level, and opens another function for the compiler's closing brace.
---@param ptx string
---@return cuda.compile.Request
function resources.request_for_ptx(ptx)
  local body =
    ptx:gsub("%.version%s+[0-9.]+", ""):gsub("%.target%s+[0-9A-Za-z_, \t]+", ""):gsub("%.address_size%s+64", "")
  local literal = body:gsub('[\\"?]', "\\%0"):gsub("[\0\r]", ""):gsub("\n", '\\n"\n"')
  local source = '__global__ void luacuda_before() { asm volatile("}\\n%s\\n.func luacuda_after() {"); }'
  return { source = source:format(literal), name = "the PTX", headers = {}, options = {}, kernels = {} }
end

---@param options string[]
---@return string[] options without the architecture, and with the assembler's report
local function reporting(options)
  local list, is_value = { "--ptxas-options=-v" }, false
  for _, option in ipairs(options) do
    local value = option:match("^%-%-?arch(.*)") or option:match("^%-%-?gpu%-architecture(.*)")
    if not value and not is_value then list[#list + 1] = option end
    is_value = value == ""
  end
  return list
end

---@param log string
---@param entry string
---@return cuda.KernelResources?
local function read_report(log, entry)
  local _, start = log:find(("Compiling entry function '%s'"):format(entry), 1, true)
  if not start then return nil end
  local part = log:sub(start, log:find("Compiling entry function", start, true))
  local function number(pattern) return math.tointeger(part:match("(%d+) " .. pattern) or 0) or 0 end
  local spills = 0
  for bytes in part:gmatch("(%d+) bytes spill stores") do -- the functions that it calls are listed too
    spills = spills + math.tointeger(bytes)
  end
  return {
    registers = number "registers",
    spills = spills,
    shared_bytes = number "bytes smem",
    local_bytes = math.max(number "bytes stack frame", number "bytes cumulative stack", number "bytes lmem"),
  }
end

---@param nvrtc cuda.compile.Nvrtc
---@param arch string
---@return cuda.compile.Failure?
local function refusal(nvrtc, arch)
  local number, known = math.tointeger(arch:match("^sm_(%d+)[af]?$") or -1), {}
  if not nvrtc.makes_cubins then return { name = "not_supported", message = "this needs NVRTC 11.1 or later" } end
  for i, architecture in ipairs(nvrtc.architectures) do
    if architecture == number then return nil end
    known[i] = "sm_" .. architecture
  end
  local text = "option 'arch' must be one that this NVRTC knows (%s), got '%s'"
  return { argument = 2, message = text:format(table.concat(known, ", "), arch) }
end

---@param nvrtc cuda.compile.Nvrtc
---@param original cuda.compile.Request
---@param arch string
---@param entry string? the kernel's symbol, if it is known
---@param name string? the kernel's name in C++, if it has one
---@return cuda.KernelResources?, cuda.compile.Failure?
function resources.measure(nvrtc, original, arch, entry, name)
  local failure = refusal(nvrtc, arch)
  if failure then return nil, failure end
  local expression = name and not name:find("^_Z") and (not entry or name:find("[<(]")) and name or nil
  local changed = request.with_kernel(original, expression)
  changed.options = reporting(changed.options)
  local result, problem = build(nvrtc, changed, { cubin = true, architecture = "--gpu-architecture=" .. arch })
  if not result then return nil, problem end
  local found = read_report(result.log, result.names[expression] or entry or name or "")
  if found then return found end
  return nil, { name = "not_found", message = ("the code for %s has no kernel '%s'"):format(arch, name or entry) }
end

return resources
