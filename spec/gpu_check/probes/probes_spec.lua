local build = require "spec.support.build"
local compare = require "spec.gpu_check.probes.compare"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local ptx = require "spec.gpu_check.probes.ptx"
local scratch = require "spec.support.scratch"

local function rehearse(...)
  needs.no_sanitizer "one probe runs inside Python"
  local env = { LUACUDA_DRIVER = "nvidia", LD_LIBRARY_PATH = build.dir .. "/h100" }
  return process.script("spec/gpu_check/probes/init.lua", { args = { ... }, env = env })
end

describe("the probes", function()
  it("all run on the stand-in, and say that it is a rehearsal", function()
    local output = process.succeeded(rehearse "quick")
    assert.matches("This is a rehearsal", output)
    assert.equal(10, select(2, output:gsub("%[rehearsal%] +%[CPU driver%]", "")))
    assert.matches("cuMemsetD2D32, pitch 101 +invalid_value +invalid_value\n", output)
    assert.matches("write of a string: the graph's result +right +right\n", output)
    assert.matches("in an array +11 22 33 44 +11 22 33 44\n", output)
    assert.matches("cuLaunchGrid, of 24 +24 +24\n", output)
  end)

  it("refuse a number that names none", function()
    local result = rehearse "11"
    assert.equal(1, result.status)
    assert.matches("^FAILED: '11' is neither", result.stdout)
  end)

  it("use PTX that NVIDIA's assembler takes, with the register counts that they claim", function()
    local function assemble(source)
      local path = scratch.file("probe.ptx", source)
      local result = process.run { needs.ptxas(), "-v", "-arch=sm_90", path, "-o", path .. ".cubin" }
      return process.succeeded(result) .. result.stderr
    end
    for _, source in ipairs { ptx.EMPTY, ptx.SPIN, ptx.COUNT, ptx.fetch(false), ptx.fetch(true) } do
      assemble(source)
    end
    for _, registers in ipairs { 32, 56, 72, 96 } do
      assert.matches(("Used %d registers"):format(registers), assemble(ptx.heavy(registers)))
    end
  end)
end)

describe("a part of a probe", function()
  local function ask(ending)
    local script = [[printf 'answer\tfirst\tsuccess\t\n' >"$0"; ]] .. ending
    return compare.ask(function(path) return { "sh", "-c", script, path } end, nil, 1)
  end

  it("keeps its earlier answers when it hangs", function()
    local answers, problem = ask "exec sleep 60"
    assert.same({ "success", "no end after 1 s" }, { answers.first.behaviour, problem })
  end)

  it("keeps them when it crashes", function()
    local answers, problem = ask "echo broken >&2; kill -KILL $$"
    assert.equal("success", answers.first.behaviour)
    assert.matches("exit status 137: broken", problem)
  end)

  it("is marked where its behaviour differs, and not where only a figure does", function()
    local output = process.lua_output [[
      local compare = require "spec.gpu_check.probes.compare"
      local function answers(text)
        return compare.ask(function(path) return { "sh", "-c", 'printf "$1" >"$0"', path, text } end, nil, 60)
      end
      local seen = answers "answer\tfree\twaits\t9 ms\nanswer\tload\tno wait\t1 ms\nskipped\thuge\t\tno memory\n"
      print(compare.print(seen, (answers "answer\tfree\tno wait\t1 ms\nanswer\tload\tno wait\t2 ms\n")))
      require("spec.support.scratch").remove_all()]]
    local expected =
      " free waits 9 ms no wait 1 ms DIFFERS\n load no wait 1 ms no wait 2 ms\nskipped: huge: no memory\n1\n"
    assert.equal(expected, (output:gsub(" +", " ")))
  end)
end)
