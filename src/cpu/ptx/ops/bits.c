/* Logic, shifts, and work on fields of bits and bytes. */
#include "cpu/ptx/ops/forms.h"

/* Truth tables over a, b and c, as lop3 takes them. */
enum { TRUTH_A = 0xF0, TRUTH_B = 0xCC };
enum { CLAMPS = 1, RIGHT = 2 };

static uint64_t apply_table(uint64_t table, const PtxLane *x) {
  uint64_t result = 0;
  for (unsigned row = 0; row < 8; row++)
    if ((table >> row) & 1) result |= (row & 4 ? x->a : ~x->a) & (row & 2 ? x->b : ~x->b) & (row & 1 ? x->c : ~x->c);
  return result;
}

static uint64_t logic(const PtxInstruction *in, PtxLane *x) { return apply_table(in->variant, x); }

uint64_t luacuda_ptx_logic_and_test(const PtxInstruction *in, PtxLane *x) {
  uint32_t result = (uint32_t)logic(in, x);
  x->second = in->logic == 1 ? result && x->d : result || x->d;
  return result;
}

/* The evaluators that need nothing but their operands. */
#define EVALUATOR(name, value)                                                                                         \
  static uint64_t name(const PtxInstruction *in, PtxLane *x) {                                                         \
    (void)in;                                                                                                          \
    return value;                                                                                                      \
  }
EVALUATOR(logic3, apply_table(x->d, x))
EVALUATOR(is_zero, !x->a)
EVALUATOR(count_ones, (uint64_t)__builtin_popcountll(x->a))
EVALUATOR(shift_left, x->b < 64 ? x->a << x->b : 0)

static uint64_t shift_right(const PtxInstruction *in, PtxLane *x) {
  uint64_t fill = ptx_is_signed(in->type) && x->a >> 63 ? UINT64_MAX : 0;
  return x->b < 64 ? ((x->a ^ fill) >> x->b) ^ fill : fill;
}

static unsigned limit_to_32(const PtxInstruction *in, uint64_t count) {
  return (unsigned)(in->variant & CLAMPS ? (count < 32 ? count : 32) : count & 31);
}

static uint64_t funnel_shift(const PtxInstruction *in, PtxLane *x) {
  uint64_t both = x->b << 32 | x->a;
  return in->variant & RIGHT ? both >> limit_to_32(in, x->c) : both << limit_to_32(in, x->c) >> 32;
}

static uint64_t bit_mask(const PtxInstruction *in, PtxLane *x) {
  return ptx_low_bits(limit_to_32(in, x->b)) << limit_to_32(in, x->a);
}

static uint64_t extend(const PtxInstruction *in, PtxLane *x) {
  unsigned count = limit_to_32(in, x->b);
  return count ? ptx_extend_bits(x->a, count, ptx_is_signed(in->type)) : 0;
}

