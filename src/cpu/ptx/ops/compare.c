/* Comparisons, tests and selections. */
#include <math.h>

#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/ops/forms.h"

static double real_operand(const PtxInstruction *in, PtxType type, uint64_t bits) {
  return luacuda_ptx_real_value(in->flags & PTX_FTZ && type != PTX_F64 ? luacuda_ptx_flush(bits, type) : bits, type);
}

static unsigned outcome(const PtxInstruction *in, PtxType type, uint64_t a, uint64_t b) {
  if (ptx_is_real(type)) {
    double x = real_operand(in, type, a);
    double y = real_operand(in, type, b);
    return x < y ? PTX_LESS : x == y ? PTX_EQUAL : x > y ? PTX_GREATER : PTX_UNORDERED;
  }
  return ptx_less(type, a, b) ? PTX_LESS : a == b ? PTX_EQUAL : PTX_GREATER;
}

/* Compares the operands, or one half of each pair. */
static bool holds(const PtxInstruction *in, PtxType type, const PtxLane *x, unsigned half) {
  uint64_t mask = ptx_is_pair(type) ? 0xFFFF : UINT64_MAX;
  return in->variant & outcome(in, ptx_element(type), (x->a >> 16 * half) & mask, (x->b >> 16 * half) & mask);
}

static bool combined(const PtxInstruction *in, bool value, const PtxLane *x) {
  switch (in->logic) {
  case 0: return value;
  case 1: return value && x->c;
  case 2: return value || x->c;
  default: return value != (bool)x->c;
  }
}

static uint64_t set_predicates(const PtxInstruction *in, PtxLane *x) {
  bool first = holds(in, in->type, x, 0);
  x->second = combined(in, ptx_is_pair(in->type) ? holds(in, in->type, x, 1) : !first, x);
  return combined(in, first, x);
}

static uint64_t set(const PtxInstruction *in, PtxLane *x) {
  uint64_t truth = ptx_is_real(in->type) ? luacuda_ptx_round_real(1, ptx_element(in->type), PTX_NEAREST) : UINT64_MAX;
  uint64_t low = combined(in, holds(in, in->second_type, x, 0), x) ? truth : 0;
  if (!ptx_is_pair(in->second_type)) return low;
  return (low & 0xFFFF) | (combined(in, holds(in, in->second_type, x, 1), x) ? truth << 16 : 0);
}

static uint64_t select_by_predicate(const PtxInstruction *in, PtxLane *x) {
  (void)in;
  return x->c ? x->a : x->b;
}

static uint64_t select_by_sign(const PtxInstruction *in, PtxLane *x) {
  return outcome(in, in->second_type, x->c, 0) & (PTX_EQUAL | PTX_GREATER) ? x->a : x->b;
}

/* The ISA counts zero as normal. */
enum { NORMAL = 1, SUBNORMAL = 2, INFINITE_VALUE = 4, NOT_A_NUMBER = 8 };

static uint64_t test_class(const PtxInstruction *in, PtxLane *x) {
  double value = luacuda_ptx_real_value(x->a, in->type);
  unsigned finite = luacuda_ptx_flush(x->a, in->type) == x->a ? NORMAL : SUBNORMAL;
  return (in->variant & (isnan(value) ? NOT_A_NUMBER : isinf(value) ? INFINITE_VALUE : finite)) != 0;
}

enum {
  F32 = PTX_T(F32),
  SCALARS = PTX_VALUES | PTX_T(F16),
  COMPARES_FTZ = PTX_COMPARES | PTX_FTZ,
  WHOLE_16 = PTX_T(U16) | PTX_T(S16),
};

const PtxForm luacuda_ptx_compare_forms[] = {
    {"setp", F32 | PTX_HALVES, "Ptt", set_predicates, 0, COMPARES_FTZ, 0},
    {"setp", PTX_VALUES | PTX_BFLOATS, "Ptt", set_predicates, 0, PTX_COMPARES, 0},
    {"set", PTX_INTEGERS_32 | F32, "tss", set, 0, COMPARES_FTZ, F32},
    {"set", PTX_INTEGERS_32 | F32, "tss", set, 0, PTX_COMPARES, PTX_VALUES},
    {"set", PTX_T(F16), "tss", set, 0, COMPARES_FTZ, PTX_FLOATS | PTX_T(F16)},
    {"set", PTX_T(F16) | PTX_T(BF16), "tss", set, 0, PTX_COMPARES, SCALARS | PTX_T(BF16)},
    {"set", PTX_INTEGERS_32 | WHOLE_16, "tss", set, 0, COMPARES_FTZ, PTX_T(F16)},
    {"set", PTX_INTEGERS_32 | WHOLE_16, "tss", set, 0, PTX_COMPARES, PTX_T(BF16)},
    {"set", PTX_INTEGERS_32 | PTX_T(F16X2), "tss", set, 0, COMPARES_FTZ, PTX_T(F16X2)},
    {"set", PTX_INTEGERS_32 | PTX_T(BF16X2), "tss", set, 0, PTX_COMPARES, PTX_T(BF16X2)},
    {"selp", PTX_VALUES, "tttp", select_by_predicate, 0, 0, 0},
    {"slct", PTX_VALUES, "ttts", select_by_sign, 0, 0, PTX_T(S32)},
    {"slct", PTX_VALUES, "ttts", select_by_sign, 0, PTX_FTZ, F32},
    {"testp.finite", PTX_FLOATS, "pt", test_class, NORMAL | SUBNORMAL, 0, 0},
    {"testp.infinite", PTX_FLOATS, "pt", test_class, INFINITE_VALUE, 0, 0},
    {"testp.number", PTX_FLOATS, "pt", test_class, NORMAL | SUBNORMAL | INFINITE_VALUE, 0, 0},
    {"testp.notanumber", PTX_FLOATS, "pt", test_class, NOT_A_NUMBER, 0, 0},
    {"testp.normal", PTX_FLOATS, "pt", test_class, NORMAL, 0, 0},
    {"testp.subnormal", PTX_FLOATS, "pt", test_class, SUBNORMAL, 0, 0},
    {0},
};
