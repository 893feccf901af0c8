-- Counts the instructions of one case of contenders/with_luacuda.lua, on the driver whose calls do nothing.
-- `make bench-profile CASE=alloc` runs it. It needs valgrind. Counts, unlike times, hold still on a busy machine.
local contest = require "spec.bench.support.contest"
local cuda = require "cuda"
local driver = require "spec.bench.support.idle_driver"
local kernels = require "spec.bench.lua_kernels_cases"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"

local COUNT, MIN_SHOWN = 100000, 20
local case, counts = arg[1], scratch.path "callgrind"

-- The contender reads the clock just before and after its loop, so the second dump is the loop.
local command = { "valgrind", "--tool=callgrind", "--dump-before=now", "--callgrind-out-file=" .. counts }
for _, word in ipairs(contest.command "luacuda") do
  command[#command + 1] = word
end
command[#command + 1] = scratch.file("saxpy.ptx", cuda.context():compile_ptx(kernels[1].c))
process.output(command, { env = { LUACUDA_DRIVER = driver }, stdin = ("%d\t%s\n"):format(COUNT, case) })
local listing =
  process.output { "callgrind_annotate", "--inclusive=yes", "--auto=no", "--threshold=100", counts .. ".2" }

local function per_call(total) return tonumber((total:gsub(",", ""))) // COUNT end

report.heading(("Instructions for one '%s', each function with all that it calls"):format(case))
report.row("in all", per_call(listing:match "([%d,]+) %b() +PROGRAM TOTALS"))
local seen = { __libc_start_main = true, lua_pcallk = true }
for total, name in listing:gmatch "\n *([%d,]+) %b() +[^\n:]*:([%a_][%w_.]*)" do
  if per_call(total) >= MIN_SHOWN and not seen[name] then report.row(name, per_call(total)) end
  seen[name] = true
end
scratch.remove_all()
