-- Turns a list of cases into specs. The driver reads LUACUDA_CPU_CHECK once, so the cases run in one child process,
-- each in a context of its own.
--
-- A case is { name, code, ... }, where the further strings must all be in its report. With none, there must be no
-- report. The code is the body of a CUDA C kernel, launched with the case's `grid` and `block`, or if `lua` is
-- set, a script.
local assert = require "luassert"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local cases = {}

-- In a kernel, `a` has 4,096 zeros and `unset` as many elements that nothing wrote. `s` is unset too.
local KERNEL = 'extern "C" __global__ void k%d(int *a, int *unset) {'
  .. " __shared__ int s[256]; int t = threadIdx.x, b = blockIdx.x; %s }"
local LAUNCH = [[
local a, unset = ctx:alloc("i32", 4096):fill(0), ctx:alloc("i32", 4096)
ctx:load_module(ptx()):kernel("k%d"):launch({ grid = %d, block = %d }, a, unset)
]]
local CHILD = [[
cuda, gpu = require "cuda", require "cuda.gpu"
local text
function ptx()
  text = text or ctx:compile_ptx(assert(io.open(arg[1])):read "a", { name = "cases.cu" })
  return text
end
for i = 2, #arg do
  ctx = cuda.context()
  local ok, err = pcall(function()
    assert(load(arg[i], "@case.lua"))()
    ctx:synchronize()
  end)
  io.write(ok and "" or tostring(err), "\0")
  pcall(ctx.close, ctx)
end
]]

local function run(checks, list)
  local source, scripts = { list.header or "" }, {}
  for i, case in ipairs(list) do
    source[i + 1] = case.lua and "" or KERNEL:format(i, (case[2]:gsub("\n", " ")))
    scripts[i] = case.lua and case[2] or LAUNCH:format(i, case.grid or 1, case.block or 1)
  end
  local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_CHECK = checks, LUACUDA_CPU_THREADS = 2 }
  local args = { scratch.file("cases.cu", table.concat(source, "\n")), table.unpack(scripts) }
  local reports = {}
  for report in process.lua_output(CHILD, { env = env, args = args }):gmatch "(%Z*)%z" do
    reports[#reports + 1] = report
  end
  return reports
end

--- `checks` is the value of LUACUDA_CPU_CHECK, and `list.header` is CUDA C that goes before the kernels.
function cases.define(it, checks, list)
  local reports
  for i, case in ipairs(list) do
    it((case[3] and "reports " or "accepts ") .. case[1], function()
      needs.nvrtc()
      reports = reports or run(checks, list)
      if not case[3] then assert.equal("", reports[i]) end
      for k = 3, #case do
        assert.matches(case[k], reports[i], 1, true)
      end
    end)
  end
end

return cases
