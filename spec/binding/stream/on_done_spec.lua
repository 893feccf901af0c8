local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local system = require "spec.support.system"

local PATIENCE = 20000 -- milliseconds

local ctx, stream
before_each(function()
  ctx = cuda.context()
  stream = ctx:stream { non_blocking = true }
end)
after_each(function()
  ctx:close()
  cuda.poll()
end)

describe("on_done", function()
  it("runs 1,000 allocating handlers in order, on Lua's thread", function()
    local order, thread = {}, system.thread()
    for i = 1, 1000 do
      stream:on_done(function(err)
        local buffer = ctx:alloc("i32", 1):fill(i)
        stream:synchronize()
        order[#order + 1] = not err and system.thread() == thread and buffer:get(0)
      end)
    end
    assert.equal(0, #order)
    stream:synchronize()
    assert.equal(1000, #order)
    for i, value in ipairs(order) do
      assert.equal(i, value)
    end
  end)

  it("wakes an event loop, after the work before it", function()
    local descriptor, pinned, seen = cuda.pollfd(), ctx:alloc_host("u8", 1):fill(0), nil
    assert.is_false(system.readable(descriptor, 0))
    pinned:fill(7, { stream = stream })
    stream:on_done(function() seen = pinned:get(0) end)
    assert.is_true(system.readable(descriptor, PATIENCE))
    assert.same({ 1, 7 }, { cuda.poll(), seen })
    assert.is_false(system.readable(descriptor, 0))
  end)

  it("loses no handler when another raises", function()
    local ran = false
    stream:on_done(function() error "on purpose" end):on_done(function() ran = true end)
    raises.text("on purpose", stream.synchronize, stream)
    assert.is_false(ran)
    assert.is_true(system.readable(cuda.pollfd(), 0))
    assert.same({ 1, true }, { cuda.poll(), ran })
  end)

  it("loses no handler when the stream or the context goes", function()
    local count = 0
    local function tally() count = count + 1 end
    ctx:stream():on_done(tally)
    collectgarbage()
    stream:on_done(tally):close()
    ctx:stream():on_done(tally)
    ctx:close()
    cuda.poll()
    assert.equal(3, count)
  end)

  it("loses no handler when the script ends", function()
    local result = process.lua [[
      local stream = require("cuda").context():stream()
      stream:on_done(function() error("on purpose", 0) end):on_done(function() print "ran" end)
    ]]
    assert.same({ 0, "ran\n" }, { result.status, result.stdout })
    assert.equal("luacuda: an on_done handler failed while the Lua state was closing: on purpose\n", result.stderr)
  end)

  it("gives the handler the error of a failed stream, before or after it is known", function()
    local output = process.lua_output [[
      local cuda = require "cuda"
      local ctx = cuda.context()
      local stream, heard = ctx:stream(), {}
      local fault = ctx:load_module(".version 7.0\n.target sm_50\n.address_size 64\n.entry fault() {" ..
        ".reg .u64 a; mov.u64 a, 16; st.global.u32 [a], 7; ret; }"):kernel "fault"
      local function hear(err) heard[#heard + 1] = err.name end
      fault:launch { grid = 1, block = 1, stream = stream }
      stream:on_done(hear)
      print(select(2, pcall(stream.synchronize, stream)).name)
      stream:on_done(hear)
      while #heard < 2 do cuda.poll() end
      print(table.concat(heard, " "))
    ]]
    assert.equal("illegal_address\nillegal_address illegal_address\n", output)
  end)

  it("takes only a function", function() raises.argument("function expected", stream.on_done, stream, "f") end)
end)

describe("await", function()
  local awaitables = { stream = function() return stream end, event = function() return stream:record() end }

  for name, get in pairs(awaitables) do
    it(name .. ": blocks outside a coroutine", function()
      ctx:alloc("u8", 1):fill(0, { stream = stream })
      get():await()
      assert.is_true(stream:query())
    end)

    it(name .. ": yields in a coroutine, and wakes the event loop", function()
      needs.cpu_driver "a GPU may be done at once"
      local descriptor, buffer = cuda.pollfd(), ctx:alloc("u8", 1)
      local task = coroutine.create(function()
        buffer:fill(4, { stream = stream })
        get():await()
        return buffer:get(0)
      end)
      assert.same({ true }, { coroutine.resume(task) })
      assert.is_true(system.readable(descriptor, PATIENCE))
      cuda.poll()
      assert.same({ true, 4 }, { coroutine.resume(task, "ignored") })
    end)

    it(name .. ": wakes the event loop though another task has synchronized since", function()
      needs.cpu_driver "a GPU may be done at once"
      local descriptor = cuda.pollfd()
      ctx:alloc("u8", 1):fill(0, { stream = stream })
      local task = coroutine.create(function() get():await() end)
      assert(coroutine.resume(task))
      assert.is_true(system.readable(descriptor, PATIENCE))
      ctx:synchronize()
      assert.same({ "suspended", true }, { coroutine.status(task), system.readable(descriptor, 0) })
      assert.same({ 0, false }, { cuda.poll(), system.readable(descriptor, 0) })
    end)

    it(name .. ": ends under a scheduler that only resumes", function()
      local memory = ctx:alloc_host("u8", 1 << 22):fill(1)
      local marker = ctx:wrap(memory.address, "u8", 1) -- a read of it knows of no work to wait for
      memory:fill(0, { stream = stream })
      local task = coroutine.create(function() get():await() end)
      repeat
        assert(coroutine.resume(task))
      until coroutine.status(task) == "dead"
      assert.equal(0, marker:get(0))
    end)

    it(name .. ": raises if it is closed meanwhile", function()
      needs.cpu_driver "a GPU may be done at once"
      local _ <close> = ctx:alloc("u8", 1):fill(0, { stream = stream }) -- collecting it would prod the stream
      local awaited = get()
      local resume = coroutine.wrap(function() awaited:await() end)
      resume()
      awaited:close()
      raises.cuda("invalid_handle", resume)
    end)
  end

  it("returns at once when there is nothing to wait for", function()
    assert.equal("done", coroutine.wrap(function() return stream:await() or "done" end)())
  end)
end)
