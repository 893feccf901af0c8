/* Makes a kernel's plan, in time that is linear in its length. plan.h defines the terms.
 *
 * A stretch is a run of instructions that threads enter only at the top, and in which none parks in lockstep. A
 * temporary is a register that only one stretch uses, and that is written there before it is read. Temporaries share
 * homes, so that a whole block's registers fit in the processor's first cache.
 *
 * Any other register counts as needed from its first use to its last, and throughout any loop that either is in. Loops
 * that overlap count as one. */
#include "cpu/ptx/grid/plan.h"

#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/machine.h"
#include "cpu/ptx/run/texture.h"

typedef struct {
  uint32_t stretch;
  uint32_t loop_first, loop_last; /* its own index if it is in no loop */
  uint32_t op;                    /* the index in the body of the first op at or after it */
  bool starts_stretch, is_in_loop, is_invariant, depends_on_row;
  bool has_op; /* in the prologue or the body */
} Place;

/* A register or an input. */
typedef struct {
  uint32_t first, last; /* the indices of the instructions that use it */
  uint32_t reads, writes, home;
  bool is_temporary, is_invariant, depends_on_row, is_released;
  bool is_read_as_bits; /* by an instruction that can tell one NaN from another, as a copy can */
  bool shows_nan;       /* the same, except for a copy to a register that is not read as bits */
} Operand;

/* The atomics that may update the same word. */
typedef struct {
  uint32_t count;
  bool is_any_ordered;
} Atomics;

typedef struct {
  PtxProgram *program;
  PtxFunction *kernel;
  PtxArena scratch;
  Place *places;
  PtxTable operands;
  PTX_VECTOR(PtxHome) homes;
  PTX_VECTOR(uint32_t) free_homes[PTX_ROW64 + 1];
  PtxFunction registers, inputs; /* only to lay out rows */
  Atomics atomics[2][2];         /* in global and in shared memory, on integers and on reals */

  uint32_t index; /* of the instruction being visited */
  PtxOp *op;
  uint32_t list[2 * TEXTURE_AXES + TEXTURE_CHANNELS + PTX_SLOT_COUNT];
} Planner;

/* ---- Operands ---- */

typedef void Visit(Planner *planner, PtxSlot *slot, bool writes);

static void visit_slots(Planner *planner, Visit *visit, PtxSlot *slots, size_t count, bool writes) {
  for (size_t i = 0; i < count; i++)
    if (slots[i].storage) visit(planner, &slots[i], writes);
}

static void visit_values(Planner *planner, Visit *visit, PtxValues values, bool writes) {
  for (size_t i = 0; i < values.count; i++) visit_slots(planner, visit, &values.items[i].slot, 1, writes);
}

static bool is_step(const PtxInstruction *in, PtxStep *step) { return in->kind == PTX_STEP && in->step == step; }

/* Visits what an instruction reads, and then what it writes. */
static void visit_operands(Planner *planner, uint32_t index, Visit *visit) {
  PtxInstruction *in = &planner->kernel->code[index];
  PtxSlot *slots = in->slots;
  planner->index = index;
  visit_slots(planner, visit, &in->guard, 1, false);
  if (in->kind == PTX_STEP && (in->role == PTX_LOADS || in->role == PTX_STORES)) {
    visit_slots(planner, visit, slots, 1, false);
    visit_slots(planner, visit, slots + 1, in->count, in->role == PTX_LOADS);
    return;
  }
  visit_slots(planner, visit, slots + PTX_A, PTX_D - PTX_A + 1, false);
  bool stores_texel = is_step(in, luacuda_ptx_step_surface_store);
  if (stores_texel || is_step(in, luacuda_ptx_step_surface_load) || is_step(in, luacuda_ptx_step_fetch)) {
    PtxTextureOperands *texture = (PtxTextureOperands *)in->extra;
    visit_slots(planner, visit, texture->coordinates, TEXTURE_AXES, false);
    visit_slots(planner, visit, texture->shifts, TEXTURE_AXES, false);
    visit_slots(planner, visit, texture->data, TEXTURE_CHANNELS, !stores_texel);
  } else if (is_step(in, luacuda_ptx_step_call)) {
    const PtxCall *call = in->extra;
    visit_values(planner, visit, call->arguments, false);
    visit_values(planner, visit, call->results, true);
  }
  visit_slots(planner, visit, slots + PTX_RESULT, 1, true);
  visit_slots(planner, visit, slots + PTX_SECOND, 1, true);
}

