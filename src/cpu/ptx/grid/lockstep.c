/* Runs a block in lockstep: follows its branches and barriers, and computes on shapes where it can. */
#include "cpu/ptx/grid/lockstep.h"

#include "driver/invariant.h"

/* ---- Sets of threads ---- */

PTX_INLINE void add_lanes(PtxThreadSet *set, unsigned warp, uint32_t mask) {
  set->masks[warp] |= mask;
  set->warps |= (uint32_t)(mask != 0) << warp;
  set->full |= (uint32_t)(set->masks[warp] == PTX_ALL_LANES) << warp;
}

static void merge(PtxThreadSet *set, const PtxThreadSet *other) {
  PTX_EACH(warp, other->warps) add_lanes(set, warp, other->masks[warp]);
}

static void remove_threads(PtxThreadSet *set, const PtxThreadSet *part) {
  uint32_t emptied = 0;
  PTX_EACH(warp, part->warps) emptied |= (uint32_t) !(set->masks[warp] &= ~part->masks[warp]) << warp;
  set->warps &= ~emptied;
  set->full &= ~part->warps;
}

typedef enum { NONE, SOME, ALL } Share;

PTX_INLINE uint32_t holds(const PtxLockstep *block, const PtxRegister *guard, unsigned warp, bool negated) {
  return *(const uint32_t *)(guard->row + warp * block->stride) ^ (0U - negated);
}

/* For how many of the running threads the op's guard holds. */
PTX_INLINE Share test_guard(const PtxLockstep *block, const PtxOp *op) {
  const PtxRegister *guard = ptx_at(block->registers, op->guard);
  const PtxThreadSet *threads = &block->running.threads;
  bool negated = op->in->guard.negated;
  if (!guard->shape.span) return (guard->shape.base & 1) != negated ? ALL : NONE;
  uint32_t with = 0;
  uint32_t without = 0;
  const uint8_t *row = guard->row + block->first_warp * block->stride;
  for (size_t warp = block->first_warp; warp < block->end_warp; warp++, row += block->stride) {
    uint32_t lanes = threads->masks[warp] & *(const uint32_t *)row;
    with |= lanes;
    without |= lanes ^ threads->masks[warp];
  }
  return with && without ? SOME : (with != 0) != negated ? ALL : NONE;
}

/* Finds the running threads for which a varying guard has the given value. */
static void choose_threads(const PtxLockstep *block, const PtxOp *op, bool value, PtxThreadSet *chosen) {
  static const PtxThreadSet none;
  const PtxRegister *guard = ptx_at(block->registers, op->guard);
  const PtxThreadSet *threads = &block->running.threads;
  *chosen = none;
  PTX_EACH(warp, threads->warps)
  add_lanes(chosen, warp, threads->masks[warp] & holds(block, guard, warp, op->in->guard.negated == value));
}

/* ---- Strands ---- */

/* Called whenever the strands have changed. */
static void survey(PtxLockstep *block) {
  uint64_t warps = block->running.threads.warps;
  uint64_t past = warps + (warps & (0 - warps));
  block->first_warp = (size_t)__builtin_ctzll(warps);
  block->end_warp = 64 - (size_t)__builtin_clzll(warps);
  block->adjacent_warps = warps & past ? 0 : block->end_warp - block->first_warp;
  block->meeting = block->ready_count ? block->ready[block->ready_count - 1].next : NULL;
  block->horizon = block->meeting ? block->meeting->index : UINT32_MAX;
  for (uint32_t i = 0; i < block->waiting_count; i++)
    if (block->waiting[i].next->index < block->horizon) block->horizon = block->waiting[i].next->index;
}

/* Adds threads to a list of strands that is sorted with the furthest ahead first. */
static void insert(PtxBlockStrand *strands, uint32_t *count, const PtxOp *next, const PtxThreadSet *threads) {
  uint32_t at = *count;
  while (at && strands[at - 1].next < next) at--;
  if (at && strands[at - 1].next == next) {
    merge(&strands[at - 1].threads, threads);
    return;
  }
  LUACUDA_ASSERT(*count < PTX_MAX_BLOCK_STRANDS);
  for (uint32_t i = (*count)++; i > at; i--) strands[i] = strands[i - 1];
  strands[at].next = next;
  strands[at].threads = *threads;
}

static void park(PtxLockstep *block, const PtxOp *next, const PtxThreadSet *threads) {
  insert(block->ready, &block->ready_count, next, threads);
  survey(block);
}

