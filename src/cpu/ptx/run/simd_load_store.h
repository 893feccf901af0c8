/* The fast forms of plain loads and stores. A group is 8 consecutive lanes of a warp. A mover copies values of one type
 * between rows and memory whose addresses have already been checked. */
#ifndef LUACUDA_CPU_PTX_RUN_SIMD_LOAD_STORE_H
#define LUACUDA_CPU_PTX_RUN_SIMD_LOAD_STORE_H

#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/machine.h"

enum { PTX_GROUP = 8, PTX_GROUPS = PTX_WARP_SIZE / PTX_GROUP };

/* Moves all lanes of `warps` consecutive warps, whose rows are `stride` bytes apart. `offsets` has each group's
 * distance from `host`, and within a group each lane is `step` bytes after the one before. */
typedef void PtxMoveGroups(uint8_t *rows, size_t stride, uint8_t *host, const int64_t *offsets, int64_t step,
                           size_t warps);

typedef struct {
  unsigned size; /* of a value in memory */
  /* Moves the lanes of `mask`. `offsets` has each lane's distance from `host`. */
  void (*lanes)(uint8_t *row, uint8_t *host, const int64_t *offsets, uint32_t mask);
  PtxMoveGroups *repeated, *consecutive, *strided; /* for a step of 0, of `size`, and of anything */
} PtxMover;

/* Gives a decoded load or store a faster step, and its mover in `extra`, if there is a mover for it. */
void luacuda_ptx_prefer_fast_access(PtxInstruction *in, PtxTier tier);

#endif
