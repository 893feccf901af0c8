-- The GPU benchmark must reach its end whatever a machine lacks and whatever a contender does.
local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local NOT_SANITIZED = "the benchmarks are never run under one"

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

describe("the GPU benchmark", function()
  local function rehearse(env, prelude, ...)
    env.LUACUDA_DRIVER, env.LD_LIBRARY_PATH = "nvidia", build.dir .. "/h100"
    return process.run({ build.lua, "-e", prelude, "spec/bench/gpu.lua", ... }, { env = env })
  end

  it("can be rehearsed on the stand-in, and then shows ratios but no times", function()
    needs.no_sanitizer(NOT_SANITIZED)
    needs.nvrtc()
    needs.ptxas()
    needs.nvdisasm()
    local output = process.succeeded(rehearse({}, "", "quick"))
    assert.matches("This is a rehearsal", output)
    assert.equal(13, count(output, " ran +ran +skipped +skipped +%d+%.%d%d +%- +%-\n"))
    assert.equal(13, count(output, ", ms +ran +skipped +%- +at least [%d.]+: not measured\n"))
    assert.equal(2, count(output, " with our kernels, ms +ran +skipped +%-\n"))
    assert.equal(5, count(output, "loads in flight"))
    assert.equal(5, count(output, "run on the CPU, ms"))
  end)

  it("skips by name each tool that is missing, and runs the rest", function()
    needs.no_sanitizer(NOT_SANITIZED)
    local lacking = [[
      local tools = require "spec.support.tools"
      function tools.python(first, second) return nil, "no " .. (second or first) end
      function tools.nvrtc() return nil, "no NVRTC" end]]
    local output = process.succeeded(rehearse({ LUACUDA_NVRTC = scratch.path "absent.so" }, lacking))
    assert.matches("\nskipped: CuPy: no cupy\nskipped: cuda.core: no cuda.core\n", output, 1, true)
    assert.matches("\nskipped: launches, graphs and the five kernels: no NVRTC\n", output, 1, true)
    assert.matches("\nskipped: kernels in Lua against CUDA C: ", output, 1, true)
    assert.equal(6, count(output, "GB/s +ran +ran "))
    assert.matches("\nsqrt +%d", output)
  end)

  it("fails at once when there is no device", function()
    needs.no_sanitizer(NOT_SANITIZED)
    local result = rehearse({ LUACUDA_CPU_DEVICES = "0" }, "")
    assert.equal(1, result.status)
    assert.matches("^FAILED: the GPU benchmark needs a device", result.stdout)
  end)

  -- Runs the named cases between a steady contender and one that runs `script` for each request, and gives the output.
  local function race(script, cases, options)
    local source = [[
      local Scoreboard, contest = require "spec.bench.support.scoreboard", require "spec.bench.support.contest"
      local function contender(name, script, limit)
        local loop = "while read -r count case; do " .. script .. "; done"
        return { name = name, contender = contest.spawn(name, { "sh", "-c", loop }, limit) }
      end
      local columns = { contender("steady", "echo 2"), contender("other", arg[1], tonumber(arg[4])) }
      local board = Scoreboard.new(columns, { rounds = 2, deadline = os.time() + arg[3] })
      for case in arg[2]:gmatch "%S+" do
        local function check(column) assert(case ~= "wrong" or column.name == "steady", "it is wrong") end
        board:compare { label = case, count = 1, case = { case }, figure = math.abs, check = check }
      end
      print("failures", board.failures)
      require("spec.support.scratch").remove_all()]]
    options = options or {}
    local args = { script, cases, options.seconds or 600, options.limit or 40 }
    return (process.lua_output(source, { args = args }):gsub("[ \t]+", " "))
  end

  it(
    "lets a contender that dies lose only that case",
    function()
      assert.equal(
        " a 2 5 2.50\nFAILED: b: other in the case 'b': it ended with status 3: oh no \n"
          .. " b 2 failed -\n c 2 5 2.50\nfailures 1\n",
        race('[ "$case" != b ] || { echo oh no >&2; exit 3; }; echo a warning; echo 5', "a b c")
      )
    end
  )

  it("kills a contender that stalls, even a talkative one, and gives it up after the second time", function()
    needs.no_sanitizer(NOT_SANITIZED)
    local pids = scratch.path "pids"
    local output =
      race(("echo $$ >>%s; while :; do echo busy; sleep 0.1; done"):format(process.quote(pids)), "a b c", { limit = 1 })
    assert.equal(2, count(output, "it gave no answer in 1 s"))
    assert.matches("FAILED: c: other was not run, since it has stalled 2 times", output)
    assert.equal(3, count(output, " 2 failed %-\n"))
    for pid in io.lines(pids) do
      assert.not_equal(0, process.run("kill -0 " .. pid).status)
    end
  end)

  it(
    "gives no figure to a contender whose result is wrong",
    function()
      assert.matches("it is wrong\n wrong 2 failed %-\n right 2 5 2.50\nfailures 1\n", race("echo 5", "wrong right"))
    end
  )

  it("does not wait for a slow contender past its own end", function()
    needs.no_sanitizer(NOT_SANITIZED)
    local output = race("exec sleep 30", "a", { seconds = 2 })
    assert.matches("it gave no answer in [12] s\n a 2 failed %-\n", output)
  end)

  it("starts no case once its time is used", function()
    needs.no_sanitizer(NOT_SANITIZED)
    local expected = "FAILED: a: not run, since the benchmark has used its time\nfailures 1\n"
    assert.equal(expected, race("echo 5", "a", { seconds = 0 }))
  end)
end)
