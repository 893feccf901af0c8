/* PTX's floating-point formats: the value of their bits, and rounding into them in any direction.
 * All of it is exact, and leaves the processor rounding to nearest. */
#ifndef LUACUDA_CPU_PTX_IR_ROUNDING_H
#define LUACUDA_CPU_PTX_IR_ROUNDING_H

#include "cpu/ptx/ir/types.h"

/* .rn, .rz, .rm, .rp and .rna */
typedef enum { PTX_NEAREST, PTX_TOWARD_ZERO, PTX_DOWN, PTX_UP, PTX_NEAREST_AWAY } PtxRounding;

static inline uint64_t ptx_sign_bit(PtxType type) { return (uint64_t)1 << (ptx_bits(type) - 1); }

/* These take one value of a floating-point type, not a pair. */
double luacuda_ptx_real_value(uint64_t bits, PtxType type);
/* A NaN becomes the canonical one, except in f64. */
uint64_t luacuda_ptx_round_real(double value, PtxType type, PtxRounding rounding);
uint64_t luacuda_ptx_round_integer(uint64_t magnitude, bool negative, PtxType type, PtxRounding rounding);
/* Turns a subnormal into a zero of the same sign. */
uint64_t luacuda_ptx_flush(uint64_t bits, PtxType type);
uint64_t luacuda_ptx_infinity(PtxType type);

#endif
