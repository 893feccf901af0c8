/* Integer arithmetic. Sources arrive extended to 64 bits, and a result is cut to its type afterwards. */
#include "cpu/ptx/ops/forms.h"

enum { LOW, HIGH };

/* Only s32 saturates, so the 64 bits hold the exact value. */
static uint64_t saturate(const PtxInstruction *in, uint64_t value) {
  if (!(in->flags & PTX_SAT)) return value;
  return (int64_t)value > INT32_MAX ? INT32_MAX : (int64_t)value < INT32_MIN ? (uint64_t)INT32_MIN : value;
}

static uint64_t sum(const PtxInstruction *in, PtxLane *x, uint64_t a, uint64_t b, uint64_t carry) {
  uint64_t mask = ptx_low_bits(ptx_bits(in->type));
  uint64_t total = a + b + carry;
  x->second = carry ? (total & mask) <= (a & mask) : (total & mask) < (a & mask);
  return saturate(in, total);
}

static uint64_t add(const PtxInstruction *in, PtxLane *x) { return sum(in, x, x->a, x->b, x->c); }

/* The ISA calls the flag a borrow here, but NVIDIA's 128-bit division reads it with addc as the adder's own carry: set
 * when nothing was borrowed. */
static uint64_t subtract(const PtxInstruction *in, PtxLane *x) {
  return sum(in, x, x->a, ~x->b, in->slots[PTX_C].storage ? x->c : 1);
}

static uint64_t high_product(PtxType type, uint64_t a, uint64_t b) {
  if (ptx_bits(type) < 64) return ptx_extend((a * b) >> ptx_bits(type), type);
  uint64_t high = (uint64_t)(__extension__(unsigned __int128) a * b >> 64);
  return ptx_is_signed(type) ? high - (a >> 63 ? b : 0) - (b >> 63 ? a : 0) : high;
}

/* mul is computed as mad with an addend of zero, and .wide as .lo with a wider result. */
static uint64_t multiply_add(const PtxInstruction *in, PtxLane *x) {
  return sum(in, x, in->variant == HIGH ? high_product(in->type, x->a, x->b) : x->a * x->b, x->c, x->d);
}

static uint64_t multiply_add_24(const PtxInstruction *in, PtxLane *x) {
  bool sign = ptx_is_signed(in->type);
  uint64_t product = ptx_extend_bits(x->a, 24, sign) * ptx_extend_bits(x->b, 24, sign);
  return saturate(in, ptx_extend(in->variant == HIGH ? product >> 16 : product, in->type) + x->c);
}

/* The ISA leaves the result of a division by zero unspecified. GPUs give all ones. */
static uint64_t divide(const PtxInstruction *in, PtxLane *x) {
  if (!x->b) return UINT64_MAX;
  if (!ptx_is_signed(in->type)) return x->a / x->b;
  return x->b == UINT64_MAX ? 0 - x->a : (uint64_t)((int64_t)x->a / (int64_t)x->b);
}

static uint64_t modulo(const PtxInstruction *in, PtxLane *x) { return x->b ? x->a - divide(in, x) * x->b : UINT64_MAX; }

static uint64_t difference_add(const PtxInstruction *in, PtxLane *x) {
  return (ptx_less(in->type, x->a, x->b) ? x->b - x->a : x->a - x->b) + x->c;
}

static uint64_t negate(const PtxInstruction *in, PtxLane *x) { return in->variant && !(x->a >> 63) ? x->a : 0 - x->a; }

static uint64_t extreme(const PtxInstruction *in, PtxLane *x) {
  uint64_t chosen = ptx_less(in->type, x->a, x->b) == (in->variant == LOW) ? x->a : x->b;
  return in->flags & PTX_RELU && chosen >> 63 ? 0 : chosen;
}

static uint64_t dot_product(const PtxInstruction *in, const PtxLane *x, unsigned width, uint64_t bytes) {
  uint64_t total = x->c;
  for (unsigned i = 0; i < 32 / width; i++)
    total += ptx_extend_bits(x->a >> i * width, width, ptx_is_signed(in->type)) *
             ptx_extend_bits(bytes >> i * 8, 8, ptx_is_signed(in->second_type));
  return total;
}

static uint64_t dot4(const PtxInstruction *in, PtxLane *x) { return dot_product(in, x, 8, x->b); }
static uint64_t dot2(const PtxInstruction *in, PtxLane *x) { return dot_product(in, x, 16, x->b >> 16 * in->variant); }

/* The variant has the width of each element, and SUMS if their differences are added to c rather than packed. */
enum { SUMS = 1 };

static uint64_t packed_differences(const PtxInstruction *in, PtxLane *x) {
  unsigned width = in->variant & ~SUMS;
  bool sign = ptx_is_signed(in->type);
  uint64_t result = in->variant & SUMS ? x->c : 0;
  for (unsigned shift = 0; shift < 32; shift += width) {
    PtxLane pair = {.a = ptx_extend_bits(x->a >> shift, width, sign), .b = ptx_extend_bits(x->b >> shift, width, sign)};
    result += difference_add(in, &pair) << (in->variant & SUMS ? 0 : shift);
  }
  return result;
}

