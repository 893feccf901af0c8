local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local numpy = require "spec.cuda.array.numpy"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local samples = require "spec.cuda.array.samples"

describe("buf:fill_random", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)
  teardown(numpy.stop)

  it("gives Philox4x32-10's published block for a counter and a key of 0", function()
    assert.same(
      { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 },
      ctx:alloc("u32", 4):fill_random({ seed = 0 }):totable()
    )
    assert.same({ 0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c }, ctx:alloc("u64", 2):fill_random({ seed = 0 }):totable())
  end)

  it("gives number i what gpu.random and gpu.normal give, in any memory", function()
    math.randomseed(16)
    for trial = 1, 12 do
      local normal, seed = trial % 2 == 0, math.random(0)
      local buffer = samples.memory(ctx, samples.pick { "f32", "f32x3" }, samples.extents(nil, 60))
      assert.equal(buffer, buffer:fill_random { seed = seed, distribution = normal and "normal" or "uniform" })
      for i, value in ipairs(buffer:totable()) do
        assert.equal((normal and gpu.normal or gpu.random)(seed, i - 1), value)
      end
    end
  end)

  it("leaves what lies around a view alone", function()
    local data = ctx:alloc("f32", 8, 3):fill(7)
    data:view(0, 1, 5, 2):fill_random()
    data:view(1, 0, 6, 1):fill_random()
    assert.equal(8, data:eq(7):sum())
  end)

  -- The Kolmogorov-Smirnov distance of 20,000 samples exceeds 0.014 once in a thousand.
  local DISTANCE = "np.abs(%s - (np.arange(a.size) + 0.5) / a.size).max()"
  local NORMAL = "np.vectorize(lambda x: __import__('math').erfc(-x / 2 ** 0.5) / 2)(np.sort(np.float64(a)))"

  for _, type in ipairs { "f16", "bf16", "f64" } do
    it("has the right distributions in " .. type .. ", and never reaches 1", function()
      local data = ctx:alloc(type, 20000):fill_random { seed = 5 }
      assert.is_true(numpy.eval(DISTANCE:format "np.sort(np.float64(a))", data).values[1] < 0.014)
      assert.is_true(numpy.eval("a.max()", data).values[1] < 1)
      data:fill_random { seed = 5, distribution = "normal" }
      assert.is_true(numpy.eval(DISTANCE:format(NORMAL), data).values[1] < 0.014)
    end)
  end

  it("differs without a seed: in each call, each launch of a graph and each process", function()
    local data, seen = ctx:alloc("u64", 1), {}
    local graph = ctx:capture(function() data:fill_random() end)
    local script = 'print(require("cuda").context():alloc("u64", 1):fill_random():get(0))'
    for _ = 1, 2 do
      for _, value in ipairs {
        data:fill_random():get(0),
        graph:launch() and data:get(0),
        tonumber(process.lua_output(script)),
      } do
        assert.is_nil(seen[value])
        seen[value] = true
      end
    end
  end)

  it("does nothing to an empty buffer, and refuses what makes no sense", function()
    local empty = ctx:alloc("u8", 0, 2)
    assert.equal("", empty:fill_random():read())
    raises.argument("normal numbers need a float type, not u8", empty.fill_random, empty, { distribution = "normal" })
    raises.argument("seed must be an integer, got 0.5", empty.fill_random, empty, { seed = 0.5 })
  end)

  it("uses PTX that ptxas accepts", device.assemble)
end)
