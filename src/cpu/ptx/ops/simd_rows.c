/* The common arithmetic, logic, comparisons and conversions, for whole rows of any number of warps. */
#include <math.h>

#include "cpu/ptx/ops/simd.h"

#ifndef __clang__
/* These let floating-point selections vectorise. No result changes. */
#pragma GCC optimize("no-trapping-math", "tree-vectorize", "fp-contract=off")
#endif

#define BITS4(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
const uint32_t luacuda_ptx_lane_bits[PTX_WARP_SIZE] = {BITS4(0),  BITS4(4),  BITS4(8),  BITS4(12),
                                                       BITS4(16), BITS4(20), BITS4(24), BITS4(28)};

/* The element types through which a row is accessed. They may alias each other. `none` stands for an absent operand. */
typedef uint32_t __attribute__((may_alias)) u32, none, pred;
typedef int32_t __attribute__((may_alias)) s32;
typedef uint64_t __attribute__((may_alias)) u64;
typedef int64_t __attribute__((may_alias)) s64;
typedef float __attribute__((may_alias)) f32;
typedef double __attribute__((may_alias)) f64;
enum { IN_none = PTX_ABSENT, IN_pred = PTX_MASK, IN_u32 = PTX_ROW32, IN_s32 = PTX_ROW32, IN_f32 = PTX_ROW32 };
enum { IN_u64 = PTX_ROW64, IN_s64 = PTX_ROW64, IN_f64 = PTX_ROW64 };

/* Macros, since the pragma above would keep a header's inline functions out of line. */
#define BITS(x)                                                                                                        \
  ((union {                                                                                                            \
     float real;                                                                                                       \
     uint32_t bits;                                                                                                    \
   }){.real = (x)}                                                                                                     \
       .bits)
#define REAL(x)                                                                                                        \
  ((union {                                                                                                            \
     uint32_t bits;                                                                                                    \
     float real;                                                                                                       \
   }){.bits = (x)}                                                                                                     \
       .real)

PTX_INLINE uint32_t canonical(float x) { return x != x ? INT32_MAX : BITS(x); }
PTX_INLINE float flush(float x) { return REAL(BITS(x) & (BITS(x) & 0x7F800000 ? UINT32_MAX : 0x80000000)); }
PTX_INLINE uint32_t flushed(float x) { return canonical(flush(x)); }

/* Comparing the bits orders -0 below +0. */
PTX_INLINE int32_t rank(float x) { return (int32_t)(BITS(x) ^ (BITS(x) >> 31 ? INT32_MAX : 0)); }
PTX_INLINE uint32_t either(float x, float y, bool first) { return canonical((y != y) | (first & (x == x)) ? x : y); }
PTX_INLINE float clamp(float x, float low, float high) { return x > low ? (x < high ? x : high) : low; }

PTX_INLINE uint32_t to_s32(float x) {
  uint32_t inside = (uint32_t)(int32_t)clamp(x, -0x1p31F, 0x1.fffffep30F);
  return x != x ? 0 : x >= 0x1p31F ? INT32_MAX : inside;
}

/* Rounds toward minus infinity, by stepping down from the nearest float if that is above the exact sum. NVIDIA's
 * inlined expf uses this form, so it has to be fast. */
PTX_INLINE float fma_down(float x, float y, float z) {
  double product = (double)x * y;
  double sum = -(-product - z); /* a zero is negative, unless both terms are +0 */
  double part = sum - product;
  double error = (product - (sum - part)) + (z - part);
  float nearest = (float)sum;
  bool above = (nearest > sum) | ((nearest == sum) & (error < 0));
  uint32_t bits = BITS(nearest);
  return REAL(!above ? bits : bits == 0 ? 0x80000001 : bits >> 31 ? bits + 1 : bits - 1);
}

