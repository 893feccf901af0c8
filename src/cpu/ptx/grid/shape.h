/* Shapes, and the integer instructions that can be computed on shapes alone.
 *
 * A shape says what is known of a register in all threads of a block. The register is affine if its value is a base
 * plus a multiple of each of %tid.x, %tid.y and %tid.z; those three multiples are its slope. It is uniform if the slope
 * is 0, and varying if it is not known to be affine. Shapes are found at run time, so they depend on the launch and on
 * the block. Adding or multiplying shapes takes the same few operations however large the block is.
 *
 * Sums and products hold modulo 2^32 or 2^64, as the register's own do. Whatever depends on the order of values, such
 * as a comparison or a widening, first checks that the values do not wrap around within the block. */
#ifndef LUACUDA_CPU_PTX_GRID_SHAPE_H
#define LUACUDA_CPU_PTX_GRID_SHAPE_H

#include "cpu/ptx/grid/plan.h"
#include "cpu/ptx/ops/forms.h"
#include "cpu/ptx/ops/simd.h"

/* The multiples for the three axes, and then a lower bound for what they add to the base. All four are signed. */
typedef uint32_t __attribute__((vector_size(16))) PtxSlope;
enum { PTX_LOWEST = 3 };

/* The least `span` of a varying shape. A sum with a varying shape is then varying, with no test. */
#define PTX_VARYING ((uint64_t)1 << 31)

typedef struct {
  PtxSlope slope;
  uint64_t base; /* the value in thread (0, 0, 0). In a row of 32 bits, or a predicate, the upper half means nothing */
  uint64_t span; /* no value is more than this above the lower bound; 0 if it is uniform */
} PtxShape;

PTX_INLINE PtxShape ptx_uniform(uint64_t value) { return (PtxShape){.base = value}; }
PTX_INLINE PtxShape ptx_varying(void) { return (PtxShape){.span = PTX_VARYING}; }
PTX_INLINE bool ptx_is_affine(PtxShape a) { return a.span < PTX_VARYING; }
PTX_INLINE uint64_t ptx_lowest(PtxShape a) { return a.base + (uint64_t)(int32_t)a.slope[PTX_LOWEST]; }

PTX_INLINE PtxShape ptx_shape_sum(PtxShape a, PtxShape b) {
  return (PtxShape){a.slope + b.slope, a.base + b.base, a.span + b.span};
}

PTX_INLINE PtxShape ptx_shape_scaled(PtxShape a, uint64_t factor) {
  if (!a.span) return ptx_uniform(a.base * factor);
  uint64_t size = factor >> 63 ? 0 - factor : factor;
  if ((size | a.span) >= PTX_VARYING) return ptx_varying();
  if (factor >> 63) a.slope += (PtxSlope){0, 0, 0, (uint32_t)a.span};
  return (PtxShape){a.slope * (uint32_t)factor, a.base * factor, a.span * size};
}

/* In a product of 32 bits, a factor is read as signed, so that small negative factors stay small. */
PTX_INLINE PtxShape ptx_shape_product(PtxShape a, PtxShape b, bool is_wide) {
  if (!b.span) return ptx_shape_scaled(a, is_wide ? b.base : (uint64_t)(int32_t)b.base);
  if (!a.span) return ptx_shape_scaled(b, is_wide ? a.base : (uint64_t)(int32_t)a.base);
  return ptx_varying();
}

/* Bounds on the values of a source of `op`. The sign bit is flipped if it is signed, so they compare as unsigned. */
typedef struct {
  uint64_t low, high;
  bool is_known;
} PtxRange;

PTX_INLINE PtxRange ptx_range(const PtxOp *op, PtxShape a) {
  uint64_t low = (ptx_lowest(a) + op->sign) & op->mask;
  return (PtxRange){low, low + a.span, ptx_is_affine(a) && low <= op->mask - a.span};
}

/* The same shape, moved so that its lower bound is `low`. */
PTX_INLINE PtxShape ptx_shape_from(PtxShape a, uint64_t low) {
  a.base += low - ptx_lowest(a);
  return a;
}

