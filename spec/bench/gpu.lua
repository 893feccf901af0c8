-- Measures launch rate, graph replay, bandwidth, five kernels and the operations on whole buffers on a GPU, beside C,
-- CuPy and cuda.core, and then runs lua_kernels.lua. `make bench-gpu` runs it. Where the device is no GPU it rehearses
-- on small data; the argument "quick" leaves the Python peers out. All GPU work is done by child processes, each under
-- a time limit.
local Scoreboard = require "spec.bench.support.scoreboard"
local array_cases = require "spec.bench.array_cases"
local build = require "spec.support.build"
local contest = require "spec.bench.support.contest"
local cuda = require "cuda"
local kernels = require "spec.bench.lua_kernels_cases"
local process = require "spec.support.process"
local rehearsal = require "spec.gpu_check.rehearsal"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"
local transfer_cases = require "spec.bench.support.transfer_cases"

local FULL = { rounds = 20, launches = 10000, nodes = 100, replays = 100, bytes = 64 << 20, side = 4096, runs = 20 }
local SMALL = { rounds = 1, launches = 10, nodes = 3, replays = 2, bytes = 1 << 16, side = 32, runs = 1 }
local CASES_SECONDS, JOB_SECONDS, LUA_KERNELS_SECONDS, TOTAL_SECONDS = 330, 45, 180, 510

io.stdout:setvbuf "line"
local started, quick = os.time(), arg[1] == "quick"
local found, device = pcall(cuda.device)
if not found then
  print("FAILED: the GPU benchmark needs a device: " .. tostring(device))
  os.exit(false)
end

local on_gpu = not rehearsal(device)
local size = on_gpu and FULL or SMALL
local driver = cuda.load().kind == "cpu" and build.libcuda_dir .. "/libcuda.so.1" or "nvidia"
local nvrtc, no_nvrtc = tools.nvrtc()
local columns = { { name = "luacuda" }, { name = "C" }, { name = "CuPy" }, { name = "cuda.core", idle = not on_gpu } }
local rules = { rounds = size.rounds, deadline = started + CASES_SECONDS, hide_figures = not on_gpu }
local board = Scoreboard.new(columns, rules)

local function one_line(problem) return (tostring(problem):gsub("\nstack traceback:.*", ""):gsub("%s+", " ")) end

-- Atomic sums come out in any order, so floats may differ a little.
local function agree(type, result, expected)
  if result == expected then return true end
  if type ~= "f32" or #result ~= #expected then return false end
  for at = 1, #expected, 4 do
    local value, wanted = string.unpack("f", result, at), string.unpack("f", expected, at)
    local close = math.abs(value - wanted) <= 1e-3 * math.abs(wanted)
    if not close then return false end
  end
  return true
end

