-- Runs the stages of `make gpu-check`: main.lua REPORT [STAGE...]. A stage is a function in stages/ that takes the
-- report. Stages that are named add to the report, so that several short runs still make one file.
local Report = require "spec.gpu_check.report"
local machine = require "spec.gpu_check.machine"
local scratch = require "spec.support.scratch"

local STAGES = { "main", "probes", "specs", "benchmarks", "sanitizer" } -- and "mpi", if it is named
local REHEARSAL = "THIS IS A REHEARSAL. No GPU was used: the CPU driver did the work, and no figure here is a GPU's."

local function stop(message)
  io.stderr:write("gpu-check: ", message, "\n")
  os.exit(2)
end

local function positive(variable)
  local number = math.tointeger(tonumber(os.getenv(variable)))
  return number and number > 0 and number or stop(variable .. " must be a positive whole number")
end

local path, named = arg[1], {}
for name in table.concat(arg, " ", 2):gmatch("[^%s,]+") do
  if not package.searchpath("spec.gpu_check.stages." .. name, package.path) then
    stop(("there is no stage '%s'; the stages are %s, mpi"):format(name, table.concat(STAGES, ", ")))
  end
  named[#named + 1] = name
end
local stage_seconds = positive "STAGE_SECONDS"
local report, unwritable = Report.open(path, #named > 0 and "a" or "w", positive "JOBS")
if not report then stop("cannot write the report: " .. unwritable) end

local summary = {}

local function run_stage(name)
  local start, failed, skipped = os.time(), report.failed, report.skipped
  report:say(("\n==== %s%s"):format(name, report.rehearsal and " (rehearsal)" or ""))
  local ok, reason = pcall(function() require("spec.gpu_check.stages." .. name)(report) end)
  if not ok and tostring(reason):find("interrupted") then stop("interrupted") end
  if not ok then report:say(("FAILED: the stage %s: %s"):format(name, reason)) end
  local row = "%-12s %d failed, %d skipped, in %d s"
  summary[#summary + 1] = row:format(name, report.failed - failed, report.skipped - skipped, os.time() - start)
end

-- The build counts towards the first stage's time, so that a run of one stage keeps to the limit.
report.deadline = os.time() + stage_seconds
report:say(os.date("!==== luacuda's GPU check, %Y-%m-%d %H:%M UTC"))
machine.describe_host(report)
report:say("Building...")
report:follow("the build", { "make", "-s", "-j" .. report.width, "say=@", "test-programs" })

if report.failed == 0 and machine.describe_cards(report) then
  if report.rehearsal then report:say(REHEARSAL) end
  for _, name in ipairs(#named > 0 and named or STAGES) do
    run_stage(name)
    report.deadline = os.time() + stage_seconds
  end
  report:say("\n==== summary\n" .. table.concat(summary, "\n"))
  if report.rehearsal then report:say(REHEARSAL) end
end
report:say("")
scratch.remove_all()
print("The report is in " .. path)
os.exit(report.failed == 0)
