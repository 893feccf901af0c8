-- Compares the first of several contenders with the others, case by case, and prints a row for each. Whatever goes
-- wrong is printed as a failure, and costs one contender one case.
local contest = require "spec.bench.support.contest"
local report = require "spec.bench.support.report"

local MAX_STALLS, CASE_SECONDS = 2, 20

local Scoreboard = {}
Scoreboard.__index = Scoreboard

--- `columns` lists { name, contender, idle }; one with no contender is shown as skipped, and an `idle` one does no real
--- work, so it is neither checked nor compared. Options: `rounds`; `deadline`, an os.time after which no case starts;
--- `hide_figures`.
function Scoreboard.new(columns, options)
  return setmetatable({ columns = columns, options = options, failures = 0 }, Scoreboard)
end

function Scoreboard:fail(what, why)
  print(("FAILED: %s: %s"):format(what, why))
  self.failures = self.failures + 1
end

function Scoreboard:heading()
  local cells, count = {}, #self.columns
  for i, column in ipairs(self.columns) do
    cells[i] = column.name
    if i > 1 then cells[count + i - 1] = "vs " .. column.name end
  end
  report.row("", table.unpack(cells))
end

--- Whether there is time for another case. If not, that is the case's failure.
function Scoreboard:has_time(label)
  if os.time() < self.options.deadline then return true end
  self:fail(label, "not run, since the benchmark has used its time")
  return false
end

local function entry_for(self, job, column, case)
  local contender = column.contender
  local entry = { contender, case }
  if contender then contender.deadline = self.options.deadline end
  if contender and contender.stalls >= MAX_STALLS then
    entry.failed = true
    self:fail(job.label, ("%s was not run, since it has stalled %d times"):format(column.name, MAX_STALLS))
  elseif contender and job.check then
    local ok, problem = pcall(job.check, column)
    entry.failed = not ok
    if not ok then self:fail(job.label, problem) end
  end
  return entry
end

--- Runs a job: { label, count, case, our_case (for the first column, if it differs), figure, check, target }.
--- `figure` turns the seconds of one repetition into what is printed. `check(column)` raises if that contender's result
--- is wrong. `target` is the least ratio to the last column.
function Scoreboard:compare(job)
  if not self:has_time(job.label) then return end
  local entries, cells, count = {}, {}, #self.columns
  for i, column in ipairs(self.columns) do
    entries[i] = entry_for(self, job, column, i == 1 and job.our_case or job.case)
  end
  contest.run(entries, self.options.rounds, job.count, {
    deadline = math.min(os.time() + CASE_SECONDS, self.options.deadline),
    on_failure = function(problem) self:fail(job.label, problem) end,
  })
  local ours = entries[1].seconds
  for i, entry in ipairs(entries) do
    local figure = entry.seconds and ("%.4g"):format(job.figure(entry.seconds))
    cells[i] = entry.failed and "failed" or not figure and "skipped" or self.options.hide_figures and "ran" or figure
    local ratio = ours and entry.seconds and not self.columns[i].idle and entry.seconds / ours
    if i > 1 then cells[count + i - 1] = report.cell("%.2f", ratio) end
    if i == count and job.target then
      cells[2 * count] = report.verdict(not self.options.hide_figures and ratio or nil, "at least", job.target)
    end
  end
  report.row(job.label, table.unpack(cells))
end

return Scoreboard
