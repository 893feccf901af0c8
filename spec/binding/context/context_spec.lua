local cuda = require "cuda"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"
local system = require "spec.support.system"

local TWO_DEVICES = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_DEVICES = "2", LUACUDA_CPU_MEMORY = "64M" }

describe("a context", function()
  it("is not left current by its creation or its use", function()
    local ctx <close> = cuda.context { sched = "blocking_sync", lmem_resize_to_max = true }
    assert.equal(5, ctx:alloc("u8", 1):fill(5):get(0))
    assert.is_nil(cuda.current_context())
  end)

  it("lists the valid options and values", function()
    raises.argument("unknown option 'devise'; the valid ones are: device, sched", cuda.context, { devise = 0 })
    raises.argument("auto, spin, yield, blocking_sync", cuda.context, { sched = "fast" })
    raises.argument("must be a table", cuda.context, 0)
    raises.argument("must be a boolean", cuda.context, { map_host = 1 })
  end)

  it("sets limits", function()
    local ctx <close> = cuda.context()
    ctx:set_limit("stack_size", 4096)
    assert.equal(4096, ctx:limit "stack_size")
    raises.argument("printf_fifo_size", ctx.set_limit, ctx, "stack", 1)
    raises.argument("at least 0", ctx.set_limit, ctx, "stack_size", -1)
  end)

  it("closes all that it owns", function()
    local ctx = cuda.context()
    local buffer = ctx:alloc("u8", 8)
    local owned = { buffer, buffer:view(0, 4), ctx:stream(), ctx:event(), ctx:alloc_host("u8", 1), ctx:push() }
    ctx:close()
    for _, object in ipairs(owned) do
      assert.is_true(object.closed)
    end
    assert.is_nil(cuda.current_context())
    raises.cuda("context_is_destroyed", buffer.read, buffer)
    raises.cuda("context_is_destroyed", ctx.alloc, ctx, "u8", 1)
  end)

  it("lives while its buffer does, and no driver call follows its release", function()
    local output = spy.output [[
      local buffer = cuda.context():alloc("u8", 2)
      collectgarbage()
      collectgarbage()
      print(buffer:write("ok"):read(), buffer.context.closed)
      spy.calls()
      buffer = nil
      collectgarbage()
      collectgarbage()
      print(table.concat(spy.calls(), " "))
    ]]
    assert.equal("ok\tfalse\ncuCtxPushCurrent cuMemFree cuCtxPopCurrent cuCtxDestroy\n", output)
  end)

  it("runs each call and finalizer on its own device, on whichever thread has the state", function()
    local source = system.PRELUDE
      .. [[
      local cuda = require "cuda"
      local a, b = cuda.context { device = 0 }, cuda.context { device = 1 }
      local function used(ctx) local free, total = ctx:memory_info(); return (total - free) >> 20 end
      local guard <close> = a:push()
      local x, y = a:alloc("u8", 8 << 20):fill(1), b:alloc("u8", 16 << 20):fill(2)
      print(used(a), used(b))
      system.on_thread(function()
        print(x:get(9), y:get(9), cuda.current_context())
        x, y = nil, b:alloc("u8", 2 << 20):fill(3)
        b:synchronize()
        collectgarbage()
      end)
      print(used(a), used(b), y:get(0), cuda.current_context() == a)
    ]]
    assert.equal("8\t16\n1\t2\tnil\n0\t2\t3\ttrue\n", process.lua_output(source, { env = TWO_DEVICES }))
  end)

  it("lets its kernels reach a peer's memory, in order with the peer's work, only while that is enabled", function()
    local source = [[
      local cuda = require "cuda"
      local a, b = cuda.context { device = 0 }, cuda.context { device = 1 }
      local store = a:load_module(".version 7.0\n.target sm_50\n.address_size 64\n.entry store(.param .u64 p) {" ..
        ".reg .u64 a; ld.param.u64 a, [p]; st.global.u32 [a], 7; ret; }"):kernel "store"
      local far = b:alloc("u32", 1):write { 0 }
      local function try() return (pcall(store.launch, store, { grid = 1, block = 1 }, far)) end
      print(try())
      a:enable_peer_access(b)
      a:enable_peer_access(b)
      print(try(), far:get(0))
      far:fill(1)
      print(try(), far:get(0), try(), far:fill(2):get(0))
      local pooled = b:alloc("u32", 1, { stream = b:stream() })
      print(select(2, pcall(store.launch, store, { grid = 1, block = 1 }, pooled)):match "another device's pool")
      a:disable_peer_access(b)
      print(try())
      for _ = 1, 40 do
        local brief <close> = cuda.context { device = 1 }
        a:enable_peer_access(brief)
      end
    ]]
    local expected = "false\ntrue\t7\ntrue\t7\ttrue\t2\nanother device's pool\nfalse\n"
    assert.equal(expected, process.lua_output(source, { env = TWO_DEVICES }))
  end)
end)

