/* Lockstep: running each instruction for all the warps of a block before the next instruction. plan.h defines plans,
 * ops and homes, and shape.h defines shapes.
 *
 * The warps' frames lie in one array, so one call of a row function serves them all. A register that is uniform or
 * affine is only a shape, and its rows are not written. To spread it is to write them, which happens when a row
 * function or a step function needs them. A uniform register has a common row too, in one more frame before warp 0's,
 * and row functions read that one for every warp.
 *
 * Strands are those of run/machine.h, but each has lanes of all warps. The strand that is furthest behind runs first,
 * so each warp's lanes meet the instructions in the order in which they would if the warp ran alone. A write is whole
 * if no thread outside the running strand has a use for the register. It may then change every lane, or just the shape.
 * Any other write must keep the lanes of the other threads, and makes the register varying. The exception is a uniform
 * value, such as the counter of a loop that some threads have left. That register is split: its shape is for the
 * running threads, and its rows are for the others. To settle it is to write the shape into those threads' lanes, which
 * makes it varying.
 *
 * To hand over is to spread the registers, give each warp its own strands, and leave the rest of the block to
 * run/warp.c. That happens wherever the order of warps could show, or threads may wait for one another: at a call, a
 * volatile access, most ordered atomics, a partial barrier or a fault. */
#ifndef LUACUDA_CPU_PTX_GRID_LOCKSTEP_H
#define LUACUDA_CPU_PTX_GRID_LOCKSTEP_H

#include "cpu/ptx/grid/shape.h"
#include "cpu/ptx/run/simd_load_store.h"

/* A set of a block's threads. */
typedef struct {
  uint32_t warps, full; /* the warps that have any lane in it, and those that have all 32 */
  uint32_t masks[PTX_MAX_WARPS];
} PtxThreadSet;

typedef struct {
  const PtxOp *next;
  PtxThreadSet threads;
} PtxBlockStrand;

/* The state of a home. */
typedef struct {
  _Alignas(PTX_ROW_ALIGNMENT) PtxShape shape;
  uint32_t written;  /* the warps whose own rows have the value */
  uint32_t readable; /* the warps for which `source` has it */
  uint8_t *row;      /* warp 0's own row */
  uint8_t *source;   /* that row, or the common row */
  uint32_t stride;   /* from one warp's `source` to the next one's */
  uint8_t storage;
  bool is_split;
} PtxRegister;

/* For one slope, the distance of each group's first lane from the base. */
typedef struct {
  PtxSlope slope;
  int64_t offsets[PTX_MAX_WARPS * PTX_GROUPS];
} PtxGroupOffsets;

/* What is known of a load or a store. It is valid in every thread of the block if its address has this slope, and a
 * base that is a multiple of `alignment` + 1 bytes after `first_base`, and at most `bases` after it. */
typedef struct {
  PtxSlope slope;
  uint64_t first_base, bases;
  uint8_t *host; /* for `first_base` */
  const int64_t *offsets;
  PtxMoveGroups *move;
  uint32_t alignment;
  uint32_t epoch; /* it means nothing unless this is the block's */
} PtxKnownAccess;

enum { PTX_MAX_BLOCK_STRANDS = 32, PTX_MAX_SPLIT = 16, PTX_CACHED_SLOPES = 16 };

struct PtxLockstep {
  PtxWorker *worker;
  const PtxProgram *program;
  const PtxPlan *plan;
  PtxRegister *registers; /* by home */
  uint8_t *rows;          /* warp 0's frame */
  size_t stride;          /* from one warp's frame to the next one's */
  PtxThreadSet all;
  uint32_t warp_count;
  bool has_groups;   /* the lanes of each group differ only in %tid.x */
  bool is_connected; /* the warps are in `frames`, as they are until a block is handed over */

  PtxBlockStrand running;
  size_t first_warp, end_warp; /* the running warps are from the one up to before the other */
  size_t adjacent_warps;       /* their count, or 0 if there is a gap between them */
  const PtxOp *meeting;        /* where the nearest ready strand is, or NULL */
  uint32_t horizon;            /* the least index at which a strand is parked, or UINT32_MAX */
  uint32_t ready_count, waiting_count;
  uint32_t quanta;      /* consecutive time slices that have ended with a strand parked */
  uint32_t phase_warps; /* the warps that passed the last barrier */
  uint32_t leader;      /* the bit of the warp that run/warp.c would have run first after it, or 0 */

  uint32_t split_count;
  PtxRegister *split[PTX_MAX_SPLIT]; /* all the split registers, and perhaps some that have since been settled */

  uint32_t slopes_seen;
  uint32_t epoch; /* changes when `accesses` may have become wrong */
  PtxKnownAccess *accesses;
  PtxGroupOffsets slopes[PTX_CACHED_SLOPES];

  PtxBlockStrand ready[PTX_MAX_BLOCK_STRANDS];   /* sorted, with the one that is furthest behind last */
  PtxBlockStrand waiting[PTX_MAX_BLOCK_STRANDS]; /* at barrier 0 */
  PtxFrame frames[PTX_MAX_WARPS];
  void *memory; /* holds the registers, the accesses and the frames' rows */
  size_t capacity;
};

/* ---- setup.c ---- */

