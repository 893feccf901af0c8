-- The jobs of growth.lua. Each is { label, size, run }, and `run(ctx, n)` does the job at size n.
local cuda = require "cuda"
local gpu = require "cuda.gpu"

local jobs = {}
local function job(label, size, run) jobs[#jobs + 1] = { label = label, size = size, run = run } end

local function many(n, make)
  local made = {}
  for i = 1, n do
    made[i] = make(i)
  end
  return made
end

local function close_oldest_first(objects)
  for _, object in ipairs(objects) do
    object:close()
  end
end

local add = gpu.kernel(function(total, amount) total[0] = total[0] + amount[0] end)
local set_one = gpu.kernel(function(out) out[0] = 1 end)

-- Buffers and queued work

-- Closes every second one first, so that neither end of any list is favoured.
job("live buffers: fill each, read half, close all", 100000, function(ctx, n)
  local live = many(n, function(i) return ctx:alloc("u8", 256):fill(i % 256) end)
  for i = 1, n, 2 do
    assert(live[i]:get(0) == i % 256)
    live[i]:close()
  end
  ctx:close()
end)

job("launches with no synchronize", 1000000, function(ctx, n)
  local launch = add:bind { threads = 1, stream = ctx:stream() }
  local total, one = ctx:alloc("i32", 1):fill(0), ctx:alloc("i32", 1):fill(1)
  for _ = 1, n do
    launch(total, one)
  end
  assert(total:get(0) == n, "some of the queued work was lost")
end)

-- Each step leaves a string and a buffer that only the queued work refers to.
job("a new buffer, a write and a launch, never waiting", 100000, function(ctx, n)
  local options, one = { stream = ctx:stream() }, string.pack("i4", 1)
  local launch, total = add:bind { threads = 1, stream = options.stream }, ctx:alloc("i32", 1):fill(0)
  for _ = 1, n do
    launch(total, ctx:alloc("i32", 1):write(one, options))
  end
  assert(total:get(0) == n, "some of the queued work was lost")
end)

job("live pooled buffers, closed oldest first", 50000, function(ctx, n)
  local options = { stream = ctx:stream() }
  close_oldest_first(many(n, function() return ctx:alloc("u8", 256, options):fill(1, options) end))
  ctx:synchronize()
end)

job("buffers dropped while in use, then polls", 20000, function(ctx, n)
  local options, other = { stream = ctx:stream { non_blocking = true } }, ctx:stream()
  local kept = ctx:alloc("u8", 1)
  many(n, function() return ctx:alloc("u8", 256):fill(1, options) end)
  kept:fill(1, { stream = other })
  collectgarbage()
  for _ = 1, n do
    cuda.poll()
  end
end)

job("dropped buffers beside a growing Lua heap", 800, function(ctx, n)
  local heap = {}
  for i = 1, n do
    for _ = 1, 500 do
      heap[#heap + 1] = { i }
    end
    ctx:alloc("u8", 32 << 20)
  end
  assert(#heap == 500 * n)
end)

job("wraps with an owner, each used in a stream", 50000, function(ctx, n)
  local whole, options = ctx:alloc("u8", n), { stream = ctx:stream() }
  local function wrap(i) return ctx:wrap(whole.address + i - 1, "u8", 1, { owner = {} }):fill(1, options) end
  close_oldest_first(many(n, wrap))
end)

job("DLPack tensors, exported and imported", 20000, function(ctx, n)
  close_oldest_first(many(n, function() return ctx:from_dlpack(ctx:alloc("u8", 16):fill(1):to_dlpack()) end))
end)

-- Views

job("views of views, each asked for a buffer like it", 50000, function(ctx, n)
  local view = ctx:alloc("u8", 4)
  for _ = 1, n do
    view = view:view(0, 4)
    view:like():close()
  end
end)

job("ever shorter views, each used in a stream", 50000, function(ctx, n)
  local view, launch = ctx:alloc("u8", n + 1), set_one:bind { threads = 1, stream = ctx:stream() }
  for _ = 1, n do
    view = view:view(1, view.width - 1)
    launch(view)
  end
  assert(view:get(0) == 1)
end)

job("columns of one image, each used in a stream", 50000, function(ctx, n)
  local image, options = ctx:alloc_pitch("u8", n, 4), { stream = ctx:stream() }
  local columns = many(n, function(x) return image:view(x - 1, 0, 1, 4):fill(x % 256, options) end)
  for x, column in ipairs(columns) do
    assert(column:get(0, 3) == x % 256)
  end
end)

job("rows of one volume, across its slices", 50000, function(ctx, n)
  local volume, options = ctx:alloc("u8", 4, n, 2), { stream = ctx:stream() }
  many(n, function(y) return volume:view(0, y - 1, 0, 4, 1, 2):fill(1, options) end)
  ctx:synchronize()
end)

job("waits for a buffer that has many views", 50000, function(ctx, n)
  local whole = ctx:alloc("u8", n)
  local parts = many(n, function(i) return whole:view(i - 1, 1):fill(1) end)
  for _ in ipairs(parts) do
    whole:synchronize()
  end
end)

-- Streams, events and graphs

job("reads of a buffer that many streams have used", 20000, function(ctx, n)
  local whole, streams = ctx:alloc("u8", n), many(n, function() return ctx:stream { non_blocking = true } end)
  for _, part in ipairs(many(n, function(i) return whole:view(i - 1, 1):fill(1, { stream = streams[i] }) end)) do
    assert(part:get(0) == 1)
  end
end)

for _, non_blocking in ipairs { false, true } do
  job(("%sblocking streams that all write one buffer"):format(non_blocking and "non-" or ""), 20000, function(ctx, n)
    local data, streams = ctx:alloc("u8", 4), many(n, function() return ctx:stream { non_blocking = non_blocking } end)
    for _, stream in ipairs(streams) do
      data:fill(1, { stream = stream })
    end
    close_oldest_first(streams)
  end)
end

job("streams that read what many views have written", 20000, function(ctx, n)
  local data, out = ctx:alloc("u8", 4), ctx:alloc("u8", 4 * n)
  local views = many(n, function() return data:view(0, 4):fill(1) end)
  many(n, function(i)
    local stream = ctx:stream()
    cuda.copy(out:view(4 * i - 4, 4), views[i]:view(0, 4), { stream = stream })
    return stream
  end)
  ctx:synchronize()
end)

job("live events, each recorded and waited for", 100000, function(ctx, n)
  local first, second = ctx:stream(), ctx:stream()
  local events = many(n, function() return first:record() end)
  for _, event in ipairs(events) do
    second:wait(event)
    event:synchronize()
  end
  close_oldest_first(events)
end)

job("callbacks", 50000, function(ctx, n)
  local stream, count = ctx:stream(), 0
  for _ = 1, n do
    stream:on_done(function() count = count + 1 end)
  end
  stream:synchronize()
  assert(count == n)
end)

job("coroutines, each with a stream in use", 20000, function(ctx, n)
  local stream, data = ctx:stream(), ctx:alloc("u8", 4)
  local tasks = many(n, function()
    return coroutine.wrap(function()
      local _ <close> = stream:use()
      coroutine.yield()
      data:fill(1)
    end)
  end)
  for i = 0, 2 * n - 1 do
    tasks[i % n + 1]()
  end
end)

job("live graphs", 100000, function(ctx, n)
  local stream, data = ctx:stream(), ctx:alloc("u8", 4)
  local function fill() data:fill(1, { stream = stream }) end
  many(n, function() return stream:capture(fill):launch(stream) end)
end)

job("one graph with many temporaries", 50000, function(ctx, n)
  local graph = ctx:capture(function()
    for _ = 1, n do
      ctx:alloc("u8", 4):fill(1):close()
    end
  end)
  graph:launch():launch():close()
end)

-- Modules, textures and contexts

job("live modules, each launched", 10000, function(ctx, n)
  local ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry k() { ret; }"
  close_oldest_first(many(n, function()
    local module = ctx:load_module(ptx)
    module:kernel("k"):launch { block = 1 }
    return module
  end))
end)

job("live textures of one buffer", 50000, function(ctx, n)
  local image = ctx:alloc_pitch("u8", 64, 4):fill(1)
  close_oldest_first(many(n, function() return ctx:texture(image) end))
end)

job("one Lua kernel in many contexts, closed but referenced", 20000, function(_, n)
  many(n, function()
    local each <close> = cuda.context()
    set_one:launch({ block = 1 }, each:alloc("u8", 4))
    return each
  end)
end)

job("live contexts with queued work, each read and closed", 3000, function(_, n)
  local buffers = many(n, function()
    local each = cuda.context()
    local options = { block = 1, stream = each:stream() }
    local out = each:alloc("u8", 4, { stream = options.stream })
    set_one:launch(options, out)
    return out
  end)
  for _, out in ipairs(buffers) do
    out.context:synchronize()
    assert(out:get(0) == 1)
    out.context:close()
  end
end)

return jobs
