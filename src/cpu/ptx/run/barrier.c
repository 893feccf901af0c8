/* A block's barriers (bar and barrier). As on a GPU, a barrier counts whole warps. Lanes park at the instruction, and
 * their warp arrives once all of its live lanes wait at the same barrier. When the expected number of threads has
 * arrived, the barrier releases its warps and resets. A warp is split if its lanes wait at different barriers; it can
 * then never arrive. If no warp of a block can run, the block is deadlocked, and the launch fails with a report. */
#include <stdio.h>

#include "cpu/ptx/run/observer.h"
#include "driver/invariant.h"

/* Slot PTX_A is the barrier's number, PTX_B the count of threads if there is one, and PTX_C bar.red's predicate. */
PtxFlow luacuda_ptx_step_barrier(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  unsigned first = ptx_first(mask);
  uint32_t number = (uint32_t)ptx_read(warp, in->slots[PTX_A], first);
  uint32_t count = (uint32_t)ptx_read(warp, in->slots[PTX_B], first);
  if (number >= PTX_BARRIERS)
    return luacuda_ptx_fault(warp, in, first, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                             "there is no barrier %u: a block has %d barriers, numbered from 0", number, PTX_BARRIERS);
  if (count % PTX_WARP_SIZE)
    return luacuda_ptx_fault(warp, in, first, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                             "the barrier's thread count, %u, is not a multiple of the warp size", count);
  warp->at_barrier |= mask;
  warp->barriers |= ptx_bit(number);
  warp->barrier_count = count;
  if (in->slots[PTX_A].bank != PTX_BANK_CONSTANTS) {
    PTX_EACH(lane, mask) warp->barriers |= ptx_bit(ptx_read(warp, in->slots[PTX_A], lane) % PTX_BARRIERS);
  }
  if (in->slots[PTX_C].storage) {
    warp->voters |= mask;
    warp->true_votes |= mask & ptx_holds(warp, in->slots[PTX_C]);
  }
  luacuda_ptx_park(warp, warp->frame, in, mask, PTX_AT_BARRIER);
  return PTX_MOVED;
}

static uint32_t reduction(const PtxBarrier *barrier, PtxBarrierVariant variant) {
  if (variant == PTX_BAR_POPC) return barrier->true_votes;
  return variant == PTX_BAR_AND ? barrier->true_votes == barrier->voters : barrier->true_votes != 0;
}

static void release(PtxWarp *warp, const PtxBarrier *barrier) {
  LUACUDA_ASSERT(warp->arrived && warp->at_barrier == warp->live);
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    PtxStrand *strand = &warp->strands[i];
    LUACUDA_ASSERT(strand->state == PTX_AT_BARRIER);
    const PtxInstruction *in = strand->next++;
    strand->state = PTX_READY;
    if (!in->slots[PTX_RESULT].storage) continue;
    ptx_enter(warp, strand->frame);
    PTX_EACH(lane, strand->mask) ptx_write(warp, in->slots[PTX_RESULT], lane, reduction(barrier, in->variant));
  }
  warp->at_barrier = warp->barriers = warp->voters = warp->true_votes = 0;
  warp->arrived = false;
  warp->worker->ready_warps |= ptx_bit(warp->index);
}

static uint32_t expected(const PtxWorker *worker, const PtxBarrier *barrier) {
  return barrier->expected ? barrier->expected : PTX_WARP_SIZE * (uint32_t)__builtin_popcount(worker->live_warps);
}

static void release_if_complete(PtxWorker *worker, unsigned number) {
  PtxBarrier *barrier = &worker->barriers[number];
  if (barrier->arrived < expected(worker, barrier)) return;
  if (worker->observer) worker->observer->release(worker, number);
  PTX_EACH(index, barrier->waiting) release(&worker->warps[index], barrier);
  *barrier = (PtxBarrier){0};
  worker->busy_barriers &= ~ptx_bit(number);
}

void luacuda_ptx_release_barriers(PtxWorker *worker) {
  PTX_EACH(number, worker->busy_barriers) release_if_complete(worker, number);
}

static bool is_split(const PtxWarp *warp) { return (warp->barriers & (warp->barriers - 1)) != 0; }

void luacuda_ptx_arrive(PtxWarp *warp) {
  if (warp->arrived || warp->at_barrier != warp->live || is_split(warp)) return;
  unsigned number = ptx_first(warp->barriers);
  LUACUDA_ASSERT(number < PTX_BARRIERS);
  PtxBarrier *barrier = &warp->worker->barriers[number];
  warp->worker->busy_barriers |= ptx_bit(number);
  warp->arrived = true;
  barrier->arrived += PTX_WARP_SIZE;
  barrier->expected = warp->barrier_count;
  if (warp->voters) {
    barrier->voters += (uint32_t)__builtin_popcount(warp->voters);
    barrier->true_votes += (uint32_t)__builtin_popcount(warp->true_votes);
  }
  if (warp->strands[0].next->variant == PTX_BAR_ARRIVE) {
    if (warp->worker->observer) warp->worker->observer->arrive(warp, number);
    release(warp, barrier);
  } else {
    barrier->waiting |= ptx_bit(warp->index);
  }
  release_if_complete(warp->worker, number);
}

static void describe_wait(const PtxWarp *warp, const PtxStrand *strand, char *text, size_t size) {
  if (strand->state == PTX_AT_COLLECTIVE) {
    snprintf(text, size, "a warp-level operation waits for the lanes of mask 0x%08x, some of which wait elsewhere",
             warp->members[ptx_first(strand->mask)]);
  } else if (is_split(warp)) {
    snprintf(text, size, "the threads of one warp wait at barrier %u and at barrier %u", ptx_first(warp->barriers),
             ptx_first(warp->barriers & (warp->barriers - 1)));
  } else {
    const PtxBarrier *barrier = &warp->worker->barriers[ptx_first(warp->barriers)];
    snprintf(text, size, "barrier %u waits for %u threads and has %u; the others have exited or wait elsewhere",
             ptx_first(warp->barriers), expected(warp->worker, barrier), barrier->arrived);
  }
}

/* Prefers to report a warp that has not arrived at a barrier. Its lanes wait in different places, which is why the
 * other warps are stuck. */
void luacuda_ptx_report_deadlock(PtxWorker *worker) {
  PtxWarp *warp = &worker->warps[ptx_first(worker->live_warps)];
  PTX_EACH(index, worker->live_warps) {
    if (warp->arrived && !worker->warps[index].arrived) warp = &worker->warps[index];
  }
  const PtxStrand *strand = &warp->strands[0];
  for (uint32_t i = 1; i < warp->strand_count && strand->state != PTX_AT_COLLECTIVE; i++)
    if (warp->strands[i].state == PTX_AT_COLLECTIVE) strand = &warp->strands[i];
  char text[200];
  describe_wait(warp, strand, text, sizeof text);
  ptx_enter(warp, strand->frame);
  luacuda_ptx_fault(warp, strand->next, ptx_first(strand->mask), CUDA_ERROR_LAUNCH_FAILED, "deadlock: %s", text);
}
