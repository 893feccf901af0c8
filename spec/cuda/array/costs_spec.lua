local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

describe("the methods that are written in Lua", function()
  it('load on first use, even if nothing has required "cuda"', function()
    local output = process.lua_output [[
      local data = require("cuda.core").context():upload("i32", { 1, 2 })
      print(data.absent, data:format(), package.loaded["cuda.gpu.compile"])
      print((data + data):sum(), select(2, pcall(function() return data + "1" end)):match "script.lua:3")
    ]]
    assert.equal("nil\t{1, 2}\tnil\n6\tscript.lua:3\n", output)
  end)

  it("are not loaded with the module", function()
    local output = process.lua_output [[
      require "cuda"
      for name in pairs(package.loaded) do assert(not name:find "^cuda%.[ag]", name) end
      print(collectgarbage "count" < 200)
    ]]
    assert.equal("true\n", output)
  end)

  it('need no `require` after "cuda.array" has been loaded', function()
    local output = process.lua_output [[
      local data = require("cuda").context():upload("i32", { 1, 2 })
      require "cuda.array"
      require = nil
      for name in pairs(select(2, debug.getupvalue(debug.getmetatable(data).__index, 1))) do
        assert(data[name] ~= nil, name)
      end
      print((-data):max())
    ]]
    assert.equal("-1\n", output)
  end)
end)

describe("a loop of whole-buffer operations", function()
  it("allocates only from the pool, and loads no module after its first trip", function()
    local output = spy.output [[
      local gpu, ctx = require "cuda.gpu", cuda.context()
      local a, total = ctx:alloc_pitch("f32", 50, 20):fill(1), ctx:alloc("f32", 1)
      local mask = ctx:alloc("u8", 50, 50):fill(1)
      local function trip(i)
        local b = gpu.map(function(v, n) return v + n end, nil, a * a + i, i)
        b:sum { out = total }
        local order = a:argsort():cumsum() // a:astype "i64"
        a:transpose():matmul(a):fft():select(mask)
        a:take(order % 1000):histogram(i + 1):allclose(i)
        return b:clone():lt(b:mean { axis = "y" }):sum() + gpu.reduce(math.max, 0, b:fill_random())
      end
      local function slow_calls()
        local sum = 0
        for _, name in ipairs(spy.calls()) do
          if name == "cuMemAlloc" or name == "cuMemFree" or name:find "^cuModuleLoad" then sum = sum + 1 end
        end
        return sum
      end
      trip(1)
      local before = slow_calls()
      for i = 2, 10 do trip(i) collectgarbage() end
      print(before > 0, slow_calls())
    ]]
    assert.equal("true\t0\n", output)
  end)

  it("shares scratch between the steps of a graph", function()
    needs.cpu_driver "a GPU's pool counts memory in large steps"
    local ctx <close> = cuda.context()
    local data, sums = ctx:alloc_array("i32", 64, 64):fill(1), ctx:alloc("i64", 30)
    local before = ctx:memory_info()
    local graph = ctx:capture(function()
      for i = 0, 29 do
        data:fill(i):sum { out = sums:view(i, 1) }
      end
    end)
    assert.is_true(before - ctx:memory_info() < 2 * data.size)
    graph:launch()
    assert.same({ 4096, 29 * 4096 }, { sums:get(1), sums:get(29) })
  end)
end)

describe("ctx:time", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("warms up once, and then gives the median", function()
    local calls = 0
    local milliseconds = ctx:time(function()
      calls = calls + 1
      local finish = os.clock() + ({ 0, 0, 0.02, 0.03 })[calls]
      repeat
      until os.clock() >= finish
    end, { repeats = 3 })
    assert.equal(4, calls)
    assert.is_true(milliseconds >= 19)
  end)

  it("includes the work of a non-blocking stream", function()
    needs.cpu_driver "there the work runs on the host's clock"
    local data, stream = ctx:alloc("f32", 1 << 18), ctx:stream { non_blocking = true }
    local function work() data:fill_random { stream = stream } end
    assert.is_true(ctx:time(work, { repeats = 1 }) > 0.25)
  end)

  it("refuses what it cannot time", function()
    raises.argument("function expected, got nil", ctx.time, ctx)
    raises.argument("repeats must be an integer of at least 1, got 0", ctx.time, ctx, print, { repeats = 0 })
    raises.argument("being captured", ctx.capture, ctx, function() ctx:time(print) end)
  end)
end)
