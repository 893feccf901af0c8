-- What the GPU check does when things go wrong, which a rehearsal that passes does not show.
local Report = require "spec.gpu_check.report"
local build = require "spec.support.build"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

--- The file that a report leaves after `act`, with `seconds` on the clock, and the report.
local function reported(seconds, act)
  local path = scratch.path("report.txt")
  local report = assert(Report.open(path, "w", 2))
  report.terminal, report.deadline = io.tmpfile(), os.time() + seconds
  act(report, path)
  return scratch.read(path), report
end

describe("the GPU check's report", function()
  it("has a program's lines before that program ends, and counts its failures and skips", function()
    local text, report = reported(60, function(report, path)
      local script = 'echo "skipped: a: b"; until grep -q skipped "$1"; do sleep 0.05; done; echo "FAILED: c"; exit 1'
      report:follow("it", { "sh", "-c", script, "sh", path })
    end)
    assert.same({ "skipped: a: b\nFAILED: c\n", 1, 1 }, { text, report.failed, report.skipped })
  end)

  it("names a program that fails without a word", function()
    local text = reported(60, function(report) report:follow("mute", { "sh", "-c", "exit 3" }) end)
    assert.equal("FAILED: mute: it ended with status 3\n", text)
  end)

  it("stops a program at the stage's deadline, and starts none after it", function()
    local text = reported(2, function(report)
      report:follow("sleeper", { "sleep", "100" })
      report:follow("late", { "true" })
    end)
    assert.matches("^FAILED: sleeper: it was stopped after %d s\nFAILED: late: it was not started", text)
  end)

  it("goes on past a case that crashes or lacks a tool", function()
    local cases = {
      { name = "crash", command = "echo last words; kill -KILL $$" },
      { name = "toolless", skip = "needs ptxas" },
      { name = "sound", command = "true" },
    }
    local text, report = reported(60, function(report) report:cases(cases) end)
    assert.matches("FAILED: crash: it died of signal 9\n    last words\n", text)
    assert.matches("skipped: toolless: needs ptxas\n.*ok: sound", text)
    assert.same({ 1, 1 }, { report.failed, report.skipped })
  end)
end)

describe("an example under compute-sanitizer", function()
  local function passes(log, status)
    local sanitizer = scratch.file("sanitizer", '#!/bin/sh\nprintf "$LOG" >sanitizer.log\nexit ' .. status)
    process.output { "chmod", "+x", sanitizer }
    local command = { "sh", build.root .. "/spec/gpu_check/sanitize.sh", sanitizer, "memcheck", "true" }
    return process.run(command, { cwd = scratch.dir(), env = { LOG = log } }).status == 0
  end

  it("passes only with a clean summary of a program that ended well", function()
    local clean = "========= ERROR SUMMARY: 0 errors\n"
    assert.is_true(passes(clean, 0))
    assert.is_true(passes("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n", 0))
    assert.is_false(passes(clean, 1))
    assert.is_false(passes("========= ERROR SUMMARY: 10 errors\n", 0))
    assert.is_false(passes("========= Error: process didn't terminate successfully\n" .. clean, 0))
    assert.is_false(passes("========= Target application terminated before first instrumented API call\n", 0))
  end)

  it("runs under each of the four tools", function()
    local folder = scratch.dir()
    local script = '#!/bin/sh\necho "$2" >&2; shift 10; "$@" && echo "SUMMARY: 0 errors" >sanitizer.log'
    process.output { "chmod", "+x", scratch.write(folder .. "/compute-sanitizer", script) }
    local source = [[
      require("spec.support.tools").cuda_program = function(name) return arg[1] .. "/" .. name end
      local report = require("spec.gpu_check.report").open(arg[1] .. "/report.txt", "w", 1)
      require "spec.gpu_check.stages.sanitizer"(report)
      require("spec.support.scratch").remove_all()]]
    local output = process.lua_output(source, { args = { folder }, env = { EXAMPLES = "share_buffer" } })
    local _, count = output:gsub("ok: examples/share_buffer.lua under (%a+), [^\n]*\n    %1\n", "")
    assert.equal(4, count, output)
  end)
end)
