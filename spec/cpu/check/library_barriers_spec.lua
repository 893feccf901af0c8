local process = require "spec.support.process"

describe("strict mode", function()
  it("accepts the library's kernels, and reports each of them with any one barrier taken out", function()
    local barriers = {}
    local calls = process.output { "grep", "-rnE", "^ *(if .* then )?gpu\\.sync_(threads|warp)\\(\\)", "lua/cuda" }
    for place in calls:gmatch "lua/(cuda/[^:]*:%d+):[^\n]*" do
      barriers[#barriers + 1] = place
    end
    assert.is_true(#barriers > 0)
    local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_CHECK = "strict", LUACUDA_CPU_THREADS = 1 }
    local output =
      process.succeeded(process.script("spec/cpu/check/without_barriers.lua", { env = env, args = barriers }))
    local reports = output:gmatch "(%Z*)%z"
    for _, place in ipairs(barriers) do
      -- A read that comes too early can find unset memory, and fault on it before the write that it races with has run.
      local report = reports()
      assert.message(place .. ": " .. report).is_truthy(report:find "data race" or report:find "uninitialized memory")
    end
  end)
end)
