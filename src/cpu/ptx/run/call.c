/* Calls, returns, and the ways a thread ends. */
#include <inttypes.h>

#include "cpu/ptx/run/observer.h"

static bool values_match(PtxValues given, PtxValues declared) {
  if (given.count != declared.count) return false;
  for (size_t i = 0; i < given.count; i++) {
    uint32_t size = declared.items[i].size;
    if (given.items[i].size ? given.items[i].size != size : size > sizeof(uint64_t)) return false;
  }
  return true;
}

bool luacuda_ptx_call_matches(const PtxCall *call, const PtxFunction *callee) {
  PtxValues fixed = call->arguments;
  if (callee->is_variadic && fixed.count > callee->parameters.count && !fixed.items[fixed.count - 1].slot.storage)
    fixed.count--;
  return values_match(fixed, callee->parameters) &&
         (!call->results.count || values_match(call->results, callee->results));
}

static uint8_t *bytes_of(const PtxFrame *frame, const PtxValue *value, unsigned lane) {
  return frame->memory + (size_t)lane * frame->function->memory_bytes + value->offset;
}

/* get and put handle values of at most 8 bytes. */
static uint64_t get(PtxWarp *warp, PtxFrame *frame, const PtxValue *value, unsigned lane) {
  uint64_t bits = 0;
  ptx_enter(warp, frame);
  if (value->slot.storage) return ptx_read(warp, value->slot, lane);
  memcpy(&bits, bytes_of(frame, value, lane), value->size);
  return bits;
}

static void put(PtxWarp *warp, PtxFrame *frame, const PtxValue *value, unsigned lane, uint64_t bits) {
  ptx_enter(warp, frame);
  if (value->slot.storage)
    ptx_write(warp, value->slot, lane, bits);
  else
    memcpy(bytes_of(frame, value, lane), &bits, value->size);
}

/* Variables in a frame are padded to a multiple of PTX_WIDEST_ACCESS, and the compiler inlines a fixed-size memcpy. */
static void copy_variable(uint8_t *to, const uint8_t *from, uint32_t size) {
  for (uint32_t done = 0; done < size; done += PTX_WIDEST_ACCESS) memcpy(to + done, from + done, PTX_WIDEST_ACCESS);
}

static void pass(PtxWarp *warp, uint32_t mask, PtxFrame *from, PtxValues sources, PtxFrame *to, PtxValues targets) {
  for (size_t i = 0; i < targets.count; i++) {
    const PtxValue source = sources.items[i];
    const PtxValue target = targets.items[i];
    if (from->undefined || to->undefined) warp->worker->observer->pass(mask, from, source, to, target);
    if (source.slot.storage || target.slot.storage) {
      PTX_EACH(lane, mask) put(warp, to, &target, lane, get(warp, from, &source, lane));
    } else {
      PTX_EACH(lane, mask) copy_variable(bytes_of(to, &target, lane), bytes_of(from, &source, lane), target.size);
    }
  }
}

static bool pass_unsized(PtxWarp *warp, uint32_t mask, const PtxFrame *caller, const PtxValue *array, PtxFrame *frame) {
  PTX_EACH(lane, mask) {
    uint8_t *bytes = luacuda_ptx_resize_stack(warp, frame->call, frame, lane, array->size);
    if (!bytes) return false;
    memcpy(bytes, bytes_of(caller, array, lane), array->size);
  }
  return true;
}

static bool call_builtin(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const PtxFunction *callee) {
  const PtxCall *call = in->extra;
  PTX_EACH(lane, mask) {
    uint64_t arguments[PTX_MAX_BUILTIN_ARGUMENTS] = {0};
    uint64_t result = 0;
    for (size_t i = 0; i < call->arguments.count; i++)
      arguments[i] = get(warp, warp->frame, &call->arguments.items[i], lane);
    if (!callee->builtin(warp, in, lane, arguments, &result)) return false;
    if (call->results.count) put(warp, warp->frame, call->results.items, lane, result);
  }
  luacuda_ptx_park(warp, warp->frame, in + 1, mask, PTX_READY);
  return true;
}

static bool call_function(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const PtxFunction *callee) {
  if (callee->builtin) return call_builtin(warp, in, mask, callee);
  const PtxCall *call = in->extra;
  PtxFrame *caller = warp->frame;
  warp->worker->quantum++; /* recursion can run as long as a loop, so calls use up the time slice too */
  PtxFrame *frame = luacuda_ptx_push_frame(warp, callee, in, mask);
  if (!frame) return false;
  pass(warp, mask, caller, call->arguments, frame, callee->parameters);
  ptx_enter(warp, caller);
  size_t fixed = callee->parameters.count;
  return call->arguments.count == fixed || pass_unsized(warp, mask, caller, &call->arguments.items[fixed], frame);
}

static const PtxFunction *function_at(const PtxProgram *program, uint64_t address) {
  uint64_t index = (address - PTX_FIRST_FUNCTION) / PTX_FUNCTION_SPACING;
  if (index >= program->functions.count || address != ptx_function_address(index)) return NULL;
  const PtxFunction *function = program->functions.items[index];
  return function->address_taken && !function->is_kernel ? function : NULL;
}

static PtxFlow call_indirectly(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  while (mask) {
    unsigned first = ptx_first(mask);
    uint64_t address = ptx_read(warp, in->slots[PTX_A], first);
    const PtxFunction *callee = function_at(warp->worker->launch->program, address);
    if (!callee)
      return luacuda_ptx_fault(warp, in, first, CUDA_ERROR_INVALID_PC, "call to 0x%" PRIx64 ", which is not a function",
                               address);
    if (!luacuda_ptx_call_matches(in->extra, callee))
      return luacuda_ptx_fault(warp, in, first, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                               "the arguments or results of an indirect call do not match those of '%.200s'",
                               callee->name);
    uint32_t together = 0;
    PTX_EACH(lane, mask) together |= ptx_read(warp, in->slots[PTX_A], lane) == address ? ptx_bit(lane) : 0;
    if (!call_function(warp, in, together, callee)) return PTX_FAULT;
    mask &= ~together;
  }
  return PTX_MOVED;
}

PtxFlow luacuda_ptx_step_call(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxCall *call = in->extra;
  if (!call->callee) return call_indirectly(warp, in, mask);
  return call_function(warp, in, mask, call->callee) ? PTX_MOVED : PTX_FAULT;
}

PtxFlow luacuda_ptx_step_exit(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  (void)in;
  warp->live &= ~mask;
  for (PtxFrame *frame = warp->frame, *parent; frame; frame = parent) {
    parent = frame->parent;
    luacuda_ptx_leave_frame(warp, frame, mask);
  }
  return PTX_MOVED;
}

PtxFlow luacuda_ptx_step_return(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxFrame *frame = warp->frame;
  if (!frame->parent) return luacuda_ptx_step_exit(warp, in, mask);
  const PtxCall *call = frame->call->extra;
  pass(warp, mask, frame, frame->function->results, frame->parent, call->results);
  luacuda_ptx_park(warp, frame->parent, frame->call + 1, mask, PTX_READY);
  luacuda_ptx_leave_frame(warp, frame, mask);
  return PTX_MOVED;
}

PtxFlow luacuda_ptx_step_trap(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return luacuda_ptx_fault(warp, in, ptx_first(mask), CUDA_ERROR_LAUNCH_FAILED, "trap");
}
