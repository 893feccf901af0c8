-- One measurement for strict.lua, in a process of its own since the driver reads its settings once. Given a kernel's
-- name and the side of its square of data, it prints a launch's least CPU seconds and the growth in resident memory.
local cpu_time = require "spec.bench.support.cpu_time"
local cuda = require "cuda"

local SOURCE = [[
#define KERNEL(name, T) extern "C" __global__ void name(int n, const T *in, T *out)
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define XY int tx = threadIdx.x, ty = threadIdx.y, x = I, y = blockIdx.y * blockDim.y + ty
KERNEL(saxpy, float) { if (I < n * n) out[I] += 0.5f * in[I]; }
KERNEL(matmul, float) {
  XY; float sum = 0;
  for (int k = 0; k < n; k++) sum += in[y * n + k] * in[(n + k) * n + x];
  out[y * n + x] = sum;
}
KERNEL(tiled, float) {
  __shared__ float a[16][16], b[16][16];
  XY; float sum = 0;
  for (int at = 0; at < n; at += 16) {
    a[ty][tx] = in[y * n + at + tx], b[ty][tx] = in[(n + at + ty) * n + x];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  out[y * n + x] = sum;
}
KERNEL(reduce, float) {
  __shared__ float sums[256];
  int t = threadIdx.x;
  sums[t] = in[I];
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (t < half) sums[t] += sums[t + half];
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}
KERNEL(transpose, float) { XY; out[x * n + y] = in[y * n + x]; }
KERNEL(histogram, int) { atomicAdd(out + (in[I] + I * 2654435761u >> 24), 1); }
KERNEL(blur, unsigned char) {
  XY; int sum = 0;
  for (int j = -1; j < 2; j++) for (int i = -1; i < 2; i++)
    sum += in[min(max(y + j, 0), n - 1) * n + min(max(x + i, 0), n - 1)];
  out[y * n + x] = sum / 9;
}
KERNEL(rgb, unsigned char) { out[I] = (77 * in[3 * I] + 150 * in[3 * I + 1] + 29 * in[3 * I + 2]) >> 8; }
]]
local CASES = {
  saxpy = { "f32" },
  matmul = { "f32", square = true, inputs = 2, shrink = 4 },
  tiled = { "f32", square = true, inputs = 2, shrink = 4 },
  reduce = { "f32" },
  transpose = { "f32", square = true },
  histogram = { "i32" },
  blur = { "u8", square = true },
  rgb = { "u8", inputs = 3 },
}

local function resident_bytes()
  local status <close> = assert(io.open "/proc/self/status")
  return 1024 * tonumber(status:read("a"):match "VmRSS:%s*(%d+)")
end

local case = assert(CASES[arg[1]], "there is no such kernel")
local n = math.tointeger(arg[2]) // (case.shrink or 1)
local ctx <close> = cuda.context()
local shape = case.square and { grid = { n // 16, n // 16 }, block = { 16, 16 } }
  or { grid = n * n // 256, block = 256 }
local launch = ctx:compile(SOURCE):kernel(arg[1]):bind(shape)
local before, seconds = resident_bytes(), math.huge
local input, output = ctx:alloc(case[1], n * n * (case.inputs or 1)):fill(1), ctx:alloc(case[1], n * n):fill(0)
ctx:synchronize()
for _ = 1, 2 do
  local start = cpu_time()
  launch(n, input, output)
  ctx:synchronize()
  seconds = math.min(seconds, cpu_time() - start)
end
print(seconds, resident_bytes() - before)