/* Makes the worker ready to run its launch in lockstep. Returns false if the launch is to run a warp at a time. */
bool luacuda_ptx_prepare_lockstep(PtxWorker *worker, uint32_t threads);
void luacuda_ptx_start_lockstep(PtxLockstep *block);
/* The warps of `done` have executed the running strand's next op, and the others have not. */
void luacuda_ptx_hand_over(PtxLockstep *block, uint32_t done);
void luacuda_ptx_free_lockstep_memory(PtxLockstep *block);

/* ---- lockstep.c ---- */

/* Runs until the block ends, is handed over or has used up its time slice. Returns false after a fault. */
bool luacuda_ptx_run_lockstep(PtxLockstep *block);
/* Runs the ops from `op` up to `end`, for all threads. */
void luacuda_ptx_run_prologue(PtxLockstep *block, const PtxOp *op, const PtxOp *end);

/* ---- execute.c ---- */

/* Writes an affine register's own rows in `warps`. */
void luacuda_ptx_spread(PtxLockstep *block, PtxRegister *reg, uint32_t warps);
/* Gives a register a `source` that has its value in `warps`. */
void luacuda_ptx_make_readable(PtxLockstep *block, PtxRegister *reg, uint32_t warps);

/* Settles the split registers, before threads join or replace the running ones. */
void luacuda_ptx_settle_all(PtxLockstep *block);
/* Writes the lanes of threads that leave the running strand. The registers stay split. */
void luacuda_ptx_save_split(PtxLockstep *block, const PtxThreadSet *leaving);

/* These execute an op for `threads`. Those that return a flow return PTX_MOVED if they have handed the block over. */
void luacuda_ptx_execute_row(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole);
typedef PtxFlow PtxExecute(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole);
PtxExecute luacuda_ptx_execute_step, luacuda_ptx_execute_evaluator, luacuda_ptx_execute_shuffle,
    luacuda_ptx_execute_collective;

/* ---- access.c ---- */

PtxExecute luacuda_ptx_execute_access;
/* Forgets which accesses are valid. */
void luacuda_ptx_forget_accesses(PtxLockstep *block);

/* ---- Registers ---- */

_Static_assert(sizeof(PtxRegister) == PTX_HOME_SCALE, "an op names a register by its offset");
PTX_INLINE PtxRegister *ptx_at(const PtxRegister *registers, uint32_t home) {
  return (PtxRegister *)((const uint8_t *)registers + home);
}

/* Runs the statement that follows for each run of `count` consecutive warps in a set, starting at warp `first`. */
#define PTX_EACH_RUN(first, count, warps)                                                                              \
  for (uint64_t left = (warps), past, first, count;                                                                    \
       left && (first = (unsigned)__builtin_ctzll(left), past = left + (left & (0 - left)),                            \
               count = (unsigned)__builtin_ctzll(past) - first, true);                                                 \
       left &= past)

PTX_INLINE void ptx_spread(PtxLockstep *block, PtxRegister *reg, uint32_t warps) {
  if (warps & ~reg->written) luacuda_ptx_spread(block, reg, warps & ~reg->written);
}

PTX_INLINE void ptx_make_readable(PtxLockstep *block, PtxRegister *reg, uint32_t warps) {
  if (warps & ~reg->readable) luacuda_ptx_make_readable(block, reg, warps);
}

PTX_INLINE void ptx_set_shape(PtxRegister *reg, PtxShape shape) {
  reg->shape = shape;
  reg->written = reg->readable = 0;
}

/* Says that only the register's own rows have its value. */
PTX_INLINE void ptx_set_varying(const PtxLockstep *block, PtxRegister *reg) {
  reg->shape.span = PTX_VARYING;
  reg->written = reg->readable = UINT32_MAX;
  reg->source = reg->row;
  reg->stride = (uint32_t)block->stride;
}

/* Says that the register's common row has its value. */
PTX_INLINE void ptx_use_common_row(const PtxLockstep *block, PtxRegister *reg) {
  reg->source = reg->row - block->stride;
  reg->stride = 0;
  reg->readable = UINT32_MAX;
}

/* This must follow the reading of the sources, since the result may be one of them. */
PTX_INLINE void ptx_prepare_to_write(PtxLockstep *block, PtxRegister *reg, bool is_whole) {
  if (!is_whole) ptx_spread(block, reg, block->all.warps);
  ptx_set_varying(block, reg);
}

/* The arguments of a row function for warp 0. */
typedef struct {
  const uint8_t *a, *b, *c;
  size_t strides[PTX_C + 1];
} PtxSources;

PTX_INLINE PtxSources ptx_sources(const PtxLockstep *block, const PtxRegister *a, const PtxRegister *b,
                                  const PtxRegister *c) {
  return (PtxSources){a->source, b->source, c->source, {block->stride, a->stride, b->stride, c->stride}};
}

PTX_INLINE void ptx_call_row(PtxRow *row, uint8_t *result, const PtxSources *sources, uint32_t warps) {
  const size_t *strides = sources->strides;
  PTX_EACH_RUN(first, count, warps) {
    row(result + first * strides[PTX_RESULT], sources->a + first * strides[PTX_A], sources->b + first * strides[PTX_B],
        sources->c + first * strides[PTX_C], count, strides);
  }
}

#endif