static unsigned bit_length(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

static uint64_t leading_zeros(const PtxInstruction *in, PtxLane *x) { return ptx_bits(in->type) - bit_length(x->a); }

static uint64_t find_top_bit(const PtxInstruction *in, PtxLane *x) {
  uint64_t length = bit_length(ptx_is_signed(in->type) && x->a >> 63 ? ~x->a : x->a);
  return length && in->flags & PTX_SHIFTAMT ? ptx_bits(in->type) - length : length - 1;
}

static uint64_t find_nth_bit(const PtxInstruction *in, PtxLane *x) {
  int64_t offset = (int64_t)ptx_extend(x->c, PTX_S32);
  int64_t step = offset < 0 ? -1 : 1;
  int64_t wanted = offset * step;
  for (uint64_t position = x->b; position < ptx_bits(in->type); position += (uint64_t)step) {
    if ((x->a >> position) & 1 && --wanted <= 0) return position;
    if (!offset) break;
  }
  return UINT64_MAX;
}

static uint64_t reverse(const PtxInstruction *in, PtxLane *x) {
  uint64_t result = 0;
  for (unsigned i = 0; i < ptx_bits(in->type); i++) result = result << 1 | ((x->a >> i) & 1);
  return result;
}

/* The source is already extended, so a field that runs past its top gets the bits that the ISA asks for. */
static uint64_t extract(const PtxInstruction *in, PtxLane *x) {
  unsigned length = x->c & 0xFF;
  uint64_t field = shift_right(in, &(PtxLane){.a = x->a, .b = x->b & 0xFF});
  return length ? ptx_extend_bits(field, length < 64 ? length : 64, ptx_is_signed(in->type)) : 0;
}

static uint64_t insert(const PtxInstruction *in, PtxLane *x) {
  unsigned position = x->c & 0xFF;
  if (position >= ptx_bits(in->type)) return x->b;
  uint64_t field = ptx_low_bits(x->d & 0xFF) << position;
  return (x->b & ~field) | (x->a << position & field);
}

enum { SELECTED, F4E, B4E, RC8, ECL, ECR, RC16 };

static uint64_t permute(const PtxInstruction *in, PtxLane *x) {
  static const uint16_t selectors[][4] = {
      [F4E] = {0x3210, 0x4321, 0x5432, 0x6543}, [B4E] = {0x5670, 0x6701, 0x7012, 0x0123},
      [RC8] = {0x0000, 0x1111, 0x2222, 0x3333}, [ECL] = {0x3210, 0x3211, 0x3222, 0x3333},
      [ECR] = {0x0000, 0x1110, 0x2210, 0x3210}, [RC16] = {0x1010, 0x3232, 0x1010, 0x3232},
  };
  uint64_t selector = in->variant == SELECTED ? x->c : selectors[in->variant][x->c & 3];
  uint64_t result = 0;
  for (unsigned i = 0; i < 4; i++, selector >>= 4) {
    uint64_t byte = ((x->b << 32 | x->a) >> 8 * (selector & 7)) & 0xFF;
    result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

enum { LOGICAL = PTX_BITS | PTX_T(PRED), WORD = PTX_T(B32), WORDS = WORD | PTX_T(B64) };

const PtxForm luacuda_ptx_bit_forms[] = {
    {"and", LOGICAL, "ttt", logic, TRUTH_A &TRUTH_B, 0, 0},
    {"or", LOGICAL, "ttt", logic, TRUTH_A | TRUTH_B, 0, 0},
    {"xor", LOGICAL, "ttt", logic, TRUTH_A ^ TRUTH_B, 0, 0},
    {"not", LOGICAL, "tt", logic, 0xFF ^ TRUTH_A, 0, 0},
    {"cnot", PTX_BITS, "tt", is_zero, 0, 0, 0},
    {"lop3", WORD, "ttttu", logic3, 0, 0, 0},
    {"shl", PTX_BITS, "ttu", shift_left, 0, 0, 0},
    {"shr", PTX_BITS | PTX_INTEGERS, "ttu", shift_right, 0, 0, 0},
    {"shf.l.wrap", WORD, "tttu", funnel_shift, 0, 0, 0},
    {"shf.l.clamp", WORD, "tttu", funnel_shift, CLAMPS, 0, 0},
    {"shf.r.wrap", WORD, "tttu", funnel_shift, RIGHT, 0, 0},
    {"shf.r.clamp", WORD, "tttu", funnel_shift, RIGHT | CLAMPS, 0, 0},
    {"bmsk.wrap", WORD, "tuu", bit_mask, 0, 0, 0},
    {"bmsk.clamp", WORD, "tuu", bit_mask, CLAMPS, 0, 0},
    {"szext.wrap", PTX_INTEGERS_32, "ttu", extend, 0, 0, 0},
    {"szext.clamp", PTX_INTEGERS_32, "ttu", extend, CLAMPS, 0, 0},
    {"popc", WORDS, "ut", count_ones, 0, 0, 0},
    {"clz", WORDS, "ut", leading_zeros, 0, 0, 0},
    {"bfind", PTX_INTEGERS_32 | PTX_INTEGERS_64, "ut", find_top_bit, 0, PTX_SHIFTAMT, 0},
    {"fns", WORD, "ttuu", find_nth_bit, 0, 0, 0},
    {"brev", WORDS, "tt", reverse, 0, 0, 0},
    {"bfe", PTX_INTEGERS_32 | PTX_INTEGERS_64, "ttuu", extract, 0, 0, 0},
    {"bfi", WORDS, "tttuu", insert, 0, 0, 0},
    {"prmt.f4e", WORD, "tttt", permute, F4E, 0, 0},
    {"prmt.b4e", WORD, "tttt", permute, B4E, 0, 0},
    {"prmt.rc8", WORD, "tttt", permute, RC8, 0, 0},
    {"prmt.ecl", WORD, "tttt", permute, ECL, 0, 0},
    {"prmt.ecr", WORD, "tttt", permute, ECR, 0, 0},
    {"prmt.rc16", WORD, "tttt", permute, RC16, 0, 0},
    {"prmt", WORD, "tttt", permute, SELECTED, 0, 0},
    {0},
};
