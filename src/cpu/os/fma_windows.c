/* fma and fmaf for Windows. Those of mingw-w64 round more than once; these take their place when the driver is linked.
 */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
__extension__ typedef unsigned __int128 Wide;

/* digits * 2^exponent */
typedef struct {
  bool negative;
  Wide digits;
  int exponent;
} Exact;

/* With 53 digits. */
static Exact exact(double x) {
  int exponent = 0;
  double fraction = frexp(fabs(x), &exponent);
  return (Exact){x < 0, (uint64_t)(fraction * 0x1p53), exponent - 53};
}

/* What is shifted out leaves its trace in the last bit. */
static Exact with_exponent(Exact x, int exponent) {
  int shift = exponent - x.exponent;
  if (shift <= 0) return (Exact){x.negative, x.digits << -shift, exponent};
  Wide kept = shift < 128 ? x.digits >> shift : 0;
  return (Exact){x.negative, kept | (shift >= 128 || kept << shift != x.digits), exponent};
}

/* Both terms start at about bit 125 with zeros below, so digits are lost only where too few cancel for it to matter. */
static Exact multiply_add(Exact a, Exact b, Exact c) {
  Exact product = {a.negative != b.negative, a.digits * b.digits, a.exponent + b.exponent};
  int exponent = product.exponent - 20 > c.exponent - 73 ? product.exponent - 20 : c.exponent - 73;
  Exact x = with_exponent(product, exponent), y = with_exponent(c, exponent);
  if (x.negative == y.negative) return (Exact){x.negative, x.digits + y.digits, exponent};
  if (x.digits > y.digits) return (Exact){x.negative, x.digits - y.digits, exponent};
  return (Exact){y.negative, y.digits - x.digits, exponent};
}

static int bit_length(Wide digits) {
  return digits >> 64 ? 128 - __builtin_clzll((uint64_t)(digits >> 64)) : 64 - __builtin_clzll((uint64_t)digits);
}

/* Rounds in the current mode, to a type with that many digits and that exponent for its smallest number. */
static double rounded(Exact x, int precision, int min_exponent) {
  int mode = fegetround();
  if (x.digits == 0) return mode == FE_DOWNWARD ? -0.0 : 0.0;
  int last = x.exponent + bit_length(x.digits) - precision;
  if (last < min_exponent) last = min_exponent;
  uint64_t quarters = (uint64_t)with_exponent(x, last - 2).digits;
  bool outward = mode == (x.negative ? FE_DOWNWARD : FE_UPWARD);
  uint64_t digits = (quarters + (mode == FE_TONEAREST ? 1 + (quarters >> 2 & 1) : outward ? 3 : 0)) >> 2;
  if (last > DBL_MAX_EXP) last = DBL_MAX_EXP;
  /* The product is exact, or overflows as the mode says. */
  return copysign(ldexp((double)(int64_t)digits, last / 2), x.negative ? -1 : 1) * ldexp(1, last - last / 2);
}

static double fused(double a, double b, double c, int precision, int min_exponent) {
  if (!isfinite(a) || !isfinite(b) || a == 0 || b == 0) return a * b + c;
  if (!isfinite(c)) return c + c;
  if (c == 0) return a * b;
  return rounded(multiply_add(exact(a), exact(b), exact(c)), precision, min_exponent);
}

double fma(double a, double b, double c) { return fused(a, b, c, DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG); }

float fmaf(float a, float b, float c) { return (float)fused(a, b, c, FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG); }
#endif
