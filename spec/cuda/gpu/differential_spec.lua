local device = require "spec.cuda.gpu.device"
local differential = require "spec.cuda.gpu.differential.init"
local cuda = require "cuda"

describe("a random function in the kernel language", function()
  local FAMILIES, EACH = #differential.FAMILIES, 30

  -- This comes first and tries few programs, because ptxas takes many times longer over one than all the rest does.
  it("becomes PTX that ptxas accepts", function()
    local ctx <close> = cuda.context()
    for seed = 1000, 999 + 4 * FAMILIES do
      differential.try(ctx, seed)
    end
    device.assemble()
  end)

  for number, family in ipairs(differential.FAMILIES) do
    it("gives what the interpreter gives, with " .. table.concat(family, ", "), function()
      local ctx <close> = cuda.context()
      local agreed = 0
      for seed = number - 1, EACH * FAMILIES - 1, FAMILIES do
        agreed = agreed + (differential.try(ctx, seed) == "agreed" and 1 or 0) -- a disagreement raises
      end
      local wanted = family.doubtful and EACH * 2 // 3 or EACH
      assert.message(("only %d of %d programs compiled and ran"):format(agreed, EACH)).is_true(agreed >= wanted)
    end)
  end
end)
