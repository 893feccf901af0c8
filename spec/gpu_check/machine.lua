-- Opens the report with the code, the machine, the card, the driver and the tools that were found.
local build = require "spec.support.build"
local process = require "spec.support.process"
local tools = require "spec.support.tools"

local machine = {}

local DESCRIBE_CARDS = [[
  local cuda = require "cuda"
  local driver = cuda.load()
  print(("%-18s %s, CUDA version %s"):format("driver", driver.path, driver.version))
  for _, device in ipairs(cuda.devices()) do
    local major, minor = device:compute_capability()
    print(("%-18s %s, sm_%d%d, %d multiprocessors, %d MiB"):format(
      "card", device.name, major, minor, device:attribute "multiprocessor_count", device.total_memory >> 20))
  end
]]

local function first_line(command)
  local ran, result = pcall(process.run, command, { timeout = 20 })
  return ran and result.status == 0 and result.stdout:match("[^\n]+") or "unknown"
end

function machine.describe_host(report)
  local function row(name, value, reason) report:say(("%-18s %s"):format(name, value or "missing: " .. reason)) end
  row("commit", first_line "git describe --always --dirty")
  row("system", first_line "uname -srm" .. ", " .. first_line "nproc" .. " cores")
  row("C compiler", first_line(build.cc .. " --version"))
  row("nvidia-smi", first_line "nvidia-smi --query-gpu=name,driver_version,compute_mode --format=csv,noheader")
  row("Lua", tools.program(build.lua))
  row("NVRTC", tools.nvrtc())
  row("ptxas", tools.ptxas())
  row("CUDA headers", tools.cuda_include())
  row("compute-sanitizer", tools.cuda_program("compute-sanitizer"))
  row("Python", tools.python("numpy"))
end

--- Returns whether the driver loaded, and sets `report.rehearsal` when it is the stand-in of h100.c.
function machine.describe_cards(report)
  local ran, result = pcall(process.lua, DESCRIBE_CARDS, { timeout = 60 })
  if not ran or result.status ~= 0 then
    report:say("FAILED: NVIDIA's driver gave no card, so no stage can run. `make gpu-rehearsal` needs none.")
    report:quote(ran and result.stdout .. result.stderr:gsub("\nstack traceback:.*", "") or result)
    return false
  end
  report:say(result.stdout)
  report.rehearsal = result.stdout:find("\ncard [^\n]*rehearsal") ~= nil
  return true
end

return machine
