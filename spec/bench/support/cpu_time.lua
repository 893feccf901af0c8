-- A function that gives the process's CPU seconds. Unlike os.clock, it counts what the driver's threads just used.
local clock_library = require "spec.bench.support.clock_library"
local scratch = require "spec.support.scratch"

local cpu_time = assert(package.loadlib(clock_library(), "luaopen_cpu_time"))()
scratch.remove_all()
return cpu_time
