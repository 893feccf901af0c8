-- Measures the time and the memory that it takes to move 64 MiB between Lua values and a buffer, on the CPU driver.
-- `make bench-transfers` runs it. With the argument "quick" it only shows that the programs run.
local footprint = require "spec.bench.support.footprint"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

local TRIES, BYTES = 3, 64 << 20
if arg[1] == "quick" then
  TRIES, BYTES = 1, 1 << 16
end

report.heading(("Between Lua values and %g MiB of f32, on the CPU driver"):format(BYTES / 2 ^ 20))
report.row("", "ms of CPU", "peak, MiB")
for _, job in ipairs {
  { "write_string", "write a string" },
  { "write_table", "write a table" },
  { "read", "read" },
  { "totable", "totable" },
} do
  local cost = footprint.measure(TRIES, { job[1], BYTES })
  report.row(job[2], report.cell("%.0f", cost.seconds * 1e3), report.cell("%.0f", cost.bytes / 2 ^ 20))
end
scratch.remove_all()
