-- Sends device buffers between two ranks with cuda.mpi and with C, which take turns. `make bench-mpi` runs it.
local launcher = require "spec.mpi.launcher"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

local SMALL, LARGE, TURNS = 8, 64 << 20, 3
local JOB = { tostring(SMALL), "20000", tostring(LARGE), "2" }

for _, name in ipairs(launcher.names()) do
  local mpi = launcher.install(name)
  local program, clock = mpi:compile("spec/bench/contenders/pingpong.c"), mpi.dir .. "/clock.so"
  local build_clock = "cc -shared -fPIC $(pkg-config --cflags lua5.4) spec/bench/support/clock.c -o clock.so"
  process.output(build_clock, { cwd = mpi.dir })
  local best = { lua = { math.huge, math.huge }, c = { math.huge, math.huge } }
  local function note(times, result)
    local small, large = process.succeeded(result):match("(%S+)\n(%S+)")
    times[1], times[2] = math.min(times[1], tonumber(small)), math.min(times[2], tonumber(large))
  end
  for _ = 1, TURNS do
    note(best.c, mpi:run(2, { program, table.unpack(JOB) }))
    note(best.lua, mpi:script(2, "spec/bench/contenders/pingpong.lua", clock, table.unpack(JOB)))
  end
  local lua, c, cell = best.lua, best.c, report.cell
  report.heading("One way between two ranks, on " .. name)
  report.row("", "luacuda", "C")
  report.row("8 bytes, microseconds", cell("%.2f", lua[1] * 1e6), cell("%.2f", c[1] * 1e6))
  report.row("64 MiB, GB/s", cell("%.2f", LARGE / lua[2] / 1e9), cell("%.2f", LARGE / c[2] / 1e9))
  report.target("Microseconds more for a small message", (lua[1] - c[1]) * 1e6, "at most", 2)
  report.target("Throughput against C", c[2] / lua[2], "at least", 0.9)
  mpi:remove()
end
scratch.remove_all()
