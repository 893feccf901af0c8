local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local stage = require "spec.binding.embed.support.stage"

describe("a host with many states", function()
  local program

  setup(
    function() program = stage.program { files = { "spec/binding/embed/support/threads.c" }, flags = { "-Isrc" } } end
  )

  local function run(mode, count, env) return process.output({ program, mode, count }, { env = stage.env(env) }) end

  -- Other programs, and the driver's own caches, change a GPU's free memory.
  local function assert_no_device_leak(output)
    if build.driver == "cpu" then assert.matches("device 0 lost 0\n", output) end
  end

  it("runs eight on eight threads in one context", function()
    local output = run("share", 25)
    assert.matches("^200 releases, 0 bytes kept\n", output)
    assert_no_device_leak(output)
  end)

  it("moves one between threads, while it interleaves two devices", function()
    needs.cpu_driver("it has two devices")
    assert.equal("20\t40\ndevice 0 lost 0\ndevice 1 lost 0\n", run("move", 20, { LUACUDA_CPU_DEVICES = "2" }))
  end)

  it("leaks no host or device memory in 10,000 cycles of open, use and close", function()
    -- A sanitizer finds a single leaked block by itself, and a GPU takes a tenth of a second to make a context.
    local cycles = (build.sanitize or build.driver ~= "cpu") and 100 or 10000
    -- malloc counts the blocks in its per-thread cache as used.
    local output = run("cycle", cycles, { GLIBC_TUNABLES = "glibc.malloc.tcache_count=0" })
    local releases, growth = output:match("^(%d+) releases, heap grew by (%-?%d+)\n")
    assert.equal(cycles, tonumber(releases))
    assert_no_device_leak(output)
    -- The smallest block of malloc, lost in every cycle, would be 32 times this.
    if cycles == 10000 then assert.message(output).is_true(tonumber(growth) < cycles) end
  end)
end)
