-- Measures what a call costs in each binding, on a driver whose calls do nothing, and what `require` costs.
-- `make bench-calls` runs it. With the argument "quick" it only shows that our own programs run.
local contest = require "spec.bench.support.contest"
local cuda = require "cuda"
local driver = require "spec.bench.support.idle_driver"
local footprint = require "spec.bench.support.footprint"
local kernels = require "spec.bench.lua_kernels_cases"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local quick = arg[1] == "quick"
local ROUNDS, COUNT = quick and 1 or 300, quick and 10 or 5000

local ptx = cuda.context():compile_ptx(kernels[1].c)
local function peer(name) return not quick and contest.start(name, driver, ptx) or nil end

-- The cuda.core that can be installed here may be far older than NVIDIA's newest, so its version is shown.
local function core_name()
  local python = not quick and tools.python "cuda.core"
  if not python then return "cuda.core" end
  return "cuda.core " .. process.output({ python, "-c", "import cuda.core; print(cuda.core.__version__)" }):match "%S+"
end
local CORE = core_name()

local ours <close> = contest.start("luacuda", driver, ptx)
local core <close> = peer "cuda.core"
local bindings <close> = peer "cuda.bindings"
local pycuda <close> = peer "PyCUDA"

local entries = {}
local function enter(label, contender, case)
  entries[#entries + 1] = { contender, { case }, label = label }
  return entries[#entries]
end

local bound = enter("launch: luacuda, bound", ours, "launch")
local unbound = enter("launch: luacuda, kernel:launch", ours, "unbound_launch")
local unbound_2d = enter("launch: luacuda, the same with {x, y} sizes", ours, "unbound_launch_2d")
local in_lua = enter("launch: luacuda, a bound kernel in Lua", ours, "lua_launch")
local with_globals = enter("launch: luacuda, the same calling math.*", ours, "lua_launch_with_globals")
local core_launch = enter("launch: " .. CORE, core, "launch")
enter("launch: cuda.bindings", bindings, "launch")
enter("launch: cuda.bindings, arguments packed once", bindings, "same_launch")
enter("launch: PyCUDA, prepared", pycuda, "launch")
enter("launch: PyCUDA, plain", pycuda, "unbound_launch")
local copy = enter("2D copy: luacuda", ours, "copy_2d")
local bindings_copy = enter("2D copy: cuda.bindings", bindings, "copy_2d")
local same_copy = enter("2D copy: cuda.bindings, described once", bindings, "same_copy")
enter("2D copy: PyCUDA", pycuda, "copy_2d")
enter("2D copy: PyCUDA, described once", pycuda, "same_copy")
local alloc = enter("pitched alloc and free: luacuda", ours, "alloc")
local bindings_alloc = enter("pitched alloc and free: cuda.bindings", bindings, "alloc")
local pycuda_alloc = enter("pitched alloc and free: PyCUDA", pycuda, "alloc")
contest.run(entries, ROUNDS, COUNT)

report.heading "The binding's own cost, on a driver whose calls do nothing (ns a call, the loop included)"
for _, entry in ipairs(entries) do
  report.row(entry.label, report.cell("%.0f", entry.seconds and entry.seconds * 1e9))
end

local function ratio(a, b) return b.seconds and a.seconds / b.seconds end

report.heading "Against the targets"
report.target("bound launch / " .. CORE, ratio(bound, core_launch), "at most", 0.2)
report.target("kernel:launch / " .. CORE, ratio(unbound, core_launch), "at most", 0.6)
report.target("  with {x, y} sizes", ratio(unbound_2d, core_launch), "at most", 0.6)
report.target("kernel in Lua / bound launch", ratio(in_lua, bound), "at most", 1.5)
report.target("  calling math.min and math.floor", ratio(with_globals, bound), "at most", 1.3)
report.target("cuda.copy / cuda.bindings", ratio(copy, bindings_copy), "at most", 0.25)
report.row("  against a descriptor built once", report.cell("%.2f", ratio(copy, same_copy)))
report.target("alloc and close / cuda.bindings", ratio(alloc, bindings_alloc), "below", 1)
report.target("alloc and close / PyCUDA", ratio(alloc, pycuda_alloc), "below", 1)

local loading = footprint.measure(quick and 1 or 30, { "require" })
report.target('require "cuda", ms of CPU', loading.seconds * 1e3, "below", 2)
report.target('require "cuda", MB resident', loading.bytes / 1e6, "below", 1)
scratch.remove_all()