/* Byte `n` of prmt's result. The top bit of its selector asks for the byte's sign. */
PTX_INLINE uint32_t permuted(uint32_t low, uint32_t high, uint32_t selectors, unsigned n) {
  uint32_t selector = selectors >> 4 * n;
  uint32_t byte = (low ^ ((low ^ high) & (0 - (selector >> 2 & 1)))) >> 8 * (selector & 3) & 0xFF;
  uint32_t signs = 0 - (selector >> 3 & 1);
  return ((byte & ~signs) | ((0 - (byte >> 7)) & signs & 0xFF)) << 8 * n;
}

#define BYTE(x, n) ((x) >> 8 * (n)&0xFF)
#define A a[i]
#define B b[i]
#define C c[i]
#define CHOSEN (*c & luacuda_ptx_lane_bits[i])
#define INTEGER(op, bits) op ".s" #bits " " op ".u" #bits
#define ANY(op, bits) INTEGER(op, bits) " " op ".b" #bits
#define NARROW(op) ANY(op, 32) " " ANY(op, 16)
#define ROUNDED(op, type) op type " " op ".rn" type

/* X(name, PtxOpcode, spellings, the types of the result and of three sources, the value of one lane). The
 * spellings "repeat", "upper" and "pack" are not PTX, and only the decoder asks for them. */
