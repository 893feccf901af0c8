local cc = require "spec.support.cc"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

describe("a child process", function()
  it("gets its arguments, environment and input as plain text", function()
    local odd = [[it's $(a) `b` "c" \ *]]
    local result = process.lua(
      [[io.write(arg[1], os.getenv("ODD"), io.read("a")); io.stderr:write(tostring(os.getenv("HOME"))); os.exit(3)]],
      { args = { odd }, env = { ODD = odd, HOME = false }, stdin = odd }
    )
    assert.same({ odd:rep(3), "nil", 3 }, { result.stdout, result.stderr, result.status })
  end)

  it("reports death by a signal", function() assert.equal(128 + 15, process.run("kill -TERM $$").status) end)

  it(
    "is stopped at its timeout",
    function() raises.text("no end after", process.run, { "sleep", "10" }, { timeout = 0.05 }) end
  )

  it(
    "fails the spec when a sanitizer reports, whatever its status",
    function() raises.text("AddressSanitizer", process.run, "echo '==1==ERROR: AddressSanitizer: overflow' >&2") end
  )

  it("can be compiled from C", function()
    local program = cc.program { source = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }' }
    assert.equal("hello\n", process.output({ program }, { cwd = scratch.dir() }))
  end)

  it("compiles a shared library once, and gives a later process the same file", function()
    local source = 'io.write(require("spec.support.cc").library { source = arg[1], shared = "key" })'
      .. ' require("spec.support.scratch").remove_all()'
    local env = { LUACUDA_TEST_SHARED = scratch.dir() }
    local path = process.lua_output(source, { env = env, args = { "int answer = 42;" } })
    assert.equal(path, process.lua_output(source, { env = env, args = { "this is not C" } }))
    assert.is_true(package.loadlib(path, "*"))
  end)
end)

describe("raises", function()
  it("fails on no error, and on an error of another kind", function()
    assert.has_error(function() raises.text("x", type, 1) end)
    assert.has_error(function() raises.argument("x", error, "x") end)
    raises.argument("number expected", string.rep, "x", {})
  end)
end)
