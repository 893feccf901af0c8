/* Receives the interpreter's calls, and hands each to the part of the checker that it concerns. */
#include "cpu/ptx/check/checker.h"

#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/run/observer.h"
#include "cpu/ptx/run/texture.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS_AFTER_FINDING = 1 << 18 };

bool luacuda_check_run(const PtxLaunch *launch, PtxReport *report) {
  static _Atomic uint64_t blocks;
  PtxTask *task = launch->task;
  PtxReport finding;
  task->program = luacuda_ptx_retain(launch->program);
  task->kernel = launch->kernel->name;
  memcpy(task->grid, launch->grid, sizeof task->grid);
  memcpy(task->block, launch->block, sizeof task->block);
  /* No grid runs to its end with more blocks than this, and the numbers must not wrap around. */
  uint64_t count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  task->first_block = atomic_fetch_add(&blocks, count < UINT32_MAX ? count : UINT32_MAX);
  task->report = &finding;
  bool ran = luacuda_ptx_run(launch, report);
  task->report = NULL;
  if (task->finding) *report = finding;
  if (!luacuda_check_is_exhausted()) return ran && !task->finding;
  luacuda_check_report_exhaustion(report);
  return false;
}

/* ---- Workers and blocks ---- */

static bool is_strict(const PtxWorker *worker) { return worker->checker->checks & PTX_CHECK_STRICT; }

/* A worker keeps its checker from one launch to the next, as the pool keeps the worker. */
static bool start_worker(PtxWorker *worker) {
  if (!worker->checker) worker->checker = luacuda_check_allocate(sizeof *worker->checker);
  PtxChecker *checker = worker->checker;
  size_t size = worker->dynamic_offset + worker->launch->dynamic_shared_bytes;
  if (checker) {
    checker->checks = worker->launch->program->checks;
    checker->steps_left = STEPS_AFTER_FINDING;
    if (!size || !is_strict(worker)) return true;
    checker->shared = luacuda_shadow_new(worker->shared, size, true);
    if (checker->shared) return checker->shared->is_private = true;
  }
  luacuda_check_report_exhaustion(&worker->report);
  return false;
}

static void finish_worker(PtxWorker *worker) {
  PtxChecker *checker = worker->checker;
  if (!checker) return;
  luacuda_threads_clear(&checker->threads);
  luacuda_shadow_free(checker->shared);
  checker->shared = NULL;
  for (int i = 0; i < PTX_REGIONS; i++)
    if (checker->records[i]) luacuda_record_release(&checker->spares, checker->records[i], 1);
  memset(checker->records, 0, sizeof checker->records);
}

static void start_block(PtxWorker *worker, uint64_t block) {
  PtxChecker *checker = worker->checker;
  PtxTask *task = worker->launch->task;
  luacuda_threads_start_block(&checker->threads, task, task->first_block + block);
  if (checker->shared) luacuda_shadow_renew(checker->shared, worker->shared, checker->shared->size);
  memset(checker->offered_lanes, 0, sizeof checker->offered_lanes);
}

/* ---- Barriers and collectives ---- */

static void arrive(PtxWarp *warp, unsigned barrier) {
  if (is_strict(warp->worker)) luacuda_threads_arrive(&warp->worker->checker->threads, warp->index, barrier);
}

/* A barrier that all live warps wait at has also waited for the others to exit. */
static void release(PtxWorker *worker, unsigned barrier) {
  PtxThreads *threads = &worker->checker->threads;
  uint32_t waiting = worker->barriers[barrier].waiting;
  if (!is_strict(worker)) return;
  if (!worker->barriers[barrier].expected || waiting == worker->all_warps) {
    luacuda_threads_sync_block(threads);
    return;
  }
  PTX_EACH(warp, waiting) luacuda_threads_arrive(threads, warp, barrier);
  luacuda_threads_leave(threads, waiting, barrier);
}

static void sync_warp(PtxWarp *warp, uint32_t mask) {
  const uint32_t *block = warp->worker->launch->block;
  uint32_t existing = (uint32_t)ptx_low_bits(block[0] * block[1] * block[2] - warp->index * PTX_WARP_SIZE);
  while (mask) {
    uint32_t members = warp->members[ptx_first(mask)];
    luacuda_threads_sync_warp(&warp->worker->checker->threads, warp->index,
                              existing & ~members ? members : PTX_ALL_LANES);
    mask &= ~members;
  }
}

/* Of the collectives, only the warp barrier orders memory. */
static void complete(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const int32_t *sources) {
  if (!is_strict(warp->worker)) return;
  if (in->variant == PTX_WARP_SYNC)
    sync_warp(warp, mask);
  else
    luacuda_undefined_complete(warp, in, mask, sources);
}

/* ---- NaNs ---- */

/* Whether the value, or the given half of a pair, is a NaN. */
static bool is_nan(uint64_t bits, PtxType type, unsigned half) {
  if (!ptx_is_real(type)) return false;
  return isnan(luacuda_ptx_real_value(ptx_is_pair(type) ? bits >> 16 * half & UINT16_MAX : bits, ptx_element(type)));
}

