local cuda = require "cuda"
local images = require "spec.support.images"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

-- Every thread stores the same seven numbers: the grid, the block and the dynamic shared memory.
local stores = {}
for i, register in ipairs { "nctaid.x", "nctaid.y", "nctaid.z", "ntid.x", "ntid.y", "ntid.z", "dynamic_smem_size" } do
  stores[i] = ("mov.u32 %%r, %%%s; st.u32 [%%d+%d], %%r;"):format(register, 4 * (i - 1))
end
local PTX = images.ptx([[
  .visible .entry shape(.param .u64 out) { .reg .b32 %r; .reg .b64 %d; ld.param.u64 %d, [out]; ]] .. table.concat(
  stores
) .. [[ ret; }
  .visible .entry narrow(.param .u64 out) .maxntid 64, 1, 1 {
    .shared .align 4 .b8 tile[1024]; .reg .b32 %r; .reg .b64 %d;
    ld.param.u64 %d, [out]; mov.u32 %r, %ntid.x;
    st.volatile.shared.u32 [tile], %r; ld.volatile.shared.u32 %r, [tile]; st.u32 [%d], %r; ret;
  }]])

describe("a launch", function()
  local ctx, mod, shape, out
  before_each(function()
    ctx = cuda.context()
    mod = ctx:load_module(PTX)
    shape, out = mod:kernel("shape"), ctx:alloc("u32", 7)
  end)
  after_each(function() ctx:close() end)

  local function launched(options)
    shape:launch(options, out:fill(0))
    local direct = out:totable()
    shape:bind(options)(out:fill(0))
    assert.same(direct, out:totable())
    return direct
  end

  it("runs the grid, block and shared memory that it is given", function()
    assert.same({ 3, 1, 1, 5, 1, 1, 0 }, launched { grid = 3, block = 5.0 })
    assert.same({ 2, 3, 4, 7, 6, 5, 128 }, launched { grid = { 2, 3, 4 }, block = { 7, 6, 5 }, shared = 128 })
    assert.same({ 1, 1, 1, 8, 2, 1, 0 }, launched { block = { 8, 2 } })
    assert.same({ 4, 1, 1, 1, 1, 1, 0 }, launched { grid = { 4 } })
    assert.same({ 3, 2, 1, 16, 4, 1, 0 }, launched { threads = { 33, 8 }, block = { 16, 4 } })
  end)

  it("covers `threads` with blocks that waste less than one block each way", function()
    for _, threads in ipairs {
      { 1 },
      { 10 },
      { 100 },
      { 6, 5, 4 },
      { 1, 1, 128 },
      { 257 },
      { 5000 },
      { 451, 30 },
      { 1, 700 },
      { 900, 3 },
      { 3, 1, 200 },
      { 40, 3, 9 },
    } do
      local got = launched { threads = threads }
      assert.is_true(got[4] * got[5] * got[6] <= 256)
      for axis = 1, 3 do
        local wanted, grid, block = threads[axis] or 1, got[axis], got[axis + 3]
        assert.is_true(block <= wanted and grid * block >= wanted and (grid - 1) * block < wanted)
        assert.is_true(block & block - 1 == 0 or wanted == 10)
      end
    end
    assert.same({ 20, 1, 1, 256, 1, 1, 0 }, launched { threads = 5000 })
    assert.same({ 15, 4, 1, 32, 8, 1, 0 }, launched { threads = { 451, 30 } })
  end)

  it("runs no spare threads in a small launch", function()
    assert.same({ 1, 1, 1, 5, 6, 1, 0 }, launched { threads = { 5, 6 } })
    assert.same({ 25, 1, 1, 4, 1, 1, 0 }, launched { threads = 100 })
    assert.same({ 3, 5, 1, 2, 1, 4, 0 }, launched { threads = { 6, 5, 4 } })
  end)

  it("chooses a power of two that keeps the grid within the device's limits", function()
    local limits = {}
    for axis, name in ipairs { "x", "y", "z" } do
      limits[axis] = ctx.device:attribute("max_grid_dim_" .. name)
    end
    local x, y, z = table.unpack(limits)
    local sizes = { { 32, 9 * y }, { 64, 64, 3 * z }, { 32, 1024 * y }, { 40, 16 * y, 64 * z }, { 300 * x } }
    for _, threads in ipairs(sizes) do
      assert.is_function(shape:bind { threads = threads })
    end
    raises.argument("the grid for these threads", shape.bind, shape, { threads = { 1, 1024 * y + 1 } })
    raises.argument("the grid for these threads", shape.bind, shape, { threads = { 1, 1, 64 * z + 1 } })
    local odd = ctx:load_module((PTX:gsub("maxntid 64", "maxntid 224"))):kernel "narrow"
    odd:launch({ threads = 1000 }, out)
    assert.equal(128, out:get(0))
  end)

  it("keeps within a kernel's own limit on its block", function()
    local narrow = mod:kernel("narrow")
    narrow:launch({ threads = 1000 }, out)
    assert.equal(64, out:get(0))
    raises.argument("block has 65 threads; kernel 'narrow' takes at most 64", narrow.bind, narrow, { block = 65 })
    assert.equal(64, narrow:attribute("max_threads_per_block"))
    assert.equal(1024, narrow:attribute("shared_size_bytes"))
    raises.argument("num_regs", narrow.attribute, narrow, "registers")
    local block, grid = narrow:occupancy()
    assert.equal(64, block)
    assert.is_true(grid >= ctx.device:attribute("multiprocessor_count"))
    assert.is_true(select(2, narrow:occupancy(40000)) < grid)
  end)

  it("asks the driver for shared memory beyond the usual limit, up to the device's", function()
    local max = ctx.device:attribute("max_shared_memory_per_block_optin")
    assert.equal(max, launched({ block = 1, shared = max })[7])
    mod:kernel("shape"):launch({ block = 1, shared = max - 8 }, out)
    assert.equal(max, launched({ threads = 1, shared = max })[7])
    raises.argument("can have at most " .. max, shape.bind, shape, { block = 1, shared = max + 1 })
  end)

  it("refuses bad options by name", function()
    for text, options in pairs {
      ["needs a size"] = {},
      ["either grid"] = { grid = 1, threads = 1 },
      ["unknown option 'blocks'"] = { blocks = 1 },
      ["threads must be an integer of at least 0, got -1"] = { threads = -1 },
      ["grid must be an integer of at least 1, got 1.5"] = { grid = { 1, 1.5 } },
      ["block must be a number or {x, y, z}, got '8'"] = { block = "8" },
      ["block must be a number or a sequence"] = { block = { x = 8 } },
      ["grid must be a number or a sequence"] = { grid = { 1, 1, 1, 1 } },
      ["threads must be a number or a sequence"] = { threads = { 1, nil, 2 } },
      ["block is 65 in z; this device takes at most 64"] = { block = { 1, 1, 65 } },
      ["block has 2048 threads"] = { block = { 64, 32 } },
      ["grid is 65536 in y"] = { grid = { 1, 65536 } },
      ["grid is 4294967297 in x"] = { grid = (1 << 32) + 1 },
      ["the grid for these threads"] = { threads = math.maxinteger },
      ["shared must be"] = { block = 1, shared = -1 },
      ["another context"] = { block = 1, stream = cuda.context():stream() },
      ["must be a table"] = 256,
    } do
      raises.argument(text, shape.launch, shape, options, out)
      raises.argument(text, shape.bind, shape, options)
    end
    raises.argument("needs a size", shape.launch, shape)
    raises.argument("bind takes only options", shape.bind, shape, { block = 1 }, out)
  end)

  it("sees a change to a reused options table, which a bound launch does not", function()
    local options = { block = 2 }
    local bound = shape:bind(options)
    shape:launch(options, out)
    options.block = 3
    shape:launch(options, out)
    assert.equal(3, out:get(3))
    bound(out)
    assert.equal(2, out:get(3))
  end)

  it("keeps its module, stream and buffers until it has run", function()
    local y = ctx:alloc("f32", 3):write { 10, 20, 30 }
    local bound = ctx:load_module(images.saxpy):kernel("saxpy"):bind { threads = 3, stream = ctx:stream() }
    collectgarbage()
    bound(3, 2, ctx:alloc("f32", 3):write { 1, 2, 3 }, y)
    bound = nil -- luacheck: ignore 311
    collectgarbage()
    collectgarbage()
    assert.same({ 12, 24, 36 }, y:totable())
  end)

  it("is replayed by a graph, which keeps its module", function()
    local x, y, stream = ctx:alloc("f32", 1):fill(1), ctx:alloc("f32", 1):fill(0), ctx:stream()
    local saxpy = ctx:load_module(images.saxpy):kernel("saxpy")
    local graph = stream:capture(function() saxpy:launch({ block = 1, stream = stream }, 1, 5, x, y) end)
    saxpy, x = nil, nil
    collectgarbage()
    collectgarbage()
    graph:launch()
    graph:launch()
    assert.equal(10, y:get(0))
  end)

  it("raises once its stream, kernel or context is closed", function()
    local stream = ctx:stream()
    local queued, plain = shape:bind { block = 1, stream = stream }, shape:bind { block = 1 }
    local other = mod:kernel("shape"):bind { block = 1 }
    stream:close()
    raises.cuda("invalid_handle", queued, out)
    shape:close()
    raises.cuda("invalid_handle", plain, out)
    ctx:close()
    raises.cuda("context_is_destroyed", other, out)
  end)

  it("allocates nothing", function()
    local options = { threads = { 4, 4 } }
    local bound = shape:bind(options)
    local function twice()
      bound(out)
      shape:launch(options, out)
    end
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    twice()
    local before = collectgarbage("count")
    for _ = 1, 100 do
      twice()
    end
    local after = collectgarbage("count")
    assert.equal(before, after)
  end)

  it("that faults with 100 buffers alive gives one fatal error, and a quiet collection and exit", function()
    local result = process.lua([[
      local cuda = require "cuda"
      local ctx = cuda.context()
      local buffers = {}
      for i = 1, 100 do buffers[i] = ctx:alloc("f32", 256) end
      local saxpy = ctx:load_module(require("spec.support.images").saxpy):kernel("saxpy")
      saxpy:launch({ threads = 256 }, 256, 1, 0, buffers[1])
      local _, err = pcall(ctx.synchronize, ctx)
      print(err.name, err.fatal)
      for i = 1, 50 do buffers[i] = nil end
      collectgarbage()
      buffers[51]:close()]])
    assert.same({ "illegal_address\ttrue\n", "", 0 }, { result.stdout, result.stderr, result.status })
  end)
end)
