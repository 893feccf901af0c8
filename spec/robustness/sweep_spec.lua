-- SWEEP=full (`make sweep`) fails every call and allocation of every part. Otherwise the long sweeps take steps.
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local spy = require "spec.support.spy"
local workload = require "spec.robustness.workload"

local FULL = os.getenv "SWEEP" == "full"

-- Primes, so that a step does not keep landing on the same call of a repeating group.
local STEPS = { driver = 1, once = 5, always = 7 }
local LONG_STEPS = {
  require = { once = 29, always = 31 },
  lua_kernels = { driver = 7, once = 401, always = 409 },
  failed_checks = { driver = 17, once = 199, always = 211 },
  whole_buffers = { driver = 29, once = 31, always = 37 },
}

describe("a failure at any point gives a clean error, the same context stack and no leak", function()
  local program, env, totals
  setup(function()
    env, totals = spy.env(nil, { LUACUDA_CPU_DEVICES = "2" }), {}
    program = cc.program {
      files = { "spec/robustness/sweep.c" },
      libs = { env.LUACUDA_DRIVER },
      lua = true,
    }
  end)
  teardown(function()
    if FULL then
      print(("\nfaults: %d driver calls, %d + %d allocations"):format(totals.driver, totals.once, totals.always))
    end
  end)

  for _, name in ipairs { "require", table.unpack(workload.order) } do
    for _, mode in ipairs { "once", "always", name ~= "require" and "driver" or nil } do
      it(("%s: %s"):format(name, mode == "driver" and "a driver call fails" or "allocation fails " .. mode), function()
        needs.cpu_driver "each of thousands of runs makes a context"
        local step = FULL and 1 or (LONG_STEPS[name] or STEPS)[mode]
        local output = process.output(
          { program, mode, "spec/robustness/swept.lua", name, step },
          { env = env, timeout = 3000 }
        )
        local faults = tonumber(output:match "^(%d+) faults\n$")
        assert.is_true(faults > 2, output)
        totals[mode] = (totals[mode] or 0) + faults
      end)
    end
  end
end)
