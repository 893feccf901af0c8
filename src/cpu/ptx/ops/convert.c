/* cvt, between any two types. `type` is the result's, and `second_type` the source's. */
#include <math.h>

#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/ops/forms.h"

static uint64_t largest(PtxType type) { return ptx_low_bits(ptx_bits(type) - ptx_is_signed(type)); }
static uint64_t smallest(PtxType type) { return ptx_is_signed(type) ? ~largest(type) : 0; }

static uint64_t clamp_integer(uint64_t value, bool negative, PtxType type) {
  if (negative) return (int64_t)value < (int64_t)smallest(type) ? smallest(type) : value;
  return value > largest(type) ? largest(type) : value;
}

static double whole_number(double value, PtxRounding rounding) {
  switch (rounding) {
  case PTX_TOWARD_ZERO: return trunc(value);
  case PTX_DOWN: return floor(value);
  case PTX_UP: return ceil(value);
  default: return rint(value);
  }
}

static uint64_t integer_from_real(const PtxInstruction *in, double value) {
  if (isnan(value)) return in->second_type == PTX_F64 || ptx_bits(in->type) == 64 ? ptx_sign_bit(in->type) : 0;
  if (value >= 0x1p64) return largest(in->type);
  if (value < -0x1p63) return smallest(in->type);
  return clamp_integer(value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value, value < 0, in->type);
}

static uint64_t finish(const PtxInstruction *in, PtxType type, uint64_t bits) {
  if (in->flags & PTX_SATFINITE && (bits & ~ptx_sign_bit(type)) == luacuda_ptx_infinity(type))
    bits = luacuda_ptx_round_real(bits & ptx_sign_bit(type) ? -0x1p1000 : 0x1p1000, type, PTX_TOWARD_ZERO);
  return luacuda_ptx_finish_real(bits, type, type == PTX_F32 ? in->flags : in->flags & ~PTX_FTZ);
}

static uint64_t convert_one(const PtxInstruction *in, PtxType type, uint64_t source) {
  PtxType from = in->second_type;
  if (!ptx_is_real(from)) {
    bool negative = ptx_is_signed(from) && source >> 63;
    if (!ptx_is_real(type)) return in->flags & PTX_SAT ? clamp_integer(source, negative, type) : source;
    return finish(in, type, luacuda_ptx_round_integer(negative ? 0 - source : source, negative, type, in->rounding));
  }
  double value =
      luacuda_ptx_real_value(from == PTX_F32 && in->flags & PTX_FTZ ? luacuda_ptx_flush(source, from) : source, from);
  if (in->variant) value = whole_number(value, in->rounding);
  return ptx_is_real(type) ? finish(in, type, luacuda_ptx_round_real(value, type, in->rounding))
                           : integer_from_real(in, value);
}

uint64_t luacuda_ptx_convert(const PtxInstruction *in, PtxLane *x) {
  PtxType type = ptx_element(in->type);
  if (!ptx_is_pair(in->type)) return convert_one(in, type, x->a);
  return convert_one(in, type, x->a) << 16 | convert_one(in, type, x->b);
}

uint64_t luacuda_ptx_convert_and_pack(const PtxInstruction *in, PtxLane *x) {
  unsigned bits = ptx_bits(in->type);
  uint64_t high = clamp_integer(x->a, x->a >> 63, in->type) & ptx_low_bits(bits);
  uint64_t low = clamp_integer(x->b, x->b >> 63, in->type) & ptx_low_bits(bits);
  return (x->c << bits | high) << bits | low;
}
