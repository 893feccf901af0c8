-- The kernels that `make bench-cpu-driver` times, with their sizes and their versions in Lua. The other files here
-- have the same kernels for the other contenders, where each takes `n`, an input and an output.
--
-- `input` and `output` are a type, a width and perhaps a height. `target` is a multiple of the time of scalar C.
-- `repeats` is how often a short kernel runs in each turn.
-- `inexact` is the share of the output's bytes that may differ, because some compilers fuse a multiply and an add.
local gpu = require "cuda.gpu"

return {
  {
    name = "saxpy",
    repeats = 5,
    title = "saxpy, 2^20 elements",
    n = 1 << 20,
    input = { "f32", 1 << 20 },
    output = { "f32", 1 << 20 },
    grid = { 4096, 1 },
    block = { 256, 1 },
    target = 1.5,
    lua = function(x, y)
      local i = gpu.index()
      if i < y.width then y[i] = 0.5 * x[i] + y[i] end
    end,
  },
  {
    name = "stencil",
    repeats = 5,
    title = "5-point stencil, 1024 x 1024",
    n = 1024,
    input = { "f32", 1024, 1024 },
    output = { "f32", 1024, 1024 },
    grid = { 32, 128 },
    block = { 32, 8 },
    target = 3,
    lua = function(a, out)
      local x, y = gpu.index()
      if x < 1 or y < 1 or x >= out.width - 1 or y >= out.height - 1 then return end
      out[y][x] = 0.25 * (a[y][x] + a[y][x - 1] + a[y][x + 1] + a[y - 1][x] + a[y + 1][x])
    end,
  },
  {
    name = "mandelbrot",
    title = "Mandelbrot, 512 x 512",
    n = 512,
    input = { "u8", 1 },
    output = { "i32", 512, 512 },
    grid = { 32, 32 },
    block = { 16, 16 },
    target = 0.4,
    inexact = 0.01,
    two_cores = true,
    lua = function(_, out)
      local x, y = gpu.index()
      if x >= out.width or y >= out.height then return end
      local scale = 3 / gpu.f32(out.width)
      local cr, ci = gpu.f32(x) * scale - 2, gpu.f32(y) * scale - 1.5
      local zr, zi, count = 0, 0, 0
      while count < 256 and zr * zr + zi * zi <= 4 do
        zr, zi, count = zr * zr - zi * zi + cr, 2 * zr * zi + ci, count + 1
      end
      out[y][x] = count
    end,
  },
  {
    name = "matmul",
    title = "Tiled matmul, 224 x 224", -- at 256, cache conflicts would slow the C loop
    n = 224,
    input = { "f32", 224, 448 },
    output = { "f32", 224, 224 },
    grid = { 14, 14 },
    block = { 16, 16 },
    target = 0.5,
    two_cores = true,
    lua = function(both, out)
      local left, top = gpu.shared("f32", 16, 16), gpu.shared("f32", 16, 16)
      local tx, ty = gpu.thread_idx()
      local x, y = gpu.index()
      local sum = 0.0
      for at = 0, out.width - 1, 16 do
        left[ty][tx], top[ty][tx] = both[y][at + tx], both[out.width + at + ty][x]
        gpu.sync_threads()
        for k = 0, 15 do
          sum = sum + left[ty][k] * top[k][tx]
        end
        gpu.sync_threads()
      end
      out[y][x] = sum
    end,
  },
  {
    name = "histogram",
    title = "Histogram with atomics, 2^20 bytes",
    n = 1 << 20,
    input = { "u8", 1 << 20 },
    output = { "i32", 256 },
    grid = { 4096, 1 },
    block = { 256, 1 },
    lua = function(bytes, bins)
      local i = gpu.index()
      if i < bytes.width then gpu.atomic_add(bins, bytes[i], 1) end
    end,
  },
  {
    name = "reduction",
    repeats = 5,
    title = "Sum with shuffles, 2^20 elements",
    n = 1 << 20,
    input = { "f32", 1 << 20 },
    output = { "f32", 1 },
    grid = { 256, 1 },
    block = { 256, 1 },
    lua = function(data, total)
      local sum = 0.0
      for i = gpu.index(), data.width - 1, gpu.grid_dim() * gpu.block_dim() do
        sum = sum + data[i]
      end
      for step = 4, 0, -1 do
        sum = sum + gpu.shuffle_down(sum, 1 << step)
      end
      if gpu.thread_idx() % 32 == 0 then gpu.atomic_add(total, 0, sum) end
    end,
  },
  {
    name = "collatz",
    title = "Collatz steps, divergent, 2^15 numbers",
    n = 1 << 15,
    input = { "u8", 1 },
    output = { "i32", 1 << 15 },
    grid = { 128, 1 },
    block = { 256, 1 },
    lua = function(_, out)
      local i = gpu.index()
      if i >= out.width then return end
      local value, steps = gpu.u32(i + 1), 0
      while value ~= 1 do
        value, steps = value & 1 == 1 and 3 * value + 1 or value >> 1, steps + 1
      end
      out[i] = steps
    end,
  },
  {
    name = "blur",
    title = "3 x 3 blur of bytes, 1024 x 1024",
    n = 1024,
    input = { "u8", 1024, 1024 },
    output = { "u8", 1024, 1024 },
    grid = { 32, 128 },
    block = { 32, 8 },
    lua = function(a, out)
      local x, y = gpu.index()
      if x >= out.width or y >= out.height then return end
      local sum = 0
      for dy = -1, 1 do
        for dx = -1, 1 do
          sum = sum + a[math.min(math.max(y + dy, 0), a.height - 1)][math.min(math.max(x + dx, 0), a.width - 1)]
        end
      end
      out[y][x] = sum // 9
    end,
  },
}
