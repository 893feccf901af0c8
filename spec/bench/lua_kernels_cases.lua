-- The five kernels of the lua_kernels benchmark, each in Lua and in CUDA C, with the arguments to launch them on.

local gpu = require "cuda.gpu"

local TILE <const> = 16

local function pattern(buffer)
  local numbers = {}
  for i = 1, buffer.width * buffer.height do
    numbers[i] = (i * 7 + i // buffer.width) % 13
  end
  return buffer:write(numbers)
end

-- `prepare(ctx, side)` gives the launch options, the output, and the arguments of the Lua kernel and of the C one.
-- `trip` marks one trip of the inner loop in the machine code, for support/machine_code.lua.
return {
  {
    name = "saxpy",
    lua = function(a, x, y)
      local i = gpu.index()
      if i < y.width then y[i] = a * x[i] + y[i] end
    end,
    c = [[
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}]],
    prepare = function(ctx, side)
      local n = side * side
      local x, y = pattern(ctx:alloc("f32", n)), ctx:alloc("f32", n)
      return { threads = n, block = 256 }, y, { 2.0, x, y }, { n, 2.0, x, y }
    end,
  },
  {
    name = "blur",
    lua = function(dst, src)
      local x, y = gpu.index()
      if x >= dst.width or y >= dst.height then return end
      local sum = 0
      for dy = -1, 1 do
        for dx = -1, 1 do
          sum = sum + src[math.min(math.max(y + dy, 0), src.height - 1)][math.min(math.max(x + dx, 0), src.width - 1)]
        end
      end
      dst[y][x] = sum // 9
    end,
    c = [[
extern "C" __global__ void blur(unsigned char *dst, int dst_pitch, const unsigned char *src, int src_pitch,
                                int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += src[min(max(y + dy, 0), height - 1) * src_pitch + min(max(x + dx, 0), width - 1)];
  dst[y * dst_pitch + x] = sum / 9;
}]],
    prepare = function(ctx, side)
      local dst, src = ctx:alloc_pitch("u8", side, side), pattern(ctx:alloc_pitch("u8", side, side))
      local options = { threads = { side, side }, block = { 32, 8 } }
      return options, dst, { dst, src }, { dst:flat(), dst.pitch, src:flat(), src.pitch, side, side }
    end,
  },
  {
    name = "matmul",
    trip = { opcode = "^BAR", count = 2 },
    lua = function(c, a, b)
      local left, top = gpu.shared("f32", TILE, TILE), gpu.shared("f32", TILE, TILE)
      local tx, ty = gpu.thread_idx()
      local x, y = gpu.index()
      local sum = 0.0
      for base = 0, a.width - 1, TILE do
        left[ty][tx] = y < a.height and base + tx < a.width and a[y][base + tx] or 0
        top[ty][tx] = base + ty < b.height and x < b.width and b[base + ty][x] or 0
        gpu.sync_threads()
        for k = 0, TILE - 1 do
          sum = sum + left[ty][k] * top[k][tx]
        end
        gpu.sync_threads()
      end
      if x < c.width and y < c.height then c[y][x] = sum end
    end,
    c = [[
extern "C" __global__ void matmul(float *c, const float *a, const float *b, int n, int stride) {
  __shared__ float left[16][16], top[16][16];
  int tx = threadIdx.x, ty = threadIdx.y;
  int x = blockIdx.x * blockDim.x + tx, y = blockIdx.y * blockDim.y + ty;
  float sum = 0;
  for (int base = 0; base < n; base += 16) {
    left[ty][tx] = y < n && base + tx < n ? a[y * stride + base + tx] : 0;
    top[ty][tx] = base + ty < n && x < n ? b[(base + ty) * stride + x] : 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[ty][k] * top[k][tx];
    __syncthreads();
  }
  if (x < n && y < n) c[y * stride + x] = sum;
}]],
    prepare = function(ctx, side)
      local n = side // 2
      local c, a, b = ctx:alloc_pitch("f32", n, n), ctx:alloc_pitch("f32", n, n), ctx:alloc_pitch("f32", n, n)
      local options = { threads = { n, n }, block = { TILE, TILE } }
      return options, c, { c, pattern(a), pattern(b) }, { c:flat(), a:flat(), b:flat(), n, c.pitch // 4 }
    end,
  },
  {
    name = "reduction",
    trip = { opcode = "^LDG", count = 1 },
    lua = function(total, data)
      local sum = 0.0
      for i = gpu.index(), data.width - 1, gpu.grid_dim() * gpu.block_dim() do
        sum = sum + data[i]
      end
      for step = 4, 0, -1 do
        sum = sum + gpu.shuffle_down(sum, 1 << step)
      end
      if gpu.thread_idx() % 32 == 0 then gpu.atomic_add(total, 0, sum) end
    end,
    c = [[
extern "C" __global__ void reduction(float *total, const float *data, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += data[i];
  for (int step = 4; step >= 0; step--) sum += __shfl_down_sync(0xffffffff, sum, 1 << step);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}]],
    prepare = function(ctx, side)
      local total, data = ctx:alloc("f32", 1), pattern(ctx:alloc("f32", side * side))
      return { grid = side // 4, block = 256 }, total, { total, data }, { total, data, data.width }
    end,
  },
  {
    name = "mandelbrot",
    trip = { opcode = "^FSETP", count = 1 },
    lua = function(out, scale, limit)
      local x, y = gpu.index()
      if x >= out.width or y >= out.height then return end
      local cr, ci = gpu.f32(x) * scale - 2, gpu.f32(y) * scale - 1.5
      local zr, zi, n = 0, 0, 0
      while n < limit and zr * zr + zi * zi <= 4 do
        zr, zi, n = zr * zr - zi * zi + cr, 2 * zr * zi + ci, n + 1
      end
      out[y][x] = n
    end,
    c = [[
extern "C" __global__ void mandelbrot(int *out, int stride, int width, int height, float scale, int limit) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float cr = x * scale - 2, ci = y * scale - 1.5f, zr = 0, zi = 0;
  int n = 0;
  while (n < limit && zr * zr + zi * zi <= 4) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci, zr = next, n++;
  }
  out[y * stride + x] = n;
}]],
    prepare = function(ctx, side)
      local out = ctx:alloc_pitch("i32", side, side)
      local options = { threads = { side, side }, block = { 32, 8 } }
      return options, out, { out, 3 / side, 256 }, { out:flat(), out.pitch // 4, side, side, 3 / side, 256 }
    end,
  },
}
