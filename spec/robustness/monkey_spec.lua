local process = require "spec.support.process"

describe("random calls, right and wrong, crash nothing and leak nothing #mistake", function()
  for seed = 1, 2 do
    it("with seed " .. seed, function()
      local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_DEVICES = "2", LUACUDA_CPU_MEMORY = "64M" }
      local output =
        process.succeeded(process.script("spec/robustness/monkey.lua", { args = { seed, 20000 }, env = env }))
      local calls, succeeded = output:match "^(%d+) calls, (%d+) of which"
      assert.is_true(tonumber(succeeded) > tonumber(calls) / 3, output)
    end)
  end
end)
