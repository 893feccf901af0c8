-- What must not wait: work on other bytes, two readers, and the calls that promise not to block.
local needs = require "spec.support.needs"
local watched = require "spec.binding.support.watched"

describe("work in two streams", function()
  -- The waits that filling `second` makes, while a fill of `first` is queued in another stream.
  local function waits_between(whole, first, second)
    return watched.output(([[
      local whole, one, two = %s, ctx:stream(), ctx:stream()
      local first, second = %s, %s
      first:fill(1, { stream = one })
      io.write(waits(function() second:fill(2, { stream = two }) end))
    ]]):format(whole, first, second))
  end

  local LINE, IMAGE, VOLUME = 'ctx:alloc("u8", 64)', 'ctx:alloc_pitch("u8", 8, 8)', 'ctx:alloc_pitch("u8", 4, 4, 4)'
  local function rows(first) return ('ctx:wrap(whole.address + %d, "u8", 8, 4, { pitch = 16 })'):format(first) end

  for _, case in ipairs { -- a whole, a part, a part that only touches it, and one that overlaps it
    { "halves of a line", LINE, "whole:view(0, 32)", "whole:view(32, 32)", "whole:view(31, 32)" },
    { "a view and a cast", LINE, "whole:view(0, 8)", 'whole:cast("u32"):view(2, 1)', 'whole:cast("u32"):view(1, 1)' },
    { "rows", IMAGE, "whole:view(0, 0, 8, 4)", "whole:view(0, 4, 8, 4)", "whole:view(0, 3, 8, 4)" },
    { "columns", IMAGE, "whole:view(0, 0, 4, 8)", "whole:view(4, 0, 4, 8)", "whole:view(3, 0, 4, 8)" },
    { "tiles", IMAGE, "whole:view(4, 0, 4, 4)", "whole:view(0, 2, 4, 4)", "whole:view(1, 3, 4, 4)" },
    {
      "slabs of a volume",
      VOLUME,
      "whole:view(0, 0, 0, 4, 2, 4)",
      "whole:view(0, 2, 0, 4, 2, 4)",
      "whole:view(3, 1, 3, 1, 1, 1)",
    },
    {
      "tiles of an array",
      'ctx:alloc_array("u8", 8, 8)',
      "whole:view(0, 0, 4, 8)",
      "whole:view(4, 0, 4, 8)",
      "whole:view(3, 7, 1, 1)",
    },
    { "wraps of alternate rows", LINE, rows(0), rows(8), rows(7) },
  } do
    it(("waits only where %s overlap"):format(case[1]), function()
      assert.equal("", waits_between(case[2], case[3], case[4]))
      assert.equal("cuStreamWaitEvent", waits_between(case[2], case[3], case[5]))
    end)
  end

  it(
    "does not wait while each of 16 streams keeps to its own tile",
    function()
      assert.equal(
        "",
        watched.output [[
      local image, streams = ctx:alloc_pitch("u8", 16, 16), {}
      for i = 0, 15 do streams[i] = ctx:stream() end
      io.write(waits(function()
        for round = 1, 3 do
          for i = 0, 15 do image:view(i % 4 * 4, i // 4 * 4, 4, 4):fill(round, { stream = streams[i] }) end
        end
      end))
    ]]
      )
    end
  )

  -- `read(out, shared, stream)` runs in two streams, and then a third writes what they read.
  local function check_readers(setup)
    local output = watched.output(setup .. [[
      local shared, a, b = ctx:alloc("f32", 4):fill(1), ctx:alloc("f32", 4), ctx:alloc("f32", 4)
      local one, two, three = ctx:stream(), ctx:stream(), ctx:stream()
      read(a, shared, one)
      ctx:synchronize()
      print(waits(function() read(a, shared, one) read(b, shared, two) end))
      print(waits(function() shared:fill(2, { stream = three }) end))
    ]])
    assert.equal("\ncuStreamWaitEvent cuStreamWaitEvent\n", output)
  end

  for name, body in pairs {
    copies = "cuda.copy(out, shared, { stream = stream })",
    maps = "gpu.map(math.abs, out, shared, { stream = stream })",
    ["Lua kernels"] = "first:launch({ block = 1, stream = stream }, out, shared)",
    ["const pointers"] = "declared:launch({ block = 1, stream = stream }, out, shared)",
  } do
    it(
      ("does not wait between two readers that are %s"):format(name),
      function()
        check_readers(([[
        local first = gpu.kernel(function(out, from) out[0] = from[0] end)
        local declared = ctx:load_module(PTX):kernel("k", "f32*, const f32*")
        local function read(out, shared, stream) %s end
      ]]):format(body))
      end
    )
  end

  for parameter, argument in pairs {
    ["const float *"] = "shared",
    ["luacuda::pitched<const float>"] = "shared",
    cudaTextureObject_t = "ctx:texture(shared)",
  } do
    it(("does not wait between two CUDA C kernels that take a %s"):format(parameter), function()
      needs.nvrtc()
      check_readers(([[
        local kernel = ctx:compile("#include <luacuda/pitched.cuh>\n__global__ void k(float *, %s) {}"):kernel "k"
        local function read(out, shared, stream) kernel:launch({ block = 1, stream = stream }, out, %s) end
      ]]):format(parameter, argument))
    end)
  end

  it(
    "waits between two kernels whose pointer is not const, unless a stream is non-blocking",
    function()
      assert.equal(
        "cuStreamWaitEvent\n\n\n",
        watched.output [[
      local kernel = ctx:load_module(PTX):kernel("k", "f32*, f32*")
      for _, raw in ipairs { { false, false }, { true, false }, { false, true } } do
        local shared = ctx:alloc("f32", 1)
        local one, two = ctx:stream { non_blocking = raw[1] }, ctx:stream { non_blocking = raw[2] }
        kernel:launch({ block = 1, stream = one }, 0, shared)
        print(waits(function() kernel:launch({ block = 1, stream = two }, 0, shared) end))
      end
    ]]
      )
    end
  )
end)

describe("a launch in the stream that last used its buffers", function()
  it(
    "makes no driver call but the launch",
    function()
      assert.equal(
        ("cuLaunchKernel\n"):rep(5),
        watched.output [[
      local stream, a, b = ctx:stream(), ctx:alloc("f32", 4), ctx:alloc("f32", 4)
      local kernel = ctx:load_module(PTX):kernel("k", "f32*, const f32*")
      local first = gpu.kernel(function(out, from) out[0] = from[0] end)
      local named, current = { block = 1, stream = stream }, { block = 1 }
      local bound = kernel:bind(named)
      b:fill(1, { stream = ctx:stream() })
      first:launch(named, a, b)
      kernel:launch(named, b, a)
      print(calls(function() kernel:launch(named, a, b) end))
      print(calls(function() bound(b, a) end))
      print(calls(function() bound(b:view(1, 2), a:view(2, 2)) end))
      print(calls(function() first:launch(named, b, a) end))
      local _ <close> = stream:use()
      print(calls(function() kernel:launch(current, a, b) end))
    ]]
      )
    end
  )
end)

describe("a read from Lua", function()
  it(
    "waits for no reader, and for no writer of other bytes",
    function()
      assert.equal(
        "",
        watched.output [[
      local busy, out = busy_stream()
      local data = ctx:alloc_host("u8", 2):write "ab"
      cuda.copy(out, data:view(0, 1), { stream = busy })
      data:view(1, 1):fill(0, { stream = busy })
      io.write(waits(function() assert(data:get(0) == 97) end))
    ]]
      )
    end
  )
end)

describe("while a stream is busy, no call that can block is made by", function()
  local GARBAGE = [[
    local busy, _ = busy_stream()
    local stream = ctx:stream { non_blocking = true }
    collectgarbage "stop"
    for _, method in ipairs { "alloc", "alloc_host", "alloc_managed", "alloc_array" } do
      ctx[method](ctx, "u8", 4)
      ctx[method](ctx, "u8", 4):fill(1)
      ctx[method](ctx, "u8", 4):fill(1, { stream = stream })
    end
    ctx:alloc("u8", 4, { stream = stream }):fill(1, { stream = busy })
    ctx:load_module(PTX):kernel("k"):launch({ block = 1, stream = stream }, 0, 0)
    ctx:stream():record()
    cuda.context():alloc("u8", 4):fill(1)
    local live = spy.live()
  ]]
  -- The frees were only put off: the first wait makes them.
  local AFTERWARDS = [[
    local later = blocking(function() ctx:synchronize() end)
    for name in ("cuMemFree cuMemFreeHost cuArrayDestroy cuModuleUnload cuCtxDestroy"):gmatch "%S+" do
      assert(later:find(name .. "%f[%W]"), name .. " is not among " .. later)
    end
  ]]

  for name, body in pairs {
    finalizers = "",
    ["stream:query"] = "repeat until stream:query() assert(not busy:query())",
    ["event:query"] = "local event = stream:record() repeat until event:query()",
    await = "local task = coroutine.wrap(function() stream:await() return true end) repeat until task()",
    poll = "stream:on_done(function() end) repeat until cuda.poll() == 1",
  } do
    it(name, function()
      local watch = ("io.write(blocking(function() collectgarbage() collectgarbage() %s end))"):format(body)
      assert.equal("", watched.output(GARBAGE .. watch .. AFTERWARDS))
    end)
  end

  for name, body in pairs {
    ["an overlapping copy"] = "cuda.copy(line:view(1, 8), line:view(0, 8), on)",
    ["an overlapping copy within an array"] = "cuda.copy(array:view(1, 1, 4, 4), array:view(0, 0, 4, 4), on)",
    ["an overlapping memcpy2d"] = [[
      cuda.memcpy2d { dst = image, src = image, dst_y = 1, width_in_bytes = 8, height = 4, stream = on.stream }]],
    ["a fill of an array"] = "array:fill(3, on)",
    ["a fill with a wide element"] = 'line:cast("u64x2"):fill({ 1, 2 }, on)',
    ["a map whose source overlaps its output"] = "gpu.map(math.abs, line:view(1, 8), line:view(0, 8), on)",
    ["a copy between contexts"] = "cuda.copy(line, far, on)",
    ["a pooled allocation and its close"] = 'ctx:alloc("u8", 1 << 20, on):fill(1, on):close()',
    ["the close of pooled memory that other streams use"] = 'ctx:alloc("u8", 4, on):fill(1, { stream = busy }):close()',
  } do
    it(
      name,
      function()
        assert.equal(
          "",
          watched.output(([[
        local busy, _ = busy_stream()
        local stream, far = ctx:stream(), cuda.context():alloc("u8", 16)
        local line, image, array = ctx:alloc("u8", 16), ctx:alloc_pitch("u8", 8, 8), ctx:alloc_array("u8", 8, 8)
        gpu.map(math.abs, line:view(1, 8), line:view(0, 8)) -- its first launch loads a module
        local function work(on) %s end
        io.write(blocking(function()
          work { stream = stream }
          local _ <close> = stream:use()
          work {}
          collectgarbage()
        end))
      ]]):format(body))
        )
      end
    )
  end

  it(
    "pooled allocations that drive the collector",
    function()
      assert.equal(
        "",
        watched.output [[
      local _, _ = busy_stream()
      local stream = ctx:stream()
      io.write(blocking(function()
        for _ = 1, 40 do ctx:alloc("u8", 16 << 20, { stream = stream }):view(0, 1):fill(1, { stream = stream }) end
      end))
    ]]
      )
    end
  )
end)
