-- Times the operations on whole buffers on the CPU driver, beside NumPy and at two sizes, and measures what they cost
-- the host. `make bench-arrays` runs it. With the argument "quick" it only shows that the programs run.
local cases = require "spec.bench.array_cases"
local footprint = require "spec.bench.support.footprint"
local idle_driver = require "spec.bench.support.idle_driver"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

-- The CPU driver maps fresh pages for each buffer of 1 MiB or more, at a fixed cost for each. Both sizes pay it.
local WIDTH, HEIGHT, CALLS, TRIES, GROWTH_LIMIT = 64, 50000, 10000, 2, 12
-- Growth in memory of less than one of the smaller inputs says more about the allocator than about us.
local MIN_BYTES = 4 * WIDTH * HEIGHT // 10
if arg[1] == "quick" then
  WIDTH, HEIGHT, CALLS, TRIES = 8, 100, 10, 1
end

-- The seconds of each case, or none without NumPy.
local function numpy_seconds()
  local python, reason = tools.python "numpy"
  local words, seconds = { python, "-B", "spec/bench/contenders/arrays.py", WIDTH, HEIGHT }, {}
  if not python then
    print("skipped: NumPy: " .. reason)
    return seconds
  end
  for _, case in ipairs(cases) do
    words[#words + 1] = case.name
  end
  for line in process.output(words, { env = { OPENBLAS_NUM_THREADS = "1" } }):gmatch "%S+" do
    seconds[#seconds + 1] = tonumber(line)
  end
  return seconds
end

local theirs = numpy_seconds()
report.heading(
  ("Whole buffers of %d elements on the CPU driver, and the ratios to a tenth as many"):format(WIDTH * HEIGHT)
)
report.row("", "ms of CPU", "NumPy's", "time ratio", "peak, MB", "memory ratio")
for i, case in ipairs(cases) do
  local small, large = footprint.measure(
    TRIES,
    { "array", HEIGHT // 10, WIDTH, case.name },
    { "array", HEIGHT, WIDTH, case.name }
  )
  local time_ratio, memory_ratio = large.seconds / small.seconds, large.bytes / math.max(small.bytes, MIN_BYTES)
  report.row(
    case.name,
    report.cell("%.1f", large.seconds * 1e3),
    report.cell("%.2f", theirs[i] and theirs[i] * 1e3),
    report.cell("%.1f", time_ratio),
    report.cell("%.1f", large.bytes / 1e6),
    report.cell("%.1f", memory_ratio),
    report.verdict(math.max(time_ratio, memory_ratio), "at most", GROWTH_LIMIT)
  )
end

report.heading "The cost to the host"
local operator, loading = footprint.measure(2 * TRIES, { "operator", CALLS, idle_driver }, { "require" })
report.target("a + b on a driver that does nothing, us", operator.seconds * 1e6, "at most", 2)
report.target('require "cuda", ms', loading.seconds * 1e3, "below", 2)
report.target('require "cuda", MB', loading.bytes / 1e6, "below", 1)
scratch.remove_all()