static Operand *operand_at(Planner *planner, PtxSlot slot) {
  uint64_t key = (uint64_t)slot.offset << 16 | slot.bank << 8 | slot.storage;
  Operand *operand = luacuda_ptx_table_get(&planner->operands, key, PTX_NO_NAME);
  if (operand) return operand;
  operand = PTX_NEW(&planner->scratch, Operand);
  operand->is_invariant = slot.bank != PTX_BANK_FRAME;
  luacuda_ptx_table_set(&planner->operands, &planner->scratch, key, PTX_NO_NAME, operand);
  return operand;
}

/* Such as the cvta that turns a pointer into a global address in place. */
static bool does_nothing(const PtxInstruction *in) {
  PtxSlot to = in->slots[PTX_RESULT];
  PtxSlot from = in->slots[PTX_A];
  return in->opcode == PTX_OP_COPY && from.bank == to.bank && from.offset == to.offset;
}

/* ---- Control flow ---- */

static void find_stretches_and_loops(Planner *planner) {
  const PtxFunction *kernel = planner->kernel;
  Place *places = planner->places;
  for (uint32_t i = 0; i < kernel->length; i++) {
    const PtxInstruction *in = &kernel->code[i];
    if (is_step(in, luacuda_ptx_step_barrier)) places[i].starts_stretch = true;
    if (in->kind != PTX_BRANCH) continue;
    Place *target = &places[in->offset];
    target->starts_stretch = true;
    if (in->offset > i) continue;
    places[i + 1].starts_stretch = target->is_in_loop = true;
    target->loop_last = i;
  }
  for (uint32_t i = 0; i < kernel->length; i++) {
    Place *place = &places[i];
    const Place *before = i ? place - 1 : &(Place){0};
    bool continues_loop = before->is_in_loop && before->loop_last >= i;
    place->stretch = before->stretch + place->starts_stretch;
    place->loop_first = continues_loop ? before->loop_first : i;
    if (!place->is_in_loop) place->loop_last = i;
    if (continues_loop && place->loop_last < before->loop_last) place->loop_last = before->loop_last;
    place->is_in_loop |= continues_loop;
  }
  for (uint32_t i = kernel->length - 1; i > 0; i--)
    if (places[i].loop_first < i) places[i - 1].loop_last = places[i].loop_last;
}

/* ---- Products ---- */

static bool uses(const PtxInstruction *in, PtxSlot slot) {
  for (int i = 0; i < PTX_SLOT_COUNT && slot.storage && slot.bank == PTX_BANK_FRAME; i++)
    if (in->slots[i].storage && in->slots[i].bank == PTX_BANK_FRAME && in->slots[i].offset == slot.offset) return true;
  return false;
}

static bool may_swap(const PtxInstruction *product, const PtxInstruction *next) {
  if (next->kind != PTX_ROW && next->role != PTX_LOADS) return false;
  return !uses(next, product->slots[PTX_RESULT]) && !uses(next, product->slots[PTX_A]) &&
         !uses(next, product->slots[PTX_B]);
}

/* Moves each product down to just before its addition, past the load of the other term, as in a * x[i] + y[i]. The
 * two can then be one op. */
static void sink_products(Planner *planner) {
  enum { MAX_DISTANCE = 6 };
  PtxInstruction *code = planner->kernel->code;
  for (uint32_t i = 0; i < planner->kernel->length; i++) {
    if (code[i].opcode != PTX_OP_FMUL || code[i].guard.storage) continue;
    const PtxInstruction product = code[i];
    uint32_t end = i + 1;
    while (end < i + MAX_DISTANCE && !planner->places[end].starts_stretch && may_swap(&product, &code[end])) end++;
    if (planner->places[end].starts_stretch || code[end].opcode != PTX_OP_FADD ||
        !uses(&code[end], product.slots[PTX_RESULT]))
      continue;
    memmove(&code[i], &code[i + 1], (end - i - 1) * sizeof *code);
    code[end - 1] = product;
  }
}

/* ---- Temporaries and invariants ---- */