/* When warps run one at a time, the last to reach a barrier is the first to go on, and the others follow in order. */
static void release_barrier(PtxLockstep *block) {
  uint32_t others = block->phase_warps & ~block->leader;
  block->phase_warps = 0;
  for (uint32_t i = 0; i < block->waiting_count; i++) {
    block->ready[i] = block->waiting[i];
    block->ready[i].next++;
    block->phase_warps |= block->ready[i].threads.warps;
  }
  block->ready_count = block->waiting_count;
  block->waiting_count = 0;
  block->leader = (others ? ptx_bit(31 - (unsigned)__builtin_clz(others)) : block->leader) & block->phase_warps;
}

/* Replaces the running strand, which has parked or exited. Returns the next op, or NULL if the block has ended. */
static const PtxOp *resume(PtxLockstep *block) {
  if (block->split_count) luacuda_ptx_settle_all(block);
  if (!block->ready_count && !block->waiting_count) {
    block->worker->live_warps = block->worker->ready_warps = 0;
    return NULL;
  }
  if (!block->ready_count) release_barrier(block);
  block->running = block->ready[--block->ready_count];
  survey(block);
  return block->running.next;
}

static void join(PtxLockstep *block) {
  if (block->split_count) luacuda_ptx_settle_all(block);
  merge(&block->running.threads, &block->ready[--block->ready_count].threads);
  survey(block);
}

/* Parks the side of a divergent branch that is further ahead, and returns where the other side goes on. */
static const PtxOp *diverge(PtxLockstep *block, const PtxOp *op) {
  bool is_forward = op->target > op;
  PtxThreadSet ahead;
  choose_threads(block, op, is_forward, &ahead);
  if (block->split_count) luacuda_ptx_save_split(block, &ahead);
  remove_threads(&block->running.threads, &ahead);
  park(block, is_forward ? op->target : op + 1, &ahead);
  return is_forward ? op + 1 : op->target;
}

static const PtxOp *jump(PtxLockstep *block, const PtxOp *target) {
  if (!block->meeting || target <= block->meeting) return target;
  park(block, target, &block->running.threads);
  return resume(block);
}

/* ---- Ops ---- */

/* The shape of a row function's result. */
PTX_INLINE PtxShape result_shape(const PtxRegister *registers, const PtxOp *op, PtxOpcode opcode) {
  const PtxShape *a = &ptx_at(registers, op->homes[PTX_A])->shape;
  const PtxShape *b = &ptx_at(registers, op->homes[PTX_B])->shape;
  const PtxShape *c = &ptx_at(registers, op->homes[PTX_C])->shape;
  switch (opcode) {
  case PTX_OP_COPY: return *a;
  case PTX_OP_WIDEN: return ptx_shape_widened(op, *a);
  case PTX_OP_ADD: return ptx_shape_sum(*a, *b);
  case PTX_OP_SUB: return ptx_shape_sum(*a, ptx_shape_scaled(*b, UINT64_MAX));
  case PTX_OP_MAD: return ptx_shape_sum(ptx_shape_product(*a, *b, op->mask >> 32), *c);
  case PTX_OP_MAD_WIDE:
    return ptx_shape_sum(ptx_shape_product(ptx_shape_widened(op, *a), ptx_shape_widened(op, *b), true), *c);
  case PTX_OP_DIV:
  case PTX_OP_REM: return ptx_shape_division(op, *a, *b);
  case PTX_OP_SHL: return ptx_shape_shifted_left(op, *a, *b);
  case PTX_OP_SHR: return ptx_shape_shifted_right(op, *a, *b);
  case PTX_OP_MIN:
  case PTX_OP_MAX: return ptx_shape_extreme(op, *a, *b);
  case PTX_OP_AND:
    return !b->span ? ptx_shape_and(op, *a, b->base) : !a->span ? ptx_shape_and(op, *b, a->base) : ptx_varying();
  case PTX_OP_OR:
    return !b->span ? ptx_shape_or(op, *a, b->base) : !a->span ? ptx_shape_or(op, *b, a->base) : ptx_varying();
  case PTX_OP_NOT: return ptx_shape_sum(ptx_shape_scaled(*a, UINT64_MAX), ptx_uniform(UINT64_MAX));
  case PTX_OP_COMPARE: return ptx_shape_comparison(op, *a, *b);
  case PTX_OP_SELECT: return c->span ? ptx_varying() : c->base & 1 ? *a : *b;
  default: return ptx_varying();
  }
}

