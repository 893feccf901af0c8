/* Takes a worker into lockstep for a launch and for each of its blocks, and out again when a block is handed over. */
#include <stdlib.h>

#include "cpu/os/os.h"
#include "cpu/ptx/grid/lockstep.h"
#include "driver/invariant.h"

/* A block whose frames would take more than this runs a warp at a time, which can reuse one frame. */
enum { MAX_BYTES = 4 << 20 };

static uint64_t frame_address(const PtxFunction *kernel) {
  return ptx_align(PTX_LOCAL_START, kernel->address_alignment);
}

void luacuda_ptx_free_lockstep_memory(PtxLockstep *block) {
  free(block->memory);
  block->memory = NULL;
  block->capacity = 0;
}

/* An odd multiple of two cache lines between frames puts a register's rows in different sets of the cache. */
static bool reserve(PtxLockstep *block) {
  block->stride = ptx_align(block->plan->frame_bytes, PTX_ROW32_BYTES) | PTX_ROW32_BYTES;
  size_t register_bytes = block->plan->home_count * sizeof(PtxRegister);
  size_t access_bytes = ptx_align(block->plan->access_count * sizeof(PtxKnownAccess), PTX_ROW_ALIGNMENT);
  uint64_t size = PTX_ROW_ALIGNMENT + register_bytes + access_bytes + (uint64_t)(block->warp_count + 1) * block->stride;
  if (size > MAX_BYTES) return false;
  if (size > block->capacity) {
    luacuda_ptx_free_lockstep_memory(block);
    block->memory = malloc(size);
    if (!block->memory) return false;
    block->capacity = size;
    memset(block->memory, DIRTY_BYTE, size);
  }
  block->registers = (PtxRegister *)ptx_align((uintptr_t)block->memory, PTX_ROW_ALIGNMENT);
  block->accesses = (PtxKnownAccess *)(block->registers + block->plan->home_count);
  block->rows = (uint8_t *)block->accesses + access_bytes + block->stride;
  return true;
}

static void load_thread_id(PtxLockstep *block, PtxRegister *reg, unsigned axis) {
  reg->shape.span = block->worker->launch->block[axis] - 1;
  reg->shape.slope[axis] = reg->shape.span != 0;
}

/* %warpid, or a constant such as %laneid. */
static void load_varying(PtxLockstep *block, PtxRegister *reg, const uint32_t *constant) {
  ptx_set_varying(block, reg);
  PTX_EACH(warp, block->all.warps) {
    uint32_t *row = (uint32_t *)(reg->row + warp * block->stride);
    for (int lane = 0; lane < PTX_WARP_SIZE; lane++) row[lane] = constant ? constant[lane] : warp;
  }
}

static void load_input(PtxLockstep *block, PtxRegister *reg, PtxSlot slot) {
  const uint32_t *words = ptx_slot(block->worker->warps, slot);
  if (slot.bank == PTX_BANK_THREADS)
    load_thread_id(block, reg, slot.offset / PTX_ROW32_BYTES);
  else if (words == &block->worker->scalars[PTX_WARPID])
    load_varying(block, reg, NULL);
  else if (slot.bank == PTX_BANK_CONSTANTS && slot.storage == PTX_ROW32 && words[0] != words[1])
    load_varying(block, reg, words);
  else
    reg->shape.base = slot.storage == PTX_ROW64 ? words[0] | (uint64_t)words[1] << 32 : words[0];
}

static void load_registers(PtxLockstep *block) {
  for (uint32_t i = 0; i < block->plan->home_count; i++) {
    const PtxHome *home = &block->plan->homes[i];
    PtxRegister *reg = &block->registers[i];
    ptx_set_shape(reg, ptx_uniform(0));
    reg->row = block->rows + home->offset;
    reg->is_split = false;
    reg->storage = home->slot.storage;
    if (i >= PTX_FIXED_HOMES && home->slot.bank != PTX_BANK_FRAME) load_input(block, reg, home->slot);
  }
  block->registers[PTX_HOME_CTAID + 1].shape.base = UINT64_MAX; /* which is no row of the grid */
  block->registers[PTX_HOME_FRAME_ADDRESS].shape.base = frame_address(block->worker->launch->kernel->function);
}

static void find_threads(PtxLockstep *block, uint32_t count) {
  PtxThreadSet *all = &block->all;
  *all = (PtxThreadSet){block->worker->all_warps, (uint32_t)ptx_low_bits(count / PTX_WARP_SIZE), {0}};
  PTX_EACH(warp, all->warps) all->masks[warp] = (uint32_t)ptx_low_bits(count - warp * PTX_WARP_SIZE);
}

/* The setup costs about as much as a short kernel's warp. */
static bool repays_setup(const PtxLaunch *launch, uint32_t threads, uint32_t warps) {
  uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  return blocks >= 4 || blocks * threads >= (uint64_t)2 * PTX_WARP_SIZE ||
         (blocks * warps > 1 && launch->kernel->function->has_loop);
}