static void note_use(Planner *planner, PtxSlot *slot, bool writes) {
  Operand *operand = operand_at(planner, *slot);
  uint32_t index = planner->index;
  const PtxInstruction *in = &planner->kernel->code[index];
  if (!operand->writes && !operand->reads) {
    operand->first = index;
    operand->is_temporary = writes && !in->guard.storage;
  }
  operand->is_temporary &= planner->places[index].stretch == planner->places[operand->first].stretch;
  operand->last = index;
  operand->writes += writes && !does_nothing(in);
  operand->reads += !writes;
  operand->is_read_as_bits |= !writes && in->opcode < PTX_OP_REAL;
}

static void note_nans(Planner *planner, PtxSlot *slot, bool writes) {
  const PtxInstruction *in = &planner->kernel->code[planner->index];
  if (writes || in->opcode >= PTX_OP_REAL) return;
  bool shows = in->opcode != PTX_OP_COPY || operand_at(planner, in->slots[PTX_RESULT])->is_read_as_bits;
  operand_at(planner, *slot)->shows_nan |= shows;
}

static void note_invariance(Planner *planner, PtxSlot *slot, bool writes) {
  Operand *operand = operand_at(planner, *slot);
  Place *place = &planner->places[planner->index];
  place->is_invariant &= writes ? operand->writes == 1 : operand->is_invariant;
  place->depends_on_row |= operand->depends_on_row;
  if (!writes || !place->is_invariant) return;
  operand->is_invariant = true;
  operand->depends_on_row = place->depends_on_row;
  operand->is_temporary = false;
}

static void find_invariance(Planner *planner, uint32_t index) {
  const PtxInstruction *in = &planner->kernel->code[index];
  planner->places[index].is_invariant = in->kind == PTX_ROW && !in->guard.storage && !does_nothing(in);
  if (planner->places[index].is_invariant) visit_operands(planner, index, note_invariance);
}

/* ---- Homes ---- */

static uint32_t add_home(Planner *planner, PtxSlot slot, uint32_t first, uint32_t last) {
  static const PtxType types[] = {[PTX_MASK] = PTX_PRED, [PTX_ROW32] = PTX_B32, [PTX_ROW64] = PTX_B64};
  PtxFunction *rows = slot.bank == PTX_BANK_FRAME ? &planner->registers : &planner->inputs;
  uint32_t offset = luacuda_ptx_new_register(planner->scratch.failure, rows, types[slot.storage], 1).offset;
  PTX_APPEND(&planner->scratch, planner->homes, ((PtxHome){slot, offset, first, last}));
  return (uint32_t)planner->homes.count - 1;
}

static void add_fixed_homes(Planner *planner) {
  const PtxSlot frame_address = {.bank = PTX_BANK_FRAME, .storage = PTX_ROW64};
  add_home(planner, (PtxSlot){.bank = PTX_BANK_COUNT, .storage = PTX_ROW64}, 0, 0);
  Operand *operand = operand_at(planner, frame_address);
  operand->home = add_home(planner, frame_address, 0, planner->kernel->variables.count ? UINT32_MAX : 0);
  operand->is_invariant = true;
  for (unsigned axis = 0; axis < 3; axis++) {
    PtxSlot slot = {(PTX_CTAID + axis) * sizeof(uint32_t), PTX_BANK_SCALARS, PTX_ROW32, PTX_U32, false};
    operand = operand_at(planner, slot);
    operand->home = add_home(planner, slot, 0, 0);
    operand->is_invariant = operand->depends_on_row = axis > 0;
  }
}

static void find_home(Planner *planner, PtxSlot *slot, bool writes) {
  (void)writes;
  Operand *operand = operand_at(planner, *slot);
  if (operand->home) return;
  if (operand->is_temporary && planner->free_homes[slot->storage].count)
    operand->home = planner->free_homes[slot->storage].items[--planner->free_homes[slot->storage].count];
  else if (operand->is_temporary || operand->is_invariant)
    operand->home = add_home(planner, *slot, 0, UINT32_MAX);
  else
    operand->home =
        add_home(planner, *slot, planner->places[operand->first].loop_first, planner->places[operand->last].loop_last);
}

static void release_home(Planner *planner, PtxSlot *slot, bool writes) {
  (void)writes;
  Operand *operand = operand_at(planner, *slot);
  if (!operand->is_temporary || operand->last != planner->index || operand->is_released) return;
  operand->is_released = true;
  PTX_APPEND(&planner->scratch, planner->free_homes[slot->storage], operand->home);
}

