-- Who is told of work that failed.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local overrun = gpu.kernel(function(out, index) out[index] = 1 end)

describe("a failed check", function()
  local ctx, stream, out

  local function fail(buffer, where, index) overrun:launch({ block = 1, stream = where }, buffer, index or 100) end
  local function tells(...) return raises.text("index 100 is out of bounds", ...) end

  before_each(function()
    ctx = cuda.context()
    stream, out = ctx:stream(), ctx:alloc("i32", 2):fill(0)
  end)
  after_each(function() ctx:close() end)

  -- A read in the default stream lets the CPU driver run every blocking stream, as a GPU would by itself.
  local function let_all_run() assert.equal(1, ctx:alloc("i32", 1):fill(1):get(0)) end

  it("is not used up by a read of the next tile", function()
    local image = ctx:alloc_pitch("i32", 8, 8):fill(0)
    local left, right = image:view(0, 0, 4, 8), image:view(4, 0, 4, 8)
    gpu.kernel(function(tile) tile[100][0] = 1 end):launch({ block = 1, stream = stream }, left)
    assert.equal(0, right:get(0, 0))
    tells(left.read, left)
  end)

  it("is not used up by another stream's read after a long run of work there", function()
    local other, sound = ctx:stream(), ctx:alloc("i32", 2)
    fail(out, stream)
    for _ = 1, 20000 do
      sound:fill(1, { stream = other })
    end
    assert.equal(1, sound:get(0))
    tells(out.read, out)
  end)

  it("still reaches its own stream when it has spread too far to follow", function()
    local copies = {}
    fail(out, stream)
    for i = 1, 100 do
      copies[i] = cuda.copy(ctx:alloc("i32", 2), out, { stream = stream })
    end
    tells(copies[100].read, copies[100])
    tells(stream.synchronize, stream)
  end)

  it("reaches each of many streams that fail at once", function()
    local streams = {}
    for i = 1, 100 do
      streams[i] = ctx:stream()
      fail(ctx:alloc("i32", 1), streams[i])
    end
    let_all_run()
    for _, each in ipairs(streams) do
      tells(each.synchronize, each)
    end
  end)

  it("is not hidden by an earlier one that has taken its record", function()
    local other, late, sound = ctx:stream(), ctx:alloc("i32", 1), ctx:alloc("i32", 1)
    fail(out, stream)
    for _ = 1, 255 do
      fail(sound, other, 0)
    end
    fail(late, other)
    let_all_run()
    local texts =
      { raises.cuda("invalid_value", late.read, late).message, raises.cuda("invalid_value", out.read, out).message }
    table.sort(texts)
    assert.matches("^a check failed in a Lua kernel", texts[1])
    assert.matches("index 100 is out of bounds", texts[2])
  end)

  it("is not swallowed by the wait that raises another kernel's", function()
    fail(out, stream)
    gpu.kernel(function() error("the second") end):launch { block = 1, stream = ctx:stream() }
    tells(ctx.synchronize, ctx)
    raises.text("the second", ctx.synchronize, ctx)
    ctx:synchronize()
  end)

  it("reaches the stream of a graph's middle launch", function()
    local index, streams = ctx:alloc("i32", 1), { ctx:stream(), ctx:stream(), ctx:stream() }
    local store = gpu.kernel(function(to, at) to[at[0]] = 1 end)
    local graph = ctx:capture(function() store:launch({ block = 1 }, out, index) end)
    for i, each in ipairs(streams) do
      index:fill(i == 2 and 100 or 0, { stream = each })
      graph:launch(each)
    end
    let_all_run()
    pcall(streams[1].synchronize, streams[1])
    tells(streams[2].synchronize, streams[2])
    pcall(streams[3].synchronize, streams[3])
  end)

  for name, depend in pairs {
    ["its stream's synchronize"] = function() stream:synchronize() end,
    ["its stream's query"] = function()
      repeat
      until stream:query()
    end,
    ["its stream's await"] = function()
      local task = coroutine.wrap(function() return stream:await() or true end)
      repeat
      until task()
    end,
    ["a wait for a later event"] = function() stream:record():synchronize() end,
    ["its context's synchronize"] = function() ctx:synchronize() end,
    ["a stream that waited for it"] = function() ctx:stream():wait(stream):synchronize() end,
    ["a read of what it wrote"] = function() out:read() end,
    ["a write of what it wrote"] = function() out:write { 1, 2 } end,
    ["a read through a wrap with no owner"] = function() ctx:wrap(out.address, "u8", 1):get(0) end,
    ["a reduction of what it wrote"] = function() gpu.reduce(math.max, 0, out) end,
    ["a wait for a stream that used its results"] = function()
      local user = ctx:stream()
      cuda.copy(ctx:alloc("i32", 2), out, { stream = user })
      user:synchronize()
    end,
    ["a read of what was computed from its results"] = function()
      local copy = cuda.copy(ctx:alloc("i32", 2), out, { stream = ctx:stream() })
      gpu.map(math.abs, ctx:alloc("i32", 2), copy, { stream = ctx:stream() }):get(0)
    end,
    ["a read through another context"] = function()
      local other <close> = cuda.context()
      cuda.copy(other:alloc("i32", 2), out, { stream = other:stream() }):get(0)
    end,
  } do
    it("is raised once, by " .. name, function()
      fail(out, stream)
      assert.equal("invalid_value", tells(depend).name)
      ctx:synchronize()
      assert.same({ 0, 0 }, out:totable())
    end)
  end

  for name, unrelated in pairs {
    ["another stream's read"] = function() ctx:alloc("i32", 1):fill(3, { stream = ctx:stream() }):read() end,
    ["a read in the default stream"] = function() ctx:alloc("i32", 1):fill(3):read() end,
    ["a wait for another stream"] = function() ctx:stream():synchronize() end,
    ["another stream's sound Lua kernel"] = function()
      local other, sound = ctx:stream(), ctx:alloc("i32", 1)
      fail(sound, other, 0)
      other:synchronize()
      sound:read()
    end,
    ["a wait for an earlier event"] = function(earlier) earlier:synchronize() end,
    ["a read of bytes beside those that it wrote"] = function() out:get(1) end,
    ["the collector"] = function() collectgarbage() end,
  } do
    it("is not used up by " .. name, function()
      local earlier = stream:record()
      fail(out:view(0, 1), stream)
      unrelated(earlier)
      tells(stream.synchronize, stream)
    end)
  end

  it("is still raised by a read of what it wrote, after unrelated waits have passed it", function()
    fail(out, stream)
    ctx:alloc("i32", 1):fill(3):read()
    stream:close()
    tells(out.read, out)
  end)

  it("in each of two streams reaches its own", function()
    local other = ctx:stream()
    fail(out, stream)
    fail(ctx:alloc("i32", 1), other, 200)
    raises.text("index 200", other.synchronize, other)
    tells(stream.synchronize, stream)
  end)

  it("in a graph belongs to the stream of each launch", function()
    local graph, other = ctx:capture(function() fail(out) end), ctx:stream()
    for _, where in ipairs { stream, other } do
      graph:launch(where)
      ctx:alloc("i32", 1):fill(3):read()
      tells(where.synchronize, where)
    end
  end)

  it("is raised through another reference to the primary context", function()
    local one <close> = cuda.primary_context()
    local two <close> = cuda.primary_context()
    local buffer = one:alloc("i32", 1)
    fail(buffer)
    tells(two.synchronize, two)
    fail(buffer, one:stream())
    tells(buffer.read, two:wrap(buffer.address, "i32", 1))
  end)

  it("reaches the handlers that follow it, and no others", function()
    local heard = {}
    local function listen(name, where)
      where:on_done(function(err) heard[name] = err and err.message:match "index %d+" or "success" end)
    end
    listen("before", stream)
    fail(out, stream)
    listen("after", stream)
    listen("again", stream)
    listen("elsewhere", ctx:stream())
    pcall(out.read, out)
    listen("late", stream)
    ctx:synchronize()
    assert.same(
      { before = "success", after = "index 100", again = "index 100", elsewhere = "success", late = "success" },
      heard
    )
  end)

  it("reaches a handler although the context closes first", function()
    local heard
    fail(out, stream)
    stream:on_done(function(err) heard = err end)
    pcall(ctx.close, ctx)
    cuda.poll()
    assert.matches("index 100", tostring(heard))
  end)

  it("is raised by the context's close, after everything is released", function()
    fail(out, stream)
    tells(ctx.close, ctx)
    assert.same({ true, true, true }, { ctx.closed, stream.closed, out.closed })
  end)

  it("is raised by <close>, although its stream, buffer and kernel are gone", function()
    tells(function()
      local own <close> = cuda.context()
      gpu.kernel(function(to) to[100] = 1 end):launch({ block = 1, stream = own:stream() }, own:alloc("i32", 1))
      collectgarbage()
      collectgarbage()
    end)
  end)
end)

