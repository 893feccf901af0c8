/* Executes an op for a set of a block's threads, when shapes alone do not give its result. Loads and stores are in
 * access.c. */
#include "cpu/ptx/grid/lockstep.h"

/* ---- Spreading ---- */

#define RAMP(tier, attributes, name, Value)                                                                            \
  attributes static void name##_##tier(const PtxLockstep *block, const PtxRegister *reg, uint32_t warps) {             \
    const PtxShape shape = reg->shape;                                                                                 \
    PTX_EACH(warp, warps) {                                                                                            \
      uint32_t(*id)[PTX_WARP_SIZE] = block->worker->thread_ids[warp];                                                  \
      Value __attribute__((may_alias)) *row = (Value *)(reg->row + warp * block->stride);                              \
      PTX_ALL(i) {                                                                                                     \
        uint32_t offset = id[0][i] * shape.slope[0] + id[1][i] * shape.slope[1] + id[2][i] * shape.slope[2];           \
        row[i] = (Value)shape.base + (Value)(int32_t)offset;                                                           \
      }                                                                                                                \
    }                                                                                                                  \
  }
PTX_TIERED(RAMP, ramp32, uint32_t)
PTX_TIERED(RAMP, ramp64, uint64_t)

/* Copies the lanes of `threads` in `warps` to the register's own rows, from rows that are `stride` bytes apart. */
static void blend(PtxLockstep *block, PtxRegister *reg, const uint8_t *from, size_t stride, const PtxThreadSet *threads,
                  uint32_t warps) {
  uint8_t *masks = block->rows + block->plan->spare_mask;
  PTX_EACH(warp, warps) * (uint32_t *)(masks + warp * block->stride) = threads->masks[warp];
  PtxSources sources = {from, reg->row, masks, {block->stride, stride, block->stride, block->stride}};
  ptx_call_row(block->program->blend[reg->storage], reg->row, &sources, warps);
}

static void save(PtxLockstep *block, PtxRegister *reg, const PtxThreadSet *threads) {
  ptx_make_readable(block, reg, threads->warps);
  blend(block, reg, reg->source, 0, threads, threads->warps);
}

static void settle(PtxLockstep *block, PtxRegister *reg) {
  save(block, reg, &block->running.threads);
  reg->is_split = false;
  ptx_set_varying(block, reg);
}

void luacuda_ptx_settle_all(PtxLockstep *block) {
  for (uint32_t i = 0; i < block->split_count; i++)
    if (block->split[i]->is_split) settle(block, block->split[i]);
  block->split_count = 0;
}

void luacuda_ptx_save_split(PtxLockstep *block, const PtxThreadSet *leaving) {
  for (uint32_t i = 0; i < block->split_count; i++)
    if (block->split[i]->is_split) save(block, block->split[i], leaving);
}

void luacuda_ptx_spread(PtxLockstep *block, PtxRegister *reg, uint32_t warps) {
  typedef void Ramp(const PtxLockstep *block, const PtxRegister *reg, uint32_t warps);
  static Ramp *const ramps[][PTX_TIERS] = {PTX_VERSIONS(ramp32), PTX_VERSIONS(ramp64)};
  const uint8_t *value = (const uint8_t *)&reg->shape.base;
  reg->written |= warps;
  if (reg->is_split)
    settle(block, reg);
  else if (reg->shape.span)
    ramps[reg->storage == PTX_ROW64][block->program->tier](block, reg, warps);
  else
    ptx_call_row(block->program->repeat[reg->storage], reg->row, &(PtxSources){value, value, value, {block->stride}},
                 warps);
}

void luacuda_ptx_make_readable(PtxLockstep *block, PtxRegister *reg, uint32_t warps) {
  if (!reg->shape.span) {
    ptx_use_common_row(block, reg);
    block->program->repeat[reg->storage](reg->source, &reg->shape.base, NULL, NULL, 1, NULL);
    return;
  }
  ptx_spread(block, reg, warps);
  reg->source = reg->row;
  reg->stride = (uint32_t)block->stride;
  reg->readable = reg->written;
}

/* Makes a register uniform, with the value of a row's first lane. */
static void take_lane(PtxRegister *reg, const uint8_t *row) {
  uint32_t word = *(const uint32_t *)row;
  ptx_set_shape(reg, ptx_uniform(reg->storage == PTX_ROW64   ? *(const uint64_t *)row
                                 : reg->storage == PTX_ROW32 ? word
                                                             : 0 - (word & 1)));
}

/* ---- Row functions ---- */

void luacuda_ptx_execute_row(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  PtxRegister *registers = block->registers;
  PtxRegister *result = ptx_at(registers, op->homes[PTX_RESULT]);
  uint32_t warps = threads->warps;
  for (int i = PTX_A; i <= PTX_C; i++) ptx_make_readable(block, ptx_at(registers, op->homes[i]), warps);
  PtxSources sources = ptx_sources(block, ptx_at(registers, op->homes[PTX_A]), ptx_at(registers, op->homes[PTX_B]),
                                   ptx_at(registers, op->homes[PTX_C]));
  if (is_whole && !(sources.strides[PTX_A] | sources.strides[PTX_B] | sources.strides[PTX_C])) {
    op->row(result->row - block->stride, sources.a, sources.b, sources.c, 1, NULL);
    take_lane(result, result->row - block->stride);
    ptx_use_common_row(block, result);
    return;
  }
  ptx_prepare_to_write(block, result, is_whole);
  uint32_t partial = is_whole ? 0 : warps & ~threads->full;
  if (partial) {
    ptx_call_row(op->row, block->rows + block->plan->spare_row, &sources, partial);
    blend(block, result, block->rows + block->plan->spare_row, block->stride, threads, partial);
  }
  ptx_call_row(op->row, result->row, &sources, warps & ~partial);
}

