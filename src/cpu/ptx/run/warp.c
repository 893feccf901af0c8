/* Runs one warp. It chooses the strand that is furthest behind, and executes it until it diverges, reaches another
 * strand or has to wait. machine.h defines strands and parking.
 *
 * A thread may be spinning in a loop until another thread writes something, so loops must yield. A quantum is a time
 * slice, counted in backward branches and calls. A poll is an atomic or volatile read, which suggests a spin loop. */
#include "cpu/ptx/run/observer.h"
#include "driver/invariant.h"

static void park_ready(PtxWarp *warp, PtxFrame *frame, const PtxInstruction *next, uint32_t mask) {
  if (mask) luacuda_ptx_park(warp, frame, next, mask, PTX_READY);
}

PtxFlow luacuda_ptx_step_evaluate(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxSlot *slots = in->slots;
  PTX_EACH(lane, mask) {
    PtxLane x = {ptx_read(warp, slots[PTX_A], lane), ptx_read(warp, slots[PTX_B], lane),
                 ptx_read(warp, slots[PTX_C], lane), ptx_read(warp, slots[PTX_D], lane), 0};
    ptx_write(warp, slots[PTX_RESULT], lane, in->evaluate(in, &x));
    ptx_write(warp, slots[PTX_SECOND], lane, x.second);
  }
  return PTX_NEXT;
}

/* Counts a backward branch, and returns whether the lanes that take it should yield. */
static bool should_yield(PtxWarp *warp, uint32_t lanes) {
  PtxWorker *worker = warp->worker;
  if (++worker->quantum < PTX_QUANTUM && warp->polls < PTX_POLLS) return false;
  if (warp->polls >= PTX_POLLS || ++warp->quanta == PTX_QUANTA) {
    warp->yielded |= lanes;
    warp->polls = warp->quanta = 0;
  } else {
    worker->quantum = PTX_QUANTUM;
  }
  return true;
}

PtxFlow luacuda_ptx_step_branch_indexed(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxTargets *targets = in->extra;
  PTX_EACH(lane, mask) {
    uint64_t index = ptx_read(warp, in->slots[PTX_A], lane);
    if (index >= targets->count)
      return luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_INVALID_PC,
                               "the index of brx.idx is %u, but the size of its target list is %u", (unsigned)index,
                               (unsigned)targets->count);
  }
  PTX_EACH(lane, mask) {
    uint32_t target = targets->items[ptx_read(warp, in->slots[PTX_A], lane)];
    park_ready(warp, warp->frame, warp->frame->function->code + target, ptx_bit(lane));
  }
  should_yield(warp, mask);
  return PTX_MOVED;
}

static void run_row(const PtxWarp *warp, const PtxInstruction *in, void *result) {
  in->row(result, ptx_slot(warp, in->slots[PTX_A]), ptx_slot(warp, in->slots[PTX_B]), ptx_slot(warp, in->slots[PTX_C]),
          1, NULL);
}

/* Computes all 32 lanes into a temporary, and copies only the lanes of `mask` to the result. */
static void run_row_in_part(const PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  _Alignas(PTX_ROW_ALIGNMENT) union {
    uint32_t narrow[PTX_WARP_SIZE];
    uint64_t wide[PTX_WARP_SIZE];
  } temporary;
  run_row(warp, in, &temporary);
  PtxSlot result = in->slots[PTX_RESULT];
  warp->worker->launch->program->blend[result.storage](ptx_slot(warp, result), &temporary, ptx_slot(warp, result),
                                                       &mask, 1, NULL);
}

/* The next instruction at which the running strand would meet another; NULL if there is none. */
static const PtxInstruction *meeting_point(const PtxWarp *warp, const PtxInstruction *from) {
  const PtxInstruction *nearest = NULL;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    const PtxStrand *other = &warp->strands[i];
    if (other->state == PTX_READY && other->frame == warp->frame && other->next > from &&
        (!nearest || other->next < nearest))
      nearest = other->next;
  }
  return nearest;
}

/* Returns false after a fault. Otherwise all of the lanes that still live are parked again. It is compiled twice, so
 * that a program without an observer pays nothing for it. */
