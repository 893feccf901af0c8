/* Fast versions of the common instructions, written as loops over a warp's lanes that the compiler vectorises. A tier
 * is an instruction set that they are compiled for: any processor or, on x86-64, AVX2 with FMA. They must give exactly
 * the same bits as the evaluators of forms.h. */
#ifndef LUACUDA_CPU_PTX_OPS_SIMD_H
#define LUACUDA_CPU_PTX_OPS_SIMD_H

#include "cpu/ptx/ir/program.h"

typedef enum { PTX_PORTABLE, PTX_AVX2, PTX_TIERS } PtxTier;

/* PTX_TIERED(DEFINE, ...) expands DEFINE(suffix, attributes, ...) for each tier; PTX_VERSIONS lists the results. */
#if defined(__x86_64__)
#define PTX_TIERED(DEFINE, ...)                                                                                        \
  DEFINE(portable, , __VA_ARGS__) DEFINE(avx2, __attribute__((target("avx2,fma"))), __VA_ARGS__)
#define PTX_BEST(name) name##_avx2
#else
#define PTX_TIERED(DEFINE, ...) DEFINE(portable, , __VA_ARGS__)
#define PTX_BEST(name) name##_portable
#endif
#define PTX_VERSIONS(name)                                                                                             \
  { name##_portable, PTX_BEST(name) }

/* A loop over all lanes in which each depends on its own values alone, even where a result replaces a source. */
#if defined(__clang__)
#define PTX_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define PTX_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 8")
#endif
#define PTX_ALL(lane) PTX_INDEPENDENT for (int lane = 0; lane < PTX_WARP_SIZE; lane++)

#define PTX_INLINE static inline __attribute__((always_inline))
/* Marks code that accesses a kernel's memory. A data race there is the kernel's, so ThreadSanitizer must ignore it. */
#define PTX_MAY_RACE __attribute__((no_sanitize("thread")))

extern const uint32_t luacuda_ptx_lane_bits[PTX_WARP_SIZE];

typedef struct {
  const char *spellings; /* of the instructions that it executes, separated by spaces */
  uint8_t opcode;
  uint8_t storage[4]; /* of the result and the sources */
  PtxRow *versions[PTX_TIERS];
} PtxRowForm;

/* NULL if the instruction, such as "add.s32", has no fast form. */
const PtxRowForm *luacuda_ptx_find_row(PtxText spelling);
/* A raw row function is faster because it may give any NaN, and not just the GPU's. `opcode` is PTX_OP_FADD or later.
 */
PtxRow *luacuda_ptx_raw_row(PtxOpcode opcode, PtxTier tier);
/* a * b + c in f32, with the product rounded too. */
PtxRow *luacuda_ptx_multiply_add_row(bool is_raw, PtxTier tier);
/* Sets the program's `tier`, `blend` and `repeat`, according to its `simd`. */
void luacuda_ptx_choose_rows(PtxProgram *program);

#endif