/* clang-format off */
#define ARITHMETIC(X) \
  X(copy32, COPY, NARROW("mov") " mov.f32 cvt.u32.s32 cvt.s32.u32", u32, u32, none, none, A) \
  X(copy64, COPY, ANY("mov", 64) " mov.f64", u64, u64, none, none, A) \
  X(repeat32, COPY, "repeat.b32", u32, u32, none, none, *a) \
  X(repeat64, COPY, "repeat.b64", u64, u64, none, none, *a) \
  X(select32, SELECT, NARROW("selp") " selp.f32", u32, u32, u32, pred, B ^ ((A ^ B) & (CHOSEN ? UINT32_MAX : 0))) \
  X(select64, SELECT, ANY("selp", 64) " selp.f64", u64, u64, u64, pred, B ^ ((A ^ B) & (u64)(s64)(CHOSEN ? -1 : 0))) \
  X(add32, ADD, NARROW("add"), u32, u32, u32, none, A + B) \
  X(add64, ADD, INTEGER("add", 64), u64, u64, u64, none, A + B) \
  X(sub32, SUB, NARROW("sub"), u32, u32, u32, none, A - B) \
  X(sub64, SUB, INTEGER("sub", 64), u64, u64, u64, none, A - B) \
  X(mul32, MAD, NARROW("mul.lo"), u32, u32, u32, none, A * B) \
  X(mul64, MAD, INTEGER("mul.lo", 64), u64, u64, u64, none, A * B) \
  X(mad32, MAD, NARROW("mad.lo"), u32, u32, u32, u32, A * B + C) \
  X(mad64, MAD, INTEGER("mad.lo", 64), u64, u64, u64, u64, A * B + C) \
  X(mul_wide_s32, MAD_WIDE, "mul.wide.s32", s64, s32, s32, none, (s64)A * B) \
  X(mul_wide_u32, MAD_WIDE, "mul.wide.u32", u64, u32, u32, none, (u64)A * B) \
  X(mul_wide_u16, OTHER, "mul.wide.u16", u32, u32, u32, none, (A & 0xFFFF) * (B & 0xFFFF)) \
  X(mad_wide_s32, MAD_WIDE, "mad.wide.s32", u64, s32, s32, u64, (u64)((s64)A * B) + C) \
  X(mad_wide_u32, MAD_WIDE, "mad.wide.u32", u64, u32, u32, u64, (u64)A * B + C) \
  X(mul_hi_s32, OTHER, "mul.hi.s32", u32, s32, s32, none, (u32)((u64)((s64)A * B) >> 32)) \
  X(mul_hi_u32, OTHER, "mul.hi.u32", u32, u32, u32, none, (u32)((u64)A * B >> 32)) \
  X(div_s32, DIV, "div.s32", u32, s32, s32, none, B ? (u32)((s64)A / B) : UINT32_MAX) \
  X(div_u32, DIV, "div.u32", u32, u32, u32, none, B ? A / B : UINT32_MAX) \
  X(rem_s32, REM, "rem.s32", u32, s32, s32, none, B ? (u32)((s64)A % B) : UINT32_MAX) \
  X(rem_u32, REM, "rem.u32", u32, u32, u32, none, B ? A % B : UINT32_MAX) \
  X(div_s64, DIV, "div.s64", u64, s64, s64, none, !B ? UINT64_MAX : B == -1 ? 0 - (u64)A : (u64)(A / B)) \
  X(div_u64, DIV, "div.u64", u64, u64, u64, none, B ? A / B : UINT64_MAX) \
  X(rem_s64, REM, "rem.s64", u64, s64, s64, none, !B ? UINT64_MAX : B == -1 ? 0 : (u64)(A % B)) \
  X(rem_u64, REM, "rem.u64", u64, u64, u64, none, B ? A % B : UINT64_MAX) \
  X(neg32, OTHER, "neg.s32 neg.s16", u32, u32, none, none, 0 - A) \
  X(neg64, OTHER, "neg.s64", u64, u64, none, none, 0 - A) \
  X(abs32, OTHER, "abs.s32", u32, s32, none, none, A < 0 ? 0 - (u32)A : (u32)A) \
  X(min_s32, MIN, "min.s32", s32, s32, s32, none, A < B ? A : B) \
  X(max_s32, MAX, "max.s32", s32, s32, s32, none, A > B ? A : B) \
  X(min_u32, MIN, "min.u32", u32, u32, u32, none, A < B ? A : B) \
  X(max_u32, MAX, "max.u32", u32, u32, u32, none, A > B ? A : B) \
  X(min_s64, MIN, "min.s64", s64, s64, s64, none, A < B ? A : B) \
  X(max_s64, MAX, "max.s64", s64, s64, s64, none, A > B ? A : B) \
  X(min_u64, MIN, "min.u64", u64, u64, u64, none, A < B ? A : B) \
  X(max_u64, MAX, "max.u64", u64, u64, u64, none, A > B ? A : B) \
  X(and32, AND, "and.b32 and.b16", u32, u32, u32, none, A & B) \
  X(or32, OR, "or.b32 or.b16", u32, u32, u32, none, A | B) \
  X(xor32, OTHER, "xor.b32 xor.b16", u32, u32, u32, none, A ^ B) \
  X(not32, NOT, "not.b32 not.b16", u32, u32, none, none, ~A) \
  X(and64, AND, "and.b64", u64, u64, u64, none, A & B) \
  X(or64, OR, "or.b64", u64, u64, u64, none, A | B) \
  X(xor64, OTHER, "xor.b64", u64, u64, u64, none, A ^ B) \
  X(shl32, SHL, "shl.b32 shl.b16", u32, u32, u32, none, (A << (B & 31)) & (B < 32 ? UINT32_MAX : 0)) \
  X(shr_u32, SHR, "shr.u32 shr.b32", u32, u32, u32, none, (A >> (B & 31)) & (B < 32 ? UINT32_MAX : 0)) \
  X(shr_s32, SHR, "shr.s32", s32, s32, u32, none, A >> (B < 31 ? B : 31)) \
  X(shl64, SHL, "shl.b64", u64, u64, u32, none, (A << ((u64)B & 63)) & (u64)(s64)(B < 64 ? -1 : 0)) \
  X(shr_u64, SHR, "shr.u64 shr.b64", u64, u64, u32, none, (A >> ((u64)B & 63)) & (u64)(s64)(B < 64 ? -1 : 0)) \
  X(shr_s64, SHR, "shr.s64", s64, s64, u32, none, A >> (B < 63 ? B : 63)) \
  X(shr_u16, OTHER, "shr.u16 shr.b16", u32, u32, u32, none, (A & 0xFFFF) >> (B < 16 ? B : 16)) \
  X(permute, OTHER, "prmt.b32", u32, u32, u32, u32, \
    permuted(A, B, C, 0) | permuted(A, B, C, 1) | permuted(A, B, C, 2) | permuted(A, B, C, 3)) \
  X(dot4, OTHER, "dp4a.u32.u32", u32, u32, u32, u32, \
    C + BYTE(A, 0) * BYTE(B, 0) + BYTE(A, 1) * BYTE(B, 1) + BYTE(A, 2) * BYTE(B, 2) + BYTE(A, 3) * BYTE(B, 3)) \
  X(widen_s32, WIDEN, "cvt.s64.s32 cvt.u64.s32", s64, s32, none, none, A) \
  X(widen_u32, WIDEN, "cvt.u64.u32 cvt.s64.u32", u64, u32, none, none, A) \
  X(narrow64, COPY, "cvt.u32.u64 cvt.s32.s64 cvt.u32.s64 cvt.s32.u64", u32, u64, none, none, (u32)A) \
  X(upper64, OTHER, "upper.b64", u32, u64, none, none, (u32)(A >> 32)) \
  X(pack64, OTHER, "pack.b64", u64, u32, u32, none, (u64)B << 32 | A) \
  X(from_u16, OTHER, "cvt.u32.u16 cvt.u16.u32", u32, u32, none, none, A & 0xFFFF) \
  X(from_u8, OTHER, "cvt.u32.u8 cvt.u16.u8", u32, u32, none, none, A & 0xFF) \
  X(from_s16, OTHER, "cvt.s32.s16", u32, u32, none, none, ((A & 0xFFFF) ^ 0x8000) - 0x8000) \
  X(f32_s32, OTHER, "cvt.rn.f32.s32", f32, s32, none, none, (f32)A) \
  X(f32_u32, OTHER, "cvt.rn.f32.u32", f32, u32, none, none, (f32)A) \
  X(f32_u16, OTHER, "cvt.rn.f32.u16", f32, s32, none, none, (f32)(A & 0xFFFF)) \
  X(f32_s64, OTHER, "cvt.rn.f32.s64", f32, s64, none, none, (f32)A) \
  X(f64_s32, OTHER, "cvt.rn.f64.s32", f64, s32, none, none, (f64)A) \
  X(f64_s64, OTHER, "cvt.rn.f64.s64", f64, s64, none, none, (f64)A) \
  X(f64_f32, OTHER, "cvt.f64.f32", f64, f32, none, none, (f64)A) \
  X(f32_f64, OTHER, "cvt.rn.f32.f64", u32, f64, none, none, canonical((f32)A)) \
  X(s32_f32, REAL, "cvt.rzi.s32.f32 cvt.rzi.ftz.s32.f32", u32, f32, none, none, to_s32(A)) \
  X(s32_nearest, REAL, "cvt.rni.s32.f32 cvt.rni.ftz.s32.f32", u32, f32, none, none, to_s32(rintf(A))) \
  X(u32_f32, REAL, "cvt.rzi.u32.f32 cvt.rzi.ftz.u32.f32", u32, f32, none, none, \
    A >= 0x1p32F ? UINT32_MAX : (u32)(s64)clamp(A, 0, 0x1p32F)) \
  X(floor_f32, REAL, "cvt.rmi.f32.f32", u32, f32, none, none, canonical(floorf(A))) \
  X(trunc_f32, REAL, "cvt.rzi.f32.f32", u32, f32, none, none, canonical(truncf(A))) \
  X(rint_f32, REAL, "cvt.rni.f32.f32", u32, f32, none, none, canonical(rintf(A))) \
  X(saturate, REAL, "cvt.sat.f32.f32", f32, f32, none, none, clamp(A, 0, 1)) \
  X(add_f32, FADD, ROUNDED("add", ".f32"), u32, f32, f32, none, canonical(A + B)) \
  X(sub_f32, FSUB, ROUNDED("sub", ".f32"), u32, f32, f32, none, canonical(A - B)) \
  X(mul_f32, FMUL, ROUNDED("mul", ".f32"), u32, f32, f32, none, canonical(A * B)) \
  X(fma_f32, FMA, "fma.rn.f32 mad.rn.f32", u32, f32, f32, f32, canonical(fmaf(A, B, C))) \
  X(div_f32, REAL, "div.rn.f32 div.full.f32", u32, f32, f32, none, canonical(A / B)) \
  X(rcp_f32, REAL, "rcp.rn.f32 rcp.approx.f32", u32, f32, none, none, canonical(1 / A)) \
  X(sqrt_f32, REAL, "sqrt.rn.f32 sqrt.approx.f32", u32, f32, none, none, canonical(sqrtf(A))) \
  X(add_ftz, OTHER, ROUNDED("add", ".ftz.f32"), u32, f32, f32, none, flushed(flush(A) + flush(B))) \
  X(sub_ftz, OTHER, ROUNDED("sub", ".ftz.f32"), u32, f32, f32, none, flushed(flush(A) - flush(B))) \
  X(mul_ftz, OTHER, ROUNDED("mul", ".ftz.f32"), u32, f32, f32, none, flushed(flush(A) * flush(B))) \
  X(fma_ftz, OTHER, "fma.rn.ftz.f32", u32, f32, f32, f32, flushed(fmaf(flush(A), flush(B), flush(C)))) \
  X(fma_rm, REAL, "fma.rm.f32", u32, f32, f32, f32, canonical(fma_down(A, B, C))) \
  X(ex2_f32, REAL, "ex2.approx.f32", u32, f32, none, none, canonical((f32)exp2((f64)A))) \
  X(ex2_ftz, REAL, "ex2.approx.ftz.f32", u32, f32, none, none, flushed((f32)exp2((f64)flush(A)))) \
  X(rcp_ftz, OTHER, "rcp.rn.ftz.f32 rcp.approx.ftz.f32", u32, f32, none, none, flushed(1 / flush(A))) \
  X(neg_f32, OTHER, "neg.f32", u32, u32, none, none, A ^ 0x80000000) \
  X(abs_f32, OTHER, "abs.f32", u32, u32, none, none, A & INT32_MAX) \
  X(min_f32, REAL, "min.f32", u32, f32, f32, none, either(A, B, rank(A) < rank(B))) \
  X(max_f32, REAL, "max.f32", u32, f32, f32, none, either(A, B, rank(A) > rank(B))) \
  X(add_f64, OTHER, ROUNDED("add", ".f64"), f64, f64, f64, none, A + B) \
  X(sub_f64, OTHER, ROUNDED("sub", ".f64"), f64, f64, f64, none, A - B) \
  X(mul_f64, OTHER, ROUNDED("mul", ".f64"), f64, f64, f64, none, A * B) \
  X(fma_f64, OTHER, "fma.rn.f64 mad.rn.f64", f64, f64, f64, f64, fma(A, B, C)) \
  X(div_f64, OTHER, "div.rn.f64", f64, f64, f64, none, A / B) \
  X(sqrt_f64, OTHER, "sqrt.rn.f64", f64, f64, none, none, sqrt(A)) \
  X(neg_f64, OTHER, "neg.f64", u64, u64, none, none, A ^ (u64)INT64_MIN) \
  X(abs_f64, OTHER, "abs.f64", u64, u64, none, none, A & INT64_MAX)

