/* Runs one block on a worker, in rounds. While the block is in lockstep, a round is one time slice of the whole block.
 * Otherwise every ready warp runs in turn, until it exits, waits or uses up its time slice. Rounds repeat until all
 * warps have exited, or none is ready, which is a deadlock. */
#include "cpu/ptx/grid/block.h"

#include <stdio.h>
#include <stdlib.h>

#include "cpu/os/os.h"
#include "cpu/ptx/grid/lockstep.h"
#include "cpu/ptx/run/memory_check.h"
#include "cpu/ptx/run/observer.h"
#include "driver/invariant.h"

/* A worker frees its frames after a launch if they take more than this. */
enum { KEPT_FRAME_BYTES = 8 << 20 };

static uint32_t thread_count(const PtxLaunch *launch) { return launch->block[0] * launch->block[1] * launch->block[2]; }

static void number_threads(PtxWorker *worker, const uint32_t block[3]) {
  uint32_t id[3] = {0};
  for (uint32_t thread = 0; thread < thread_count(worker->launch); thread++) {
    for (int axis = 0; axis < 3; axis++)
      worker->thread_ids[thread / PTX_WARP_SIZE][axis][thread % PTX_WARP_SIZE] = id[axis];
    for (int axis = 0; axis < 3 && ++id[axis] == block[axis]; axis++) id[axis] = 0;
  }
}

static void connect_warps(PtxWorker *worker) {
  const PtxLaunch *launch = worker->launch;
  for (uint32_t index = 0; index * PTX_WARP_SIZE < thread_count(launch); index++) {
    PtxWarp *warp = &worker->warps[index];
    warp->worker = worker;
    warp->index = index;
    warp->banks[PTX_BANK_CONSTANTS] = launch->program->constants;
    warp->banks[PTX_BANK_THREADS] = (uint8_t *)worker->thread_ids[index];
    warp->banks[PTX_BANK_PARAMETERS] = (uint8_t *)launch->parameters;
    warp->banks[PTX_BANK_SCALARS] = (uint8_t *)worker->scalars;
  }
}

static bool reserve_shared(PtxWorker *worker) {
  const PtxKernel *kernel = worker->launch->kernel;
  const PtxVariable *last = kernel->shared_count ? &kernel->shared[kernel->shared_count - 1] : NULL;
  worker->dynamic_offset = last ? ptx_align((size_t)last->offset + last->size, PTX_WIDEST_ACCESS) : 0;
  size_t size = worker->dynamic_offset + worker->launch->dynamic_shared_bytes;
  if (size <= worker->shared_capacity) return true;
  free(worker->shared);
  worker->shared = malloc(size);
  worker->shared_capacity = worker->shared ? size : 0;
  if (worker->shared) return true;
  worker->report.result = CUDA_ERROR_LAUNCH_FAILED;
  snprintf(worker->report.text, sizeof worker->report.text, "the host has no memory for a block's shared memory");
  return false;
}

bool luacuda_ptx_start_worker(PtxWorker *worker, const PtxLaunch *launch) {
  uint32_t *scalars = worker->scalars;
  worker->launch = launch;
  worker->observer = launch->program->observer;
  if (memcmp(&scalars[PTX_NTID], launch->block, sizeof launch->block) != 0) number_threads(worker, launch->block);
  memcpy(&scalars[PTX_NTID], launch->block, sizeof launch->block);
  memcpy(&scalars[PTX_NCTAID], launch->grid, sizeof launch->grid);
  scalars[PTX_NSMID] = launch->threads;
  scalars[PTX_DYNAMIC_SMEM_SIZE] = launch->dynamic_shared_bytes;
  scalars[PTX_TOTAL_SMEM_SIZE] = (uint32_t)launch->kernel->shared_bytes + launch->dynamic_shared_bytes;
  worker->quantum = 0;
  worker->all_warps = (uint32_t)ptx_low_bits((thread_count(launch) + PTX_WARP_SIZE - 1) / PTX_WARP_SIZE);
  connect_warps(worker);
  worker->may_use_lockstep = luacuda_ptx_prepare_lockstep(worker, thread_count(launch));
  worker->textures_seen = 0;
  luacuda_ptx_clear_region_cache(worker);
  return reserve_shared(worker) && (!worker->observer || worker->observer->start_worker(worker));
}

