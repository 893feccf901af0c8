-- A contender of compare.lua, which describes the requests. Its first argument is "loops", "cuda" or "lua", for
-- scalar C or for a kernel in CUDA C or in Lua. The others are the paths of loops.c and of clock.c as Lua modules.
local cuda = require "cuda"
local gpu = require "cuda.gpu"

local loops = assert(package.loadlib(arg[2], "luaopen_loops"))()
local function open_clock(name) return assert(package.loadlib(arg[3], "luaopen_" .. name))() end
local CLOCKS = { cpu = open_clock "cpu_time", wall = open_clock "clock" }
local ctx <close> = cuda.context()

local cases = {}
for _, case in ipairs(require "spec.bench.cpu_kernels.cases") do
  cases[case.name] = case
end

local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- Gives a function that runs the case once, and one that gives its output.
local function prepare(case, bytes, output_size)
  if arg[1] == "loops" then
    local output = loops.new(output_size)
    return function() loops.run(case.name, case.n, bytes, output) end, function() return loops.read(output) end
  end
  local input, output = ctx:alloc(table.unpack(case.input)):write(bytes), ctx:alloc(table.unpack(case.output)):fill(0)
  local kernel, arguments = gpu.kernel(case.lua), { input, output }
  if arg[1] == "cuda" then
    kernel = ctx:compile(read "spec/bench/cpu_kernels/kernels.cu"):kernel(case.name)
    arguments = { case.n, input:flat(), output:flat() }
  end
  local launch = kernel:bind { grid = case.grid, block = case.block }
  local function run()
    launch(table.unpack(arguments))
    ctx:synchronize()
  end
  return run, function() return output:read() end
end

local ready = {}
for line in io.lines() do
  local count, clock, name, input, output, size = line:match(("([^\t]*)\t"):rep(6))
  if not ready[name] then
    local run, result = prepare(cases[name], read(input), math.tointeger(size))
    local file <close> = assert(io.open(output, "wb"))
    run()
    assert(file:write(result()))
    ready[name] = run
  end
  ready[name]()
  local start = CLOCKS[clock]()
  for _ = 1, tonumber(count) do
    ready[name]()
  end
  print(CLOCKS[clock]() - start)
  io.flush()
end
