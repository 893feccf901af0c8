/* How grid.c has a worker run blocks. */
#ifndef LUACUDA_CPU_PTX_GRID_BLOCK_H
#define LUACUDA_CPU_PTX_GRID_BLOCK_H

#include "cpu/ptx/run/machine.h"

bool luacuda_ptx_start_worker(PtxWorker *worker, const PtxLaunch *launch);
void luacuda_ptx_start_block(PtxWorker *worker, uint64_t block);
/* Runs the block until it ends, which leaves no live warps, or for `rounds` rounds. Returns false if the launch has
 * failed. */
bool luacuda_ptx_run_block(PtxWorker *worker, uint64_t rounds);
void luacuda_ptx_finish_worker(PtxWorker *worker);
/* Frees the registers and local memory that a worker would otherwise keep for its next launch. */
void luacuda_ptx_free_registers(PtxWorker *worker);

#endif