PTX_INLINE PtxShape ptx_shape_widened(const PtxOp *op, PtxShape a) {
  PtxRange range = ptx_range(op, a);
  return range.is_known ? ptx_shape_from(a, range.low - op->sign) : ptx_varying();
}

PTX_INLINE PtxShape ptx_shape_comparison(const PtxOp *op, PtxShape a, PtxShape b) {
  PtxRange x = ptx_range(op, a);
  PtxRange y = ptx_range(op, b);
  if (!x.is_known || !y.is_known) return ptx_varying();
  unsigned possible = x.high < y.low ? PTX_LESS
                      : x.low > y.high
                          ? PTX_GREATER
                          : PTX_EQUAL | (x.low < y.high ? PTX_LESS : 0) | (x.high > y.low ? PTX_GREATER : 0);
  unsigned holds = possible & op->in->variant;
  return holds == possible ? ptx_uniform(PTX_ALL_LANES) : !holds ? ptx_uniform(0) : ptx_varying();
}

PTX_INLINE PtxShape ptx_shape_extreme(const PtxOp *op, PtxShape a, PtxShape b) {
  PtxRange x = ptx_range(op, a);
  PtxRange y = ptx_range(op, b);
  if (!x.is_known || !y.is_known || (x.high > y.low && y.high > x.low)) return ptx_varying();
  return (x.high <= y.low) == (op->action == PTX_OP_MIN) ? a : b;
}

/* A quotient that is the same for the whole block is common, as when an index is split into a row and a column. */
PTX_INLINE PtxShape ptx_shape_division(const PtxOp *op, PtxShape a, PtxShape b) {
  PtxRange x = ptx_range(op, a);
  uint64_t divisor = b.base & op->mask;
  if (!x.is_known || x.low < op->sign || b.span || !divisor || divisor & op->sign) return ptx_varying();
  uint64_t remainder = (x.low - op->sign) % divisor;
  if (a.span >= divisor - remainder) return ptx_varying();
  return op->action == PTX_OP_REM ? ptx_shape_from(a, remainder) : ptx_uniform((x.low - op->sign) / divisor);
}

PTX_INLINE PtxShape ptx_shape_shifted_left(const PtxOp *op, PtxShape a, PtxShape b) {
  uint32_t count = (uint32_t)b.base;
  return b.span || count > 63 || !(op->mask >> count) ? ptx_varying() : ptx_shape_scaled(a, (uint64_t)1 << count);
}

PTX_INLINE PtxShape ptx_shape_shifted_right(const PtxOp *op, PtxShape a, PtxShape b) {
  PtxRange x = ptx_range(op, a);
  uint32_t count = (uint32_t)b.base;
  if (!x.is_known || b.span || count > 63 || !(op->mask >> count) || (x.low ^ x.high) >> count) return ptx_varying();
  return ptx_uniform((x.low >> count) - (op->sign >> count));
}

/* `bits` is uniform. A mask of low bits gives a remainder. */
PTX_INLINE PtxShape ptx_shape_and(const PtxOp *op, PtxShape a, uint64_t bits) {
  bits &= op->mask;
  if (!a.span || !bits) return ptx_uniform(a.base & bits);
  uint64_t low = ptx_lowest(a) & bits;
  return !(bits & (bits + 1)) && a.span <= bits - low ? ptx_shape_from(a, low) : ptx_varying();
}

/* `bits` is uniform. Compilers add to an index with `or` when they know that its low bits are clear. */
PTX_INLINE PtxShape ptx_shape_or(const PtxOp *op, PtxShape a, uint64_t bits) {
  bits &= op->mask;
  if (!a.span || bits == op->mask) return ptx_uniform(a.base | bits);
  uint32_t steps = a.slope[0] | a.slope[1] | a.slope[2];
  a.base |= bits;
  return bits < (steps & (0 - steps)) ? a : ptx_varying();
}

#endif
