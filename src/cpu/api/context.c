/* The cuCtx and cuDevicePrimaryCtx calls. */
#include "cpu/core/context.h"
#include "cpu/allocation/reserve.h"
#include "cpu/memory/pool.h"
#include "cpu/stream/capture.h"
#include "cpu/stream/queue.h"

#include <string.h>

/* The life of contexts, created and primary. */

static const size_t default_limits[LIMIT_COUNT] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
    [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
};

static CUresult check_flags(unsigned flags) {
  unsigned scheduling = flags & CU_CTX_SCHED_MASK;
  if (flags & ~(unsigned)CU_CTX_FLAGS_MASK)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown context flags in 0x%x", flags);
  if (scheduling & (scheduling - 1)) return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%x has several scheduling flags", flags);
  return CUDA_SUCCESS;
}

static void set_defaults(Context *context) {
  memcpy(context->limits, default_limits, sizeof default_limits);
  memset(context->limit_fixed, 0, sizeof context->limit_fixed);
  context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
  context->peers.count = 0;
  context->legacy = NULL;
  context->fault = CUDA_SUCCESS;
}

static Context *new_context(Device *device, unsigned flags) {
  Context *context = luacuda_object_new(&luacuda_context_kind, sizeof *context, NULL);
  if (!context) return NULL;
  context->device = device;
  context->flags = flags;
  context->attachments = 1;
  list_init(&context->objects);
  list_init(&context->pooled);
  list_init(&context->busy);
  list_init(&context->unobserved);
  set_defaults(context);
  return context;
}

/* Lets queued work end, so that no callback is lost, then closes all that the context owns. May block. */
static void wipe(Context *context) {
  while (!list_empty(&context->busy)) luacuda_queue_finish_context(context);
  luacuda_pool_forget(context);
  while (!list_empty(&context->objects)) luacuda_object_close(CONTAINER(context->objects.previous, Object, owned));
  set_defaults(context);
}