/* ---- Step functions ---- */

/* Had the warps run one at a time, those before the one that faulted would have gone on, and might have faulted first.
 * So they go on now, and their report replaces the one that has been written. */
static PtxFlow finish_fault(PtxLockstep *block, unsigned faulted) {
  PtxWorker *worker = block->worker;
  uint32_t leader = worker->leader;
  worker->quantum = 0;
  if (leader == ptx_bit(faulted) || (leader && !luacuda_ptx_run_warp(&worker->warps[ptx_first(leader)])))
    return PTX_FAULT;
  PTX_EACH(index, worker->live_warps & ~leader & (ptx_bit(faulted) - 1)) {
    if (!luacuda_ptx_run_warp(&worker->warps[index])) break;
  }
  return PTX_FAULT;
}

static void prepare_operands(PtxLockstep *block, const PtxOp *op, uint32_t warps, bool is_whole) {
  const uint32_t *home = op->registers;
  for (unsigned i = 0; i < op->reads; i++) ptx_spread(block, ptx_at(block->registers, *home++), warps);
  for (unsigned i = 0; i < op->writes; i++) ptx_prepare_to_write(block, ptx_at(block->registers, *home++), is_whole);
}

PtxFlow luacuda_ptx_execute_step(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  prepare_operands(block, op, threads->warps, is_whole);
  for (uint32_t left = threads->warps; left;) {
    unsigned index = ptx_first(left & block->leader ? block->leader : left);
    PtxFlow flow = op->in->step(&block->worker->warps[index], op->in, threads->masks[index]);
    if (flow != PTX_NEXT) {
      luacuda_ptx_hand_over(block, threads->warps & ~left);
      return flow == PTX_FAULT ? finish_fault(block, index) : PTX_MOVED;
    }
    left &= ~ptx_bit(index);
  }
  return PTX_NEXT;
}

/* If the sources are uniform, one lane computes the result. */
PtxFlow luacuda_ptx_execute_evaluator(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  bool is_uniform = is_whole;
  for (int i = PTX_A; i <= PTX_D; i++)
    is_uniform &=
        !ptx_at(block->registers, op->homes[i])->shape.span && !ptx_at(block->registers, op->homes[i])->is_split;
  if (!is_uniform) return luacuda_ptx_execute_step(block, op, threads, is_whole);
  prepare_operands(block, op, 1, true);
  luacuda_ptx_step_evaluate(block->worker->warps, op->in, 1);
  for (unsigned i = 0; i < op->writes; i++) {
    PtxRegister *result = ptx_at(block->registers, op->registers[op->reads + i]);
    take_lane(result, result->row);
  }
  return PTX_NEXT;
}

/* ---- Collectives ---- */

/* If some of a collective's members are elsewhere, its step parks the lanes, and the block is handed over. */
PtxFlow luacuda_ptx_execute_collective(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads,
                                       bool is_whole) {
  PTX_EACH(index, threads->warps) {
    uint32_t live = block->running.threads.masks[index];
    for (uint32_t i = 0; i < block->ready_count; i++) live |= block->ready[i].threads.masks[index];
    for (uint32_t i = 0; i < block->waiting_count; i++) live |= block->waiting[i].threads.masks[index];
    block->worker->warps[index].live = live;
  }
  return luacuda_ptx_execute_step(block, op, threads, is_whole);
}

/* Most shuffles are by whole warps, which all read the same lanes. */
PtxFlow luacuda_ptx_execute_shuffle(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  PtxRegister *registers = block->registers;
  PtxRegister *b = ptx_at(registers, op->homes[PTX_B]);
  PtxRegister *c = ptx_at(registers, op->homes[PTX_C]);
  PtxShape members = ptx_at(registers, op->homes[PTX_D])->shape;
  uint32_t warps = threads->warps;
  if (warps != threads->full || b->shape.span || c->shape.span || members.span || ~members.base & PTX_ALL_LANES)
    return luacuda_ptx_execute_collective(block, op, threads, is_whole);
  int32_t sources[PTX_WARP_SIZE];
  ptx_make_readable(block, b, warps);
  ptx_make_readable(block, c, warps);
  uint32_t within = luacuda_ptx_shuffle_sources(op->in->variant, (int32_t *)b->source, (int32_t *)c->source, sources);
  PtxRegister *value = ptx_at(registers, op->homes[PTX_A]);
  PtxRegister *result = ptx_at(registers, op->homes[PTX_RESULT]);
  PtxRegister *predicate = op->homes[PTX_SECOND] ? ptx_at(registers, op->homes[PTX_SECOND]) : NULL;
  ptx_spread(block, value, warps);
  ptx_prepare_to_write(block, result, is_whole);
  if (predicate) ptx_prepare_to_write(block, predicate, is_whole);
  PTX_EACH(warp, warps) {
    size_t at = warp * block->stride;
    uint32_t offered[PTX_WARP_SIZE];
    memcpy(offered, value->row + at, sizeof offered);
    PTX_ALL(lane)((uint32_t *)(result->row + at))[lane] = offered[sources[lane]];
    if (predicate) *(uint32_t *)(predicate->row + at) = within;
  }
  return PTX_NEXT;
}
