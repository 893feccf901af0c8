-- Keeps the benchmarks runnable. Their quick forms use small data and no peers, and no time is judged here.
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local function run_quickly(name)
  needs.cpu_driver "the benchmarks choose their own drivers"
  needs.no_sanitizer "the benchmarks are never run under one"
  return process.succeeded(process.script("spec/bench/" .. name .. ".lua", { args = { "quick" } }))
end

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

describe("the benchmark", function()
  it("of calls times each of ours, and claims nothing about a peer that it did not run", function()
    needs.nvrtc()
    local output = run_quickly "calls"
    assert.equal(7, count(output, ": luacuda[^\n]* %d+\n"))
    assert.matches("bound launch / cuda%.core +%- +at most 0%.2: not measured", output)
  end)

  it("of strict mode gives its time and memory", function()
    needs.nvrtc()
    assert.matches("^tiled .*x the time and .*x the memory", run_quickly "strict")
  end)

  it("of compiling gives the time that the child process adds", function()
    needs.nvrtc()
    needs.cuda_include()
    assert.matches("milliseconds added +%-?[%d.]+ +at most 30: ", run_quickly "compile")
  end)

  it("of the CPU driver's kernels gets the results of scalar C in CUDA C and in Lua", function()
    needs.nvrtc()
    local output = run_quickly "cpu_driver"
    assert.matches("saxpy, against scalar C +[%d.]+ +at most 1%.5: ", output)
    assert.matches("matmul, two cores against one +[%d.]+ +at least 1%.8: ", output)
  end)

  it("of transfers gives time and memory for each way to read and write", function()
    local output = run_quickly "transfers"
    for _, label in ipairs { "write a string", "write a table", "read", "totable" } do
      assert.matches(label .. " +%d+ +%-?%d+", output)
    end
  end)

  it("of files gives time and memory for each kind of image", function()
    needs.program "cjpeg"
    needs.header "turbojpeg.h"
    assert.equal(8, count(run_quickly "files", "%d +at most [%d.]+: "))
  end)

  it("of whole buffers gives each operation's time beside NumPy's, and its growth", function()
    needs.python()
    local output = run_quickly "arrays"
    assert.equal(13, count(output, " [%d.]+ +[%d.]+ +[%d.]+ +[%d.]+ +[%d.]+ +at most 12: "))
    assert.matches("a %+ b[^\n]* [%d.]+ +at most 2: ", output)
  end)

  it(
    "of growth gives time and memory for each job",
    function() assert.equal(#require "spec.bench.growth_cases", count(run_quickly "growth", "%d +at most %d+: ")) end
  )
end)