describe("a failure that nobody was told of", function()
  for text, launch in pairs {
    ["out of bounds"] = [[require("cuda.gpu").kernel(function(to) to[9] = 1 end)
      :launch({ block = 1 }, ctx:alloc("i32", 1))]],
    illegal_address = [[ctx:load_module(".version 7.0 .target sm_52 .address_size 64 .visible .entry k() { "
      .. ".reg .u64 a; mov.u64 a, 8; st.global.u64 [a], a; ret; }"):kernel("k"):launch { block = 1 }]],
  } do
    describe("(" .. text .. ")", function()
      local function run(source)
        local result =
          process.lua(('local cuda = require "cuda" local function fail(ctx) %s end '):format(launch) .. source)
        assert.message(result.stderr).equal(0, result.status)
        return result.stdout, result.stderr
      end

      local function assert_logged(stderr) assert.matches("^luacuda: [^\n]*" .. text .. "[^\n]*\n$", stderr) end

      it("is raised by close, and not logged", function()
        local stdout, stderr = run "local ctx = cuda.context() fail(ctx) print(select(2, pcall(ctx.close, ctx)))"
        assert.matches(text, stdout)
        assert.equal("", stderr)
      end)

      it("is logged when another error is passing", function()
        local stdout, stderr =
          run 'print(pcall(function() local ctx <close> = cuda.context() fail(ctx) error("mine", 0) end))'
        assert.equal("false\tmine\n", stdout)
        assert_logged(stderr)
      end)

      it("is logged when the context is collected", function()
        local _, stderr = run [[
          fail(cuda.context())
          for _ = 1, 4 do collectgarbage() cuda.poll() end
          os.exit(true)
        ]]
        assert_logged(stderr)
      end)

      it(
        "is logged when the state closes",
        function() assert_logged(select(2, run "ctx = cuda.context() fail(ctx)")) end
      )

      it("is neither raised nor logged again once it was raised", function()
        local _, stderr = run "local ctx <close> = cuda.context() fail(ctx) assert(not pcall(ctx.synchronize, ctx))"
        assert.equal("", stderr)
      end)
    end)
  end

  it("includes that of a handler which runs as the state closes", function()
    local result = process.lua 'require("cuda").context():stream():on_done(function() error "too\\nlate" end)'
    assert.matches("^luacuda: [^\n]*too[^\n]*\n$", result.stderr)
  end)
end)