static void move_home(Planner *planner, PtxSlot *slot, bool writes) {
  (void)writes;
  if (slot->bank == PTX_BANK_FRAME) slot->offset = planner->homes.items[operand_at(planner, *slot)->home].offset;
}

/* ---- Ops ---- */

static bool may_access(const PtxInstruction *in, bool shared) {
  return in->space != (shared ? PTX_GLOBAL : PTX_SHARED);
}

/* An atomic is ordered if the order of threads can show in its result, or in what it leaves in memory. */
static void count_atomic(Planner *planner, const PtxInstruction *in) {
  if (in->role != PTX_ATOMIC || in->variant >= PTX_ATOM_EXCH) return;
  PtxSlot result = in->slots[PTX_RESULT];
  bool is_ordered = ptx_is_real(in->type) || in->variant == PTX_ATOM_INC || in->variant == PTX_ATOM_DEC ||
                    (result.storage && operand_at(planner, result)->reads);
  for (int shared = 0; shared < 2; shared++) {
    Atomics *atomics = &planner->atomics[shared][ptx_is_real(in->type)];
    atomics->count += may_access(in, shared);
    atomics->is_any_ordered |= may_access(in, shared) && is_ordered;
  }
}

/* Threads reach an ordered atomic in the order of their warps only if it is alone, and in no loop. An exchange or a
 * compare-and-swap is usually part of a lock. */
static PtxAction atomic_action(const Planner *planner, const PtxInstruction *in, const Place *place) {
  for (int shared = 0; shared < 2; shared++) {
    const Atomics *atomics = &planner->atomics[shared][ptx_is_real(in->type)];
    if (may_access(in, shared) && atomics->is_any_ordered && (atomics->count > 1 || place->is_in_loop))
      return PTX_DO_HAND_OVER;
  }
  return in->variant >= PTX_ATOM_EXCH ? PTX_DO_HAND_OVER : PTX_DO_STEP;
}

static bool is_plain_barrier(const Planner *planner, const PtxInstruction *in) {
  PtxSlot number = in->slots[PTX_A];
  return in->variant == PTX_BAR_SYNC && !in->guard.storage && !in->slots[PTX_B].storage &&
         number.bank == PTX_BANK_CONSTANTS && !*(const uint32_t *)(planner->program->constants + number.offset);
}

static uint8_t action_of(Planner *planner, const PtxInstruction *in, const Place *place) {
  if (in->kind == PTX_ROW) return in->opcode < PTX_OP_REAL ? in->opcode : PTX_OP_OTHER;
  if (in->kind == PTX_BRANCH) return PTX_DO_BRANCH;
  if (in->role == PTX_ATOMIC) return atomic_action(planner, in, place);
  if (in->role) return in->variant ? PTX_DO_HAND_OVER : in->extra ? PTX_DO_ACCESS : PTX_DO_STEP;
  if (in->step == luacuda_ptx_step_evaluate) return PTX_DO_EVALUATE;
  if (in->step == luacuda_ptx_step_collective)
    return in->variant <= PTX_SHFL_IDX && in->slots[PTX_D].storage ? PTX_DO_SHUFFLE : PTX_DO_COLLECTIVE;
  if (in->step == luacuda_ptx_step_barrier) return is_plain_barrier(planner, in) ? PTX_DO_BARRIER : PTX_DO_HAND_OVER;
  if (in->step == luacuda_ptx_step_return || in->step == luacuda_ptx_step_exit) return PTX_DO_EXIT;
  return in->step == luacuda_ptx_step_call || in->step == luacuda_ptx_step_trap ? PTX_DO_HAND_OVER : PTX_DO_STEP;
}

static uint32_t dead_from(const Planner *planner, const Operand *operand) {
  return operand->is_temporary || operand->is_invariant ? 0 : planner->homes.items[operand->home].last + 1;
}

static void list_register(Planner *planner, PtxSlot *slot, bool writes) {
  PtxOp *op = planner->op;
  if (slot->bank != PTX_BANK_FRAME || slot == &op->in->guard) return;
  const Operand *operand = operand_at(planner, *slot);
  planner->list[op->reads + op->writes] = operand->home * PTX_HOME_SCALE;
  ++*(writes ? &op->writes : &op->reads);
  if (writes && op->dead_from < dead_from(planner, operand)) op->dead_from = dead_from(planner, operand);
}

