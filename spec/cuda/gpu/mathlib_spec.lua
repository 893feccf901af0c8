local device = require "spec.cuda.gpu.device"
local accuracy = require "spec.cuda.gpu.accuracy"
local cuda = require "cuda"

describe("math in a kernel", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  for _, type in ipairs { "f32", "f64" } do
    for _, entry in ipairs(accuracy.FUNCTIONS) do
      it(("gives %s in %s within 4 ulps, special and huge arguments included"):format(entry[1], type), function()
        local worst, where = accuracy.measure(ctx, entry, type, 1000)
        assert.message(("%.2f ulps %s"):format(worst, where)).is_true(worst <= 4)
      end)
    end

    it(("gives whole powers and logarithms exactly in %s"):format(type), function()
      local powers, tens = { type, { 0, 1, 2, 3, 6, 10 } }, { 1, 10, 100, 1e3, 1e6, 1e10 }
      assert.same(tens, device.apply(ctx, function(n) return 10 ^ n end, type, powers))
      assert.same({ 1, -2, 4, -8, 64, 1024 }, device.apply(ctx, function(n) return (-2) ^ n end, type, powers))
      assert.same(powers[2], device.apply(ctx, function(x) return math.log(x, 10) end, type, { type, tens }))
      assert.same(powers[2], device.apply(ctx, function(n) return math.log(2 ^ n, 2) end, type, powers))
    end)
  end

  -- The C library misses by 8 ulps here, so the value is mpmath's, at 2,000 bits.
  it("reduces the double that lies closest to a multiple of pi / 2", function()
    local angle = { "f64", { 6381956970095103 * 2.0 ^ 797 } }
    assert.same({ -0x1.14ae72e6ba22fp-61 }, device.apply(ctx, function(x) return math.cos(x) end, "f64", angle))
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
