-- Measures the CPU driver's kernels against scalar C and its peers, its small launches, and how loading grows with
-- size. `make bench-cpu-driver` runs it.
local compare_kernels = require "spec.bench.cpu_kernels.compare"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

if arg[1] == "quick" then return compare_kernels(nil, 1, "saxpy matmul") end

local TRIES, TURNS = 3, 21
local PYTHON = assert(os.getenv "LUACUDA_NUMBA_PYTHON", "set LUACUDA_NUMBA_PYTHON to a Python that has Numba")

-- The least of each number that a case prints, over several processes.
local function measure(env, ...)
  env.LUACUDA_DRIVER = "cpu"
  local min = {}
  for _ = 1, TRIES do
    local result, i = process.script("spec/bench/cpu_driver_cases.lua", { args = { ... }, env = env }), 0
    for number in process.succeeded(result):gmatch "%S+" do
      i = i + 1
      min[i] = math.min(min[i] or math.huge, tonumber(number))
    end
  end
  return table.unpack(min)
end

local SIMULATOR = [[
import time, numpy
from numba import cuda
@cuda.jit
def saxpy(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = 0.5 * x[i] + y[i]
x, y = numpy.ones(4096, "f4"), numpy.ones(4096, "f4")
start = time.process_time()
saxpy[16, 256](x, y)
print((time.process_time() - start) / x.size)
assert (y == 1.5).all()
]]

local function report_simulator(ours)
  local result = process.run({ PYTHON, scratch.file("saxpy.py", SIMULATOR) }, { env = { NUMBA_ENABLE_CUDASIM = 1 } })
  local theirs = tonumber(process.succeeded(result))
  print(("saxpy per thread: %.2f ns; Numba's simulator %.0f us"):format(ours * 1e9, theirs * 1e6))
end

-- Half of it is many small kernels, and half one long one.
local function write_ptx(pieces)
  local piece = "{ .reg .b32 r<3>; .reg .pred p; L: mad.lo.s32 r1, r0, %d, r2; setp.lt.s32 p, r1, r0; @p bra L; }\n"
  local lines = { ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry long() {\n" }
  for i = 1, pieces do
    lines[1 + i], lines[2 + pieces + i] = piece:format(i), (".visible .entry k%d() %s"):format(i, piece:format(i))
  end
  lines[2 + pieces] = "}\n"
  local text = table.concat(lines)
  return scratch.file("large.ptx", text), #text
end

local function report_growth()
  local small, small_size = write_ptx(5000)
  local large, large_size = write_ptx(50000)
  local small_time, small_memory = measure({}, "load", small)
  local large_time, large_memory = measure({}, "load", large)
  local line = "loading %.1f MB: %.0f ms, %.0f MB at the peak; %.1fx the size took %.1fx the time and %.1fx the memory"
  local size, time, memory = large_size / small_size, large_time / small_time, large_memory / small_memory
  print(line:format(large_size / 1e6, large_time * 1e3, large_memory / 1e6, size, time, memory))
end

local seconds = compare_kernels(PYTHON, TURNS)
report.heading "Other costs"
report_simulator(seconds.saxpy / (1 << 20))
local launches =
  "a launch from Lua, queued and run: %.0f ns if empty; saxpy %.0f ns with 4 threads and %.0f ns with 256"
print(launches:format(measure({}, "launch")))
report_growth()