static CUresult destroy(Context *context) {
  if (context == context->device->primary)
    return FAIL(CUDA_ERROR_INVALID_CONTEXT, "a primary context cannot be destroyed; use cuDevicePrimaryCtxRelease");
  Handles *stack = &luacuda_thread()->contexts;
  if (stack->count && stack->items[stack->count - 1] == context->object.handle) stack->count--;
  luacuda_object_retain(&context->object);
  wipe(context);
  luacuda_object_close(&context->object);
  luacuda_object_release(&context->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
  ENTER_DEVICE(found, device);
  REQUIRE(context);
  TRY(check_flags(flags));
  Context *created = new_context(found, flags);
  if (!created) return FAIL_HOST_MEMORY();
  CUresult result = luacuda_handles_push(&luacuda_thread()->contexts, created->object.handle);
  if (result == CUDA_SUCCESS)
    *context = object_handle(&created->object);
  else
    luacuda_object_close(&created->object);
  return result;
}

CUresult CUDAAPI cuCtxDestroy_v2(CUcontext context) {
  ENTER();
  REQUIRE(context);
  Context *found = NULL;
  TRY(luacuda_context_check(context, &found));
  return destroy(found);
}

CUresult CUDAAPI cuCtxAttach(CUcontext *context, unsigned flags) {
  ENTER_CONTEXT(current);
  REQUIRE(context);
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be 0, not %u", flags);
  current->attachments++;
  *context = object_handle(&current->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxDetach(CUcontext context) {
  ENTER();
  Context *current = NULL;
  TRY(luacuda_context_current(&current));
  if (context != object_handle(&current->object))
    return FAIL(CUDA_ERROR_INVALID_CONTEXT, "only the current context can be detached");
  if (current->attachments == 1) return destroy(current);
  current->attachments--;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxSynchronize(void) {
  ENTER_CONTEXT(context);
  TRY(luacuda_capture_forbid_in_context(context));
  return luacuda_reserve_trim_all(luacuda_context_finish(context));
}

CUresult CUDAAPI cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER_DEVICE(found, device);
  REQUIRE(context);
  if (!found->primary) found->primary = new_context(found, found->primary_flags);
  if (!found->primary) return FAIL_HOST_MEMORY();
  found->primary->inactive = false;
  found->primary_users++;
  *context = object_handle(&found->primary->object);
  return CUDA_SUCCESS;
}

static void reset(Context *primary) {
  wipe(primary);
  primary->inactive = true;
}

CUresult CUDAAPI cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER_DEVICE(found, device);
  /* Wait before tearing anything down. Another thread may retain the context meanwhile, and must then find it
   * intact. */
  while (found->primary_users == 1 && !list_empty(&found->primary->busy)) luacuda_queue_finish_context(found->primary);
  if (found->primary_users == 0)
    return FAIL(CUDA_ERROR_INVALID_CONTEXT, "the primary context of device %d is not retained", device);
  if (--found->primary_users == 0) reset(found->primary);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDevicePrimaryCtxReset_v2(CUdevice device) {
  ENTER_DEVICE(found, device);
  if (found->primary) reset(found->primary);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  ENTER_DEVICE(found, device);
  TRY(check_flags(flags));
  found->primary_flags = flags;
  if (found->primary) found->primary->flags = flags;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  ENTER_DEVICE(found, device);
  REQUIRE(flags);
  REQUIRE(active);
  *flags = found->primary_flags;
  *active = found->primary && !found->primary->inactive;
  return CUDA_SUCCESS;
}

/* Each thread's stack of contexts. All of it works on a context that has faulted. */

static CUcontext top(const Handles *stack) {
  return stack->count ? (CUcontext)(uintptr_t)stack->items[stack->count - 1] : NULL;
}

CUresult CUDAAPI cuCtxPushCurrent_v2(CUcontext context) {
  ENTER();
  REQUIRE(context);
  Context *found = NULL;
  TRY(luacuda_context_check(context, &found));
  return luacuda_handles_push(&luacuda_thread()->contexts, found->object.handle);
}

CUresult CUDAAPI cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER();
  Handles *stack = &luacuda_thread()->contexts;
  if (stack->count == 0) return FAIL(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  if (context) *context = top(stack);
  stack->count--;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxSetCurrent(CUcontext context) {
  ENTER();
  Context *found = NULL;
  if (context) TRY(luacuda_context_check(context, &found));
  Handles *stack = &luacuda_thread()->contexts;
  if (stack->count) stack->count--;
  return found ? luacuda_handles_push(stack, found->object.handle) : CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetCurrent(CUcontext *context) {
  ENTER();
  REQUIRE(context);
  *context = top(&luacuda_thread()->contexts);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
  ENTER();
  Context *found = NULL;
  TRY(context ? luacuda_context_check(context, &found) : luacuda_context_current(&found));
  REQUIRE(device);
  *device = found->device->ordinal;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

/* What can be asked of a context or set in it: flags, limits and access to its peers. */

enum { MAX_STACK_SIZE = 512 << 10, STACK_ALIGNMENT = 16, MAX_SYNC_DEPTH = 24, MAX_FETCH_GRANULARITY = 128 };
enum { CONTEXT_API_VERSION = 3020 }; /* the generation of cuCtxCreate_v2 */

CUresult CUDAAPI cuCtxGetFlags(unsigned *flags) {
  ENTER_CONTEXT(context);
  REQUIRE(flags);
  *flags = context->flags;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetApiVersion(CUcontext context, unsigned *version) {
  ENTER();
  Context *found = NULL;
  TRY(context ? luacuda_context_check(context, &found) : luacuda_context_current(&found));
  REQUIRE(version);
  *version = CONTEXT_API_VERSION;
  return CUDA_SUCCESS;
}

static CUresult check_limit(CUlimit limit) {
  if ((unsigned)limit < CU_LIMIT_PERSISTING_L2_CACHE_SIZE) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_UNSUPPORTED_LIMIT, "the CPU driver has no limit number %d", (int)limit);
}

static size_t largest(const Context *context, CUlimit limit) {
  switch (limit) {
  case CU_LIMIT_STACK_SIZE: return MAX_STACK_SIZE;
  case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH: return MAX_SYNC_DEPTH;
  case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: return MAX_FETCH_GRANULARITY;
  default: return context->device->total;
  }
}

CUresult CUDAAPI cuCtxSetLimit(CUlimit limit, size_t value) {
  ENTER_CONTEXT(context);
  TRY(check_limit(limit));
  if (context->limit_fixed[limit])
    return FAIL(CUDA_ERROR_INVALID_VALUE,
                "this limit cannot change once a kernel that depends on it has been launched");
  if (value > largest(context, limit))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%zu is above this limit's maximum, %zu", value, largest(context, limit));
  if (limit == CU_LIMIT_STACK_SIZE) {
    TRY(luacuda_context_finish(context)); /* queued kernels keep the stack that they were launched with */
    value = (value + STACK_ALIGNMENT - 1) / STACK_ALIGNMENT * STACK_ALIGNMENT;
  }
  context->limits[limit] = value;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetLimit(size_t *value, CUlimit limit) {
  ENTER_CONTEXT(context);
  REQUIRE(value);
  TRY(check_limit(limit));
  *value = context->limits[limit];
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetCacheConfig(CUfunc_cache *config) {
  ENTER_CONTEXT(context);
  REQUIRE(config);
  *config = context->cache_config;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxSetCacheConfig(CUfunc_cache config) {
  ENTER_CONTEXT(context);
  TRY(luacuda_check_cache_config(config));
  context->cache_config = config;
  return CUDA_SUCCESS;
}

/* As on every card since Maxwell, the banks of shared memory are four bytes wide, whatever is asked for. */
CUresult CUDAAPI cuCtxGetSharedMemConfig(CUsharedconfig *config) {
  ENTER_CONTEXT(context);
  REQUIRE(config);
  *config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxSetSharedMemConfig(CUsharedconfig config) {
  ENTER_CONTEXT(context);
  if ((unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid shared memory configuration", (int)config);
}

/* These two are declared in cudaProfiler.h. They mark a range for a profiler, and do nothing when none is attached. */
LUACUDA_EXPORT CUresult CUDAAPI cuProfilerStart(void) {
  ENTER_CONTEXT(context);
  return CUDA_SUCCESS;
}

LUACUDA_EXPORT CUresult CUDAAPI cuProfilerStop(void) { return cuProfilerStart(); }

static void forget_destroyed(Handles *peers) {
  for (size_t i = peers->count; i-- > 0;)
    if (luacuda_object_was_closed(peers->items[i])) peers->items[i] = peers->items[--peers->count];
}

CUresult CUDAAPI cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  ENTER_CONTEXT(context);
  Context *other = NULL;
  TRY(luacuda_context_check(peer, &other));
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be 0, not %u", flags);
  if (other == context) return FAIL(CUDA_ERROR_INVALID_CONTEXT, "a context cannot be its own peer");
  if (other->device == context->device)
    return FAIL(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "both contexts are on device %d", context->device->ordinal);
  if (luacuda_context_find_peer(context, other))
    return FAIL(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "that context is a peer already");
  forget_destroyed(&context->peers);
  return luacuda_handles_push(&context->peers, other->object.handle);
}

CUresult CUDAAPI cuCtxDisablePeerAccess(CUcontext peer) {
  ENTER_CONTEXT(context);
  Context *other = NULL;
  TRY(luacuda_context_check(peer, &other));
  uint64_t *entry = luacuda_context_find_peer(context, other);
  if (!entry) return FAIL(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "that context is not a peer of the current one");
  *entry = context->peers.items[--context->peers.count];
  return CUDA_SUCCESS;
}