describe("the primary context", function()
  it("stays alive for one holder when another closes", function()
    local mine <close>, theirs = cuda.primary_context(), cuda.primary_context(0)
    local buffer = mine:alloc("u8", 2):write "ok"
    assert.equal("ok", cuda.copy(theirs:alloc("u8", 2), buffer):read())
    theirs:close()
    assert.equal("ok", buffer:read())
  end)

  it("is released, never destroyed", function()
    local output = spy.output "local ctx = cuda.primary_context(); spy.calls(); ctx:close(); print(spy.calls()[1])"
    assert.equal("cuDevicePrimaryCtxRelease\n", output)
  end)
end)

describe("the context stack", function()
  local a, b
  before_each(function()
    a, b = cuda.context(), cuda.context()
  end)
  after_each(function()
    a:close()
    b:close()
  end)

  it("follows push and pop, whatever is collected in between", function()
    a:push()
    b:push()
    collectgarbage()
    assert.equal(b, cuda.current_context())
    assert.equal(1, a:alloc("u8", 1):fill(1):get(0))
    raises.cuda("invalid_context", a.pop, a)
    b:pop()
    assert.equal(a, cuda.current_context())
    a:pop()
    assert.is_nil(cuda.current_context())
    raises.cuda("invalid_context", a.pop, a)
  end)

  it("is restored by the guard when an error passes", function()
    local outer <close> = a:push()
    assert.has_error(function()
      local _ <close> = b:push()
      error "on purpose"
    end)
    assert.equal(a, cuda.current_context())
    assert.equal("guard", cuda.type(outer))
    assert.matches("pushed context", tostring(outer))
  end)

  it("is not popped twice by a guard and a pop", function()
    local _ <close> = a:push()
    do
      local _ <close> = a:push()
      a:pop()
    end
    assert.equal(a, cuda.current_context())
  end)

  it("ends a push that was made through another reference to the context", function()
    local first <close> = cuda.primary_context()
    local guard = first:push()
    local second <close> = cuda.primary_context()
    second:pop()
    assert.is_true(guard.closed)
    second:push()
    first:close()
    assert.equal(second, cuda.current_context())
  end)

  it("is restored when an abandoned coroutine is collected, under later pushes too", function()
    coroutine.wrap(function()
      local _ <close> = a:push()
      coroutine.yield()
    end)()
    b:push()
    collectgarbage()
    collectgarbage()
    b:pop()
    assert.is_nil(cuda.current_context())
  end)

  it("keeps a push from a coroutine that ran to its end", function()
    coroutine.wrap(function() a:push() end)()
    collectgarbage()
    collectgarbage()
    assert.equal(a, cuda.current_context())
    a:pop()
    assert.is_nil(cuda.current_context())
  end)

  it("leaves a clean exit when the script dies with contexts pushed", function()
    local result = process.lua [[
      local ctx = require("cuda").context()
      ctx:push()
      coroutine.wrap(function() local guard <close> = ctx:push(); coroutine.yield() end)()
      error("on purpose", 0)
    ]]
    assert.equal(1, result.status)
    assert.matches("^[^\n]*: on purpose\nstack traceback:", result.stderr)
  end)

  it("lends a context that Lua did not create, and never destroys it", function()
    local output = spy.output [[
      local owner = cuda.primary_context()
      local other = cuda.primary_context()
      owner:push()
      other:push()
      other:close()
      local borrowed = cuda.current_context()
      local buffer = borrowed:alloc("u8", 2)
      print(borrowed, buffer:write("ok"):read())
      spy.calls()
      borrowed:close()
      print(table.concat(spy.calls(), " "), owner:alloc("u8", 1):fill(1):get(0))
    ]]
    assert.equal("cuda.context (borrowed, device 0)\tok\ncuCtxPushCurrent cuMemFree cuCtxPopCurrent\t1\n", output)
  end)
end)