bool luacuda_ptx_prepare_lockstep(PtxWorker *worker, uint32_t threads) {
  const PtxLaunch *launch = worker->launch;
  uint32_t warps = (threads + PTX_WARP_SIZE - 1) / PTX_WARP_SIZE;
  const PtxFunction *kernel = launch->kernel->function;
  if (!kernel->plan || !repays_setup(launch, threads, warps)) return false;
  if (!worker->lockstep) worker->lockstep = calloc(1, sizeof *worker->lockstep);
  PtxLockstep *block = worker->lockstep;
  if (!block) return false;
  block->worker = worker;
  block->program = launch->program;
  block->plan = kernel->plan;
  block->warp_count = warps;
  if (!reserve(block)) return false;
  block->has_groups = launch->block[0] % PTX_GROUP == 0 || launch->block[0] == threads;
  block->is_connected = false;
  block->split_count = block->slopes_seen = block->epoch = 0;
  luacuda_ptx_forget_accesses(block);
  find_threads(block, threads);
  load_registers(block);
  luacuda_ptx_run_prologue(block, block->plan->for_launch, block->plan->for_row);
  return true;
}

/* Step functions then find their operands as they do when a warp runs alone. */
static void connect_warps(PtxLockstep *block) {
  const PtxFunction *kernel = block->worker->launch->kernel->function;
  PTX_EACH(index, block->all.warps) {
    PtxFrame *frame = &block->frames[index];
    frame->function = kernel;
    frame->registers = block->rows + index * block->stride;
    frame->memory = frame->registers + kernel->register_bytes;
    frame->live = block->all.masks[index];
    frame->address = (uint32_t)frame_address(kernel);
    frame->size_class = PTX_SIZE_CLASSES;
    block->worker->warps[index].strand_count = 0;
    ptx_enter(&block->worker->warps[index], frame);
  }
  block->is_connected = true;
}

void luacuda_ptx_start_lockstep(PtxLockstep *block) {
  if (!block->is_connected) connect_warps(block);
  PtxRegister *ids = &block->registers[PTX_HOME_CTAID];
  const uint32_t *id = &block->worker->scalars[PTX_CTAID];
  ptx_set_shape(&ids[0], ptx_uniform(id[0]));
  if (ids[1].shape.base != id[1] || ids[2].shape.base != id[2]) {
    for (int axis = 1; axis < 3; axis++) ptx_set_shape(&ids[axis], ptx_uniform(id[axis]));
    luacuda_ptx_run_prologue(block, block->plan->for_row, block->plan->body);
  }
  block->running = (PtxBlockStrand){block->plan->body, block->all};
  block->first_warp = 0;
  block->end_warp = block->adjacent_warps = block->warp_count;
  block->meeting = NULL;
  block->horizon = UINT32_MAX;
  block->ready_count = block->waiting_count = block->quanta = block->leader = 0;
  block->phase_warps = block->all.warps;
}

/* The indices of the instructions between which all threads are. */
typedef struct {
  uint32_t first, last;
} Extent;

static void give_strand(PtxLockstep *block, const PtxBlockStrand *strand, uint32_t done, Extent *extent) {
  const PtxOp *op = strand->next;
  PTX_EACH(index, strand->threads.warps) {
    PtxWarp *warp = &block->worker->warps[index];
    uint32_t mask = strand->threads.masks[index];
    LUACUDA_ASSERT(mask && !(mask & warp->live));
    block->frames[index].live = warp->live |= mask;
    luacuda_ptx_park(warp, &block->frames[index], op->in + (done >> index & 1), mask, PTX_READY);
  }
  block->worker->live_warps |= strand->threads.warps;
  if (op->index < extent->first) extent->first = op->index;
  if (op->index > extent->last) extent->last = op->index;
}

/* Threads that wait at a barrier execute it again. So do invariant instructions, which write the same values. */
void luacuda_ptx_hand_over(PtxLockstep *block, uint32_t done) {
  PtxWorker *worker = block->worker;
  Extent extent = {UINT32_MAX, 0};
  PTX_EACH(index, block->all.warps) luacuda_ptx_reset_warp(&worker->warps[index], 0);
  worker->live_warps = 0;
  luacuda_ptx_settle_all(block);
  give_strand(block, &block->running, done, &extent);
  for (uint32_t i = 0; i < block->ready_count; i++) give_strand(block, &block->ready[i], 0, &extent);
  for (uint32_t i = 0; i < block->waiting_count; i++) give_strand(block, &block->waiting[i], 0, &extent);
  for (uint32_t i = 0; i < block->plan->home_count; i++) {
    const PtxHome *home = &block->plan->homes[i];
    if (home->slot.bank == PTX_BANK_FRAME && home->first <= extent.last && home->last >= extent.first)
      ptx_spread(block, &block->registers[i], worker->live_warps);
  }
  worker->ready_warps = worker->started_warps = worker->live_warps;
  worker->leader = block->leader & worker->live_warps;
  worker->is_in_lockstep = block->is_connected = false;
  luacuda_ptx_forget_accesses(block); /* a call may free memory */
}
