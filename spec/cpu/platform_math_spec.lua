local cc = require "spec.support.cc"
local process = require "spec.support.process"

-- Operands have few or many digits set and any exponent, and the addend often cancels the product or lies near it.
local SOURCE = [[
  #include <fenv.h>
  #include <float.h>
  #include <math.h>
  #include <stdbool.h>
  #include <stdint.h>
  #include <stdio.h>
  #include <string.h>
  static double (*volatile host_fma)(double, double, double) = fma;
  static float (*volatile host_fmaf)(float, float, float) = fmaf;
  #define _WIN32
  #define fma own_fma
  #define fmaf own_fmaf
  #include "cpu/os/fma_windows.c"

  static uint64_t next(void) {
    static uint64_t x = 88172645463325252;
    return x ^= x << 13, x ^= x >> 7, x ^= x << 17;
  }

  static double operand(int range) {
    static const double special[] = {0, INFINITY, NAN, 1, DBL_MAX, DBL_TRUE_MIN, FLT_MAX, FLT_TRUE_MIN};
    uint64_t digits = next() % 2 ? next() : next() & next() & next() & next();
    double x = ldexp((double)(digits >> 11 | 1ULL << 52), (int)(next() % (2 * range)) - range - 52);
    if (next() % 32 == 0) x = special[next() % 8];
    return next() % 2 ? x : -x;
  }

  static bool differ(double x, double y) { return isnan(x) ? !isnan(y) : memcmp(&x, &y, sizeof x) != 0; }

  int main(void) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    static const int ranges[] = {2, 30, 80, 150, 560, 1080};
    for (int i = 0; i < 400000; i++) {
      int range = ranges[next() % 6];
      double a = operand(range), b = operand(range), c = next() % 2 ? operand(range) : a * b * operand(60);
      if (next() % 4 == 0) c = -a * b;
      volatile float x = (float)a, y = (float)b, z = (float)c;
      fesetround(modes[i % 4]);
      if (differ(own_fma(a, b, c), host_fma(a, b, c)) || differ(own_fmaf(x, y, z), host_fmaf(x, y, z)))
        return printf("mode %d: %a %a %a", i % 4, a, b, c), 0;
    }
    return printf("all agree"), 0;
  }
]]

describe("the CPU driver's fma for Windows", function()
  it("gives the bits of the host's C library, in every rounding mode", function()
    local program = cc.program { source = SOURCE, flags = { "-frounding-math", "-ffp-contract=off" } }
    assert.equal("all agree", process.output { program })
  end)
end)
