// The kernels of cases.lua in CUDA C.
#define KERNEL(name, In, Out) extern "C" __global__ void name(int n, const In *in, Out *out)
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)

KERNEL(saxpy, float, float) {
  int i = X;
  if (i < n) out[i] = 0.5f * in[i] + out[i];
}

KERNEL(stencil, float, float) {
  int x = X, y = Y, i = y * n + x;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  out[i] = 0.25f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

KERNEL(mandelbrot, char, int) {
  int x = X, y = Y, count = 0;
  if (x >= n || y >= n) return;
  float cr = x * (3.0f / n) - 2, ci = y * (3.0f / n) - 1.5f, zr = 0, zi = 0;
  for (; count < 256 && zr * zr + zi * zi <= 4; count++) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci, zr = next;
  }
  out[y * n + x] = count;
}

KERNEL(matmul, float, float) {
  __shared__ float left[16][16], top[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, x = X, y = Y;
  float sum = 0;
  for (int at = 0; at < n; at += 16) {
    left[ty][tx] = in[y * n + at + tx];
    top[ty][tx] = in[(n + at + ty) * n + x];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[ty][k] * top[k][tx];
    __syncthreads();
  }
  out[y * n + x] = sum;
}

KERNEL(histogram, unsigned char, int) {
  int i = X;
  if (i < n) atomicAdd(&out[in[i]], 1);
}

KERNEL(reduction, float, float) {
  float sum = 0;
  for (int i = X; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

KERNEL(collatz, char, int) {
  int i = X, steps = 0;
  if (i >= n) return;
  for (unsigned value = i + 1; value != 1; steps++) value = value & 1 ? 3 * value + 1 : value >> 1;
  out[i] = steps;
}

KERNEL(blur, unsigned char, unsigned char) {
  int x = X, y = Y, sum = 0;
  if (x >= n || y >= n) return;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) sum += in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
  out[y * n + x] = sum / 9;
}
