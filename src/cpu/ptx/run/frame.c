/* Call frames, which hold the registers and local memory of a warp's lanes. A frame's size is rounded up to a power of
 * two, its size class. Each worker keeps a list of free frames for each class. */
#include <stdlib.h>

#include "cpu/os/os.h"
#include "cpu/ptx/run/observer.h"
#include "driver/invariant.h"

static size_t class_bytes(uint32_t size_class) { return (size_t)1 << size_class; }

void luacuda_ptx_free_frames(PtxWorker *worker) {
  while (worker->frames) {
    PtxFrame *frame = worker->frames;
    worker->frames = frame->older;
    free(frame->stack);
    if (frame->undefined) worker->observer->leave_frame(frame);
    free(frame);
  }
  memset(worker->free_lists, 0, sizeof worker->free_lists);
  worker->frame_bytes = 0;
}

static PtxFrame *allocate_frame(PtxWorker *worker, size_t size) {
  uint32_t size_class = 64 - (uint32_t)__builtin_clzll(size - 1);
  if (size_class >= PTX_SIZE_CLASSES) return NULL;
  PtxFrame *frame = worker->free_lists[size_class];
  if (frame) {
    worker->free_lists[size_class] = frame->parent;
    return frame;
  }
  if (worker->frame_bytes + class_bytes(size_class) > PTX_MAX_BLOCK_MEMORY) return NULL;
  frame = malloc(sizeof *frame + PTX_ROW_ALIGNMENT + class_bytes(size_class));
  if (!frame) return NULL;
  worker->frame_bytes += class_bytes(size_class);
  frame->older = worker->frames;
  worker->frames = frame;
  frame->size_class = size_class;
  frame->stack = NULL;
  frame->undefined = NULL;
  frame->registers = (uint8_t *)ptx_align((uintptr_t)(frame + 1), PTX_ROW_ALIGNMENT);
  memset(frame->registers, DIRTY_BYTE, class_bytes(size_class));
  return frame;
}

static void report_no_memory(const PtxWarp *warp, const PtxInstruction *in, unsigned lane) {
  luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_LAUNCH_FAILED,
                    "no memory for the block's registers and stacks (the limit is %d MiB)", PTX_MAX_BLOCK_MEMORY >> 20);
}

PtxFrame *luacuda_ptx_push_frame(PtxWarp *warp, const PtxFunction *function, const PtxInstruction *call,
                                 uint32_t mask) {
  PtxFrame *parent = call ? warp->frame : NULL;
  uint64_t top = parent ? (uint64_t)parent->address + parent->function->address_span : PTX_LOCAL_START;
  uint64_t address = ptx_align(top, function->address_alignment);
  if (parent && (parent->depth == PTX_MAX_CALL_DEPTH || address + function->address_span > PTX_WINDOW_SIZE)) {
    luacuda_ptx_fault(warp, call, ptx_first(mask), CUDA_ERROR_HARDWARE_STACK_ERROR,
                      "stack overflow, %u calls deep (the limit is %d)", parent->depth + 1, PTX_MAX_CALL_DEPTH);
    return NULL;
  }
  PtxFrame *frame =
      allocate_frame(warp->worker, function->register_bytes + (size_t)function->memory_bytes * PTX_WARP_SIZE);
  if (!frame) {
    report_no_memory(warp, call ? call : function->code, ptx_first(mask));
    return NULL;
  }
  frame->parent = parent;
  frame->function = function;
  frame->call = call;
  frame->memory = frame->registers + function->register_bytes;
  frame->live = mask;
  frame->address = (uint32_t)address;
  frame->depth = parent ? parent->depth + 1 : 0;
  if (frame->stack) memset(frame->stack->used, 0, sizeof frame->stack->used);
  if (function->variables.count)
    for (int lane = 0; lane < PTX_WARP_SIZE; lane++) ((uint64_t *)frame->registers)[lane] = address;
  luacuda_ptx_park(warp, frame, function->code, mask, PTX_READY);
  return frame;
}

