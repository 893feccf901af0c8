-- The report: each line goes to the terminal and to the file at once, so a run that is cut off leaves what it found.
-- A line that starts with "FAILED: " or "skipped: " is counted, whether it is ours or a program's.
local pool = require "spec.runner.pool"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local Report = {}
Report.__index = Report

local CASE_SECONDS = 180
local TIMED_OUT = 124
local OUTPUT_LINES = 60

--- `width` is how many cases run at once. The caller sets `deadline`, an `os.time`, before each stage.
function Report.open(path, mode, width)
  local file, reason = io.open(path, mode)
  if not file then return nil, reason end
  return setmetatable({ terminal = io.stdout, file = file, width = width, failed = 0, skipped = 0 }, Report)
end

function Report:say(text)
  for line in (text:gsub("\n$", "") .. "\n"):gmatch("(.-)\n") do
    if line:find("^FAILED: ") then self.failed = self.failed + 1 end
    if line:find("^skipped: ") then self.skipped = self.skipped + 1 end
    for _, file in ipairs { self.terminal, self.file } do
      assert(file:write(line, "\n"))
      assert(file:flush())
    end
  end
end

--- A program's output, indented. The middle of a long one is left out.
function Report:quote(output)
  local lines = {}
  for line in output:gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  for i, line in ipairs(lines) do
    if i <= OUTPUT_LINES // 2 or i > #lines - OUTPUT_LINES // 2 then
      self:say("    " .. line)
    elseif i == OUTPUT_LINES // 2 + 1 then
      self:say(("    (%d lines are left out)"):format(#lines - OUTPUT_LINES))
    end
  end
end

--- Runs a program, given as words, that writes its own part of the report.
function Report:follow(name, words)
  local seconds, failed = self.deadline - os.time(), self.failed
  if seconds <= 0 then return self:say(("FAILED: %s: it was not started, since the time was up"):format(name)) end
  local command = process.quote("sh", "spec/gpu_check/follow.sh", seconds, scratch.path("log"), table.unpack(words))
  local output = assert(io.popen("exec " .. command))
  for line in output:lines() do
    self:say(line)
  end
  local ok, _, status = output:close()
  if status == TIMED_OUT or not ok and os.time() >= self.deadline then
    self:say(("FAILED: %s: it was stopped after %d s"):format(name, seconds))
  elseif not ok and self.failed == failed then
    self:say(("FAILED: %s: it ended with status %d"):format(name, status))
  end
end

--- Runs cases side by side. A case has a `name`, and either a `command` (shell text) or the reason to `skip` it.
function Report:cases(cases)
  local names, commands = {}, {}
  for _, case in ipairs(cases) do
    if case.skip then
      self:say(("skipped: %s: %s"):format(case.name, case.skip))
    else
      names[#names + 1], commands[#commands + 1] = case.name, case.command
    end
  end
  local options = { folder = scratch.dir(), width = self.width, timeout = CASE_SECONDS, deadline = self.deadline }
  pool.run(commands, options, function(index, result)
    if result.trouble then
      self:say(("FAILED: %s: it %s"):format(names[index], result.trouble))
    else
      self:say(("ok: %s, in %.1f s"):format(names[index], result.seconds))
    end
    self:quote(result.output)
  end)
end

return Report
