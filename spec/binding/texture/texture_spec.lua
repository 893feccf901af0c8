local cuda = require "cuda"
local needs = require "spec.support.needs"
local probe = require "spec.support.probe"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local BY_INDEX, BY_POINT = probe.fetch(1, "u32", "s32"), probe.fetch(2, "u32", "f32")

describe("textures and surfaces", function()
  local ctx

  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  local function fetch(code, texture, ...) return probe.column(probe.run(ctx, code, texture, { ... }, "u32")) end

  local function refuses(text, ...) raises.argument(text, ctx.texture, ctx, ...) end

  it("say what they are", function()
    local image = ctx:alloc_array("u8x4", 6, 4, { surface = true })
    local plain, surface = ctx:texture(image), ctx:surface(image)
    local smooth = ctx:texture(image, { filter = "linear", normalized = true, address = { "wrap", "border" } })
    local function settings(t) return { t.filter, t.address, t.normalized, t.read } end
    assert.same({ "point", { "clamp", "clamp" }, false, "element" }, settings(plain))
    assert.same({ "linear", { "wrap", "border" }, true, "normalized" }, settings(smooth))
    assert.equal("element", ctx:texture(ctx:alloc_array("f32", 1), { filter = "linear" }).read)
    assert.same({ "texture", "surface" }, { cuda.type(plain), cuda.type(surface) })
    assert.equal("cuda.texture (u8x4, 6 x 4, linear)", tostring(smooth))
    assert.equal("cuda.surface (u8x4, 6 x 4)", tostring(surface))
    assert.is_true(plain.buffer == image and surface.buffer == image and plain.context == ctx)
    assert.not_equal(plain.handle, smooth.handle)
  end)

  it("serve CUDA C as cudaTextureObject_t and cudaSurfaceObject_t", function()
    needs.nvrtc()
    local source = [[
      extern "C" __global__ void turn(cudaSurfaceObject_t to, cudaTextureObject_t from) {
        uchar2 texel = tex2D<uchar2>(from, threadIdx.y, threadIdx.x);
        surf2Dwrite(make_uchar2(texel.y, texel.x), to, 2 * threadIdx.x, threadIdx.y);
      }]]
    for _, options in ipairs { {}, { "--use_fast_math" }, { "-G" } } do
      local from = ctx:alloc_pitch("u8x2", 3, 2):write "aAbBcCdDeEfF"
      local to = ctx:alloc_array("u8x2", 2, 3, { surface = true })
      local turn = ctx:compile(source, { options = options }):kernel "turn"
      turn:launch({ block = { 2, 3 } }, ctx:surface(to), ctx:texture(from))
      assert.equal("AaDdBbEeCcFf", to:read())
    end
  end)

  it("lie on aligned views, which then end where the view does", function()
    local image = ctx:alloc_pitch("u32", 3, 3):write { 1, 2, 3, 4, 5, 6, 7, 8, 9 }
    assert.same({ 4, 8 }, fetch(BY_POINT, ctx:texture(image:view(0, 1, 2, 2)), { -1.0, -1.0 }, { 9.0, 9.0 }))
    local row = ctx:alloc("u32", 200):fill(0)
    row:set(128, 5)
    assert.same({ 5 }, fetch(BY_INDEX, ctx:texture(row:view(128, 3)), { 0 }))
    assert.same({ 5 }, fetch(BY_POINT, ctx:texture(row:view(128, 0, 3, 1)), { 0.5, 0.5 }))
    local volume = ctx:alloc_pitch("u32", 1, 1, 2):write { 6, 7 }
    assert.same({ 7 }, fetch(BY_POINT, ctx:texture(volume:view(0, 0, 1, 1, 1, 1)), { 0.5, 0.5 }))
  end)

  it("lie on pinned and managed memory, and see later writes", function()
    for _, buffer in ipairs { ctx:alloc_host("u32", 8, 2), ctx:alloc_managed("u32", 8, 2) } do
      local texture = ctx:texture(buffer)
      buffer:set(7, 1, 42)
      assert.same({ 42 }, fetch(BY_POINT, texture, { 7.5, 1.5 }))
    end
  end)

  it("refuse memory that the hardware cannot sample", function()
    local other <close> = cuda.context()
    local function limit(name) return ctx.device:attribute("maximum_texture" .. name) + 1 end
    refuses("buffer expected, got table", {})
    refuses("another context", other:alloc("f32", 4))
    refuses("got u8x3", ctx:alloc_pitch("u8x3", 4, 4))
    refuses("got f64", ctx:alloc("f64", 4))
    refuses("a 3D texture needs a CUDA array", ctx:alloc_pitch("f32", 4, 4, 4))
    refuses("starts 4 bytes past one", ctx:alloc("f32", 4):view(1, 2))
    refuses("starts 2 bytes past one", ctx:alloc_pitch("u8", 4, 4):view(2, 0, 2, 2))
    refuses("the buffer's is 20", ctx:alloc_managed("f32", 5, 2))
    refuses("mapped = false", ctx:alloc_host("f32", 4, { mapped = false }))
    refuses("a view of a part", ctx:alloc_array("f32", 4, 4):view(0, 0, 4, 3))
    refuses("not cast to u32", ctx:alloc_array("f32", 4):cast "u32")
    refuses("not cast to u8x4", ctx:alloc_array("f32", 4):cast "u8x4")
    refuses("the buffer's width is", ctx:alloc("u8", limit "1d_linear_width"))
    refuses("the buffer's width is", ctx:alloc_pitch("u8", limit "2d_linear_width", 1))
    refuses("the buffer's height is", ctx:alloc_managed("u8", 32, limit "2d_linear_height"))
    refuses("the buffer's pitch is", ctx:alloc_pitch("u8", limit "2d_linear_pitch", 2):view(0, 0, 1, 2))
  end)

  it("refuse options that are unknown, or that a driver would ignore", function()
    local bytes, row = ctx:alloc_array("u8x2", 4, 4), ctx:alloc("f32", 4)
    refuses("border, filter, address, normalized, read", bytes, { wrap = true })
    refuses("point, linear", bytes, { filter = "cubic" })
    refuses("clamp, border, wrap, mirror", bytes, { address = { "clamp", "repeat" } })
    refuses("normalized must be a boolean", bytes, { normalized = 1 })
    refuses("no value expected", bytes, {}, {})
    refuses("'wrap' needs {normalized = true}", bytes, { address = "wrap" })
    refuses("a sequence of 2: one for each axis", bytes, { address = { "clamp" } })
    refuses("a sequence of 2: one for each axis", bytes, { address = { "clamp", "clamp", z = "wrap" } })
    refuses('use {read = "normalized"}', bytes, { filter = "linear", read = "element" })
    refuses("store them as f32", ctx:alloc_array("i32", 4), { filter = "linear" })
    refuses("the buffer holds f32", row, { read = "normalized" })
    refuses("filter does not apply", row, { filter = "linear" })
    refuses("normalized does not apply", row, { normalized = true })
    refuses("address does not apply", row, { address = "clamp" })
    refuses('border needs {address = "border"}', bytes, { border = 1 })
    refuses("one for each channel", bytes, { address = "border", border = { 1, 2, 3 } })
    refuses("0 to 255", bytes, { address = "border", border = 256 })
    refuses("from 0 to 1", bytes, { address = "border", border = 255, read = "normalized" })
    refuses("must be a number", bytes, { address = "border", border = "red", read = "normalized" })
  end)

  it("make surfaces only of whole arrays that were allocated for it", function()
    local image = ctx:alloc_array("f32", 4, 4, { surface = true })
    raises.argument("{surface = true}", ctx.surface, ctx, ctx:alloc_array("f32", 4, 4))
    raises.argument("{surface = true}", ctx.surface, ctx, ctx:alloc_pitch("f32", 4, 4))
    raises.argument("a view of a part", ctx.surface, ctx, image:view(1, 0, 3, 4))
    raises.argument("no value expected", ctx.surface, ctx, image, { filter = "linear" })
  end)

  it("close with their buffer and their context", function()
    local image = ctx:alloc_array("u32", 1, 1, { surface = true })
    local texture, surface, kept = ctx:texture(image), ctx:surface(image), ctx:texture(ctx:alloc("u8", 1))
    image:close()
    assert.is_true(texture.closed and surface.closed)
    raises.cuda("invalid_handle", fetch, BY_POINT, texture, {})
    raises.cuda("invalid_handle", function() return surface.handle end)
    raises.cuda("invalid_handle", ctx.texture, ctx, image)
    ctx:close()
    raises.cuda("context_is_destroyed", function() return kept.handle end)
  end)

  it("leave their buffer open, and keep it alive", function()
    local texture = ctx:texture(ctx:alloc("u32", 1):fill(3))
    ctx:texture(texture.buffer):close()
    collectgarbage()
    collectgarbage()
    assert.same({ 3 }, fetch(BY_INDEX, texture, { 0 }))
  end)

  it("are refused by a kernel of another context", function()
    local other <close> = cuda.context()
    raises.argument("a texture of another context", fetch, BY_INDEX, other:texture(other:alloc("u32", 1)), { 0 })
  end)

  describe("in queued work", function()
    local module, stream

    before_each(function()
      module, stream = ctx:load_module(probe.source(BY_INDEX)), ctx:stream { non_blocking = true }
    end)

    it("outlive the script's hold on them", function()
      local results = probe.launch(module, ctx:texture(ctx:alloc("u32", 1):fill(3)), { { 0 } }, "u32", stream)
      collectgarbage()
      collectgarbage()
      ctx:alloc("u32", 1):fill(4)
      assert.equal(3, (results:get(0)))
    end)

    it("make a write from Lua wait for the kernel that reads them", function()
      local pinned = ctx:alloc_host("u32", 1):fill(3)
      local results = probe.launch(module, ctx:texture(pinned), { { 0 } }, "u32", stream)
      pinned:set(0, 4)
      assert.equal(3, (results:get(0)))
    end)

    it("make a read wait for the kernel that writes them", function()
      local image = ctx:alloc_array("u32", 1, { surface = true }):write { 0 }
      local writer = ctx:load_module(probe.source "sust.b.1d.b32.trap [h, {x}], {y};")
      probe.launch(writer, ctx:surface(image), { { 0, 8 } }, "u32", stream)
      assert.equal(8, image:get(0))
    end)

    it("belong to a graph, which closes with their buffer", function()
      local kernel, points, results = module:kernel "probe", probe.points(ctx, { { 0 } }), ctx:alloc("u32x4", 1)
      local weak = setmetatable({}, { __mode = "v" })
      local function capture(texture)
        weak.texture = texture
        ctx:synchronize()
        return stream:capture(function() kernel:launch({ block = 1, stream = stream }, texture, points, results) end)
      end
      local graph = capture(ctx:texture(ctx:alloc("u32", 1):fill(3)))
      collectgarbage()
      collectgarbage()
      graph:launch(stream)
      assert.equal(3, (results:get(0)))
      weak.texture.buffer:close()
      raises.cuda("invalid_handle", graph.launch, graph)
    end)
  end)

  it("work in restricted mode, but hide their handle", function()
    local output = process.lua_output [[
      local ctx = require("cuda").context()
      require("cuda.core").restrict()
      local texture = ctx:texture(ctx:alloc("f32", 1))
      print(texture.filter, select(2, pcall(function() return texture.handle end)).name)]]
    assert.equal("point\tnot_permitted\n", output)
  end)
end)