/* `lo` and the rest are spellings that only unsigned types have. */
#define ORDERS(X, T, opcode) \
  X(lt_##T, opcode, "setp.lt." #T " setp.lo." #T, pred, T, T, none, A < B) \
  X(le_##T, opcode, "setp.le." #T " setp.ls." #T, pred, T, T, none, A <= B) \
  X(gt_##T, opcode, "setp.gt." #T " setp.hi." #T, pred, T, T, none, A > B) \
  X(ge_##T, opcode, "setp.ge." #T " setp.hs." #T, pred, T, T, none, A >= B)

#define REAL_TESTS(X, T, opcode) \
  ORDERS(X, T, opcode) \
  X(eq_##T, opcode, "setp.eq." #T, pred, T, T, none, A == B) \
  X(neu_##T, opcode, "setp.neu." #T, pred, T, T, none, A != B) \
  X(ltu_##T, opcode, "setp.ltu." #T, pred, T, T, none, !(A >= B)) \
  X(leu_##T, opcode, "setp.leu." #T, pred, T, T, none, !(A > B)) \
  X(gtu_##T, opcode, "setp.gtu." #T, pred, T, T, none, !(A <= B)) \
  X(geu_##T, opcode, "setp.geu." #T, pred, T, T, none, !(A < B))

#define TESTS(X) \
  ORDERS(X, s32, COMPARE) ORDERS(X, u32, COMPARE) ORDERS(X, s64, COMPARE) ORDERS(X, u64, COMPARE) \
  REAL_TESTS(X, f32, REAL) REAL_TESTS(X, f64, OTHER) \
  X(eq16, OTHER, ANY("setp.eq", 16), pred, u32, u32, none, ((A ^ B) & 0xFFFF) == 0) \
  X(ne16, OTHER, ANY("setp.ne", 16), pred, u32, u32, none, ((A ^ B) & 0xFFFF) != 0) \
  X(eq32, COMPARE, ANY("setp.eq", 32), pred, u32, u32, none, A == B) \
  X(ne32, COMPARE, ANY("setp.ne", 32), pred, u32, u32, none, A != B) \
  X(eq64, COMPARE, ANY("setp.eq", 64), pred, u64, u64, none, A == B) \
  X(ne64, COMPARE, ANY("setp.ne", 64), pred, u64, u64, none, A != B)

/* Those that only a plan uses. A raw one may give any NaN. */
#define FOR_PLANS(X) \
  X(add_raw, FADD, "", f32, f32, f32, none, A + B) \
  X(sub_raw, FSUB, "", f32, f32, f32, none, A - B) \
  X(mul_raw, FMUL, "", f32, f32, f32, none, A * B) \
  X(fma_raw, FMA, "", f32, f32, f32, f32, fmaf(A, B, C)) \
  X(mul_add_raw, REAL, "", f32, f32, f32, f32, A * B + C) \
  X(mul_add, REAL, "", u32, f32, f32, f32, canonical(A * B + C))

#define LOGIC(X) \
  X(copy_pred, COPY, "mov.pred", pred, pred, none, none, *a) \
  X(select_pred, OTHER, "", pred, pred, pred, pred, (*a & *c) | (*b & ~*c)) \
  X(not_pred, NOT, "not.pred", pred, pred, none, none, ~*a) \
  X(and_pred, AND, "and.pred", pred, pred, pred, none, *a & *b) \
  X(or_pred, OR, "or.pred", pred, pred, pred, none, *a | *b) \
  X(xor_pred, OTHER, "xor.pred", pred, pred, pred, none, *a ^ *b)
/* clang-format on */

#define ADVANCE(Type, row, slot)                                                                                       \
  if ((int)IN_##Type != PTX_ABSENT) row = (Type *)((const uint8_t *)(row) + strides[slot])

#define ROW_FUNCTION(tier, attributes, name, D, TA, TB, TC, BODY, value)                                               \
  attributes static void name##_##tier(void *result, const void *first, const void *second, const void *third,         \
                                       size_t warps, const size_t *strides) {                                          \
    D *d = result;                                                                                                     \
    const TA *a = first;                                                                                               \
    const TB *b = second;                                                                                              \
    const TC *c = third;                                                                                               \
    for (;;) {                                                                                                         \
      BODY(tier, value)                                                                                                \
      if (!--warps) return;                                                                                            \
      ADVANCE(D, d, PTX_RESULT);                                                                                       \
      ADVANCE(TA, a, PTX_A);                                                                                           \
      ADVANCE(TB, b, PTX_B);                                                                                           \
      ADVANCE(TC, c, PTX_C);                                                                                           \
    }                                                                                                                  \
  }

/* These gather a bit from each lane's 0 or -1. */
PTX_INLINE uint32_t mask_portable(const u32 *truths) {
  uint32_t mask = 0;
  PTX_ALL(i) mask |= luacuda_ptx_lane_bits[i] & truths[i];
  return mask;
}

#if defined(__x86_64__)
typedef float __attribute__((vector_size(32), may_alias)) Signs;
#define SIGNS(truths, i) ((uint32_t)__builtin_ia32_movmskps256(((const Signs *)(truths))[i]) << 8 * (i))
#define mask_avx2(truths) (SIGNS(truths, 0) | SIGNS(truths, 1) | SIGNS(truths, 2) | SIGNS(truths, 3))
#endif

#define EACH_LANE(tier, value) PTX_ALL(i) d[i] = (value);
#define EACH_BIT(tier, value)                                                                                          \
  _Alignas(PTX_ROW_ALIGNMENT) u32 truths[PTX_WARP_SIZE];                                                               \
  PTX_ALL(i) truths[i] = (value) ? UINT32_MAX : 0;                                                                     \
  *d = mask_##tier(truths);
#define ONE_MASK(tier, value) *d = (value);

#define DEFINE_ARITHMETIC(name, opcode, spellings, D, TA, TB, TC, value)                                               \
  PTX_TIERED(ROW_FUNCTION, name, D, TA, TB, TC, EACH_LANE, value)
#define DEFINE_TEST(name, opcode, spellings, D, TA, TB, TC, value)                                                     \
  PTX_TIERED(ROW_FUNCTION, name, D, TA, TB, TC, EACH_BIT, value)
#define DEFINE_LOGIC(name, opcode, spellings, D, TA, TB, TC, value)                                                    \
  PTX_TIERED(ROW_FUNCTION, name, D, TA, TB, TC, ONE_MASK, value)
ARITHMETIC(DEFINE_ARITHMETIC)
FOR_PLANS(DEFINE_ARITHMETIC)
TESTS(DEFINE_TEST)
LOGIC(DEFINE_LOGIC)

#define FORM(name, opcode, spellings, D, TA, TB, TC, value)                                                            \
  {spellings, PTX_OP_##opcode, {IN_##D, IN_##TA, IN_##TB, IN_##TC}, PTX_VERSIONS(name)},
static const PtxRowForm forms[] = {ARITHMETIC(FORM) TESTS(FORM) LOGIC(FORM)};

const PtxRowForm *luacuda_ptx_find_row(PtxText spelling) {
  for (size_t i = 0; i < PTX_COUNT(forms); i++)
    if (luacuda_ptx_word_index(spelling, forms[i].spellings) >= 0) return &forms[i];
  return NULL;
}

PtxRow *luacuda_ptx_raw_row(PtxOpcode opcode, PtxTier tier) {
  static PtxRow *const rows[][PTX_TIERS] = {PTX_VERSIONS(add_raw), PTX_VERSIONS(sub_raw), PTX_VERSIONS(mul_raw),
                                            PTX_VERSIONS(fma_raw)};
  return rows[opcode - PTX_OP_FADD][tier];
}

PtxRow *luacuda_ptx_multiply_add_row(bool is_raw, PtxTier tier) {
  static PtxRow *const rows[][PTX_TIERS] = {PTX_VERSIONS(mul_add), PTX_VERSIONS(mul_add_raw)};
  return rows[is_raw][tier];
}

void luacuda_ptx_choose_rows(PtxProgram *program) {
  static PtxRow *const blends[][PTX_TIERS] = {PTX_VERSIONS(select_pred), PTX_VERSIONS(select32),
                                              PTX_VERSIONS(select64)};
  static PtxRow *const repeats[][PTX_TIERS] = {PTX_VERSIONS(copy_pred), PTX_VERSIONS(repeat32), PTX_VERSIONS(repeat64)};
  program->tier = PTX_PORTABLE;
#if defined(__x86_64__)
  if (program->simd == PTX_SIMD_AUTO && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    program->tier = PTX_AVX2;
#endif
  for (PtxStorage storage = PTX_MASK; storage <= PTX_ROW64; storage++) {
    program->blend[storage] = blends[storage - PTX_MASK][program->tier];
    program->repeat[storage] = repeats[storage - PTX_MASK][program->tier];
  }
}
