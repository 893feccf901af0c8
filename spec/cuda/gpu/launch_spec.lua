local device = require "spec.cuda.gpu.device"
local core = require "cuda.core"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local ONE = { threads = 1 }

local function store(out, value) out[0] = value end

describe("a Lua kernel's launch", function()
  local ctx, out
  before_each(function()
    ctx = cuda.context()
    out = ctx:alloc("f64", 1)
  end)
  after_each(function() ctx:close() end)

  local function compilations_in(action)
    local before = device.compilations()
    action()
    return device.compilations() - before
  end

  it("compiles once for each list of argument types", function()
    local kernel, bytes = gpu.kernel(store), ctx:alloc("u8", 1)
    local bound = kernel:bind(ONE)
    assert.equal(
      4,
      compilations_in(function()
        for round = 1, 3 do
          for _, value in ipairs { round, round + 0.5, round << 40 } do
            bound(out, value)
            assert.equal(value, out:get(0))
          end
          kernel:launch(ONE, bytes, round)
          assert.equal(round, bytes:get(0))
        end
      end)
    )
    assert.equal("cuda.kernel (in Lua, 4 variants compiled)", tostring(kernel))
  end)

  it("converts a scalar to the float that it meets", function()
    local single = device.buffer(ctx, "f32", { 2 })
    local scale = gpu.kernel(function(result, x, by) result[0] = x[0] * by end)
    for _, by in ipairs { 3, -3, 0.1, 1 << 40 } do
      scale:launch(ONE, out, single, by)
      assert.equal(2 * gpu.f32(by), out:get(0))
    end
  end)

  it("sees each kind of change to what the function reads from outside", function()
    local number, flag, name, settings, base = 1, true, "a", { a = 10, b = 20 }, { extra = 100 }
    local hidden = 1000
    local helper = function() return hidden end
    local globals = setmetatable({}, { __index = base })
    local bound = gpu
      .kernel(
        function(result)
          result[0] = (flag and number // 1 or -1)
            + settings[name]
            + globals.extra
            + helper()
            + (math.type(number) == "float" and 0.5 or 0)
        end
      )
      :bind(ONE)
    for _, step in ipairs {
      { 1111, function() end },
      { 1112, function() number = 2 end },
      { 1112.5, function() number = 2.0 end },
      { 1113.5, function() number = 3.0 end },
      { 1109.5, function() flag = false end },
      { 1119.5, function() name = "b" end },
      { 1129.5, function() settings.b = 30 end },
      { 1139.5, function() settings = { b = 40 } end },
      { 1239.5, function() base.extra = 200 end },
      { 1339.5, function() setmetatable(globals, { __index = { extra = 300 } }) end },
      { 1439.5, function() globals.extra = 400 end },
      { 2439.5, function() hidden = 2000 end },
      {
        439.5,
        function()
          helper = function() return 0 end
        end,
      },
    } do
      step[2]()
      collectgarbage("step")
      bound(out)
      assert.equal(step[1], out:get(0))
    end
  end)

  it("sees a change in globals that a function serves, even one that launches the kernel itself", function()
    local served, kernel, busy = 1, nil, false
    local globals = setmetatable({}, {
      __index = function()
        if not busy then
          busy = true
          for n = 0, 39 do -- enough variants to push out the one being tested
            kernel:launch(ONE, out, table.unpack({}, 1, n + 1))
          end
          collectgarbage()
          busy = false
        end
        return served
      end,
    })
    kernel = gpu.kernel(load("local result = ...; result[0] = value", "=chunk", "t", globals))
    for value = 1, 3 do
      served = value // 2
      kernel:launch(ONE, out)
      assert.equal(served, out:get(0))
    end
  end)

  it("tells -0.0 from 0.0, and takes NaN as unchanged", function()
    local x = 0.0
    local bound = gpu.kernel(function(result) result[0] = 1 / x end):bind(ONE)
    bound(out)
    x = -0.0
    bound(out)
    assert.equal(-math.huge, out:get(0))
    x = 0 / 0
    bound(out)
    assert.is_true(device.same(0 / 0, out:get(0)))
    local constant = gpu.kernel(function(result) result[0] = x end):bind(ONE)
    assert.equal(
      1,
      compilations_in(function()
        constant(out)
        constant(out)
      end)
    )
  end)

  it("passes numbers that keep changing as arguments, after one more compilation", function()
    local step, settings, single = 0, { time = 0.5 }, device.buffer(ctx, "f32", { 3 })
    local kernel = gpu.kernel(function(result, x) result[0] = gpu.f64(x[0] * settings.time) + step end)
    local function run(from, to)
      for i = from, to do
        step, settings.time = i, i * 0.25
        kernel:launch(ONE, out, single)
        assert.equal(3 * settings.time + i, out:get(0))
      end
    end
    assert.equal(2, compilations_in(function() run(0, 40) end))
    for _, value in ipairs { 1 << 40, 0.5, -7 } do
      step = value
      kernel:launch(ONE, out, single)
      assert.equal(30 + value, out:get(0))
    end
  end)

  it("does so for the numbers of tables that it reads with a computed index, and never reads a stale one", function()
    local weights, scene, sums = { 1, 2, 3 }, { { x = 1.5 }, { x = 2.5 }, { x = 4 } }, ctx:alloc("f64", 3)
    local function at(i) return weights[i + 1] + 100 * scene[i + 1].x + 10000 * scene[2].x end
    local kernel, before = gpu.kernel(function(dst) dst[gpu.index()] = at(gpu.index()) end), device.compilations()
    for round = 1, 6 do
      weights[1], weights[3], scene[2].x = round, -round, round / 4
      kernel:launch({ block = 3 }, sums)
      assert.same({ at(0), at(1), at(2) }, sums:totable())
    end
    assert.equal(before + 2, device.compilations())
  end)

  it("keeps a changing number as a constant where it sizes an array or a table", function()
    local size, time = 2, 0
    local function with_array(result) result[0] = gpu.shared("f32", size).width + time end
    local function with_table(result)
      local list = {}
      for i = 1, size do
        list[i] = time
      end
      result[0] = #list + list[size]
    end
    for _, fn in ipairs { with_array, with_table } do
      local bound = gpu.kernel(fn):bind(ONE)
      local function run()
        time = time + 1
        bound(out)
        assert.equal(size + time, out:get(0))
      end
      for _, value in ipairs { 2, 3, 300 } do
        size = value
        run()
      end
      assert.equal(0, compilations_in(run))
    end
  end)

  it("keeps a bounded number of variants, and those in use longest", function()
    local n, get, getters = 0, nil, {}
    for i = 0, 80 do
      getters[i] = load("return " .. i)
    end
    local kernel = gpu.kernel(function(result) result[0] = get() end)
    assert.equal(
      41,
      compilations_in(function()
        for i = 1, 80 do
          n = i % 2 * i
          get = getters[n]
          kernel:launch(ONE, out)
          assert.equal(n, out:get(0))
        end
      end)
    )
    assert.matches("32 variants", tostring(kernel))
  end)

  it("serves several contexts from one compilation, and keeps none of them alive", function()
    local bound, seen = gpu.kernel(store):bind(ONE), setmetatable({}, { __mode = "k" })
    assert.equal(1, compilations_in(function()
      for value = 1, 3 do
        local other = cuda.context()
        local cell = other:alloc("f64", 1)
        seen[other] = true
        bound(cell, value)
        bound(out, -value)
        bound(cell, value + 1)
        assert.same({ value + 1, -value }, { cell:get(0), (out:get(0)) })
        gpu.map(function(x) return x end, cell, cell)
      end
    end) - 1)
    for _ = 1, 3 do
      collectgarbage()
    end
    assert.is_nil(next(seen))
  end)

  it("goes on after a context that it ran in is closed", function()
    local kernel, other = gpu.kernel(store), cuda.context()
    local cell = other:alloc("f64", 1)
    kernel:launch(ONE, cell, 1)
    other:close()
    raises.cuda("context_is_destroyed", kernel.launch, kernel, ONE, cell, 1)
    kernel:launch(ONE, out, 2)
    assert.equal(2, out:get(0))
  end)

  it("can be the first inside a capture, whose graph then outlives the kernel", function()
    local stream = ctx:stream { non_blocking = true }
    out:fill(0, { stream = stream })
    local graph = stream:capture(function()
      gpu.kernel(function(cell) cell[0] = cell[0] + 1 end):bind { threads = 1, stream = stream }(out)
    end)
    collectgarbage()
    collectgarbage()
    graph:launch(stream)
    graph:launch(stream)
    assert.equal(2, out:get(0))
  end)

  it("uses 64-bit thread indices once a grid could pass 2^30", function()
    local stream = ctx:stream()
    for options, count in pairs {
      [{ threads = 1 << 33 }] = 1,
      [{ grid = 1 << 23, block = 1024 }] = 1,
      [{ threads = 1 << 29 }] = 0,
    } do
      local kernel = gpu.kernel(function(cell) cell[0] = gpu.index() end)
      kernel:ptx(out)
      options.stream = stream
      assert.equal(
        count,
        compilations_in(function()
          stream:capture(function() kernel:launch(options, out) end) -- never replayed: it has billions of threads
        end)
      )
    end
  end)

  it("tells the attributes and occupancy of the code for some arguments, or for the latest launch", function()
    local kernel = gpu.kernel(function(data)
      local tile, i = gpu.shared(data.type, 64), gpu.thread_idx()
      tile[i] = data[0]
      gpu.sync_threads()
      data[0] = tile[0]
    end)
    raises.argument("give them here, or launch it first", kernel.attribute, kernel, "num_regs")
    assert.equal(64 * 8, kernel:attribute("shared_size_bytes", out))
    local block, grid = kernel:occupancy(nil, out)
    assert.is_true(block >= 32 and block <= kernel:attribute("max_threads_per_block") and grid >= 1)
    local other = cuda.context()
    kernel:launch(ONE, other:alloc("u16", 1))
    assert.equal(64 * 2, kernel:attribute("shared_size_bytes"))
    assert.is_true(kernel:occupancy() >= 32)
    raises.argument("num_regs", kernel.attribute, kernel, "registers")
    raises.argument("give them here", kernel.attribute, kernel, "num_regs", 1)
    other:close()
    raises.argument("launch it first", kernel.occupancy, kernel)
  end)

  it("allocates nothing once bound", function()
    local bound = gpu.kernel(store):bind(ONE)
    bound(out, 1.5)
    bound(out, 1.5)
    local before = collectgarbage("count")
    for _ = 1, 100 do
      bound(out, 1.5)
    end
    local after = collectgarbage("count")
    assert.equal(before, after)
  end)

  it("refuses wrong arguments before anything runs", function()
    local kernel, other <close> = gpu.kernel(store), cuda.context()
    local function launch(...) kernel:launch(ONE, ...) end
    raises.argument("takes 2 arguments (out, value), got 1", launch, out)
    raises.argument("got 3", launch, out, 1, 2)
    raises.argument("numbers, booleans and tables of those, got string", launch, out, "1")
    raises.argument("got stream", launch, out, ctx:stream())
    raises.argument("at most 64 arguments", launch, out, table.unpack({}, 1, 64))
    raises.text("this launch has neither", launch, 1, 2)
    raises.argument("array", launch, ctx:alloc_array("f32", 4), 1)
    raises.argument("context", kernel.launch, kernel, { threads = 1, stream = other:stream() }, out, 1)
    raises.argument("a launch needs a size", kernel.bind, kernel, {})
    raises.argument("bind takes only options", kernel.bind, kernel, ONE, out)
    raises.argument("this device takes at most", kernel:bind { block = 2000 }, out, 1)
  end)

  it("refuses a closed kernel, buffer or stream", function()
    local kernel, stream, closed = gpu.kernel(store), ctx:stream(), ctx:alloc("f64", 1)
    local bound, queued = kernel:bind(ONE), kernel:bind { threads = 1, stream = stream }
    closed:close()
    stream:close()
    raises.cuda("invalid_handle", bound, closed, 1)
    raises.cuda("invalid_handle", queued, out, 1)
    kernel:close()
    assert.is_true(kernel.closed)
    raises.cuda("invalid_handle", bound, out, 1)
    raises.cuda("invalid_handle", kernel.ptx, kernel, out, 1)
  end)

  it("needs a Lua function and known options", function()
    raises.argument("Lua function expected, got string", gpu.kernel, "source")
    raises.argument("got a C function", gpu.kernel, math.abs)
    raises.argument("unknown option 'checked'; the valid ones are: unchecked", gpu.kernel, store, { checked = false })
    raises.argument("unchecked must be a boolean", gpu.kernel, store, { unchecked = 1 })
    raises.argument("the options must be a table, got true", gpu.kernel, store, true)
  end)

  it("works without io, os, debug, load and string.dump", function()
    local output = process.lua_output [[
      local print = print
      for _, name in ipairs { "io", "os", "debug", "coroutine", "utf8", "load", "loadfile", "dofile", "print" } do
        _G[name], package.loaded[name] = nil, nil
      end
      string.dump = nil
      local cuda, gpu, base = require "cuda", require "cuda.gpu", 2
      require = nil
      local data = cuda.context():alloc("f64", 1):fill(3)
      print(gpu.map(function(x) return base ^ x end, data, data):get(0))
    ]]
    assert.equal("8.0\n", output)
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)

describe("the core under cuda.gpu", function()
  it("shows a script none of the tables, strings and functions that a host's function keeps", function()
    local secrets = { "password", {}, print, io.stdout }
    local guard = core.upvalue_guard(function() return secrets end)
    local step = guard:upvalue(0, 1)
    for i, secret in ipairs(secrets) do
      local _, kind, content = guard:field(step, i)
      assert.equal(type(secret), kind)
      assert.is_true(content == nil or math.type(content) == "integer")
    end
    assert.is_false(getmetatable(guard))
  end)

  it("refuses steps that do not exist or are of another type", function()
    local guard = core.upvalue_guard(store)
    local settings = {}
    local other = core.upvalue_guard(function() return settings end)
    raises.argument("not an _ENV", other.global, other, other:upvalue(0, 1), "x")
    raises.argument("no such step", guard.field, guard, 1, "x")
    raises.argument("of another type", guard.field, guard, 0, "x")
    raises.argument("no such upvalue", guard.upvalue, guard, 0, 1)
    raises.argument("a constant expected", guard.field, guard, 0, {})
  end)

  it("trusts nothing that a compiler returns", function()
    local function ptx_with(...)
      local results = table.pack(...)
      return core.lua_kernel(store, function() return table.unpack(results, 1, results.n) end):ptx(1.5)
    end
    raises.text("the compiler must give a guard", ptx_with, {}, "k", "", {})
    raises.text("no usable list of parameters", ptx_with, core.upvalue_guard(store), "k", "")
    local guard
    for _, wrong in ipairs { { "address", 1 }, { "integer", 1 }, { "f32", 2 } } do
      guard = core.upvalue_guard(store)
      raises.text(
        "do not have",
        ptx_with,
        guard,
        "k",
        "",
        { { property = wrong[1], argument = wrong[2], ptx = "u64" } }
      )
    end
    raises.text("the compiler must give a guard", ptx_with, guard, "k", "", {})
    raises.argument("the guard is sealed", guard.subject, guard)
  end)
end)
