-- Measures how time and memory grow with the jobs of growth_cases.lua. cpu_driver.lua does so for the size of PTX.
-- `make bench-growth` runs it. With the argument "quick" it only shows that the programs run.
local footprint = require "spec.bench.support.footprint"
local jobs = require "spec.bench.growth_cases"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

local quick = arg[1] == "quick"
local TRIES = quick and 1 or 3
-- "About ten times": ten times the data also falls out of the processor's caches.
local LIMIT = 13

-- Less than a megabyte says more about the allocator than about us.
local function counted(bytes) return math.max(bytes, 1e6) end

local function cell(value) return report.cell("%.1f", value) end

report.heading "Growth on the CPU driver. Each ratio is to a tenth of the size"
local function padded(label) return ("%-56s"):format(label) end
report.row(padded "", "size", "ms of CPU", "ratio", "peak, MB", "ratio")
for number, job in ipairs(jobs) do
  local size = quick and 20 or job.size
  local small, large = footprint.measure(TRIES, { "growth", size // 10, number }, { "growth", size, number })
  local time, memory = large.seconds / small.seconds, counted(large.bytes) / counted(small.bytes)
  local verdict = report.verdict(math.max(time, memory), "at most", LIMIT)
  report.row(
    padded(job.label),
    size,
    cell(large.seconds * 1e3),
    cell(time),
    cell(large.bytes / 1e6),
    cell(memory),
    verdict
  )
end
scratch.remove_all()
