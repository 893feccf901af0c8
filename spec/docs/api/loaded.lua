-- Asks the loaded modules and their objects what they have. A new module, kind of object, options table or list of
-- names needs one line here.
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"
local legacy = require "cuda.legacy"

local PTX = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }"
local BAD = { ["?"] = true }

local function add(a, b) return a + b end

local function closed(object)
  object:close()
  return object
end

--- Makes a sample of everything in `ctx`, and returns three tables.
return function(ctx)
  local buf, array, stream = ctx:alloc("f32", 4), ctx:alloc_array("f32", 4, 4, { surface = true }), ctx:stream()
  local mod, texref, lua_kernel = ctx:load_module(PTX), legacy.texref(ctx), gpu.kernel(add)
  local kernel, source = mod:kernel("k"), cuda.source ""
  local source_kernel = source:kernel "k"
  local tensor = debug.upvalueid(function() return ctx end, 1) -- any light userdata: it is never read
  texref:bind(array)

  -- By the prefix that the reference uses: the class in the annotations, and one or more samples.
  local owners = {
    cuda = { "cuda", cuda },
    gpu = { "cuda.gpu", gpu },
    file = { "cuda.file", file },
    legacy = { "cuda.legacy", legacy },

    attachment = { "cuda.Attachment", legacy.attach(ctx) },
    buf = { "cuda.Buffer", buf },
    ctx = { "cuda.Context", ctx },
    device = { "cuda.Device", ctx.device },
    event = { "cuda.Event", ctx:event() },
    graph = { "cuda.Graph", stream:capture(function() buf:fill(0, { stream = stream }) end) },
    guard = { "cuda.Guard", closed(ctx:push()), closed(stream:use()) },
    kernel = { "cuda.Kernel", kernel },
    lua_kernel = { "cuda.LuaKernel", lua_kernel },
    mod = { "cuda.Module", mod },
    source = { "cuda.Source", source },
    source_kernel = { "cuda.SourceKernel", source_kernel },
    range = { "cuda.Range", closed(cuda.range("sample")) },
    stream = { "cuda.Stream", stream },
    surface = { "cuda.Surface", ctx:surface(array) },
    texref = { "cuda.Texref", texref },
    texture = { "cuda.Texture", ctx:texture(array) },

    descriptor = { "cuda.ArrayDescriptor", array:array_descriptor() },
    driver = { "cuda.Driver", cuda.load() },
    err = { "cuda.Error", (select(2, pcall(ctx.load_module, ctx, PTX .. " nonsense"))) },
    properties = { "cuda.DeviceProperties", ctx.device:properties() },
    state = { "cuda.TexrefState", texref:state() },
  }

  -- Each of these passes an unknown option, so that the error lists the valid ones.
  local options = {
    ["buf.allclose"] = function() buf:allclose(buf, BAD) end,
    ["buf.astype"] = function() buf:astype("u8", BAD) end,
    ["buf.channel"] = function() buf:channel(1, BAD) end,
    ["buf.dot"] = function() buf:dot(buf, BAD) end,
    ["buf.fill_random"] = function() buf:fill_random(BAD) end,
    ["buf.format"] = function() buf:format(BAD) end,
    ["buf.where"] = function() buf:where(1, 0, BAD) end,
    ["buf.clone"] = function() buf:clone(BAD) end,
    ["buf.like"] = function() buf:like(BAD) end,
    ["buf.fill"] = function() buf:fill(0, BAD) end,
    ["buf.to_dlpack"] = function() buf:to_dlpack(BAD) end,
    ["buf.write"] = function() buf:write("", BAD) end,
    ["ctx.alloc"] = function() ctx:alloc("u8", 1, BAD) end,
    ["ctx.alloc_array"] = function() ctx:alloc_array("u8", 1, BAD) end,
    ["ctx.alloc_host"] = function() ctx:alloc_host("u8", 1, BAD) end,
    ["ctx.compile"] = function() ctx:compile("", BAD) end,
    ["ctx.compile_ptx"] = function() ctx:compile_ptx("", BAD) end,
    ["ctx.event"] = function() ctx:event(BAD) end,
    ["ctx.from_dlpack"] = function() ctx:from_dlpack(tensor, BAD) end,
    ["ctx.open_ipc_buffer"] = function() ctx:open_ipc_buffer(("\0"):rep(64), "u8", 1, BAD) end,
    ["ctx.stream"] = function() ctx:stream(BAD) end,
    ["ctx.synchronize"] = function() ctx:synchronize(BAD) end,
    ["stream.synchronize"] = function() ctx:stream():synchronize(BAD) end,
    ["event.synchronize"] = function() ctx:event():synchronize(BAD) end,
    ["ctx.texture"] = function() ctx:texture(array, BAD) end,
    ["ctx.time"] = function() ctx:time(print, BAD) end,
    ["ctx.upload"] = function() ctx:upload("u8", {}, BAD) end,
    ["ctx.wrap"] = function() ctx:wrap(buf.address, "u8", 1, BAD) end,
    ["cuda.context"] = function() cuda.context(BAD) end,
    ["cuda.copy"] = function() cuda.copy(buf, buf, BAD) end,
    ["cuda.delete_dlpack"] = function() cuda.delete_dlpack(tensor, BAD) end,
    ["cuda.memcpy2d"] = function() cuda.memcpy2d(BAD) end,
    ["file.load"] = function() file.load(ctx, "absent.pgm", BAD) end,
    ["gpu.generate"] = function() gpu.generate(add, buf, { ["?"] = stream }) end,
    ["file.save"] = function() file.save(buf, "absent.pgm", BAD) end,
    ["gpu.kernel"] = function() gpu.kernel(add, BAD) end,
    ["gpu.map"] = function() gpu.map(add, buf, buf, buf, BAD) end,
    ["gpu.reduce"] = function() gpu.reduce(add, 0, buf, BAD) end,
    ["kernel.bind"] = function() kernel:bind(BAD) end,
    ["kernel.launch"] = function() kernel:launch(BAD) end,
    ["kernel.resources"] = function() kernel:resources(BAD) end,
    ["legacy.launch"] = function() legacy.launch(kernel, BAD) end,
    ["lua_kernel.bind"] = function() lua_kernel:bind(BAD) end,
    ["lua_kernel.launch"] = function() lua_kernel:launch(BAD, buf) end,
    ["lua_kernel.resources"] = function()
      gpu.kernel(function() end):resources(BAD)
    end,
    ["cuda.source"] = function() cuda.source("", BAD) end,
    ["source_kernel.bind"] = function() source_kernel:bind(BAD) end,
    ["source_kernel.launch"] = function() source_kernel:launch(BAD) end,
    ["source_kernel.resources"] = function() source_kernel:resources(BAD) end,
    ["texref.bind"] = function() texref:bind(array, BAD) end,
  }

  for name in ("select take histogram matmul"):gmatch "%a+" do
    options["buf." .. name] = function() buf[name](buf, buf, BAD) end
  end
  for name in ("lt le gt ge eq ne"):gmatch "%a+" do
    options["buf." .. name] = function() buf[name](buf, 0, BAD) end
  end
  for name in ("sum mean min max argmin argmax cumsum sort argsort transpose fft"):gmatch "%a+" do
    options["buf." .. name] = function() buf[name](buf, BAD) end
  end

  -- By the alias in the annotations: a call with an unknown value, or a table with the valid ones among its keys.
  local values = {
    ["cuda.AddressMode"] = function() ctx:texture(array, { address = "?" }) end,
    ["cuda.DeviceAttribute"] = function() ctx.device:attribute("?") end,
    ["cuda.ErrorName"] = cuda.Result,
    ["cuda.Filter"] = function() ctx:texture(array, { filter = "?" }) end,
    ["cuda.KernelAttribute"] = function() kernel:attribute("?") end,
    ["cuda.Limit"] = function() ctx:limit("?") end,
    ["cuda.MemoryType"] = cuda.MemoryType,
    ["cuda.ReadMode"] = function() ctx:texture(array, { read = "?" }) end,
    ["cuda.Schedule"] = function() cuda.context { sched = "?" } end,
    ["cuda.ElementType"] = require "cuda.gpu.ir.elements",
  }

  return owners, options, values
end
