/* Floating-point arithmetic. Types narrower than f64 are computed in doubles, in a way that rounds only once. */
#include <fenv.h>
#include <math.h>

#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/ops/forms.h"

/* ADD comes first, so that it needs no variant. */
typedef enum {
  ADD,
  SUB,
  MUL,
  FMA,
  DIV,
  RCP,
  SQRT,
  DIV_APPROX,
  RSQRT,
  SIN,
  COS,
  LG2,
  EX2,
  TANH,
  MIN,
  MAX,
  NEG,
  ABS
} Operation;

static double compute(Operation operation, double a, double b, double c) {
  switch (operation) {
  case ADD: return a + b;
  case SUB: return a - b;
  case MUL: return a * b;
  case FMA: return fma(a, b, c);
  case DIV: return a / b;
  case RCP: return 1 / a;
  case SQRT: return sqrt(a);
  case DIV_APPROX: return fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b; /* the reciprocal underflows */
  case RSQRT: return 1 / sqrt(a);
  case SIN: return sin(a);
  case COS: return cos(a);
  case LG2: return log2(a);
  case EX2: return exp2(a);
  default: return tanh(a);
  }
}

/* The volatiles keep the arithmetic between the two changes of mode. */
static double compute_directed(Operation operation, PtxRounding rounding, double a, double b, double c) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  volatile double operands[] = {a, b, c};
  fesetround(modes[rounding]);
  volatile double result = compute(operation, operands[0], operands[1], operands[2]);
  fesetround(FE_TONEAREST);
  return result;
}

/* An inexact sum is rounded to odd, so that rounding it again to a narrower type gives the right result. Products of
 * narrower types are exact in a double, and their quotients and roots never come close enough to a rounding boundary to
 * need this. */
