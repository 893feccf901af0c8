-- Measures what running NVRTC in a child process adds to a compile that misses the cache.
-- `make bench-compile` runs it. With the argument "quick" it only shows that the program runs.
local cc = require "spec.support.cc"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local tools = require "spec.support.tools"

local program = cc.program {
  files = { "spec/bench/support/compile_cost.c" },
  flags = { "-isystem" .. assert(tools.cuda_include()) },
  libs = { "-ldl" },
  lua = true,
}
local output = process.output(
  { program, assert(tools.nvrtc()), arg[1] == "quick" and "1" or "41" },
  { env = { LUACUDA_CACHE_SIZE = "0", CUDA_CACHE_DISABLE = "1" } }
)
local bare_least, bare_median, least, median = output:match(("(%S+) "):rep(4))

report.heading "A small compile that misses the cache, in milliseconds"
report.row("", "least", "median")
report.row("NVRTC in the host's process", report.cell("%.1f", bare_least), report.cell("%.1f", bare_median))
report.row("luacuda", report.cell("%.1f", least), report.cell("%.1f", median))
report.target("milliseconds added", least - bare_least, "at most", 30)
require("spec.support.scratch").remove_all()
