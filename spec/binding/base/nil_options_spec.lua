local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"
local legacy = require "cuda.legacy"
local needs = require "spec.support.needs"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

describe("nil in place of an options table", function()
  local ctx, data
  before_each(function()
    ctx = cuda.context(nil)
    data = ctx:alloc("f32", 2, nil):write({ -1, 2 }, nil)
  end)
  after_each(function() ctx:close() end)

  it("will do for memory", function()
    assert.same({ -1, 2 }, cuda.copy(ctx:alloc("f32", 2):fill(0, nil), data, nil):totable())
    for _, name in ipairs { "alloc_host", "alloc_managed", "alloc_array" } do
      assert.equal(2, ctx[name](ctx, "f32", 2, nil).width)
    end
    for _, name in ipairs { "alloc_host", "alloc_pitch", "alloc_array" } do
      assert.equal(3, ctx[name](ctx, "f32", 2, 3, nil).height)
      assert.equal(4, ctx[name](ctx, "f32", 2, 3, 4, nil).depth)
    end
    assert.same({ -1, 2 }, ctx:wrap(data.address, "f32", 2, nil):totable())
    assert.same({ -1, 2 }, ctx:wrap(data.address, "f32", 1, 1, 2, nil):totable())
  end)

  it("will do for streams, events and textures", function()
    assert.equal("stream", cuda.type(ctx:stream(nil)))
    assert.equal("event", cuda.type(ctx:event(nil)))
    assert.equal("texture", cuda.type(ctx:texture(data, nil)))
    assert.has_no.errors(function() legacy.texref(ctx):bind(data, nil) end)
  end)

  it("will do for DLPack and files", function()
    assert.same({ -1, 2 }, ctx:from_dlpack(data:to_dlpack(nil), nil):totable())
    cuda.delete_dlpack(data:to_dlpack(), nil)
    local path = scratch.path "data.npy"
    file.save(data, path, nil)
    assert.same({ -1, 2 }, file.load(ctx, path, nil):totable())
  end)

  it("will do for Lua kernels", function()
    assert.same({ 1, 2 }, gpu.map(math.abs, data, data, nil):totable())
    assert.equal(2, gpu.reduce(math.max, 0, data, nil))
    assert.same({ 7, 7 }, gpu.map(function() return 7 end, data, nil):totable())
    gpu.kernel(function(out) out[0] = 3 end, nil):launch({ threads = 1 }, data)
    assert.equal(3, data:get(0))
    raises.argument("buffer expected, got nil", gpu.map, math.max, data, nil, data)
  end)

  it("will do for the compiler", function()
    needs.nvrtc()
    assert.equal("k", ctx:compile("__global__ void k() {}", nil):kernel("k", nil).name)
    assert.matches(".entry", ctx:compile_ptx("__global__ void k() {}", nil), 1, true)
  end)
end)