static double sum_for_rounding(double a, double b, PtxRounding rounding) {
  double sum = a + b;
  if (sum == 0 && rounding == PTX_DOWN) return -(-a - b);
  double part = sum - a;
  double error = (a - (sum - part)) + (b - part);
  uint64_t bits = ptx_f64_bits(sum);
  if (!isfinite(sum) || error == 0 || bits & 1) return sum;
  return ptx_f64((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

static double unrounded(const PtxInstruction *in, double a, double b, double c) {
  if (in->type == PTX_F64)
    return in->rounding == PTX_NEAREST ? compute(in->variant, a, b, c)
                                       : compute_directed(in->variant, in->rounding, a, b, c);
  switch (in->variant) {
  case ADD: return sum_for_rounding(a, b, in->rounding);
  case SUB: return sum_for_rounding(a, -b, in->rounding);
  case FMA: return sum_for_rounding(a * b, c, in->rounding);
  default: return compute(in->variant, a, b, c);
  }
}

uint64_t luacuda_ptx_finish_real(uint64_t bits, PtxType type, unsigned flags) {
  if (flags & PTX_FTZ) bits = luacuda_ptx_flush(bits, type);
  if (!(flags & (PTX_SAT | PTX_RELU))) return bits;
  double value = luacuda_ptx_real_value(bits, type);
  if (flags & PTX_RELU) return value <= 0 ? 0 : bits;
  return value > 1 ? luacuda_ptx_round_real(1, type, PTX_NEAREST) : value > 0 ? bits : 0;
}

static uint64_t extreme(const PtxInstruction *in, PtxType type, uint64_t a, uint64_t b) {
  uint64_t sign = ptx_sign_bit(type);
  uint64_t result_sign = in->flags & PTX_XORSIGN ? (a ^ b) & sign : 0;
  if (in->flags & PTX_ABS) a &= ~sign, b &= ~sign;
  double x = luacuda_ptx_real_value(a, type);
  double y = luacuda_ptx_real_value(b, type);
  if (in->flags & PTX_NAN ? isnan(x) || isnan(y) : isnan(x) && isnan(y))
    return luacuda_ptx_round_real(x + y, type, PTX_NEAREST);
  bool less = x < y || (x == y && a & sign);
  return (isnan(y) || (!isnan(x) && less == (in->variant == MIN)) ? a : b) | result_sign;
}

static uint64_t evaluate_one(const PtxInstruction *in, PtxType type, uint64_t a, uint64_t b, uint64_t c) {
  if (in->flags & PTX_FTZ)
    a = luacuda_ptx_flush(a, type), b = luacuda_ptx_flush(b, type), c = luacuda_ptx_flush(c, type);
  if (in->variant == NEG) return a ^ ptx_sign_bit(type);
  if (in->variant == ABS) return a & ~ptx_sign_bit(type);
  if (in->variant == MIN || in->variant == MAX) return extreme(in, type, a, b);
  double value =
      unrounded(in, luacuda_ptx_real_value(a, type), luacuda_ptx_real_value(b, type), luacuda_ptx_real_value(c, type));
  return luacuda_ptx_finish_real(luacuda_ptx_round_real(value, type, in->rounding), type, in->flags);
}

static uint64_t evaluate(const PtxInstruction *in, PtxLane *x) {
  PtxType type = ptx_element(in->type);
  if (!ptx_is_pair(in->type)) return evaluate_one(in, type, x->a, x->b, x->c);
  return evaluate_one(in, type, x->a & 0xFFFF, x->b & 0xFFFF, x->c & 0xFFFF) |
         evaluate_one(in, type, x->a >> 16, x->b >> 16, x->c >> 16) << 16;
}

uint64_t luacuda_ptx_add_reals(const PtxInstruction *in, PtxLane *x) { return evaluate(in, x); }

/* These read and write only the upper word of a double. */
static uint64_t evaluate_coarsely(const PtxInstruction *in, PtxLane *x) {
  const uint64_t upper = ~ptx_low_bits(32);
  uint64_t bits = evaluate_one(in, PTX_F64, x->a & upper, 0, 0);
  return (isnan(ptx_f64(x->a)) || isnan(ptx_f64(bits)) ? INT64_MAX : bits) & upper;
}

static uint64_t copy_sign(const PtxInstruction *in, PtxLane *x) {
  uint64_t sign = ptx_sign_bit(in->type);
  return (x->a & sign) | (x->b & ~sign);
}

enum { F32 = PTX_T(F32), F64 = PTX_T(F64), FTZ_SAT = PTX_FTZ | PTX_SAT, SIGNS = PTX_NAN | PTX_XORSIGN | PTX_ABS };

/* clang-format off */
#define BASIC(name, operation) \
  {name, F32, "ttt", evaluate, operation, PTX_MAY_ROUND | FTZ_SAT, 0}, \
  {name, F64, "ttt", evaluate, operation, PTX_MAY_ROUND, 0}, \
  {name, PTX_HALVES, "ttt", evaluate, operation, PTX_MAY_SAY_RN | FTZ_SAT, 0}, \
  {name, PTX_BFLOATS, "ttt", evaluate, operation, PTX_MAY_SAY_RN, 0}
#define ROUNDED(name, operands, operation, f32_flags) \
  {name, F32, operands, evaluate, operation, PTX_MUST_ROUND | (f32_flags), 0}, \
  {name, F64, operands, evaluate, operation, PTX_MUST_ROUND, 0}
#define EXACT(name, operands, operation, flags) \
  {name, F32 | PTX_HALVES, operands, evaluate, operation, PTX_FTZ | (flags), 0}, \
  {name, PTX_BFLOATS, operands, evaluate, operation, flags, 0}, \
  {name, F64, operands, evaluate, operation, 0, 0}
/* clang-format on */

const PtxForm luacuda_ptx_real_forms[] = {
    BASIC("add", ADD),
    BASIC("sub", SUB),
    BASIC("mul", MUL),
    ROUNDED("fma", "tttt", FMA, FTZ_SAT),
    ROUNDED("mad", "tttt", FMA, FTZ_SAT),
    {"fma.rn.relu", PTX_HALVES, "tttt", evaluate, FMA, PTX_FTZ | PTX_RELU, 0},
    {"fma.rn", PTX_HALVES, "tttt", evaluate, FMA, FTZ_SAT, 0},
    {"fma", PTX_BFLOATS, "tttt", evaluate, FMA, PTX_MUST_ROUND | PTX_RELU, 0},
    {"div.approx", F32, "ttt", evaluate, DIV_APPROX, PTX_FTZ, 0},
    {"div.full", F32, "ttt", evaluate, DIV, PTX_FTZ, 0},
    ROUNDED("div", "ttt", DIV, PTX_FTZ),
    {"rcp.approx", F32, "tt", evaluate, RCP, PTX_FTZ, 0},
    {"rcp.approx.ftz", F64, "tt", evaluate_coarsely, RCP, PTX_FTZ, 0},
    ROUNDED("rcp", "tt", RCP, PTX_FTZ),
    {"sqrt.approx", F32, "tt", evaluate, SQRT, PTX_FTZ, 0},
    ROUNDED("sqrt", "tt", SQRT, PTX_FTZ),
    {"rsqrt.approx.ftz", F64, "tt", evaluate_coarsely, RSQRT, PTX_FTZ, 0},
    {"rsqrt.approx", F32 | F64, "tt", evaluate, RSQRT, PTX_FTZ, 0},
    {"sin.approx", F32, "tt", evaluate, SIN, PTX_FTZ, 0},
    {"cos.approx", F32, "tt", evaluate, COS, PTX_FTZ, 0},
    {"lg2.approx", F32, "tt", evaluate, LG2, PTX_FTZ, 0},
    {"ex2.approx", F32, "tt", evaluate, EX2, PTX_FTZ, 0},
    {"ex2.approx", PTX_HALVES, "tt", evaluate, EX2, 0, 0},
    {"ex2.approx.ftz", PTX_BFLOATS, "tt", evaluate, EX2, PTX_FTZ, 0},
    {"tanh.approx", F32 | PTX_HALVES | PTX_BFLOATS, "tt", evaluate, TANH, 0, 0},
    EXACT("min", "ttt", MIN, SIGNS),
    EXACT("max", "ttt", MAX, SIGNS),
    EXACT("neg", "tt", NEG, 0),
    EXACT("abs", "tt", ABS, 0),
    {"copysign", F32 | F64, "ttt", copy_sign, 0, 0, 0},
    {0},
};