static inline __attribute__((always_inline)) bool run_strand(PtxWarp *warp, PtxStrand *strand,
                                                             const PtxObserver *observer) {
  PtxFrame *frame = strand->frame;
  const PtxInstruction *in = strand->next;
  const uint32_t active = strand->mask;
  LUACUDA_ASSERT(strand->state == PTX_READY);
  LUACUDA_ASSERT(active && !(active & ~frame->live));
  luacuda_ptx_unpark(warp, strand);
  ptx_enter(warp, frame);
  const PtxInstruction *const code = frame->function->code;
  const PtxInstruction *const meeting = meeting_point(warp, in);
  const uint32_t whole = frame->live; /* if all of these lanes run, a whole row may be overwritten */
  while (in != meeting) {
    if (observer && frame->undefined && !observer->propagate(warp, in, active)) return false;
    uint32_t mask = in->guard.storage ? active & ptx_holds(warp, in->guard) : active;
    if (in->kind == PTX_ROW) {
      if (mask == whole)
        run_row(warp, in, ptx_slot(warp, in->slots[PTX_RESULT]));
      else if (mask)
        run_row_in_part(warp, in, mask);
    } else if (mask && in->kind == PTX_STEP) {
      PtxFlow flow = (observer ? observer->step : in->step)(warp, in, mask);
      if (flow != PTX_NEXT) {
        park_ready(warp, frame, in + 1, flow == PTX_FAULT ? 0 : active & ~mask);
        return flow != PTX_FAULT;
      }
    } else if (mask) {
      const PtxInstruction *target = code + in->offset;
      bool stops = target <= in ? should_yield(warp, mask) : meeting && target > meeting;
      if (stops || mask != active) {
        park_ready(warp, frame, target, mask);
        park_ready(warp, frame, in + 1, active & ~mask);
        return true;
      }
      in = target;
      continue;
    }
    in++;
  }
  park_ready(warp, frame, in, active);
  return true;
}

__attribute__((noinline)) static bool run_observed(PtxWarp *warp, PtxStrand *strand) {
  return run_strand(warp, strand, warp->worker->observer);
}

/* A strand in a deeper call counts as behind, since it has yet to return to where its callers are. */
static bool is_behind(const PtxStrand *a, const PtxStrand *b) {
  if (a->frame->depth != b->frame->depth) return a->frame->depth > b->frame->depth;
  if (a->frame != b->frame) return a->mask < b->mask;
  return a->next < b->next;
}

static PtxStrand *choose(PtxWarp *warp) {
  PtxStrand *best = NULL;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    PtxStrand *strand = &warp->strands[i];
    if (strand->state == PTX_READY && (strand->mask & ~warp->yielded) && (!best || is_behind(strand, best)))
      best = strand;
  }
  return best;
}

/* Whether each live lane is in exactly one strand, and the warp's masks of waiting lanes agree with the strands. */
__attribute__((unused)) static bool strands_are_consistent(const PtxWarp *warp) {
  uint32_t all = 0;
  uint32_t by_state[PTX_AT_BARRIER + 1] = {0};
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    const PtxStrand *strand = &warp->strands[i];
    if (!strand->mask || (strand->mask & all)) return false;
    all |= strand->mask;
    by_state[strand->state] |= strand->mask;
  }
  return all == warp->live && by_state[PTX_AT_COLLECTIVE] == warp->at_collective &&
         by_state[PTX_AT_BARRIER] == warp->at_barrier;
}

void luacuda_ptx_reset_warp(PtxWarp *warp, uint32_t live) {
  warp->strand_count = warp->yielded = warp->at_collective = warp->at_barrier = warp->polls = warp->quanta = 0;
  warp->barriers = warp->voters = warp->true_votes = 0;
  warp->arrived = false;
  warp->live = live;
}

bool luacuda_ptx_run_warp(PtxWarp *warp) {
  PtxWorker *worker = warp->worker;
  worker->scalars[PTX_WARPID] = warp->index;
  for (;;) {
    if (warp->at_collective) luacuda_ptx_complete_collectives(warp);
    if (warp->at_barrier) luacuda_ptx_arrive(warp);
    LUACUDA_ASSERT(strands_are_consistent(warp));
    PtxStrand *strand = choose(warp);
    if (!strand) break;
    if (worker->quantum >= PTX_QUANTUM) {
      worker->quantum = 0;
      return true;
    }
    if (!(worker->observer ? run_observed(warp, strand) : run_strand(warp, strand, NULL))) return false;
  }
  warp->yielded = 0;
  if (!choose(warp)) worker->ready_warps &= ~ptx_bit(warp->index);
  return true;
}

/* A warp's list of the strands that are not running. */

void luacuda_ptx_park(PtxWarp *warp, PtxFrame *frame, const PtxInstruction *next, uint32_t mask, PtxState state) {
  PtxStrand *strand = warp->strands;
  LUACUDA_ASSERT(mask && !(mask & ~frame->live));
  PtxStrand *end = strand + warp->strand_count;
  while (strand < end && (strand->next != next || strand->frame != frame || strand->state != state)) strand++;
  if (strand < end)
    mask |= strand->mask;
  else
    warp->strand_count++;
  LUACUDA_ASSERT(warp->strand_count <= PTX_WARP_SIZE);
  strand->frame = frame;
  strand->next = next;
  strand->mask = mask;
  strand->state = state;
}

void luacuda_ptx_unpark(PtxWarp *warp, PtxStrand *strand) {
  const PtxStrand *last = &warp->strands[--warp->strand_count];
  if (strand != last) *strand = *last;
}
