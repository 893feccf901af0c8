/* Finds a context by its handle, and says whether it can still be used. */
#include "cpu/core/context.h"

#include <inttypes.h>
#include <stdlib.h>

static void clear_context(Object *object) {
  Context *context = (Context *)object;
  free(context->peers.items);
  luacuda_clock_set(&context->all_work, NULL);
  luacuda_clock_set(&context->blocking_work, NULL);
}

const ObjectKind luacuda_context_kind = {.name = "context", .clear = clear_context};

static CUresult fail_destroyed(void) { return FAIL(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed"); }

static CUresult find_context(uint64_t handle, Context **context) {
  *context = luacuda_object_find(&luacuda_context_kind, handle);
  if (*context && (*context)->inactive)
    return FAIL(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the primary context has been released or reset; retain it again");
  if (*context) return CUDA_SUCCESS;
  if (luacuda_object_was_closed(handle)) return fail_destroyed();
  return FAIL(CUDA_ERROR_INVALID_CONTEXT, "0x%" PRIx64 " is not a valid context handle", handle);
}

CUresult luacuda_context_check(CUcontext handle, Context **context) { return find_context((uintptr_t)handle, context); }

CUresult luacuda_context_current(Context **context) {
  const Handles *stack = &luacuda_thread()->contexts;
  if (stack->count == 0) return FAIL(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  return find_context(stack->items[stack->count - 1], context);
}

CUresult luacuda_context_status(const Context *context) {
  if (!context->object.handle || context->inactive) return fail_destroyed();
  return context->fault == CUDA_SUCCESS ? CUDA_SUCCESS : FAIL(context->fault, "%s", context->fault_text);
}

uint64_t *luacuda_context_find_peer(const Context *context, const Context *peer) {
  for (size_t i = 0; i < context->peers.count; i++)
    if (context->peers.items[i] == peer->object.handle) return &context->peers.items[i];
  return NULL;
}

bool luacuda_context_reaches(const Context *context, const Context *owner) {
  return context == owner || luacuda_context_find_peer(context, owner);
}

CUresult luacuda_check_cache_config(CUfunc_cache config) {
  if ((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid cache configuration", (int)config);
}
