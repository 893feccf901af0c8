-- Times the kernels of cases.lua on each contender, in turns, and checks each output against that of scalar C.
--
-- A request has the fields of ../support/contest.lua: a count, and then the clock to read ("cpu" or "wall"), the
-- case's name, the paths of its input and output, the output's size, `n`, and the two sizes of the grid and the block.
-- At a case's first request, a contender runs it once on a zeroed output, and saves that.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local clock_library = require "spec.bench.support.clock_library"
local contest = require "spec.bench.support.contest"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

local FOLDER = "spec/bench/cpu_kernels/"
local LUA_TARGET, TWO_CORES_TARGET = 1.2, 1.8

local function start_ours(kind, threads, simd)
  local flags = { "-O2", "-fno-tree-vectorize", "-ffp-contract=off" }
  local loops = cc.library { files = { FOLDER .. "loops.c" }, flags = flags, lua = true, shared = "loops" }
  local clock = clock_library()
  local settings = { "LUACUDA_DRIVER=cpu", "LUACUDA_CPU_THREADS=" .. threads, "LUACUDA_CPU_SIMD=" .. simd }
  return contest.spawn(kind, table.move({ build.lua, FOLDER .. "serve.lua", kind, loops, clock }, 1, 5, 4, settings))
end

-- The variable for PoCL's threads was renamed in version 4.
local function start_peer(python, module)
  local words = { "POCL_MAX_PTHREAD_COUNT=1", "POCL_CPU_MAX_CU_COUNT=1", "POCL_CACHE_DIR=" .. scratch.dir() }
  return python and contest.spawn(module, table.move({ python, "-B", FOLDER .. "serve.py", module }, 1, 4, 4, words))
end

local function size_of(array) return (array[1] == "u8" and 1 or 4) * array[2] * (array[3] or 1) end

-- The floats are small whole numbers, so that every order of adding them gives the same sum.
local function write_input(case)
  local pieces = {}
  for i = 1, 4099 do
    pieces[i] = case.input[1] == "u8" and string.char(i * i // 7 % 256) or string.pack("f", i * i % 9 - 4)
  end
  local period, size = table.concat(pieces), size_of(case.input)
  return scratch.file("input", period:rep(size // #period + 1):sub(1, size))
end

local function request(case, clock, input)
  local grid, block, output = case.grid, case.block, scratch.file("output", "")
  return { clock, case.name, input, output, size_of(case.output), case.n, grid[1], grid[2], block[1], block[2] }
end

local function check_output(case, entry, expected)
  local actual, different = scratch.read(entry[2][4]), 0
  assert(#actual == #expected)
  for i = 1, actual == expected and 0 or #actual do
    different = different + (actual:byte(i) == expected:byte(i) and 0 or 1)
  end
  assert(different <= #expected * (case.inexact or 0), ("%s is wrong on %s"):format(entry[1].name, case.name))
end

-- Gives the least CPU seconds of each contender, the first of which is scalar C.
local function on_one_core(case, input, contenders, turns)
  local entries, seconds = {}, {}
  for i, contender in ipairs(contenders) do
    entries[i] = { contender, request(case, "cpu", input) }
  end
  contest.run(entries, turns, case.repeats or 1)
  for i, entry in ipairs(entries) do
    if entry[1] then check_output(case, entry, scratch.read(entries[1][2][4])) end
    seconds[i] = entry.seconds
  end
  return seconds
end

-- Gives the median, over the turns, of how many times as fast two threads are in wall time.
local function on_two_cores(case, input, one, two, turns)
  local ratios, fields = {}, request(case, "wall", input)
  for i = 1, turns do
    ratios[i] = one:time(5, fields) / two:time(5, fields)
  end
  table.sort(ratios)
  return ratios[(turns + 1) // 2]
end

local function ratio(a, b) return a and report.cell("%.2f", a / b) or "-" end

--- Prints the tables, and gives the seconds of each kernel in CUDA C by its name. Without a `python` that has Numba,
--- the peers are left out. `only` may name the cases to run.
return function(python, turns, only)
  local scalar <close> = start_ours("loops", 1, "auto")
  local in_c <close> = start_ours("cuda", 1, "auto")
  local in_lua <close> = start_ours("lua", 1, "auto")
  local portable <close> = start_ours("cuda", 1, "portable")
  local paired <close> = start_ours("cuda", 2, "auto")
  local pocl <close> = start_peer(python, "with_pocl")
  local numba <close> = start_peer(python, "with_numba")
  local times, targets = {}, {}
  report.heading "Kernels on one core, as multiples of the CPU time of scalar C"
  report.row("", "Scalar C, ms", "CUDA C", "Checked Lua", "portable", "PoCL", "Numba")
  for _, case in ipairs(require "spec.bench.cpu_kernels.cases") do
    if not only or only:find(case.name, 1, true) then
      local input = write_input(case)
      local s = on_one_core(case, input, { scalar, in_c, in_lua, portable, pocl or false, numba or false }, turns)
      local c = s[1]
      report.row(
        case.title,
        ratio(c, 1e-3),
        ratio(s[2], c),
        ratio(s[3], c),
        ratio(s[4], c),
        ratio(s[5], c),
        ratio(s[6], c)
      )
      times[case.name] = s[2]
      if case.target then
        table.insert(targets, { case.name .. ", against scalar C", s[2] / c, "at most", case.target })
        table.insert(targets, { case.name .. " in Lua, against CUDA C", s[3] / s[2], "at most", LUA_TARGET })
      end
      if case.two_cores then
        local gain = on_two_cores(case, input, in_c, paired, turns)
        table.insert(targets, { case.name .. ", two cores against one", gain, "at least", TWO_CORES_TARGET })
      end
    end
  end
  report.heading "Targets"
  for _, target in ipairs(targets) do
    report.target(table.unpack(target))
  end
  return times
end
