-- A script that queues work and never waits for it.
local needs = require "spec.support.needs"
local process = require "spec.support.process"

-- Gives the growth of peak memory over the last nine tenths of `count` steps. Each must add one to `total`.
local function growth(count, step)
  needs.no_sanitizer "it keeps freed memory"
  local output = process.lua_output(require("spec.support.system").PRELUDE .. ([[
    local ctx <close> = require("cuda").context()
    local stream, total, one = ctx:stream(), ctx:alloc("i32", 1):fill(0), ctx:alloc("i32", 1):fill(1)
    local add = require("cuda.gpu").kernel(function(sum, amount) sum[0] = sum[0] + amount[0] end)
    local launch, count, before = add:bind { threads = 1, stream = stream }, %d
    for i = 1, count do
      %s
      if i == count // 10 then before = system.peak_memory() end
    end
    print(system.peak_memory() - before, total:get(0))
  ]]):format(count, step))
  local bytes, total = output:match "(%d+)\t(%d+)"
  assert.equal(count, tonumber(total))
  return tonumber(bytes)
end

describe("with no synchronize from the script, memory stays flat", function()
  it("over a million launches", function() assert.is_true(growth(1000000, "launch(total, one)") < 2 << 20) end)

  it("when each launch leaves behind a buffer and a string that only the queue still needs", function()
    local step =
      [[launch(total, ctx:alloc("i32", 64):write(string.pack("i4c252", 1, tostring(i)), { stream = stream }))]]
    assert.is_true(growth(100000, step) < 8 << 20)
  end)
end)