void luacuda_ptx_free_registers(PtxWorker *worker) {
  luacuda_ptx_free_frames(worker);
  if (worker->lockstep) luacuda_ptx_free_lockstep_memory(worker->lockstep);
}

void luacuda_ptx_finish_worker(PtxWorker *worker) {
  if (worker->observer) worker->observer->finish_worker(worker);
  if (worker->printed) fflush(stdout);
  worker->printed = false;
  if (worker->frame_bytes + (worker->lockstep ? worker->lockstep->capacity : 0) > KEPT_FRAME_BYTES)
    luacuda_ptx_free_registers(worker);
}

static bool start_warp(PtxWorker *worker, uint32_t index) {
  PtxWarp *warp = &worker->warps[index];
  warp->frame = NULL;
  luacuda_ptx_reset_warp(warp, (uint32_t)ptx_low_bits(thread_count(worker->launch) - index * PTX_WARP_SIZE));
  return luacuda_ptx_push_frame(warp, worker->launch->kernel->function, NULL, warp->live) != NULL;
}

/* A warp gets its frame only when it first runs. In a kernel without barriers, all warps therefore reuse one frame,
 * which stays in the processor's cache. */
static bool run_round(PtxWorker *worker) {
  uint32_t warps = worker->leader ? worker->leader : worker->ready_warps;
  worker->leader = 0;
  PTX_EACH(index, warps) {
    PtxWarp *warp = &worker->warps[index];
    if (!(worker->started_warps & ptx_bit(index)) && !start_warp(worker, index)) return false;
    worker->started_warps |= ptx_bit(index);
    if (!luacuda_ptx_run_warp(warp)) return false;
    if (warp->live) continue;
    worker->live_warps &= ~ptx_bit(index);
    if (worker->busy_barriers) luacuda_ptx_release_barriers(worker);
  }
  return true;
}

static bool run_warps(PtxWorker *worker, uint64_t rounds) {
  while (worker->is_in_lockstep ? luacuda_ptx_run_lockstep(worker->lockstep) : run_round(worker)) {
    LUACUDA_ASSERT(!(worker->ready_warps & ~worker->live_warps));
    if (!worker->live_warps) return true;
    if (!worker->ready_warps) {
      luacuda_ptx_report_deadlock(worker);
      return false;
    }
    if (!worker->should_continue(worker)) {
      worker->report.result = CUDA_SUCCESS;
      return false;
    }
    if (--rounds == 0) return true;
  }
  return false;
}

/* A division takes about as long as an instruction in lockstep, so those that would give 0 are skipped. */
static void locate_block(const uint32_t grid[3], uint64_t block, uint32_t id[3]) {
  uint64_t row = (grid[1] | grid[2]) == 1 ? 0 : block / grid[0];
  id[2] = grid[2] == 1 ? 0 : (uint32_t)(row / grid[1]);
  id[1] = (uint32_t)row - id[2] * grid[1];
  id[0] = (uint32_t)(block - row * grid[0]);
}

void luacuda_ptx_start_block(PtxWorker *worker, uint64_t block) {
  const PtxLaunch *launch = worker->launch;
  if (worker->observer) worker->observer->start_block(worker, block);
  locate_block(launch->grid, block, &worker->scalars[PTX_CTAID]);
  size_t shared = worker->dynamic_offset + launch->dynamic_shared_bytes;
  if (shared) memset(worker->shared, DIRTY_BYTE, shared);
  PTX_EACH(barrier, worker->busy_barriers) worker->barriers[barrier] = (PtxBarrier){0};
  worker->busy_barriers = 0;
  worker->live_warps = worker->ready_warps = worker->all_warps;
  worker->started_warps = worker->leader = 0;
  worker->is_in_lockstep = worker->may_use_lockstep;
  if (worker->is_in_lockstep) luacuda_ptx_start_lockstep(worker->lockstep);
}

bool luacuda_ptx_run_block(PtxWorker *worker, uint64_t rounds) {
  if (run_warps(worker, rounds)) return true;
  luacuda_ptx_free_frames(worker);
  return false;
}
