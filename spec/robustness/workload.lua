-- Short, self-checking programs that between them touch every kind of object and every driver function.
-- Each part takes an open context, and leaves some of what it made open on purpose.
local cuda = require "cuda"

local PTX = [[
.version 7.0
.target sm_50
.address_size 64
.global .texref samples;
.visible .global .u32 counter = 5;
.visible .entry add(.param .u64 out, .param .u32 whole, .param .f32 real) {
  .reg .b64 to; .reg .b32 sum, part; .reg .f32 value;
  ld.param.u64 to, [out]; ld.param.u32 sum, [whole]; ld.param.f32 value, [real];
  cvt.rzi.u32.f32 part, value; add.u32 sum, sum, part;
  mov.u32 part, %dynamic_smem_size; add.u32 sum, sum, part;
  red.add.u32 [to], sum;
  ret;
}
.visible .entry by_reference(.param .u64 out) {
  .reg .b64 to; .reg .b32 x, y, z, w;
  ld.param.u64 to, [out];
  tex.1d.v4.f32.s32 {x, y, z, w}, [samples, {1}];
  st.b32 [to], x;
  ret;
}
.visible .entry by_object(.param .u64 surface, .param .u64 texture) {
  .reg .b64 s, t; .reg .b32 x, y, z, w;
  ld.param.u64 s, [surface]; ld.param.u64 t, [texture];
  tex.1d.v4.f32.s32 {x, y, z, w}, [t, {1}];
  sust.b.1d.b32.trap [s, {0}], x;
  ret;
}
]]

local ONE = { grid = 1, block = 1 }

local function expect(actual, wanted)
  if actual ~= wanted then error(("wrong result: %s, not %s"):format(actual, wanted), 2) end
end

local function blank(buffer) return buffer:write(("."):rep(buffer.size)) end

-- Passes some text through each buffer in turn.
local function relay(text, options, ...)
  local previous
  for _, buffer in ipairs { ... } do
    blank(buffer)
    previous = previous and cuda.copy(buffer, previous, options) or buffer:write(text, options)
  end
  expect(previous:read(), text)
end

-- A failed import leaves the tensor with its caller.
local function through_dlpack(buffer)
  local ctx = buffer.context
  local tensor = buffer:to_dlpack()
  local ok, result = pcall(ctx.from_dlpack, ctx, tensor)
  if ok then return result end
  cuda.delete_dlpack(tensor)
  error(result, 0)
end

-- A number in pinned memory, and a function that adds to it by its raw address, so that a read does not wait for that.
local function untracked_total(ctx)
  local total, add = ctx:alloc_host("u32", 1):write { 0 }, ctx:load_module(PTX):kernel("add", "u32*, u32, f32")
  return total, function(stream, amount) add:launch({ block = 1, stream = stream }, total.address, amount, 0) end
end

local parts, order = {}, {}

