local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"

describe("the threads of a Lua kernel", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("know their place in the block and the grid", function()
    local out = ctx:alloc("i32x3", 5)
    gpu
      .kernel(function(facts)
        local x, y, z = gpu.index()
        if x == 7 and y == 5 and z == 2 then
          facts[0], facts[1] = { gpu.thread_idx() }, { gpu.block_idx() }
          facts[2], facts[3], facts[4] = { gpu.block_dim() }, { gpu.grid_dim() }, { x, y, z }
        end
      end)
      :launch({ grid = { 2, 3, 4 }, block = { 4, 2, 1 } }, out)
    assert.same({ 3, 1, 0, 1, 2, 2, 4, 2, 1, 2, 3, 4, 7, 5, 2 }, out:totable())
  end)

  it("pass data through shared memory across a barrier", function()
    local square, numbers, transposed = ctx:alloc_pitch("u16x2", 9, 9), {}, {}
    for i = 0, 80 do
      numbers[2 * i + 1], numbers[2 * i + 2] = i, 1000 + i
      transposed[2 * i + 1], transposed[2 * i + 2] = i % 9 * 9 + i // 9, 1000 + i % 9 * 9 + i // 9
    end
    local side = 9
    gpu
      .kernel(function(data)
        local pad, tile = gpu.shared("u8", 3), gpu.shared(data.type, side + 1, side)
        local x, y = gpu.thread_idx()
        pad[x % 3], tile[y][x + 1] = 255, data[y][x]
        gpu.fence()
        gpu.sync_threads()
        data[y][x] = tile[x][y + 1]
      end)
      :launch({ block = { 9, 9 } }, square:write(numbers))
    assert.same(transposed, square:totable())
  end)

  for _, type in ipairs { "i32", "u32", "i64", "u64", "f32", "f64" } do
    it(("update %s atomically, in buffers and in shared memory"):format(type), function()
      local cells = device.buffer(ctx, type, { 0, 1000, 500, 0, 7, 7, 0, 0 })
      gpu
        .kernel(function(a)
          local i, block = gpu.index(), gpu.shared(a.type, 2)
          if gpu.thread_idx() == 0 then
            block[0], block[1] = 0, 0
          end
          gpu.sync_threads()
          gpu.atomic_add(a, 0, i)
          gpu.atomic_sub(a, 1, 2)
          gpu.atomic_min(a, 2, 300 - i)
          gpu.atomic_max(a, 3, i)
          if gpu.atomic_cas(a, 4, 7, 9) == 7 then gpu.atomic_add(a, 6, gpu.atomic_exchange(a, 5, 11)) end
          gpu.atomic_add(block, 0, 1)
          gpu.atomic_max(block, 1, i)
          gpu.sync_threads()
          if gpu.thread_idx() == 0 then gpu.atomic_add(a, 7, block[0] + block[1]) end
        end)
        :launch({ grid = 2, block = 50 }, cells)
      assert.same({ 4950, 800, 201, 99, 9, 11, 7, 248 }, cells:totable())
    end)
  end

  it("combine bits atomically in a row of a 2D buffer", function()
    local cells = ctx:alloc_pitch("i64", 3, 2):write { 0, 0, 0, -1, 0, 1 }
    gpu
      .kernel(function(a)
        local bit = 1 << gpu.index()
        gpu.atomic_and(a[1], 0, ~bit)
        gpu.atomic_or(a[1], 1, bit)
        gpu.atomic_xor(a[1], 2, bit)
      end)
      :launch({ block = 40 }, cells)
    assert.same({ 0, 0, 0, -1 << 40, (1 << 40) - 1, (1 << 40) - 2 }, cells:totable())
  end)

  for type, scale in pairs { i8 = -1, u32 = 1 << 27, i64 = -(1 << 40) - 1, f32 = 0.5, f64 = 0.1 } do
    it(("shuffle %s within a warp"):format(type), function()
      local numbers, wanted = {}, {}
      for lane = 0, 31 do
        numbers[lane + 1] = lane * scale
        for _, from in ipairs { 31 - lane, lane < 3 and lane or lane - 3, lane > 28 and lane or lane + 3, lane ~ 5 } do
          wanted[#wanted + 1] = from * scale
        end
      end
      local out = ctx:alloc(type .. "x4", 32)
      gpu
        .kernel(function(results, data)
          local lane = gpu.index()
          local v = data[lane]
          gpu.sync_warp()
          results[lane] =
            { gpu.shuffle(v, 31 - lane), gpu.shuffle_up(v, 3), gpu.shuffle_down(v, 3), gpu.shuffle_xor(v, 5) }
        end)
        :launch({ block = 32 }, out, device.buffer(ctx, type, numbers))
      assert.same(wanted, out:totable())
    end)
  end

  it("vote", function()
    local out = ctx:alloc("i64", 1)
    gpu.kernel(function(mask) mask[0] = gpu.ballot(gpu.index() % 4 == 3) end):launch({ block = 32 }, out)
    assert.equal(0x88888888, out:get(0))
  end)

  it("give the same results as plain Lua in the benchmark's tiled matrix product", function()
    local case = dofile("spec/bench/lua_kernels_cases.lua")[3]
    local options, product, arguments = case.prepare(ctx, 38)
    gpu.kernel(case.lua):launch(options, table.unpack(arguments))
    local a, b = arguments[2]:totable(), arguments[3]:totable()
    for i, got in ipairs(product:totable()) do
      local sum = 0
      for k = 0, 18 do
        sum = sum + a[(i - 1) // 19 * 19 + k + 1] * b[k * 19 + (i - 1) % 19 + 1]
      end
      assert.equal(sum, got)
    end
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