/* Only the forms with one type throughout and no selectors, which are what CUDA C's intrinsics become. */
#define DIFFERENCES(name, type, width)                                                                                 \
  {name ".add", type, "tttt", packed_differences, (width) | SUMS, 0, 0}, {                                             \
    name, type, "tttt", packed_differences, width, 0, 0                                                                \
  }

enum { WORDS = PTX_INTEGERS_32 | PTX_INTEGERS_64, NARROW = PTX_INTEGERS & ~PTX_INTEGERS_64 };

const PtxForm luacuda_ptx_integer_forms[] = {
    {"add.sat", PTX_T(S32), "ttt", add, 0, PTX_SAT, 0},
    {"add.cc", WORDS, "ttt", add, 0, PTX_CC, 0},
    {"add", PTX_INTEGERS, "ttt", add, 0, 0, 0},
    {"addc", WORDS, "tttk", add, 0, PTX_CC, 0},
    {"sub.sat", PTX_T(S32), "ttt", subtract, 0, PTX_SAT, 0},
    {"sub.cc", WORDS, "ttt", subtract, 0, PTX_CC, 0},
    {"sub", PTX_INTEGERS, "ttt", subtract, 0, 0, 0},
    {"subc", WORDS, "tttk", subtract, 0, PTX_CC, 0},
    {"mul.lo", PTX_INTEGERS, "ttt", multiply_add, LOW, 0, 0},
    {"mul.hi", PTX_INTEGERS, "ttt", multiply_add, HIGH, 0, 0},
    {"mul.wide", NARROW, "wtt", multiply_add, LOW, 0, 0},
    {"mad.hi.sat", PTX_T(S32), "tttt", multiply_add, HIGH, PTX_SAT, 0},
    {"mad.lo.cc", WORDS, "tttt", multiply_add, LOW, PTX_CC, 0},
    {"mad.hi.cc", WORDS, "tttt", multiply_add, HIGH, PTX_CC, 0},
    {"mad.lo", PTX_INTEGERS, "tttt", multiply_add, LOW, 0, 0},
    {"mad.hi", PTX_INTEGERS, "tttt", multiply_add, HIGH, 0, 0},
    {"mad.wide", NARROW, "wttw", multiply_add, LOW, 0, 0},
    {"madc.lo", WORDS, "ttttk", multiply_add, LOW, PTX_CC, 0},
    {"madc.hi", WORDS, "ttttk", multiply_add, HIGH, PTX_CC, 0},
    {"mul24.lo", PTX_INTEGERS_32, "ttt", multiply_add_24, LOW, 0, 0},
    {"mul24.hi", PTX_INTEGERS_32, "ttt", multiply_add_24, HIGH, 0, 0},
    {"mad24.hi.sat", PTX_T(S32), "tttt", multiply_add_24, HIGH, PTX_SAT, 0},
    {"mad24.lo", PTX_INTEGERS_32, "tttt", multiply_add_24, LOW, 0, 0},
    {"mad24.hi", PTX_INTEGERS_32, "tttt", multiply_add_24, HIGH, 0, 0},
    {"div", PTX_INTEGERS, "ttt", divide, 0, 0, 0},
    {"rem", PTX_INTEGERS, "ttt", modulo, 0, 0, 0},
    {"sad", PTX_INTEGERS, "tttt", difference_add, 0, 0, 0},
    {"neg", PTX_SIGNED, "tt", negate, false, 0, 0},
    {"abs", PTX_SIGNED, "tt", negate, true, 0, 0},
    {"min.relu", PTX_T(S32), "ttt", extreme, LOW, PTX_RELU, 0},
    {"max.relu", PTX_T(S32), "ttt", extreme, HIGH, PTX_RELU, 0},
    {"min", PTX_INTEGERS, "ttt", extreme, LOW, 0, 0},
    {"max", PTX_INTEGERS, "ttt", extreme, HIGH, 0, 0},
    {"dp4a", PTX_INTEGERS_32, "utsu", dot4, 0, 0, PTX_INTEGERS_32},
    {"dp2a.lo", PTX_INTEGERS_32, "utsu", dot2, LOW, 0, PTX_INTEGERS_32},
    {"dp2a.hi", PTX_INTEGERS_32, "utsu", dot2, HIGH, 0, PTX_INTEGERS_32},
    DIFFERENCES("vabsdiff4.u32.u32", PTX_T(U32), 8),
    DIFFERENCES("vabsdiff4.s32.s32", PTX_T(S32), 8),
    DIFFERENCES("vabsdiff2.u32.u32", PTX_T(U32), 16),
    DIFFERENCES("vabsdiff2.s32.s32", PTX_T(S32), 16),
    {0},
};
