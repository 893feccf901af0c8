-- Holds the report of a race in docs/topics/testing.md against what the page's program really prints.
local client = require "spec.clients.client"
local scratch = require "spec.support.scratch"

local page = scratch.read "docs/topics/testing.md"
local program, report = page:match "```python\n(.-)```.-```text\n(.-)\n```"

local function run(source) return client.run("numba_cuda", scratch.file("reverse.py", source), "--strict") end

describe("the manual's program with a race", function()
  it("fails with the report that the manual shows", function()
    local result = run(program)
    assert.equal(1, result.status)
    assert.matches("CUDA_ERROR_LAUNCH_FAILED", result.stderr, 1, true)
    local printed = assert(result.stderr:match "luacuda CPU driver: [^\n]*", result.stderr)
    assert.equal((report:gsub("\n", " ")), (printed:gsub("at /.-/reverse%.py", "at /project/reverse.py")))
  end)

  it("passes with the barrier", function()
    local mended, count = program:gsub("# (cuda%.syncthreads%(%)) is missing here", "%1")
    assert.equal(1, count)
    local result = run(mended)
    assert.message(result.stderr).equal(0, result.status)
  end)
end)