static bool check_nan(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxSlot *slots = in->slots;
  PtxType type = slots[PTX_RESULT].type;
  if (!slots[PTX_RESULT].storage || !ptx_is_real(type) || in->copies & ~PTX_CARRIES_UP) return true;
  PTX_EACH(lane, mask & ~luacuda_undefined_lanes(warp->frame, slots[PTX_RESULT])) {
    uint64_t x[PTX_SLOT_COUNT];
    for (int i = PTX_A; i <= PTX_D; i++) x[i] = ptx_read(warp, slots[i], lane);
    uint64_t result = in->evaluate(in, &(PtxLane){x[PTX_A], x[PTX_B], x[PTX_C], x[PTX_D], 0});
    for (unsigned half = 0; half <= ptx_is_pair(type); half++) {
      bool is_new = is_nan(result, type, half);
      for (int i = PTX_A; i <= PTX_D && is_new; i++) is_new = !slots[i].storage || !is_nan(x[i], slots[i].type, half);
      if (!is_new) continue;
      luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_LAUNCH_FAILED, "an instruction made a NaN out of numbers");
      return false;
    }
  }
  return true;
}

/* ---- Instructions ---- */

static bool may_go_on(PtxWorker *worker) {
  if (!atomic_load_explicit(&worker->launch->task->finding, memory_order_relaxed)) return true;
  worker->report.result = CUDA_ERROR_LAUNCH_FAILED; /* luacuda_check_run puts the finding in its place */
  return worker->checker->steps_left && --worker->checker->steps_left;
}

static bool computes(const PtxInstruction *in) {
  return in->kind == PTX_ROW || (in->kind == PTX_STEP && in->step == luacuda_ptx_step_evaluate);
}

static bool propagate(PtxWarp *warp, const PtxInstruction *in, uint32_t active) {
  if (in->guard.storage) luacuda_undefined_require(warp, in, in->guard, active, "in a branch");
  if (computes(in))
    luacuda_undefined_compute(warp, in, in->guard.storage ? active & ptx_holds(warp, in->guard) : active);
  return may_go_on(warp->worker);
}

static bool is_texture_access(const PtxInstruction *in) {
  return in->step == luacuda_ptx_step_fetch || in->step == luacuda_ptx_step_surface_load ||
         in->step == luacuda_ptx_step_surface_store;
}

/* For an instruction that neither computes nor accesses memory by an address. It uses all of its operands. */
static void require_operands(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  for (int i = PTX_A; i <= PTX_D; i++) luacuda_undefined_require(warp, in, in->slots[i], mask, "as an operand");
  for (int axis = 0; axis < TEXTURE_AXES && is_texture_access(in); axis++)
    luacuda_undefined_require(warp, in, ((const PtxTextureOperands *)in->extra)->coordinates[axis], mask,
                              "as a coordinate");
  luacuda_undefined_clear(warp->frame, in->slots[PTX_RESULT], mask);
  luacuda_undefined_clear(warp->frame, in->slots[PTX_SECOND], mask);
  const PtxCall *call = in->step == luacuda_ptx_step_call ? in->extra : NULL;
  if (call && call->callee && call->callee->builtin && call->results.count)
    luacuda_undefined_pass(mask, warp->frame, (PtxValue){.slot = {.storage = PTX_ROW64, .bank = PTX_BANK_CONSTANTS}},
                           warp->frame, call->results.items[0]);
}

static PtxFlow step(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxChecker *checker = warp->worker->checker;
  if (!may_go_on(warp->worker)) return PTX_FAULT;
  if (in->role == PTX_FENCE)
    luacuda_threads_fence(&checker->threads, warp->index, mask, in->order);
  else if (in->role)
    return luacuda_check_access(warp, in, mask);
  else if (in->step == luacuda_ptx_step_collective)
    luacuda_undefined_offer(warp, in, mask);
  else if (computes(in) && checker->checks & PTX_CHECK_NAN && !check_nan(warp, in, mask))
    return PTX_FAULT;
  else if (!computes(in) && warp->frame->undefined)
    require_operands(warp, in, mask);
  return in->step(warp, in, mask);
}

/* ---- The functions that the driver provides ---- */

static void print(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint8_t *host, unsigned size) {
  const uint8_t *causes = luacuda_undefined_local(warp->frame, host, false);
  PtxUnknown value = luacuda_undefined_from_bytes((PtxUnknown){.origin = in}, causes, size);
  if (value.bits) luacuda_check_report_use(warp, in, lane, value, "by printf");
}

static void allocate(PtxWarp *warp, uint64_t address) {
  const PtxLaunch *launch = warp->worker->launch;
  PtxMemory block;
  if (is_strict(warp->worker) && launch->device->resolve(launch->owner, address, &block))
    luacuda_shadow_renew(block.shadow, block.host, block.size);
}

const PtxObserver luacuda_check_observer = {
    .start_worker = start_worker,
    .finish_worker = finish_worker,
    .start_block = start_block,
    .step = step,
    .propagate = propagate,
    .pass = luacuda_undefined_pass,
    .leave_frame = luacuda_undefined_free,
    .arrive = arrive,
    .release = release,
    .complete = complete,
    .touch_texels = luacuda_check_texels,
    .print = print,
    .allocate = allocate,
};
