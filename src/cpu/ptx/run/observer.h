/* The interpreter's calls to the checker in check/. A program has an observer only if it was loaded with checks. */
#ifndef LUACUDA_CPU_PTX_RUN_OBSERVER_H
#define LUACUDA_CPU_PTX_RUN_OBSERVER_H

#include "cpu/ptx/run/machine.h"

struct PtxObserver {
  /* Sets `worker->checker`, or returns false if the host has no memory. */
  bool (*start_worker)(PtxWorker *worker);
  void (*finish_worker)(PtxWorker *worker);
  void (*start_block)(PtxWorker *worker, uint64_t block);

  /* Called in place of an instruction's step function, which it calls in turn. */
  PtxStep *step;
  /* Called before each instruction of a frame that has `undefined`, with the lanes that reach it, whatever its guard
   * says. Returns false if the launch has failed. */
  bool (*propagate)(PtxWarp *warp, const PtxInstruction *in, uint32_t active);
  /* Called for each argument and result that passes between two frames, if either has `undefined`. */
  void (*pass)(uint32_t mask, PtxFrame *from, PtxValue source, PtxFrame *to, PtxValue target);
  /* Frees a frame's `undefined`. */
  void (*leave_frame)(PtxFrame *frame);

  /* A warp passes a barrier without waiting; a barrier releases the warps that wait at it. */
  void (*arrive)(PtxWarp *warp, unsigned barrier);
  void (*release)(PtxWorker *worker, unsigned barrier);
  /* A collective is about to give its results. For a shuffle, `sources` has the lane that each lane reads. */
  void (*complete)(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const int32_t *sources);

  /* A lane has read the texels in the sampler's log, or is about to write one. Returns false after a fault. */
  bool (*touch_texels)(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const Sampler *sampler, unsigned size);
  /* printf reads an argument; malloc returns a block. */
  void (*print)(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint8_t *host, unsigned size);
  void (*allocate)(PtxWarp *warp, uint64_t address);
};

#endif