local function part(name, run)
  parts[name], order[#order + 1] = run, name
end

part("devices", function(ctx)
  local device = ctx.device
  expect(cuda.devices()[1], device)
  expect(cuda.device(device.pci_bus_id), device)
  expect(device:compute_capability(), device:attribute "compute_capability_major")
  expect(device:properties().simd_width, 32)
  expect(#device.name > 0 and device.total_memory > 0 and cuda.load().version >= 11000, true)
  local name, text = cuda.describe_result(100)
  expect(name, "CUDA_ERROR_NO_DEVICE")
  expect(type(text), "string")
  local last = cuda.devices()[#cuda.devices()]
  expect(cuda.device(last.pci_bus_id), last)
  expect(last.ordinal, #cuda.devices() - 1)
  expect(cuda.context({ device = last }).device, last)
  expect(cuda.primary_context(last).device, last)
end)

part("contexts", function(ctx)
  local made = cuda.context()
  made:set_limit("stack_size", 4096)
  expect(made:limit "stack_size", 4096)
  expect(made:memory_info() > 0, true)
  local total, add = untracked_total(made)
  add(made:stream { non_blocking = true }, 65)
  made:synchronize()
  expect(total:get(0) .. made:wrap(total.address, "u8", 1).memory_type, "65host")
  do
    local _ <close> = ctx:push()
    made:push()
    expect(cuda.current_context(), made)
    made:pop()
  end
  cuda.range "left open"
end)

part("copies", function(ctx)
  for _, options in ipairs { {}, { stream = ctx:stream { non_blocking = true, priority = -1 } } } do
    local function line(method, ...) return ctx[method](ctx, "u8", 4, ...) end
    relay("abcd", options, line "alloc", line "alloc", line "alloc_managed", line "alloc", line "alloc_host")
    relay("abcd", options, line "alloc", line("alloc_host", { mapped = false }))
    relay("abcdefgh", options, line("alloc_pitch", 2), line("alloc_pitch", 2), line("alloc_managed", 2))
    relay("abcdefghijklmnop", options, line("alloc_pitch", 2, 2), line("alloc_host", 2, 2))
  end
end)

part("shapes", function(ctx)
  local volume = ctx:upload("u8", { { { 97, 98 } }, { { 99, 100 } } })
  expect(volume:clone({ stream = ctx:stream() }):synchronize():reshape(2, 2):slice(1):read(), "cd")
  expect(volume:like("u16"):fill(65).size + ctx:alloc("u8", 0):fill(1):clone().size, 8)
end)

part("arrays", function(ctx)
  for _, options in ipairs { {}, { stream = ctx:stream() } } do
    local function array(...) return ctx:alloc_array("u8", 2, ...) end
    relay("ab", options, array(), array(), ctx:alloc("u8", 2), array(), ctx:alloc_host("u8", 2))
    relay("abcdefgh", options, array(2, 2), ctx:alloc_pitch("u8", 2, 2, 2))
    expect(array(2):fill(65, options):read(), "AAAA")
    expect(array(3):array_descriptor().height + array(3, 4):array_descriptor().depth, 7)
  end
end)

part("peers", function(ctx)
  local other <close> = cuda.context { device = #cuda.devices() - 1 }
  for _, options in ipairs { {}, { stream = ctx:stream() } } do
    relay("abcd", options, ctx:alloc("u8", 4), other:alloc("u8", 4))
    relay("abcd", options, ctx:alloc_pitch("u8", 2, 2), other:alloc_pitch("u8", 2, 2))
  end
  if ctx.device:can_access_peer(other.device) then
    local far = other:alloc("u32", 1):write { 0 }
    ctx:enable_peer_access(other)
    ctx:load_module(PTX):kernel("add"):launch(ONE, far, 7, 0)
    expect(far:get(0), 7)
    ctx:disable_peer_access(other)
  end
end)

part("fills", function(ctx)
  local words, pooled = ctx:alloc_pitch("u32", 2, 2), ctx:stream()
  for _, options in ipairs { {}, { stream = pooled } } do
    for _, text in ipairs { "aaaa", "abab", "abcd" } do
      expect(blank(words):fill(string.unpack("<I4", text), options):read(), text:rep(4))
      expect(blank(words:view(0, 0, 2, 1)):fill(string.unpack("<I4", text), options):read(), text:rep(2))
    end
  end
  local pixels = ctx:alloc("u8x3", 3, cuda.load().version >= 11020 and { stream = pooled } or nil):fill { 1, 2, 3 }
  cuda.copy(pixels:set(0, { 7, 8, 9 }):view(1, 2), pixels:view(0, 2))
  cuda.memcpy2d { dst = pixels, src = "\0", width_in_bytes = 1, height = 1 }
  expect(table.concat(pixels:totable()), "089789123")
  expect(ctx:wrap(words.address, "u8", 1, { owner = {} }):fill(1):get(0), 1)
end)

part("streams", function(ctx)
  local first, second = ctx:stream { non_blocking = true }, ctx:stream { non_blocking = true, priority = -100 }
  expect(second.non_blocking and second.priority < 0 and second.priority, select(2, ctx:priority_range()))
  local a, b, heard = blank(ctx:alloc("u8", 1)), blank(ctx:alloc_host("u8", 1)), nil
  local total, add = untracked_total(ctx)
  local from = first:record()
  a:fill(65, { stream = first })
  add(first, 10)
  cuda.copy(b, a, { stream = second:wait(first) })
  local to = second:record()
  to:synchronize()
  expect(total:get(0) .. b:read(), "10A")
  expect(cuda.elapsed(from, to) > 0, true)
  for count, watched in ipairs { function() return first end, function() return first:record() end } do
    add(first, 1)
    local task = coroutine.wrap(function(it) return it:await() or "done" end)
    local it = watched()
    repeat
    until task(it)
    expect(total:get(0), 10 + count)
  end
  first:on_done(function(err) heard = err or "done" end):synchronize()
  expect(heard, "done")
  cuda.pollfd()
  second:on_done(function() end)
end)

part("waits", function(ctx)
  local stream, total, add = ctx:stream { non_blocking = true }, untracked_total(ctx)
  for count, it in ipairs { stream, false, ctx } do
    add(stream, 1)
    it = it or stream:record()
    it:synchronize { timeout = 60 }
    expect(total:get(0), count)
  end
  cuda.set_waiter(function() stream:synchronize() end)
  add(stream, 1)
  coroutine.wrap(stream.await)(stream)
  cuda.set_waiter(nil)
  expect(total:get(0), 4)
  expect(ctx:time(function() total:fill(9) end, { repeats = 1 }) >= 0 and total:get(0), 9)
end)

part("graphs", function(ctx)
  local stream, side, line = ctx:stream(), ctx:stream(), ctx:alloc("u8", 3):write "abc"
  local graph = stream:capture(function()
    cuda.copy(line:view(1, 2), line:view(0, 2), { stream = stream })
    line:view(0, 1):write("z", { stream = side:wait(stream) })
    stream:wait(side)
  end)
  expect(graph:launch(stream):launch() and line:read(), "zza")
  graph:launch(stream)
  ctx:capture(function() cuda.copy(line:set(0, 49):view(1, 2), line:view(0, 2)) end):launch()
  expect(line:read(), "11z")
  expect(ctx:capture(function() line:fill(50) end):update(function() line:fill(51) end):launch() and line:read(), "333")
end)

part("ordering", function(ctx)
  local first, second, line = ctx:stream(), ctx:stream(), blank(ctx:alloc("u8", 2))
  local _ <close> = first:use()
  local near, far = ctx:alloc("u8", 2):write "ab", blank(ctx:alloc_host("u8", 2))
  cuda.copy(far, near, { stream = second })
  cuda.copy(line, near)
  near:close()
  expect(far:read() .. line:read(), "abab")
end)

part("kernels", function(ctx)
  local out, mod = ctx:alloc_host("u32", 1):write { 0 }, ctx:load_module(PTX)
  local add = mod:kernel("add", "u32*, u32, f32")
  add:launch({ threads = 2 }, out, 10, 1.5)
  add:bind { grid = 2, block = 1, stream = ctx:stream() }(out, 100, 0)
  ctx:link({ PTX }):kernel("add"):launch(ONE, out, 1000, 0)
  add:launch({ grid = 2, block = 1, cooperative = true }, out, 5000, 0)
  expect(out:get(0), 11222)
  expect(mod:global("counter", "u32"):get(0), 5)
  expect(add:attribute "max_threads_per_block" >= add:occupancy() and add:occupancy() >= 32, true)
end)

part("textures", function(ctx)
  local image = ctx:alloc_array("f32", 1, { surface = true }):write { 0 }
  local texture = ctx:texture(ctx:alloc("f32", 2):write { 1, 2 })
  ctx:load_module(PTX):kernel("by_object"):launch(ONE, ctx:surface(image), texture)
  expect(image:get(0), 2)
end)

part("legacy", function(ctx)
  local legacy, mod = require "cuda.legacy", ctx:load_module(PTX)
  local out, add = ctx:alloc("u32", 1):write { 0 }, mod:kernel "add"
  legacy.launch(add, { grid = 1, block = 2, shared = 4 }, out, 1, 2)
  legacy.launch(add, { grid = 2, block = 1 }, out, 50, 0)
  legacy.launch(add, { grid = 2, block = 1, stream = ctx:stream() }, out, 500, 0)
  expect(out:get(0), 1114)

  local samples, reference = ctx:alloc("f16", 2):write { 1, 2 }, legacy.texref(mod, "samples")
  reference:bind(samples)
  legacy.launch(mod:kernel "by_reference", ONE, out)
  expect(out:cast("f32"):get(0), 2)
  expect(reference:address(), samples.address)

  local loose, array = legacy.texref(ctx), ctx:alloc_array("i16x2", 2, 2)
  local plane = ctx:alloc_pitch("u8", 2, 2)
  loose:bind(plane)
  expect(loose:address(), plane.address)
  loose:bind(array, { filter = "linear", address = "mirror", normalized = true })
  local state = loose:state()
  expect(
    ("%s %s %s %s"):format(state.type, state.filter, state.address[2], state.normalized),
    "i16x2 linear mirror true"
  )
  expect(loose:array(), array)
  legacy.detach(legacy.attach(ctx))
  expect(out:fill(1):get(0), 1)
end)

part("lua_kernels", function(ctx)
  local gpu, line = require "cuda.gpu", ctx:alloc("i32", 2):write { 1, 2 }
  gpu.map(function(value) return -value end, line, line)
  expect(line:get(1), -2)
end)

part("failed_checks", function()
  local gpu, own = require "cuda.gpu", cuda.context { interruptible = true }
  local line = own:alloc("i32", 1):fill(0)
  own:interrupt()
  gpu.kernel(function(job) job.out[job.at] = 1 end):launch(ONE, { out = line, at = 1 })
  local ok, err = pcall(line.read, line)
  if not ok and not (cuda.is_error(err) and err.message:find "out of bounds") then error(err, 0) end
  expect(ok, false)
end)

part("whole_buffers", function(ctx)
  local line = ctx:upload("f32", { 3, 1, 2 })
  expect((line:sort() * line):sum(), 11)
end)

part("dlpack", function(ctx)
  local line = ctx:alloc("u8", 2):write "ab"
  expect(through_dlpack(line):read(), "ab")
  local primary, shared = cuda.primary_context(), ctx:alloc_managed("u32", 1):write { 0 }
  local add = primary:load_module(PTX):kernel("add", "u32*, u32, f32")
  add:launch(ONE, shared.address, 7, 0)
  expect(cuda.copy(ctx:alloc("u32", 1), through_dlpack(shared)):get(0), 7)
end)

return { parts = parts, order = order, PTX = PTX, through_dlpack = through_dlpack }
