-- Compares five kernels in Lua, checked and unchecked, with the same in CUDA C, then measures the math
-- functions' errors.
-- `make bench-lua-kernels` runs it. Run times are taken only on a GPU: add LUACUDA_DRIVER=nvidia.
-- The argument "rehearsal" runs all of it once, on small data, on any driver.
local accuracy = require "spec.cuda.gpu.accuracy"
local cases = require "spec.bench.lua_kernels_cases"
local clock_library = require "spec.bench.support.clock_library"
local core = require "cuda.core"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local machine_code = require "spec.bench.support.machine_code"
local rehearsal = require "spec.gpu_check.rehearsal"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local rehearsing = arg[1] == "rehearsal"
local ROUNDS, LAUNCHES, SAMPLES = 15, 20, 200000
if rehearsing then
  ROUNDS, LAUNCHES, SAMPLES = 1, 1, 100
end
local UNCHECKED = { unchecked = true }

io.stdout:setvbuf "line"
local ctx = cuda.context()
local on_gpu = not rehearsal(ctx.device)
local nvrtc, no_nvrtc = core.nvrtc()
local ptxas, no_ptxas = tools.ptxas()
local nvdisasm, no_nvdisasm = nil, no_ptxas
if ptxas then
  nvdisasm, no_nvdisasm = tools.cuda_program "nvdisasm"
end
local failed = false
local now = assert(package.loadlib(clock_library(), "luaopen_clock"))()

local NVRTC_OPTIONS = { "-arch=compute_75" }
local session <close> = core.nvrtc_session() -- one for all, so that the times are NVRTC's alone

local function attempt(what, action, ...)
  local ok, problem = pcall(action, ...)
  if ok then return end
  print(("FAILED: %s: %s"):format(what, (tostring(problem):gsub("%s+", " "))))
  failed = true
end

-- The least that each contender measures, taking turns so that all meet the same noise.
local function best_of(contenders)
  local best = {}
  for _ = 1, ROUNDS do
    for i, measure in ipairs(contenders) do
      best[i] = math.min(best[i] or math.huge, measure())
    end
  end
  return best
end

-- NVRTC runs in another process, so this takes the time on the wall.
local function milliseconds(action)
  return function()
    local start = now()
    action()
    return (now() - start) * 1e3
  end
end

local function device_milliseconds(kernel, options, arguments)
  local start, finish, stream = ctx:event(), ctx:event(), ctx:stream()
  options.stream = stream
  local bound = kernel:bind(options)
  return function()
    stream:record(start)
    for _ = 1, LAUNCHES do
      bound(table.unpack(arguments))
    end
    stream:record(finish):synchronize()
    return cuda.elapsed(start, finish) / LAUNCHES
  end
end

local ROW = "%-11s %-20s %9s %9s %9s %7s  %s"

-- `figures` has one for the default kernel, the unchecked one and CUDA C. The target is for the first over the last.
local function report(case, measure, figures, target, limit)
  local cells, ours, theirs = {}, figures[1], figures[3]
  for i, figure in ipairs(figures) do
    cells[i] = ("%.4g"):format(figure)
  end
  local met = not target or target == "<=" and ours <= limit * theirs or target == ">=" and ours >= limit * theirs
  local verdict = (target and ("%s %.2f"):format(target, limit) or "") .. ((met or rehearsing) and "" or "  MISSED")
  local ratio = theirs > 0 and ("%.2f"):format(ours / theirs) or "-"
  print(ROW:format(case.name, measure, cells[1], cells[2], cells[3], ratio, verdict))
end

local function compare_code(case, arguments)
  local ptx = {}
  local function compile(i, options)
    return milliseconds(function() ptx[i] = gpu.kernel(case.lua, options):ptx(table.unpack(arguments)) end)
  end
  local times = best_of {
    compile(1),
    compile(2, UNCHECKED),
    milliseconds(
      function() ptx[3] = assert(core.nvrtc_compile(case.c, "kernel.cu", {}, NVRTC_OPTIONS, {}, session)).ptx end
    ),
  }
  report(case, "source to PTX, ms", times, "<=", 0.1)
  if not nvdisasm then return end
  local measured = { loads = {}, instructions = {}, spills = {}, registers = {} }
  for i, text in ipairs(ptx) do
    for name, figure in pairs(machine_code.measure(ptxas, nvdisasm, text, case.trip)) do
      measured[name][i] = figure
    end
  end
  report(case, "loads in flight", measured.loads, ">=", 1)
  report(case, case.trip and "instructions a trip" or "instructions", measured.instructions, "<=", 1.25)
  report(case, "spills, bytes", measured.spills, "<=", 0)
  report(case, "registers", measured.registers)
end

-- A fused multiply-add may tip a Mandelbrot point near the boundary, so a few elements may differ.
local function check_agreement(case, out, ours, theirs)
  out:fill(0)
  ours()
  local first, differing = out:totable(), 0
  out:fill(0)
  theirs()
  for i, value in ipairs(out:totable()) do
    if math.abs(value - first[i]) > 1e-3 * math.abs(value) then differing = differing + 1 end
  end
  assert(differing <= #first // 100, case.name .. ": the two kernels disagree")
end

local function compare(case)
  local options, out, lua_arguments, c_arguments = case.prepare(ctx, on_gpu and not rehearsing and 4096 or 64)
  local ours, theirs = gpu.kernel(case.lua), ctx:compile(case.c):kernel(case.name)
  check_agreement(
    case,
    out,
    function() ours:launch(options, table.unpack(lua_arguments)) end,
    function() theirs:launch(options, table.unpack(c_arguments)) end
  )
  compare_code(case, lua_arguments)
  if on_gpu or rehearsing then
    local times = best_of {
      device_milliseconds(ours, options, lua_arguments),
      device_milliseconds(gpu.kernel(case.lua, UNCHECKED), options, lua_arguments),
      device_milliseconds(theirs, options, c_arguments),
    }
    report(case, on_gpu and "run, ms" or "run on the CPU, ms", times, "<=", 1.1)
  end
end

local function measure_errors(entry)
  local single, double = accuracy.measure(ctx, entry, "f32", SAMPLES), accuracy.measure(ctx, entry, "f64", SAMPLES)
  print(("%-14s %9.2f %9.2f"):format(entry[1], single, double))
end

if nvrtc then
  if not nvdisasm then print("skipped: the machine code for sm_90: " .. no_nvdisasm) end
  print(ROW:format("kernel", "measure", "Lua", "unchecked", "CUDA C", "ratio", "target"))
  for _, case in ipairs(cases) do
    attempt(case.name, compare, case)
  end
  print(on_gpu and "Run on " .. ctx.device.name or "No GPU is in use, so no run time here is a GPU's.")
else
  print("skipped: kernels in Lua against CUDA C: " .. no_nvrtc:gsub("%s+", " "))
end

local heading = "\n%-14s %9s %9s   (worst of %d arguments and the special values)"
print(heading:format("function", "f32 ulps", "f64 ulps", SAMPLES))
for _, entry in ipairs(accuracy.FUNCTIONS) do
  attempt("the error of " .. entry[1], measure_errors, entry)
end
scratch.remove_all()
os.exit(not failed, true)
