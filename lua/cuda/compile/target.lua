-- Chooses what to compile for, from the versions of NVRTC and the driver and from the device's architecture.
local target = {}

---@class cuda.compile.Setting
---@field nvrtc cuda.compile.Nvrtc
---@field driver integer 13000 for CUDA 13.0
---@field device integer 86 for compute capability 8.6

---@class cuda.compile.Form
---@field cubin boolean
---@field architecture? string an option for NVRTC; absent when the user gave one

---@param number integer
local function version(number) return ("%d.%d"):format(number // 1000, number % 1000 // 10) end

---@param setting cuda.compile.Setting
---@return string
function target.describe(setting)
  local text = "NVRTC %s, a driver for CUDA %s, an sm_%d device"
  return text:format(version(setting.nvrtc.version), version(setting.driver), setting.device)
end

---@param setting cuda.compile.Setting
---@return integer? architecture the newest that NVRTC knows and the device can run
local function closest(setting)
  local best
  for _, known in ipairs(setting.nvrtc.architectures) do
    if known <= setting.device and known > (best or 0) then best = known end
  end
  return best
end

---@param options string[]
---@return cuda.compile.Form[]?
local function chosen_by_user(options)
  for i, option in ipairs(options) do
    local value = option:match("^%-%-?arch(.*)") or option:match("^%-%-?gpu%-architecture(.*)")
    if value == "" then value = options[i + 1] or "" end
    if value then return value:find("sm_") and { { cubin = true }, { cubin = false } } or { { cubin = false } } end
  end
end

---The forms to offer the driver, best first. A cubin honours the assembler's options and needs no further compiling,
---but runs only on its own major architecture. PTX runs on any newer device, but a driver rejects PTX whose version is
---newer than its own.
---@param setting cuda.compile.Setting
---@param options string[]
---@param ptx_only boolean
---@return cuda.compile.Form[]?, cuda.compile.Failure?
function target.forms(setting, options, ptx_only)
  local chosen = chosen_by_user(options)
  if chosen then return ptx_only and { { cubin = false } } or chosen end
  local architecture = closest(setting)
  if not architecture then
    local text = "this NVRTC no longer compiles for the device (%s); install an older one and name it in LUACUDA_NVRTC"
    return nil, { name = "not_supported", message = text:format(target.describe(setting)) }
  end
  local ptx = { cubin = false, architecture = "--gpu-architecture=compute_" .. architecture }
  local cubin = { cubin = true, architecture = "--gpu-architecture=sm_" .. architecture }
  if ptx_only or not setting.nvrtc.makes_cubins or architecture // 10 ~= setting.device // 10 then return { ptx } end
  return { cubin, { cubin = false, architecture = cubin.architecture } }
end

return target