void luacuda_ptx_leave_frame(PtxWarp *warp, PtxFrame *frame, uint32_t mask) {
  LUACUDA_ASSERT(mask && !(mask & ~frame->live));
  frame->live &= ~mask;
  if (frame->live) return;
  if (frame->undefined) warp->worker->observer->leave_frame(frame);
  if (frame->size_class == PTX_SIZE_CLASSES) return;
  frame->parent = warp->worker->free_lists[frame->size_class];
  warp->worker->free_lists[frame->size_class] = frame;
}

static bool grow_stack(PtxWorker *worker, PtxFrame *frame, uint64_t size) {
  PtxStack *old = frame->stack;
  size_t old_capacity = old ? old->capacity : 0;
  size_t capacity = old ? old_capacity : PTX_WIDEST_ACCESS;
  while (capacity < size) capacity *= 2;
  size_t total = worker->frame_bytes + (capacity - old_capacity) * PTX_WARP_SIZE;
  PtxStack *stack = total <= PTX_MAX_BLOCK_MEMORY ? malloc(sizeof *stack + capacity * PTX_WARP_SIZE) : NULL;
  if (!stack) return false;
  *stack = old ? *old : (PtxStack){.capacity = 0};
  stack->capacity = (uint32_t)capacity;
  memset(stack->bytes, DIRTY_BYTE, capacity * PTX_WARP_SIZE);
  for (size_t lane = 0; old && lane < PTX_WARP_SIZE; lane++)
    memcpy(stack->bytes + lane * capacity, old->bytes + lane * old_capacity, old_capacity);
  free(old);
  frame->stack = stack;
  worker->frame_bytes = total;
  return true;
}

uint8_t *luacuda_ptx_resize_stack(PtxWarp *warp, const PtxInstruction *in, PtxFrame *frame, unsigned lane,
                                  uint64_t size) {
  if (size > PTX_MAX_LOCAL_BYTES) {
    luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_HARDWARE_STACK_ERROR,
                      "stack overflow: one call needs more than the limit of %d KiB", PTX_MAX_LOCAL_BYTES >> 10);
    return NULL;
  }
  if ((!frame->stack || size > frame->stack->capacity) && !grow_stack(warp->worker, frame, size)) {
    report_no_memory(warp, in, lane);
    return NULL;
  }
  frame->stack->used[lane] = (uint32_t)size;
  return frame->stack->bytes + (size_t)lane * frame->stack->capacity;
}

static uint64_t stack_start(const PtxFrame *frame) { return (uint64_t)frame->address + frame->function->stack_address; }
static uint64_t stack_used(const PtxFrame *frame, unsigned lane) { return frame->stack ? frame->stack->used[lane] : 0; }

PtxFlow luacuda_ptx_step_alloca(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxFrame *frame = warp->frame;
  PTX_EACH(lane, mask) {
    uint64_t address = ptx_align(stack_start(frame) + stack_used(frame, lane), in->offset);
    uint64_t size = ptx_read(warp, in->slots[PTX_A], lane);
    if (size <= PTX_MAX_LOCAL_BYTES) size += address - stack_start(frame);
    if (!luacuda_ptx_resize_stack(warp, in, frame, lane, size)) return PTX_FAULT;
    ptx_write(warp, in->slots[PTX_RESULT], lane, address);
  }
  return PTX_NEXT;
}

PtxFlow luacuda_ptx_step_stack_restore(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxFrame *frame = warp->frame;
  PTX_EACH(lane, mask) {
    uint64_t size = ptx_read(warp, in->slots[PTX_A], lane) - stack_start(frame);
    if (size > stack_used(frame, lane))
      return luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_HARDWARE_STACK_ERROR,
                               "stackrestore needs a value from a stacksave in this call, and cannot grow the stack");
    if (frame->stack) frame->stack->used[lane] = (uint32_t)size;
  }
  return PTX_NEXT;
}