static uint32_t home_of(Planner *planner, PtxSlot slot) {
  return slot.storage ? operand_at(planner, slot)->home * PTX_HOME_SCALE : 0;
}

static bool may_be_raw(Planner *planner, const PtxInstruction *in) {
  return !operand_at(planner, in->slots[PTX_RESULT])->shows_nan;
}

/* Whether the instruction adds a product that the one before it makes for no other use. Kernels in Lua have many such
 * pairs, since they never use fma, and each becomes one op. */
static bool adds_product(Planner *planner, uint32_t index) {
  const PtxInstruction *add = &planner->kernel->code[index];
  if (!index || add->opcode != PTX_OP_FADD || add[-1].opcode != PTX_OP_FMUL || add->guard.storage) return false;
  const Operand *product = operand_at(planner, add[-1].slots[PTX_RESULT]);
  return product->is_temporary && product->reads == 1 && product->writes == 1 && product->last == index;
}

/* Turns the op of a multiplication into that of the addition after it. */
static void add_to_product(Planner *planner, PtxOp *op) {
  const PtxInstruction *add = op->in + 1;
  uint32_t first = home_of(planner, add->slots[PTX_A]);
  op->homes[PTX_C] = first == op->homes[PTX_RESULT] ? home_of(planner, add->slots[PTX_B]) : first;
  op->homes[PTX_RESULT] = home_of(planner, add->slots[PTX_RESULT]);
  op->dead_from = dead_from(planner, operand_at(planner, add->slots[PTX_RESULT]));
  op->row = luacuda_ptx_multiply_add_row(may_be_raw(planner, add), planner->program->tier);
}

static void make_op(Planner *planner, uint32_t index, PtxOp *op, PtxPlan *plan) {
  const PtxInstruction *in = &planner->kernel->code[index];
  *op = (PtxOp){.action = action_of(planner, in, &planner->places[index]), .index = index, .in = in};
  PtxSlot a = in->slots[op->action == PTX_DO_ACCESS ? 0 : PTX_A];
  if (in->kind == PTX_ROW) op->row = in->row;
  if (in->opcode >= PTX_OP_FADD && may_be_raw(planner, in))
    op->row = luacuda_ptx_raw_row(in->opcode, planner->program->tier);
  if (op->action == PTX_DO_ACCESS) op->access = plan->access_count++;
  op->entry = op->action;
  op->guard = home_of(planner, in->guard);
  for (int i = 0; i < PTX_SLOT_COUNT; i++) op->homes[i] = home_of(planner, in->slots[i]);
  op->mask = a.storage == PTX_ROW64 ? UINT64_MAX : UINT32_MAX;
  op->sign = ptx_is_signed(a.type) ? op->mask / 2 + 1 : 0;
  if (op->action == PTX_DO_BRANCH) op->target = plan->body + planner->places[in->offset].op;
  if (op->action >= PTX_DO_BRANCH) return;
  planner->op = op;
  visit_operands(planner, index, list_register);
  if (op->action >= PTX_OP_COUNT)
    op->registers = luacuda_ptx_duplicate(&planner->program->arena, planner->list,
                                          (op->reads + op->writes) * sizeof *planner->list);
}

enum { FOR_LAUNCH, FOR_ROW, BODY, PARTS };
static int part_of(const Place *place) {
  return !place->is_invariant ? BODY : place->depends_on_row ? FOR_ROW : FOR_LAUNCH;
}

