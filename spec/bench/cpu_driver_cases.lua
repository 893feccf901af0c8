-- One measurement of the CPU driver, in a process of its own since the driver reads its settings once.
-- cpu_driver.lua runs it with a case's name and its argument, and reads the numbers it prints.
local cuda = require "cuda"
local images = require "spec.support.images"

local ctx <close> = cuda.context()

local cases = {}

local function nanoseconds(launch, ...)
  local count, min = 10000, math.huge
  for _ = 1, 20 do
    local start = os.clock()
    for _ = 1, count do
      launch(...)
    end
    ctx:synchronize()
    min = math.min(min, os.clock() - start)
  end
  return min / count * 1e9
end

-- Gives the CPU nanoseconds to queue and run an empty launch, and a block of saxpy with 4 threads and with 256.
function cases.launch()
  local nothing = ctx:load_module(images.ptx ".visible .entry nothing() { ret; }"):kernel "nothing"
  local saxpy, x = ctx:load_module(images.saxpy):kernel "saxpy", ctx:alloc("f32", 256):fill(0)
  return nanoseconds(nothing:bind { grid = 1, block = 1 }),
    nanoseconds(saxpy:bind { grid = 1, block = 4 }, 4, 2.0, x, x),
    nanoseconds(saxpy:bind { grid = 1, block = 256 }, 256, 2.0, x, x)
end

local function peak_bytes()
  local status <close> = assert(io.open "/proc/self/status")
  return 1024 * tonumber(status:read("a"):match "VmHWM:%s*(%d+)")
end

-- Gives the CPU seconds and the growth in peak memory for loading a file.
function cases.load(path)
  local before, start = peak_bytes(), os.clock()
  ctx:load_module_file(path)
  return os.clock() - start, peak_bytes() - before
end

print(cases[arg[1]](arg[2]))
