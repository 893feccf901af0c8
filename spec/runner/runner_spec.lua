local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

--- Runs the runner on a folder of spec files, given as names and sources.
local function run(files, options)
  options = options or {}
  local folder = options.folder or scratch.dir()
  for name, source in pairs(files) do
    scratch.write(("%s/%s_spec.lua"):format(folder, name), source)
  end
  local args = { folder, options.jobs or 2, options.timeout or 60, folder, "--", build.lua, needs.program "busted" }
  local result = process.script("spec/runner/main.lua", { args = args, env = options.env })
  return result.stdout .. result.stderr, result.status
end

local PASSES = 'it("passes", function() end)'

describe("the spec runner", function()
  it("counts the specs of all files, and names each failure and each skip with its reason", function()
    local output, status = run {
      a = PASSES .. 'describe("a sum", function() it("is right", function() assert.equal(5, 2 + 2) end) end)',
      b = PASSES .. 'it("flies", function() pending("it has no wings") end) pending("swims")',
      c = "this is not Lua",
    }
    assert.equal(1, status)
    assert.matches("FAILED: [^\n]*a_spec.lua: a sum is right\n[^\n]*Expected objects to be equal", output)
    assert.matches("skipped: [^\n]*b_spec.lua: flies: it has no wings\n", output)
    assert.matches("skipped: [^\n]*b_spec.lua: swims: ", output)
    assert.matches("FAILED: [^\n]*c_spec.lua", output)
    assert.matches("\nspecs: 2 passed, 2 failed, 2 skipped, in %d+ s\n$", output)
  end)

  it("loses only the rest of a file to a crash or an early exit, and names the spec", function()
    local output, status = run {
      crash = PASSES .. 'it("crashes", function() os.execute("kill -KILL $PPID") end)' .. PASSES,
      exit = 'it("exits", function() os.exit(0) end)',
      sound = PASSES,
    }
    assert.equal(1, status)
    assert.matches("crash_spec.lua: it died of signal 9, in: crashes\n", output)
    assert.matches("exit_spec.lua: it exited before its last spec, in: exits\n", output)
    assert.matches("specs: 2 passed, 2 failed, 0 skipped", output)
  end)

  it("stops a file that hangs", function()
    local output, status = run({ hang = 'it("hangs", function() os.execute("sleep 100") end)' }, { timeout = 1 })
    assert.equal(1, status)
    assert.matches("hang_spec.lua: it was stopped after %d+ s", output)
  end)

  it("fails the files that the deadline leaves no time for", function()
    local output, status = run({ a = PASSES }, { env = { LUACUDA_TEST_DEADLINE = os.time() - 1 } })
    assert.equal(1, status)
    assert.matches("a_spec.lua: it was not started", output)
  end)

  it("starts with the file that took longest", function()
    local folder = scratch.dir()
    scratch.write(folder .. "/spec-times", ("1 %s/a_spec.lua\n9 %s/b_spec.lua\n"):format(folder, folder))
    local output, status = run({ a = PASSES, b = PASSES }, { folder = folder, jobs = 1 })
    assert.equal(0, status)
    assert.matches("1/2%] ok [^\n]*b_spec.lua.*2/2%] ok [^\n]*a_spec.lua", output)
  end)

  it("refuses a run with no specs, and a width that is no number", function()
    assert.matches("there is no spec file in", (run {}))
    assert.same({ "specs: JOBS must be a positive whole number, not 'all'\n", 2 }, { run({}, { jobs = "all" }) })
  end)
end)