/* Returns false if there is no room to list one more split register. */
static bool split(PtxLockstep *block, PtxRegister *reg) {
  if (block->split_count == PTX_MAX_SPLIT) return false;
  ptx_spread(block, reg, block->all.warps);
  block->split[block->split_count++] = reg;
  return reg->is_split = true;
}

/* Returns whether shapes gave the result. */
PTX_INLINE bool compute_shape(PtxLockstep *block, PtxRegister *registers, const PtxOp *op, PtxOpcode opcode,
                              bool is_whole) {
  PtxShape shape = result_shape(registers, op, opcode);
  PtxRegister *result = ptx_at(registers, op->homes[PTX_RESULT]);
  if (!ptx_is_affine(shape) || (!is_whole && (shape.span || (!result->is_split && !split(block, result)))))
    return false;
  ptx_set_shape(result, shape);
  if (opcode == PTX_OP_COMPARE) { /* a predicate's common row is a single word */
    ptx_use_common_row(block, result);
    *(uint32_t *)result->source = (uint32_t)shape.base;
  }
  return true;
}

static PtxFlow execute(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  block->running.next = op;
  switch (op->action) {
  case PTX_DO_EVALUATE: return luacuda_ptx_execute_evaluator(block, op, threads, is_whole);
  case PTX_DO_ACCESS: return luacuda_ptx_execute_access(block, op, threads, is_whole);
  case PTX_DO_SHUFFLE: return luacuda_ptx_execute_shuffle(block, op, threads, is_whole);
  case PTX_DO_COLLECTIVE: return luacuda_ptx_execute_collective(block, op, threads, is_whole);
  case PTX_DO_STEP: return luacuda_ptx_execute_step(block, op, threads, is_whole);
  case PTX_DO_HAND_OVER: luacuda_ptx_hand_over(block, 0); return PTX_MOVED;
  default: luacuda_ptx_execute_row(block, op, threads, is_whole); return PTX_NEXT;
  }
}

/* For an op other than a branch, whose guard holds in only some of the running threads. */
static PtxFlow execute_in_part(PtxLockstep *block, const PtxOp *op) {
  PtxThreadSet chosen;
  choose_threads(block, op, true, &chosen);
  if (op->action != PTX_DO_EXIT) return execute(block, op, &chosen, false);
  remove_threads(&block->running.threads, &chosen);
  survey(block);
  return PTX_NEXT;
}

void luacuda_ptx_run_prologue(PtxLockstep *block, const PtxOp *op, const PtxOp *end) {
  for (; op < end; op++)
    if (!compute_shape(block, block->registers, op, op->action, true))
      luacuda_ptx_execute_row(block, op, &block->all, true);
}

/* A strand that loops for long may be waiting for the strands ahead of it, and only run/warp.c lets those pass it. */
static void end_slice(PtxLockstep *block, const PtxOp *next) {
  block->running.next = next;
  block->worker->quantum = 0;
  block->quanta = block->ready_count ? block->quanta + 1 : 0;
  if (block->quanta == PTX_QUANTA) luacuda_ptx_hand_over(block, 0);
}

/* The usual case of luacuda_ptx_execute_row: a source varies, no lane need be kept, and the warps are adjacent. */
PTX_INLINE void compute_rows(PtxLockstep *block, PtxRegister *registers, const PtxOp *op, bool is_whole) {
  const PtxRegister *a = ptx_at(registers, op->homes[PTX_A]);
  const PtxRegister *b = ptx_at(registers, op->homes[PTX_B]);
  const PtxRegister *c = ptx_at(registers, op->homes[PTX_C]);
  if (!is_whole || !block->adjacent_warps ||
      block->running.threads.warps & ~(a->readable & b->readable & c->readable) ||
      !(a->stride | b->stride | c->stride)) {
    luacuda_ptx_execute_row(block, op, &block->running.threads, is_whole);
    return;
  }
  PtxRegister *result = ptx_at(registers, op->homes[PTX_RESULT]);
  size_t strides[] = {block->stride, a->stride, b->stride, c->stride};
  size_t first = block->first_warp;
  if (first)
    op->row(result->row + first * strides[PTX_RESULT], a->source + first * strides[PTX_A],
            b->source + first * strides[PTX_B], c->source + first * strides[PTX_C], block->adjacent_warps, strides);
  else
    op->row(result->row, a->source, b->source, c->source, block->adjacent_warps, strides);
  if (result->shape.span != PTX_VARYING) ptx_set_varying(block, result);
}