static void make_ops(Planner *planner, PtxPlan *plan) {
  const PtxFunction *kernel = planner->kernel;
  size_t counts[PARTS] = {0};
  for (uint32_t i = 0; i < kernel->length; i++) {
    Place *place = &planner->places[i];
    place->op = (uint32_t)counts[BODY];
    place->has_op = !does_nothing(&kernel->code[i]) && !adds_product(planner, i);
    counts[part_of(place)] += place->has_op;
    count_atomic(planner, &kernel->code[i]);
  }
  PtxOp *ops = luacuda_ptx_allocate(&planner->program->arena,
                                    (counts[FOR_LAUNCH] + counts[FOR_ROW] + counts[BODY]) * sizeof *ops);
  PtxOp *body = ops + counts[FOR_LAUNCH] + counts[FOR_ROW];
  PtxOp *next[PARTS] = {ops, ops + counts[FOR_LAUNCH], body};
  plan->for_launch = next[FOR_LAUNCH], plan->for_row = next[FOR_ROW], plan->body = body;
  for (uint32_t i = 0; i < kernel->length; i++) {
    const Place *place = &planner->places[i];
    if (place->has_op)
      make_op(planner, i, next[part_of(place)]++, plan);
    else if (adds_product(planner, i))
      add_to_product(planner, next[BODY] - 1);
  }
  for (uint32_t i = 0; i < kernel->length; i++) {
    PtxOp *op = &body[planner->places[i].op];
    bool follows_barrier = i && is_step(&kernel->code[i - 1], luacuda_ptx_step_barrier);
    if (planner->places[i].starts_stretch || follows_barrier || op->guard) op->entry = PTX_DO_CHECKS;
  }
}

/* ---- The plan ---- */

/* The inputs follow the kernel's own frame, which has its registers and then its local memory. */
static void lay_out(Planner *planner, PtxPlan *plan) {
  PtxFailure *failure = planner->scratch.failure;
  uint32_t own_bytes = planner->registers.register_bytes + planner->kernel->memory_bytes * PTX_WARP_SIZE;
  for (size_t i = 0; i < planner->homes.count; i++)
    if (planner->homes.items[i].slot.bank != PTX_BANK_FRAME) planner->homes.items[i].offset += own_bytes;
  plan->spare_row = own_bytes + luacuda_ptx_new_register(failure, &planner->inputs, PTX_B64, 1).offset;
  plan->spare_mask = own_bytes + luacuda_ptx_new_register(failure, &planner->inputs, PTX_PRED, 1).offset;
  plan->frame_bytes = own_bytes + planner->inputs.register_bytes;
  plan->home_count = (uint32_t)planner->homes.count;
  plan->homes =
      luacuda_ptx_duplicate(&planner->program->arena, planner->homes.items, planner->homes.count * sizeof(PtxHome));
}

/* Inlined, its variables would be those of the function that calls setjmp. */
__attribute__((noinline)) static void make_plan(Planner *planner) {
  PtxFunction *kernel = planner->kernel;
  PtxPlan *plan = PTX_NEW(&planner->program->arena, PtxPlan);
  planner->places = luacuda_ptx_allocate(&planner->scratch, kernel->length * sizeof(Place));
  find_stretches_and_loops(planner);
  sink_products(planner);
  add_fixed_homes(planner);
  for (uint32_t i = 0; i < kernel->length; i++) visit_operands(planner, i, note_use);
  for (uint32_t i = 0; i < kernel->length; i++) visit_operands(planner, i, note_nans);
  for (uint32_t i = 0; i < kernel->length; i++) find_invariance(planner, i);
  for (uint32_t i = 0; i < kernel->length; i++) {
    visit_operands(planner, i, find_home);
    visit_operands(planner, i, release_home);
  }
  make_ops(planner, plan);
  lay_out(planner, plan);

  /* Nothing allocates from here on, so either all of the registers move or none does. */
  for (uint32_t i = 0; i < kernel->length; i++) visit_operands(planner, i, move_home);
  kernel->register_bytes = planner->registers.register_bytes;
  kernel->plan = plan;
}

static void attempt(Planner *planner) {
  if (!setjmp(planner->scratch.failure->jump)) make_plan(planner);
}

/* The plan knows neither the targets of brx.idx, nor that the halves of a .b128 register must stay adjacent. */
static bool can_plan(const PtxFunction *kernel) {
  for (uint32_t i = 0; i < kernel->length; i++) {
    const PtxInstruction *in = &kernel->code[i];
    if (is_step(in, luacuda_ptx_step_branch_indexed) || is_step(in, luacuda_ptx_step_atomic_128)) return false;
  }
  return !kernel->stack_address;
}

void luacuda_ptx_plan(PtxProgram *program, PtxFunction *kernel) {
  if (!can_plan(kernel)) return;
  PtxReport ignored;
  PtxFailure failure = {.report = &ignored};
  Planner planner = {.program = program, .kernel = kernel, .scratch.failure = &failure};
  program->arena.failure = &failure;
  attempt(&planner);
  program->arena.failure = NULL;
  luacuda_ptx_free_arena(&planner.scratch);
}
