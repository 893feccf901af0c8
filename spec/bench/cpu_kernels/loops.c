/* The scalar loops that the CPU driver's kernels are measured against, as a Lua module. */
#include <lauxlib.h>
#include <stdint.h>
#include <string.h>

static void saxpy(size_t n, const void *input, void *output) {
  const float *x = input;
  float *y = output;
  for (size_t i = 0; i < n; i++) y[i] = 0.5F * x[i] + y[i];
}

static void stencil(size_t n, const void *input, void *output) {
  const float *in = input;
  float *out = output;
  for (size_t y = 1; y < n - 1; y++)
    for (size_t i = y * n + 1; i < y * n + n - 1; i++)
      out[i] = 0.25F * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

static void mandelbrot(size_t n, const void *input, void *output) {
  (void)input;
  int32_t *out = output;
  for (size_t y = 0; y < n; y++) {
    for (size_t x = 0; x < n; x++) {
      float cr = (float)x * (3.0F / (float)n) - 2;
      float ci = (float)y * (3.0F / (float)n) - 1.5F;
      float zr = 0;
      float zi = 0;
      int count = 0;
      for (; count < 256 && zr * zr + zi * zi <= 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
      }
      out[y * n + x] = count;
    }
  }
}

static void matmul(size_t n, const void *input, void *output) {
  const float *a = input;
  const float *b = a + n * n;
  float *c = output;
  for (size_t y = 0; y < n; y++) {
    for (size_t x = 0; x < n; x++) {
      float sum = 0;
      for (size_t k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
      c[y * n + x] = sum;
    }
  }
}

static void histogram(size_t n, const void *input, void *output) {
  const uint8_t *in = input;
  int32_t *bins = output;
  for (size_t i = 0; i < n; i++) bins[in[i]]++;
}

static void reduction(size_t n, const void *input, void *output) {
  const float *in = input;
  float sum = 0;
  for (size_t i = 0; i < n; i++) sum += in[i];
  *(float *)output += sum;
}

static void collatz(size_t n, const void *input, void *output) {
  (void)input;
  int32_t *out = output;
  for (size_t i = 0; i < n; i++) {
    int steps = 0;
    for (uint32_t value = (uint32_t)i + 1; value != 1; steps++) value = value & 1 ? 3 * value + 1 : value >> 1;
    out[i] = steps;
  }
}

static size_t clamped(size_t i, int shift, size_t n) { return i + (size_t)shift < n ? i + (size_t)shift : i; }

static void blur(size_t n, const void *input, void *output) {
  const uint8_t *in = input;
  uint8_t *out = output;
  for (size_t y = 0; y < n; y++) {
    for (size_t x = 0; x < n; x++) {
      int sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += in[clamped(y, dy, n) * n + clamped(x, dx, n)];
      out[y * n + x] = (uint8_t)(sum / 9);
    }
  }
}

/* new(size) -> that many zero bytes, to be a loop's output */
static int new_output(lua_State *L) {
  size_t size = (size_t)luaL_checkinteger(L, 1);
  memset(lua_newuserdatauv(L, size, 0), 0, size);
  return 1;
}

/* read(output) -> its bytes */
static int read_output(lua_State *L) {
  lua_pushlstring(L, lua_touserdata(L, 1), lua_rawlen(L, 1));
  return 1;
}

/* run(name, n, input, output) */
static int run(lua_State *L) {
  static const char *const names[] = {"saxpy",     "stencil", "mandelbrot", "matmul", "histogram",
                                      "reduction", "collatz", "blur",       NULL};
  static void (*const loops[])(size_t, const void *, void *) = {saxpy,     stencil,   mandelbrot, matmul,
                                                                histogram, reduction, collatz,    blur};
  loops[luaL_checkoption(L, 1, NULL, names)]((size_t)luaL_checkinteger(L, 2), luaL_checkstring(L, 3),
                                             lua_touserdata(L, 4));
  return 0;
}

int luaopen_loops(lua_State *L) {
  static const luaL_Reg functions[] = {{"new", new_output}, {"read", read_output}, {"run", run}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