/* Returns where the running strand goes on, or NULL if it has stopped for now. */
PTX_INLINE const PtxOp *branch(PtxLockstep *block, const PtxOp *op, Share share) {
  if (share == SOME && block->ready_count + block->waiting_count + 2 > PTX_MAX_BLOCK_STRANDS) {
    block->running.next = op;
    luacuda_ptx_hand_over(block, 0);
    return NULL;
  }
  const PtxOp *next = share == SOME ? diverge(block, op) : jump(block, op->target);
  if (op->target > op || ++block->worker->quantum < PTX_QUANTUM) return next;
  end_slice(block, next);
  return NULL;
}

/* Beside the actions: the op's guard holds in none of the running threads, or in only some. */
enum { DO_NOTHING = PTX_DO_CHECKS + 1, DO_IN_PART };

PTX_INLINE bool writes_whole(const PtxLockstep *block, const PtxOp *op) { return op->dead_from <= block->horizon; }

/* Returns the next op, or NULL if the block has stopped. It has faulted if `flow` says so. */
PTX_INLINE const PtxOp *execute_other(PtxLockstep *block, const PtxOp *op, unsigned action, PtxFlow *flow) {
  if (op->action == PTX_DO_BRANCH) return branch(block, op, action == DO_IN_PART ? SOME : ALL);
  if (action == PTX_DO_BARRIER) insert(block->waiting, &block->waiting_count, op, &block->running.threads);
  if (action == PTX_DO_BARRIER || action == PTX_DO_EXIT) return resume(block);
  *flow = action == DO_IN_PART ? execute_in_part(block, op)
                               : execute(block, op, &block->running.threads, writes_whole(block, op));
  return *flow == PTX_NEXT ? op + 1 : NULL;
}

/* Joins the threads that are parked at the op, and tests its guard. Returns the action that is left to do. */
PTX_INLINE unsigned check(PtxLockstep *block, const PtxOp *op) {
  if (op == block->meeting) join(block);
  Share share = op->guard ? test_guard(block, op) : ALL;
  return share == ALL ? op->action : share == NONE ? DO_NOTHING : DO_IN_PART;
}

/* Each opcode has a case of its own, so that most ops take a single indirect jump. */
#define ON_SHAPES(opcode)                                                                                              \
  case opcode:                                                                                                         \
    if (!compute_shape(block, registers, op, opcode, writes_whole(block, op))) break;                                  \
    action = (++op)->entry;                                                                                            \
    continue

bool luacuda_ptx_run_lockstep(PtxLockstep *block) {
  PtxRegister *registers = block->registers;
  const PtxOp *op = block->running.next;
  PtxFlow flow = PTX_NEXT;
  for (unsigned action = op->entry;;) {
    switch (action) {
      ON_SHAPES(PTX_OP_COPY);
      ON_SHAPES(PTX_OP_WIDEN);
      ON_SHAPES(PTX_OP_ADD);
      ON_SHAPES(PTX_OP_SUB);
      ON_SHAPES(PTX_OP_MAD);
      ON_SHAPES(PTX_OP_MAD_WIDE);
      ON_SHAPES(PTX_OP_DIV);
      ON_SHAPES(PTX_OP_REM);
      ON_SHAPES(PTX_OP_SHL);
      ON_SHAPES(PTX_OP_SHR);
      ON_SHAPES(PTX_OP_MIN);
      ON_SHAPES(PTX_OP_MAX);
      ON_SHAPES(PTX_OP_AND);
      ON_SHAPES(PTX_OP_OR);
      ON_SHAPES(PTX_OP_NOT);
      ON_SHAPES(PTX_OP_COMPARE);
      ON_SHAPES(PTX_OP_SELECT);
    case PTX_OP_OTHER: break;
    case PTX_DO_CHECKS:
      action = check(block, op);
      if (action == DO_NOTHING) action = (++op)->entry;
      continue;
    case PTX_DO_ACCESS:
      block->running.next = op;
      flow = luacuda_ptx_execute_access(block, op, &block->running.threads, writes_whole(block, op));
      if (flow != PTX_NEXT) return flow != PTX_FAULT;
      action = (++op)->entry;
      continue;
    default:
      op = execute_other(block, op, action, &flow);
      if (!op) return flow != PTX_FAULT;
      action = op->entry;
      continue;
    }
    compute_rows(block, registers, op, writes_whole(block, op));
    action = (++op)->entry;
  }
}