describe("a kernel that is given an address", function()
  local PRELUDE = [[
    local cuda = require "cuda"
    local ctx = cuda.context()
    local store = ctx:load_module([=[.version 7.0
      .target sm_75
      .address_size 64
      .visible .entry store(.param .u64 to, .param .u64 offset) {
        .reg .b64 a, b; ld.param.u64 a, [to]; ld.param.u64 b, [offset]; add.u64 a, a, b; st.u32 [a], 7; ret;
      }]=]):kernel("store", "i32*, i64")
  ]]

  it("finishes before its context frees the memory", function()
    local result = process.lua(PRELUDE .. [[
      local memory = ctx:alloc("i32", 1)
      store:launch({ block = 1, stream = ctx:stream() }, memory.address, 0)
      local newer = ctx:alloc("i32", 1)
      store:launch({ block = 1 }, newer.address, 0)
      ctx:close()
    ]])
    assert.same({ 0, "" }, { result.status, result.stderr })
  end)

  it("fails the read of a copy that another context made of its output", function()
    local output = process.lua_output(PRELUDE .. [[
      local other, memory = cuda.context(), ctx:alloc("i32", 1)
      local copy, stream = other:alloc("i32", 1), other:stream()
      store:launch({ block = 1, stream = ctx:stream() }, memory, 1 << 40)
      local ok, err = pcall(function() return cuda.copy(copy, memory, { stream = stream }):read() end)
      print(ok, err.name)
    ]])
    assert.equal("false\tillegal_address\n", output)
  end)
end)