-- The job of one kernel, with `folder` holding its files; or nil, after a failure has been printed.
local function kernel_job(label, number, side)
  local folder = scratch.dir()
  local words = { build.lua, "spec/bench/support/kernel_job.lua", number, side, folder }
  local ok, output = pcall(process.output, words, { env = { LUACUDA_NVRTC = nvrtc }, timeout = JOB_SECONDS })
  if not ok then return board:fail(label, one_line(output)) end
  local case = {}
  for line in output:gmatch "[^\n]+" do
    case[#case + 1] = line
  end
  local type = case[1]
  case[1] = "kernel"
  local function check(column)
    if column == columns[1] then return end -- lua_kernels.lua checks the kernels in Lua
    scratch.write(folder .. "/result", scratch.read(folder .. "/zeros"))
    column.contender:time(1, case)
    local right = column.idle or agree(type, scratch.read(folder .. "/result"), scratch.read(folder .. "/expected"))
    if not right then error(column.name .. " computed something else", 0) end
  end
  return {
    label = label,
    count = size.runs,
    case = case,
    our_case = { "lua_kernel", number, side },
    figure = function(seconds) return seconds * 1e3 end,
    check = check,
    folder = folder,
  }
end

-- This lets luacuda find the cuBLAS and cuFFT that were installed for CuPy.
local conda_prefix = os.getenv "CONDA_PREFIX" or build.deps .. "/cupy"

local function start(column, saxpy)
  local is_peer = column.name == "CuPy" or column.name == "cuda.core"
  if is_peer and quick then return nil, "the quick form leaves it out" end
  if column.name == "CuPy" and not on_gpu then
    local installed, reason = contest.command "CuPy"
    return nil, installed and "it is installed, but its runtime accepts only NVIDIA's driver" or reason
  end
  -- cuda.core loads kernels through calls that the CPU driver lacks.
  local library = column.idle and require "spec.bench.support.idle_driver" or driver
  if is_peer then return contest.start(column.name, library, saxpy) end
  return contest.start(column.name, library, saxpy, "CONDA_PREFIX=" .. conda_prefix)
end

local function compare_launches()
  board:compare {
    label = "launches, millions a second",
    count = size.launches,
    case = { "launch" },
    figure = function(seconds) return 1e-6 / seconds end,
  }
  board:compare {
    label = ("replay of a graph of %d launches, us"):format(size.nodes),
    count = size.replays,
    case = { "replay", size.nodes },
    figure = function(seconds) return seconds * 1e6 end,
  }
end

local function compare_transfers()
  for _, transfer in ipairs(transfer_cases(size.bytes)) do
    board:compare {
      label = transfer.label .. ", GB/s",
      count = 1,
      case = transfer.case,
      figure = function(seconds) return transfer.bytes / seconds / 1e9 end,
    }
  end
end

local function compare_kernels()
  for number, kernel in ipairs(kernels) do
    local label = kernel.name .. ", ms"
    local job = board:has_time(label) and kernel_job(label, number, size.side)
    if job then
      board:compare(job)
      scratch.remove(job.folder)
    end
  end
end

-- matmul multiplies matrices of size.side, and the other cases have four times as many elements: 2^26 on a GPU.
local function compare_array_case(scores, case, label, target)
  local side = case.name == "matmul" and size.side or 2 * size.side
  scores:compare {
    label = label .. ", ms",
    count = math.max(size.runs // 4, 1),
    case = { "array", case.name, side, side },
    figure = function(seconds) return seconds * 1e3 end,
    target = target,
  }
end

-- Repeats what `luacuda info` says of cuBLAS and cuFFT, because matmul and fft also run without them.
local function describe_libraries()
  local options = { env = { CONDA_PREFIX = conda_prefix }, timeout = JOB_SECONDS }
  local ok, result = pcall(process.run, { build.lua, "src/cli/luacuda.lua", "info" }, options)
  if not ok then return board:fail("luacuda info", one_line(result)) end
  local is_wanted = false
  for line in result.stdout:gmatch "[^\n]+" do
    is_wanted = line:find "^cuBLAS" or line:find "^cuFFT" or is_wanted and line:find "^%s"
    if is_wanted then print(line) end
  end
end

local function compare_arrays()
  print(("\nOperations on %d elements, and matmul at %d"):format(4 * size.side * size.side, size.side))
  describe_libraries()
  local ours, cupy, absent = columns[1], columns[3], scratch.path "absent.so"
  local own = { name = ours.name }
  own.contender = contest.start("luacuda", driver, "", "LUACUDA_CUBLAS=" .. absent, "LUACUDA_CUFFT=" .. absent)
  local usual, without_libraries = Scoreboard.new({ ours, cupy }, rules), Scoreboard.new({ own, cupy }, rules)
  usual:heading()
  for _, case in ipairs(array_cases) do
    compare_array_case(usual, case, case.name, case.target)
    if case.has_library then compare_array_case(without_libraries, case, case.name .. " with our kernels") end
  end
  columns[#columns + 1] = own -- to be ended with the others
  board.failures = board.failures + usual.failures + without_libraries.failures
end

-- It prints its own rows, skips and failures.
local function run_lua_kernels()
  print "\nKernels in Lua against the same in CUDA C"
  local seconds = math.max(1, math.min(LUA_KERNELS_SECONDS, started + TOTAL_SECONDS - os.time()))
  local words = { "timeout", "--foreground", "-k", 5, seconds, build.lua, "spec/bench/lua_kernels.lua" }
  if not on_gpu then words[#words + 1] = "rehearsal" end
  local variable = nvrtc and "export " .. process.quote("LUACUDA_NVRTC=" .. nvrtc) .. "; " or ""
  local ok, how, code = os.execute(variable .. process.quote(table.unpack(words)))
  if ok then return end
  board:fail(
    "the benchmark of kernels in Lua",
    code == 124 and ("no end after %d s"):format(seconds) or how .. " " .. code
  )
end

print(("\nOn %s. 'vs' is luacuda's speed divided by the other's, so above 1 is faster."):format(device.name))
if not on_gpu then
  print "This is a rehearsal on small data. No time is shown, and the ratios say nothing about a GPU."
end
if not nvrtc then print("skipped: launches, graphs and the five kernels: " .. no_nvrtc) end
local saxpy = nvrtc and kernel_job("launches and graphs", 1, SMALL.side)
for _, column in ipairs(columns) do
  local ok, contender, reason = pcall(start, column, saxpy and scratch.read(saxpy.folder .. "/kernel.ptx") or "")
  if not ok then
    board:fail("starting " .. column.name, one_line(contender))
  elseif not contender then
    print(("skipped: %s: %s"):format(column.name, reason))
  else
    column.contender = contender
    if column.idle then print(column.name .. " runs on a driver that does nothing, so its results are not checked.") end
  end
end

board:heading()
if saxpy then compare_launches() end
compare_transfers()
if nvrtc then compare_kernels() end
compare_arrays()
for _, column in ipairs(columns) do
  local ok, problem = pcall(function() local _ <close> = column.contender end)
  if not ok then board:fail("ending " .. column.name, problem) end
end
run_lua_kernels()
scratch.remove_all()
os.exit(board.failures == 0)
