local fixture = require "spec.cuda.array.algorithms.fixture"
local raises = require "spec.support.raises"

describe("each algorithm", function()
  local shared = fixture.install(setup, before_each, teardown)

  local CALLS = {
    cumsum = function(a, _, options) return a:cumsum(options) end,
    sort = function(a, _, options) return a:sort(options) end,
    argsort = function(a, _, options) return a:argsort(options) end,
    select = function(a, indices, options) return a:select(indices, options) end,
    take = function(a, indices, options) return a:take(indices, options) end,
    histogram = function(a, _, options) return a:histogram(5, options) end,
    transpose = function(a, _, options) return a:transpose(options) end,
    matmul = function(a, _, options)
      return a:matmul(a, { transpose_b = true, stream = options.stream, out = options.out })
    end,
    fft = function(a, _, options) return a:fft(options) end,
  }

  for name, call in pairs(CALLS) do
    it(name .. " runs in a stream, and in a graph unless it must wait", function()
      local ctx = shared.ctx
      local stream <close> = ctx:stream { non_blocking = true }
      local a, indices = ctx:alloc_pitch("f32", 1100, 2):fill_random { seed = 1 }, ctx:alloc("u8", 1100, 2):fill(3)
      local first = call(a, indices, {}):read()
      a:fill_random { seed = 2, stream = stream }
      local out = call(a, indices, { stream = stream })
      stream:synchronize()
      assert.equal(call(a, indices, {}):read(), out:read())
      assert.not_equal(first, out:read())
      if name == "select" then return end
      local graph <close> = ctx:capture(function() call(a, indices, { out = out }) end)
      a:fill_random { seed = 1 }
      for _ = 1, 2 do
        graph:launch()
        assert.equal(first, out:read())
      end
    end)

    it(name .. " takes an empty buffer, and refuses an output of another shape", function()
      local ctx = shared.ctx
      local result = call(ctx:alloc("f32", 0, 2), ctx:alloc("u8", 0, 2), {})
      assert.same(({ histogram = { 0, 0, 0, 0, 0 }, matmul = { 0, 0, 0, 0 } })[name] or {}, result:totable())
      local a, indices = ctx:alloc("f32", 2, 2):fill(1), ctx:alloc("u8", 2, 2):fill(1)
      raises.text("the shape of out is 9, but the result's is", call, a, indices, { out = ctx:alloc(result.type, 9) })
    end)
  end
end)
