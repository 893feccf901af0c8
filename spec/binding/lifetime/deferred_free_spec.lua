-- Frees that are put off or queued: they stay bounded, and never come before the work that needs the memory.
local cuda = require "cuda"
local needs = require "spec.support.needs"
local watched = require "spec.binding.support.watched"

describe("a loop that allocates and only ever queries", function()
  for name, setup in pairs { ["on an idle device"] = "", ["beside a busy stream"] = "local _, _ = busy_stream()" } do
    it("keeps a bounded number of allocations " .. name, function()
      local peak = watched.output(setup .. [[
        local stream, peak = ctx:stream(), 0
        for i = 1, 8000 do
          ctx:alloc("u8", 16):fill(1, { stream = stream })
          stream:query()
          if i % 100 == 0 then collectgarbage() end
          peak = math.max(peak, spy.live())
        end
        print(peak)
      ]])
      assert.message(peak).is_true(tonumber(peak) < 1500)
    end)

    for kind, options in pairs { plain = "nil", pooled = "{ stream = stream }" } do
      it(("keeps its %s memory flat %s"):format(kind, name), function()
        needs.cpu_driver "a GPU's free memory moves with other processes"
        local mebibytes = watched.output(setup .. ([[
          local observer = cuda.context() -- it sees what the pool keeps, too
          local stream, free, peak = ctx:stream(), observer:memory_info(), 0
          for _ = 1, 500 do
            ctx:alloc("u8", 8 << 20, %s):view(0, 1):fill(1, { stream = stream })
            stream:query()
            peak = math.max(peak, free - observer:memory_info())
          end
          print(peak >> 20)
        ]]):format(options))
        assert.message(mebibytes).is_true(tonumber(mebibytes) <= 512)
      end)
    end
  end
end)

describe("the pool", function()
  it("keeps its memory across a wait, and gives it up before an allocation fails", function()
    needs.cpu_driver "its memory can be made small"
    local output = watched.output(
      [[
      local observer = cuda.context() -- to the pool's own context, what it keeps counts as free
      local stream, free = ctx:stream(), observer:memory_info()
      for _ = 1, 3 do
        ctx:alloc("u8", 96 << 20, { stream = stream }):close()
        ctx:synchronize()
        print((free - observer:memory_info()) >> 20)
        assert(ctx:memory_info() == free)
      end
      local plain <close> = ctx:alloc("u8", 96 << 20)
      print(plain.size >> 20)
      print(select(2, pcall(ctx.alloc, ctx, "u8", 96 << 20, { stream = stream })).name)
    ]],
      { LUACUDA_CPU_MEMORY = "128M" }
    )
    assert.equal("96\n96\n96\n96\nout_of_memory\n", output)
  end)

  it("gives its memory up to another context of the state", function()
    needs.cpu_driver "its memory can be made small"
    local source = [[
      ctx:alloc("u8", 96 << 20, { stream = ctx:stream() }):close()
      print(cuda.context():alloc("u8", 96 << 20).size >> 20)
    ]]
    assert.equal("96\n", watched.output(source, { LUACUDA_CPU_MEMORY = "128M" }))
  end)

  it("frees a buffer after every stream that used it, non-blocking ones too", function()
    local ctx <close> = cuda.context()
    local home, away = ctx:stream { non_blocking = true }, ctx:stream { non_blocking = true }
    local pooled = ctx:alloc("i32", 1, { stream = home }):fill(7, { stream = away })
    local out = cuda.copy(ctx:alloc("i32", 1), pooled, { stream = away })
    pooled:close()
    ctx:alloc("i32", 1, { stream = home }):fill(8, { stream = home })
    home:synchronize()
    assert.equal(7, out:get(0))
  end)

  it("frees an exported buffer after the consumer's work, which it knows nothing of", function()
    local ctx <close> = cuda.primary_context()
    local fetch = ctx
      :load_module([[.version 7.0 .target sm_52 .address_size 64
      .visible .entry fetch(.param .u64 to, .param .u64 from) {
        .reg .u64 a, b; .reg .u32 v;
        ld.param.u64 a, [to]; ld.param.u64 b, [from]; ld.u32 v, [b]; st.u32 [a], v; ret;
      }]])
      :kernel "fetch"
    local home, consumer = ctx:stream { non_blocking = true }, ctx:stream { non_blocking = true }
    local pooled, out = ctx:alloc("i32", 1, { stream = home }):fill(7, { stream = home }), ctx:alloc("i32", 1)
    local tensor = pooled:to_dlpack { stream = consumer }
    fetch:launch({ block = 1, stream = consumer }, out, pooled.address)
    pooled:close()
    cuda.delete_dlpack(tensor)
    collectgarbage()
    collectgarbage()
    ctx:alloc("i32", 1, { stream = home }):fill(8, { stream = home })
    home:synchronize()
    assert.equal(7, out:get(0))
  end)
end)

describe("a release whose wait failed", function()
  for method, free in pairs { alloc = "cuMemFree", alloc_host = "cuMemFreeHost", alloc_array = "cuArrayDestroy" } do
    it(("frees nothing from %s until a wait succeeds"):format(method), function()
      local output = watched.output(([[
        local busy, out = busy_stream()
        local source = ctx:%s("u8", 1):write "x"
        cuda.copy(out, source, { stream = busy })
        local function frees(name) return name == %q end
        spy.fail(1, cuda.Result.timeout, "cuStreamSynchronize")
        print(calls(function() pcall(source.close, source) end, frees), spy.failed(), source.closed)
        print(calls(function() busy:synchronize() end, frees), out:read())
      ]]):format(method, free))
      assert.equal(("\tcuStreamSynchronize\ttrue\n%s\tx\n"):format(free), output)
    end)
  end
end)
