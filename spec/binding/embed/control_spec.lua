-- The calls by which a host stays in charge. Each case runs in a child process, since most change the state for good.
local ENDLESS = require "spec.support.endless"
local cc = require "spec.support.cc"
local process = require "spec.support.process"

local SET = [[
  local SET = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry set(.param .u64 to, .param .u64 from) {"
    .. ".reg .b64 %a, %b; .reg .b32 %v; ld.param.u64 %a, [to]; ld.param.u64 %b, [from];"
    .. "ld.u32 %v, [%b]; st.u32 [%a], %v; ret; }"
  local function lend_set(signature)
    local _ <close> = ctx:push()
    return host.lend_kernel(ctx, SET, "set", signature)
  end
]]

describe("a host", function()
  local prelude

  setup(function()
    local library = cc.library { files = { "spec/binding/embed/support/control.c" }, flags = { "-O0" }, lua = true }
    prelude = ENDLESS:gsub("INTERRUPTIBLE", "false")
      .. ("local host = package.loadlib(%q, 'luaopen_control')(cuda.load().path)\n"):format(library)
      .. SET
  end)

  local function check(expected, source)
    local result = process.lua(prelude .. source, { timeout = 60 })
    assert.same({ 0, "", expected }, { result.status, result.stderr, result.stdout })
  end

  it(
    "limits every wait, and a close or a revoke that gives up frees nothing #mistake",
    function()
      check(
        "timeout\ttimeout\ttimeout\ntimeout\t0\n7\nsuccess\t1\n",
        [[
      local loan, others = host.lend(out), {}
      for i = 1, 500 do others[i] = ctx:alloc("u8", 1):fill(0) end
      local result = ctx:alloc("i32", 1)
      spin:launch({ threads = 1 }, gate, loan)
      cuda.copy(result, loan)
      host.set_wait_limit(30)
      print(fails(ctx.synchronize, ctx), fails(loan.get, loan, 0), (fails(others[1].read, others[1])))
      local started = os.time()
      for _, other in ipairs(others) do other:close() end
      assert(os.time() - started < 10, "each close waited for the limit")
      loan:close()
      print(host.revoke(loan))
      host.set_wait_limit(0)
      open()
      print(result:get(0))
      print(host.revoke(loan))]]
      )
    end
  )

  it(
    "limits the waits that the driver would make by itself, as for a full queue or to destroy a texture #mistake",
    function()
      check(
        ("timeout\t"):rep(7) .. "nothing\t5000\n",
        [[
      local stream, array = ctx:stream(), ctx:alloc_array("f32", 4, 4, { surface = true })
      local texture, surface, count = ctx:texture(array), ctx:surface(array), ctx:alloc("i32", 1):fill(0)
      local add = gpu.kernel(function(n) n[0] = n[0] + 1 end):bind { threads = 1 }
      local function flood(fn, ...) for _ = 1, 5000 do fn(...) end end
      local event, large, streams = ctx:event(), ctx:alloc("u8", 1 << 20), {}
      for i = 1, 4 do streams[i] = ctx:stream() end
      add(count)
      spin:launch({ threads = 1 }, gate, out)
      host.set_wait_limit(30)
      texture:close()
      surface:close()
      flood(ctx.texture, ctx, array)
      for _, call in ipairs {
        { flood, add, count },
        { flood, out.fill, out, 1, { stream = stream } },
        { flood, function() ctx:alloc("u8", 1, { stream = streams[4] }):close() end },
        { flood, event.record, event, streams[1] },
        { flood, streams[2].on_done, streams[2], function() end },
        { flood, large.write, large, ("x"):rep(large.size), { stream = streams[3] } },
        { ctx.set_limit, ctx, "stack_size", 4096 },
      } do
        io.write(fails(table.unpack(call)), "\t")
      end
      host.set_wait_limit(30000)
      open()
      print(fails(flood, add, count:fill(0)), count:get(0))]]
      )
    end
  )

  it(
    "tries to revoke memory, a stream, a kernel and a context, and keeps each loan until the work is done #mistake",
    function()
      check(
        ("timeout\t0\n"):rep(4) .. "false\n" .. ("success\t1\n"):rep(4) .. "true\t7\n",
        [[
      local primary = cuda.primary_context()
      ctx = host.lend_context(primary)
      gate, out = primary:alloc("i32", 1):fill(0), primary:alloc("i32", 1)
      opener = primary:stream { non_blocking = true }
      local own = primary:stream()
      local memory, stream, set = host.lend(out), host.lend_stream(ctx, own), lend_set("i32*, const i32*")
      primary:synchronize()
      spin:launch({ threads = 1, stream = stream }, gate, memory)
      set:launch({ threads = 1, stream = stream }, memory, memory)
      local loans = { memory, stream, set, ctx }
      for _, loan in ipairs(loans) do print(host.revoke(loan, 10)) end
      print(memory.closed or stream.closed or set.closed or ctx.closed)
      open()
      for _, loan in ipairs(loans) do print(host.revoke(loan, 30000)) end
      print(memory.closed and stream.closed and set.closed and ctx.closed, out:get(0))]]
      )
    end
  )

  it(
    "interrupts from another thread, and goes on using the context",
    function()
      check(
        "false\tfalse\n7\n",
        [[
      host.restrict_kernels()
      spin:launch({ threads = 1 }, gate, out)
      local ok, err = host.with_watchdog(function() return out:get(0) end)
      print(ok, err.fatal)
      open()
      spin:launch({ threads = 1 }, gate, out)
      print(out:get(0))]]
      )
    end
  )

  it("closes a state whose kernel never ends, and logs that through its own function", function()
    local source =
      "host.log_to_stdout() host.restrict_kernels() host.set_wait_limit(20) spin:launch({ threads = 1 }, gate, out)"
    local result = process.lua(prelude .. source, { timeout = 60 })
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("^log: queued work failed, [^\n]*interrupted[^\n]*\n$", result.stdout)
  end)

  it(
    "lets only checked Lua kernels and lent ones run, even those that were prepared before",
    function()
      check(
        ("not_permitted\n"):rep(6) .. "5\n6\n",
        [[
      local own = ctx:load_module(SET):kernel("set")
      local unchecked = gpu.kernel(function(o) o[0] = 1 end, { unchecked = true })
      local bound, graph = own:bind { threads = 1 }, ctx:capture(function() own:launch({ threads = 1 }, out, gate) end)
      unchecked:launch({ threads = 1 }, out)
      local function next_number(v) return v + 1 end
      host.restrict_kernels()
      print((fails(own.launch, own, { threads = 1 }, out, gate)))
      print((fails(bound, out, gate)))
      print((fails(require("cuda.legacy").launch, own, { grid = 1, block = 1 }, out, gate)))
      print((fails(graph.launch, graph)))
      print((fails(unchecked.launch, unchecked, { threads = 1 }, out)))
      print((fails(gpu.map, next_number, out, out, { unchecked = true })))
      lend_set("i32*, const i32*"):launch({ threads = 1 }, out, gate:fill(5))
      print(out:get(0))
      ctx:capture(function() gpu.map(next_number, out, out) end):launch()
      print((out + 1):sum() - 1)]]
      )
    end
  )

  it(
    "lends memory read-only, which no write reaches and every read does",
    function()
      check(
        "",
        [[
      local set = lend_set("i32*, const i32*")
      for _, memory in ipairs { ctx:alloc("i32", 1), ctx:alloc_host("i32", 1), ctx:alloc_managed("i32", 1) } do
        local loan = host.lend(memory:fill(4), true)
        for _, target in ipairs { loan, loan:view(0, 1), loan:cast("u32"):cast("i32"), host.lend(loan) } do
          assert(gpu.map(function(v) return v + 1 end, out, target):get(0) == 5)
          set:launch({ threads = 1 }, out, target)
          assert(out:get(0) == 4 and cuda.copy(gate, target):get(0) == 4 and target:get(0) == 4)
          for number, write in ipairs {
            function() target:set(0, 1) end,
            function() target:write { 1 } end,
            function() target:write({ 1 }, { stream = opener }) end,
            function() target:fill(1) end,
            function() cuda.copy(target, out) end,
            function() gpu.map(function(v) return v + 1 end, target, out) end,
            function() spin:launch({ threads = 1 }, target, out) end,
            function() set:launch({ threads = 1 }, target, out) end,
            function() ctx:capture(function() target:fill(1) end) end,
            function() target:to_dlpack { versioned = false } end,
            function() target:ipc_handle() end,
          } do
            local name = fails(write)
            assert(name == "not_permitted" or number == 11 and name ~= "nothing", number .. ": " .. name)
          end
          local tensor = target:to_dlpack()
          assert(select(2, fails(ctx.from_dlpack, ctx, tensor)).message:find("read%-only"))
          cuda.delete_dlpack(tensor)
        end
        assert(memory:get(0) == 4)
      end]]
      )
    end
  )

  it(
    "lends a kernel with a checked signature, an event and an array, and destroys none of them",
    function()
      check(
        "set\ttrue\tinvalid_value\tinvalid_value\nsuccess\t0\ninvalid_handle\n"
          .. "success\t0\ninvalid_handle\tnothing\tinvalid_value\t0\n"
          .. "u16x2\t5\t3\tarray\t8\t9\nnot_permitted\nsuccess\t1\n",
        [[
      local set = lend_set("i32*, const i32*")
      local wrong = fails(set.launch, set, { threads = 1 }, out:cast("f32"), out):find("must be a buffer of i32") ~= nil
      print(set.name, wrong, fails(lend_set, "i32*, what"), (fails(lend_set, nil)))
      print(host.revoke(set))
      print((fails(set.launch, set, { threads = 1 }, out, out)))

      local own = ctx:event():record()
      local event = host.lend_event(ctx, own)
      opener:wait(event):record(event):synchronize()
      assert(cuda.elapsed(event, own) == 0)
      print(host.revoke(event))
      print(fails(event.query, event), fails(own.synchronize, own), host.revoke(own))

      local _ <close> = ctx:push()
      local array, fixed = host.lend_array(ctx), host.lend_array(ctx, true)
      print(array.type, array.width, array.height, array.memory_type, array:fill { 8, 9 }:get(4, 2))
      print((fails(fixed.fill, fixed, 0)))
      ctx:texture(array)
      print(host.revoke(array))]]
      )
    end
  )

  it(
    "polls as a script does, and is told what a value is when it asks for another's handle",
    function()
      check(
        "true\t0\ntrue\ncontext expected, got buffer\n",
        [[
      print(host.pollfd() == cuda.pollfd(), host.poll())
      local ran = false
      opener:on_done(function() ran = true end)
      repeat until host.poll() == 1
      print(ran)
      print(select(2, fails(host.lend_context, out)).message)]]
      )
    end
  )
end)
