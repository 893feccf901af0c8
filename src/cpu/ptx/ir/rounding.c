/* PTX's floating-point formats: the value of their bits, and rounding into them in any direction. */
#include "cpu/ptx/ir/rounding.h"

#include <math.h>

typedef struct {
  int fraction, bias; /* stored bits of the significand; the exponent's bias */
  int padding;        /* unused low bits */
} Format;

static const Format formats[PTX_NO_TYPE] = {
    [PTX_F16] = {10, 15, 0},  [PTX_BF16] = {7, 127, 0},  [PTX_TF32] = {10, 127, 13},
    [PTX_F32] = {23, 127, 0}, [PTX_F64] = {52, 1023, 0},
};

uint64_t luacuda_ptx_infinity(PtxType type) {
  Format format = formats[type];
  return (uint64_t)(2 * format.bias + 1) << (format.fraction + format.padding);
}

uint64_t luacuda_ptx_flush(uint64_t bits, PtxType type) {
  return bits & luacuda_ptx_infinity(type) ? bits : bits & ptx_sign_bit(type);
}

static double half_value(uint64_t bits) {
  uint64_t exponent = (bits >> 10) & 31;
  uint64_t fraction = bits & 1023;
  double magnitude = exponent == 0    ? (double)fraction * 0x1p-24
                     : exponent == 31 ? (fraction ? NAN : INFINITY)
                                      : ptx_f64((exponent + 1023 - 15) << 52 | fraction << 42);
  return bits & 0x8000 ? -magnitude : magnitude;
}

double luacuda_ptx_real_value(uint64_t bits, PtxType type) {
  switch (type) {
  case PTX_F16: return half_value(bits);
  case PTX_BF16: return ptx_f32((uint32_t)bits << 16);
  case PTX_F64: return ptx_f64(bits);
  default: return ptx_f32((uint32_t)bits);
  }
}

/* `lost` holds the bits that were cut off, starting at its top. */
static bool rounds_away(PtxRounding rounding, bool negative, bool odd, uint64_t lost) {
  const uint64_t half = (uint64_t)1 << 63;
  switch (rounding) {
  case PTX_NEAREST: return lost > half || (lost == half && odd);
  case PTX_NEAREST_AWAY: return lost >= half;
  case PTX_DOWN: return lost && negative;
  case PTX_UP: return lost && !negative;
  default: return false;
  }
}

/* Rounds significand * 2^exponent. */
static uint64_t round_parts(bool negative, uint64_t significand, int exponent, PtxType type, PtxRounding rounding) {
  uint64_t sign = negative ? ptx_sign_bit(type) : 0;
  if (!significand) return sign;
  Format format = formats[type];
  int leading = __builtin_clzll(significand);
  significand <<= leading;
  int biased = exponent + 63 - leading + format.bias;
  int cut = 63 - format.fraction + (biased < 1 ? 1 - biased : 0);
  uint64_t kept = cut < 64 ? significand >> cut : 0;
  uint64_t lost = cut < 64 ? significand << (64 - cut) : cut == 64 ? significand : 1;
  kept += rounds_away(rounding, negative, kept & 1, lost);
  /* The addition carries the implicit bit, and any overflow from rounding, into the exponent. */
  uint64_t bits = (((uint64_t)(biased < 1 ? 0 : biased - 1) << format.fraction) + kept) << format.padding;
  if (bits < luacuda_ptx_infinity(type)) return sign | bits;
  uint64_t step_back = rounds_away(rounding, negative, false, UINT64_MAX) ? 0 : (uint64_t)1 << format.padding;
  return sign | (luacuda_ptx_infinity(type) - step_back);
}

uint64_t luacuda_ptx_round_real(double value, PtxType type, PtxRounding rounding) {
  uint64_t bits = ptx_f64_bits(value);
  if (type == PTX_F64) return bits;
  if (isnan(value)) return (ptx_sign_bit(type) - 1) & ~ptx_low_bits(formats[type].padding);
  if (type == PTX_F32 && rounding == PTX_NEAREST) return ptx_f32_bits((float)value);
  if (isinf(value)) return (value < 0 ? ptx_sign_bit(type) : 0) | luacuda_ptx_infinity(type);
  int biased = (int)((bits >> 52) & 2047);
  uint64_t significand = (bits & ptx_low_bits(52)) | (uint64_t)(biased != 0) << 52;
  return round_parts(bits >> 63, significand, (biased ? biased : 1) - 1075, type, rounding);
}

uint64_t luacuda_ptx_round_integer(uint64_t magnitude, bool negative, PtxType type, PtxRounding rounding) {
  return round_parts(negative, magnitude, 0, type, rounding);
}
