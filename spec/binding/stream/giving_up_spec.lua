-- Timeouts, interrupts, Ctrl-C and waiters. Each case has an endless kernel, so it runs in a child process.
local ENDLESS = require "spec.support.endless"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local function run(source, interruptible)
  local result = process.lua(ENDLESS:gsub("INTERRUPTIBLE", tostring(interruptible)) .. source, { timeout = 60 })
  assert.equal("", result.stderr)
  return process.succeeded(result)
end

describe("a timeout", function()
  it("ends the wait of a context, a stream or an event, and leaves the work running #mistake", function()
    local script = [[
      local stream = ctx:stream()
      spin:launch({ threads = 1, stream = stream }, gate, out)
      for _, waited in ipairs { stream, stream:record(), ctx } do
        local first = fails(waited.synchronize, waited, { timeout = 0.02 })
        print(first, (fails(waited.synchronize, waited, { timeout = 0 })))
      end
      print(stream:query())
      open()
      ctx:synchronize { timeout = math.huge }
      print(out:get(0))]]
    assert.equal(("timeout\ttimeout\n"):rep(3) .. "false\n7\n", run(script))
  end)

  it("must be a number that is not negative, and does not outlast its call", function()
    local ctx <close> = cuda.context()
    for _, bad in ipairs { -1, 0 / 0, "1", true } do
      raises.argument("timeout must be a number of seconds", ctx.synchronize, ctx, { timeout = bad })
    end
    ctx:synchronize { timeout = 0 }
    assert.equal(3, ctx:alloc("u8", 1):fill(3):get(0))
  end)
end)

describe("an interrupt", function()
  it("stops running and queued kernels, is raised once, and spares later ones", function()
    local script = [[
      local mark = gpu.kernel(function(out) out[0] = 1 end)
      spin:launch({ threads = 64 }, gate, out)
      assert(fails(ctx.synchronize, ctx, { timeout = 0.02 }) == "timeout")
      mark:launch({ threads = 1 }, out)
      ctx:interrupt()
      local later = ctx:alloc("i32", 1):fill(0)
      mark:launch({ threads = 1 }, later)
      local _, err = fails(ctx.synchronize, ctx)
      local names_kernel = err.message:match("^interrupted: .*script.lua:3") ~= nil
      print(names_kernel, err.fatal, fails(ctx.synchronize, ctx), out:get(0))
      print(later:get(0))]]
    assert.equal("true\tfalse\tnothing\t0\n1\n", run(script, true))
  end)

  it("stops every kind of loop, and a graph, which then runs again #mistake", function()
    local script = [[
      for _, body in ipairs {
        function() while true do end end,
        function() repeat until false end,
        function(out) ::again:: out[0] = 0 goto again end,
        function(out) for i = 1, math.maxinteger do for j = 1, 3 do out[0] = i + j end end end,
      } do
        gpu.kernel(function(out) body(out) end):launch({ threads = 2 }, out)
        assert(fails(ctx.synchronize, ctx, { timeout = 0.01 }) == "timeout")
        ctx:interrupt()
        assert(select(2, fails(ctx.synchronize, ctx)).message:find("^interrupted"))
      end
      local graph = ctx:capture(function() spin:launch({ threads = 1 }, gate, out) end)
      graph:launch()
      ctx:interrupt()
      print((fails(ctx.synchronize, ctx)))
      open()
      graph:launch()
      print(out:get(0))]]
    assert.equal("invalid_value\n7\n", run(script, true))
  end)

  it("costs other kernels nothing, and gives code that NVIDIA's assembler takes", function()
    local plain <close> = cuda.context()
    local watched <close> = cuda.context { interruptible = true }
    local function ptx(ctx, options)
      return gpu
        .kernel(function(n, out)
          for i = 1, n do
            out[0] = i
          end
        end, options)
        :ptx(1, ctx:alloc("i32", 1))
    end
    raises.cuda("not_supported", plain.interrupt, plain)
    assert.is_nil(ptx(plain):find("stop_at"))
    assert.equal(ptx(plain, { unchecked = true }), ptx(watched, { unchecked = true }))
    assert.truthy(ptx(watched):find("stop_at"))
    process.output { needs.ptxas(), "-arch=sm_90", scratch.file("k.ptx", ptx(watched)), "-o", scratch.path("k.cubin") }
  end)
end)

describe("Ctrl-C in the standard interpreter", function()
  for name, wait in pairs { synchronize = "ctx:synchronize()", ["an unrelated read"] = "other:get(0)" } do
    it("ends " .. name .. " with the usual error, and the process with it", function()
      local script = ENDLESS:gsub("INTERRUPTIBLE", tostring(name == "synchronize"))
        .. [[
        local _ <close>, other = ctx, ctx:alloc("u8", 1)
        spin:launch({ threads = 1 }, gate, out)
        local _ = io.popen("sleep 0.2; kill -INT $PPID")
        ]]
        .. wait
      local result = process.lua(script, {
        timeout = 60,
        env = name ~= "synchronize" and { ASAN_OPTIONS = "detect_leaks=0" } or nil, -- the kernel keeps its memory
      })
      assert.equal(1, result.status)
      assert.matches("script.lua:%d+: interrupted!", result.stderr)
      assert.equal(name ~= "synchronize", result.stderr:find("still running") ~= nil)
    end)
  end
end)

describe("a waiter", function()
  it("is called with the descriptor in place of a yield, until it is removed #mistake", function()
    local script = [[
      local stream = ctx:stream()
      local function task(awaited) return coroutine.wrap(function() awaited:await() return "done" end) end
      spin:launch({ threads = 1, stream = stream }, gate, out)
      cuda.set_waiter(function(fd) coroutine.yield(fd == cuda.pollfd()) end)
      local tasks = { task(stream), task(stream:record()) }
      print(tasks[1](), tasks[2](), tasks[1]())
      cuda.set_waiter(nil)
      print(select("#", tasks[1]()))
      cuda.set_waiter(open)
      print(tasks[1](), tasks[2](), out:get(0))]]
    assert.equal("true\ttrue\ttrue\n0\ndone\tdone\t7\n", run(script))
    raises.argument("function or nil expected", cuda.set_waiter, 1)
  end)
end)
