/* Contexts: created, primary and borrowed. */
#include "binding/context/context.h"

#include "binding/context/device.h"
#include "binding/context/driver.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/order/interrupt.h"
#include "binding/order/polling.h"
#include "driver/log.h"
#include "driver/result_info.h"

Status luacuda_private_stream_new(Timeline *default_stream, int priority, Timeline **made) {
  CUcontext context = default_stream->context;
  Timeline *timeline = luacuda_timeline_new(default_stream);
  if (!timeline) return (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL};
  Status status =
      priority ? LUACUDA_TRY(context, cuStreamCreateWithPriority, &timeline->stream, CU_STREAM_NON_BLOCKING, priority)
               : LUACUDA_TRY(context, cuStreamCreate, &timeline->stream, CU_STREAM_NON_BLOCKING);
  timeline->non_blocking = timeline->is_internal = true;
  if (status.result)
    luacuda_timeline_drop(timeline);
  else
    *made = timeline;
  return status;
}

void luacuda_private_stream_destroy(Timeline *timeline) {
  (void)LUACUDA_TRY(timeline->context, cuStreamDestroy, timeline->stream);
  luacuda_timeline_retire(timeline);
}

static void log_failure(CUresult result, const char *text) {
  luacuda_log("queued work failed, and nothing waited for it: %s (%d): %s", luacuda_result_info(result)->name,
              (int)result, text);
}

/* Finds the failure to report when a context closes, and logs any others. A fault takes precedence over a failed check.
 * The extra wait makes the driver report the fault again, which is the only way to get its details. */
static void find_unreported(Context *ctx, Unreported *unreported) {
  Timeline *timeline = ctx->timeline;
  if (luacuda_failures_take(timeline->schedule, (FailureScope){.closing = timeline}, unreported->text))
    unreported->status = (Status){LUACUDA_FAILED_CHECK, "kernel"};
  for (char text[FAULT_TEXT_SIZE];
       luacuda_failures_take(timeline->schedule, (FailureScope){.closing = timeline}, text);)
    log_failure(LUACUDA_FAILED_CHECK, text);
  if (!timeline->fault.result || timeline->fault_reported) return;
  if (unreported->status.result) log_failure(unreported->status.result, unreported->text);
  unreported->status = timeline->fault;
  (void)luacuda_timeline_wait(timeline);
  luacuda_describe_result(unreported->status.result, unreported->text);
  luacuda_schedule_note_fault_reported(timeline->schedule, ctx->handle);
}

static void log_unreported(const Unreported *unreported) {
  if (unreported->status.result) log_failure(unreported->status.result, unreported->text);
}

static void release(lua_State *L, Object *object) {
  (void)L;
  Context *ctx = (Context *)object;
  if (ctx->internal && luacuda_timeline_is_pending(ctx->internal)) (void)luacuda_timeline_wait(ctx->internal);
  if (luacuda_timeline_is_pending(ctx->timeline)) (void)luacuda_timeline_wait(ctx->timeline);
  Unreported for_log;
  for_log.status = LUACUDA_OK;
  find_unreported(ctx, ctx->unreported ? ctx->unreported : &for_log);
  log_unreported(&for_log);
  if (ctx->internal) luacuda_private_stream_destroy(ctx->internal);
  if (ctx->pool) (void)LUACUDA_TRY(ctx->handle, cuMemPoolDestroy, ctx->pool);
  if (ctx->retained_primary) (void)LUACUDA_TRY_BARE(cuDevicePrimaryCtxRelease, ctx->device);
  luacuda_timeline_retire(ctx->timeline);
  ctx->timeline = object->own_timeline = NULL;
  if (ctx->release_handle) ctx->release_handle(ctx);
}

void luacuda_close_context(lua_State *L, Context *ctx, Liveness reason, Unreported *unreported) {
  unreported->status = LUACUDA_OK;
  ctx->unreported = unreported;
  luacuda_close_object(L, &ctx->object, reason);
  ctx->unreported = NULL;
}

/* ctx:close(), and __close. If __close is given an error that is already propagating, a failure is logged instead of
 * raised. */
static int context_close(lua_State *L) {
  Object *object = luacuda_to_object(L, 1);
  if (!object) return luaL_typeerror(L, 1, "cuda object");
  if (object->kind != &luacuda_context_kind) luacuda_raise_wrong_kind(L, 1, &luacuda_context_kind);
  Unreported unreported;
  luacuda_close_context(L, (Context *)object, OBJECT_CLOSED, &unreported);
  luacuda_release_anchors(L, object->state);
  if (!unreported.status.result) return 0;
  if (!lua_isnoneornil(L, 2)) {
    log_unreported(&unreported);
    return 0;
  }
  luacuda_push_error(L, unreported.status.result, unreported.status.call, unreported.text);
  return lua_error(L);
}

static void describe(lua_State *L, Object *object) {
  const Context *ctx = (Context *)object;
  lua_pushfstring(L, "%s, device %d", ctx->origin, ctx->device);
}

static void push_device(lua_State *L, Object *object) { luacuda_push_device(L, ((Context *)object)->device); }

static const Field fields[] = {{"device", push_device}, {NULL, NULL}};
const Kind luacuda_context_kind = {.name = "context",
                                   .size = sizeof(Context),
                                   .fields = fields,
                                   .release = release,
                                   .describe = describe,
                                   .close = context_close,
                                   .has_own_metatable = true,
                                   .release_may_block = true};

Context *luacuda_new_context(lua_State *L, const char *origin) {
  luacuda_need_driver(L);
  Context *ctx = luacuda_new_object(L, &luacuda_context_kind, 0);
  ctx->object.context = ctx;
  ctx->origin = origin;
  ctx->id = ++ctx->object.state->contexts_made;
  return ctx;
}

/* Pushes the open context that this state has for a handle, if it has one. */
static bool recall_context(lua_State *L, CUcontext handle) {
  if (luacuda_recall(L, handle)) {
    const Object *known = luacuda_to_object(L, -1);
    if (known && known->kind == &luacuda_context_kind && known->liveness == OBJECT_OPEN) return true;
  }
  lua_pop(L, 1);
  return false;
}

static void destroy(Context *ctx) { (void)LUACUDA_TRY_BARE(cuCtxDestroy, ctx->handle); }

int luacuda_open_context_object(lua_State *L, Context *ctx, CUcontext handle, void (*release_handle)(Context *)) {
  ctx->handle = handle;
  ctx->release_handle = release_handle;
  Status status = LUACUDA_TRY(handle, cuCtxGetDevice, &ctx->device);
  Schedule *schedule = &ctx->object.state->schedule;
  ctx->timeline = status.result ? NULL : luacuda_default_timeline_new(schedule, handle, release_handle == destroy);
  if (!ctx->timeline) {
    if (release_handle) release_handle(ctx);
    luacuda_check(L, status);
    luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, NULL, "the host has no memory left for a context");
  }
  ctx->object.own_timeline = ctx->timeline;
  luacuda_opened(&ctx->object);
  lua_pushvalue(L, -1);
  luacuda_remember(L, handle);
  return 1;
}

/* A pool can return memory to the device only after its queued frees have run. */
bool luacuda_reclaim_memory(lua_State *L, State *state) {
  if (!luacuda_collect(L, state)) return false;
  for (Object *root = state->roots; root; root = root->next_sibling) {
    Context *ctx = (Context *)root;
    if (root->kind != &luacuda_context_kind || !ctx->pool) continue;
    (void)luacuda_wait_for_context(ctx);
    (void)LUACUDA_TRY(ctx->handle, cuMemPoolTrimTo, ctx->pool, 0);
  }
  return true;
}

/* Restricted scripts may not create contexts, because on a GPU each takes hundreds of megabytes that the quota does not
 * count. */
#define OWN_CONTEXT "using a context that the host has not lent"

static void release_primary(Context *ctx) { (void)LUACUDA_TRY_BARE(cuDevicePrimaryCtxRelease, ctx->device); }

/* cuda.context([{device =, sched =, map_host =, lmem_resize_to_max =, interruptible =}]) -> context */
static int create_context(lua_State *L) {
  enum { DEVICE, SCHED, MAP_HOST, LMEM_RESIZE_TO_MAX, INTERRUPTIBLE };
  static const char *const names[] = {"device", "sched", "map_host", "lmem_resize_to_max", "interruptible", NULL};
  static const Choice schedules[] = {{"auto", CU_CTX_SCHED_AUTO},
                                     {"spin", CU_CTX_SCHED_SPIN},
                                     {"yield", CU_CTX_SCHED_YIELD},
                                     {"blocking_sync", CU_CTX_SCHED_BLOCKING_SYNC},
                                     {NULL, 0}};
  luacuda_forbid_if_restricted(L, OWN_CONTEXT);
  Options options = luacuda_read_options(L, 1, names);
  Value sched = luacuda_option(options, SCHED);
  unsigned flags = luacuda_given(L, sched) ? (unsigned)luacuda_choice(L, sched, schedules) : CU_CTX_SCHED_AUTO;
  if (luacuda_flag(L, luacuda_option(options, MAP_HOST), true)) flags |= CU_CTX_MAP_HOST;
  if (luacuda_flag(L, luacuda_option(options, LMEM_RESIZE_TO_MAX), false)) flags |= CU_CTX_LMEM_RESIZE_TO_MAX;
  bool interruptible = luacuda_flag(L, luacuda_option(options, INTERRUPTIBLE), false);
  CUdevice device = luacuda_check_device(L, luacuda_option(options, DEVICE));

  Overhead *tally = &luacuda_state(L)->overhead[OVERHEAD_CONTEXTS];
  luacuda_limit_overhead(L, tally, true);
  Context *ctx = luacuda_new_context(L, "created");
  ctx->kernel_rules = interruptible ? KERNELS_INTERRUPTIBLE : 0;
  CUcontext handle = NULL;
  Status status = LUACUDA_TRY_BARE(cuCtxCreate, &handle, flags, device);
  if (status.result == CUDA_ERROR_OUT_OF_MEMORY && luacuda_reclaim_memory(L, ctx->object.state))
    status = LUACUDA_TRY_BARE(cuCtxCreate, &handle, flags, device);
  luacuda_check(L, status);
  luacuda_leave(CUDA_SUCCESS); /* creating a context pushes it */
  luacuda_open_context_object(L, ctx, handle, destroy);
  if (ctx->object.liveness == OBJECT_OPEN) luacuda_set_overhead(&ctx->object, tally, LUACUDA_CONTEXT_OVERHEAD);
  return 1;
}

/* cuda.primary_context([device]) -> context */
static int primary_context(lua_State *L) {
  luacuda_forbid_if_restricted(L, OWN_CONTEXT);
  CUdevice device = luacuda_check_device(L, luacuda_argument(1, "the device"));
  Context *ctx = luacuda_new_context(L, "primary");
  CUcontext handle = NULL;
  ctx->device = device;
  LUACUDA_CALL_BARE(L, cuDevicePrimaryCtxRetain, &handle, device);
  return luacuda_open_context_object(L, ctx, handle, release_primary);
}

/* cuda.current_context() -> context | nil */
static int current_context(lua_State *L) {
  CUcontext handle = NULL;
  luacuda_need_driver(L);
  LUACUDA_CALL_BARE(L, cuCtxGetCurrent, &handle);
  if (handle && recall_context(L, handle)) return 1;
  lua_pushnil(L);
  if (!handle || luacuda_state(L)->restricted) return 1;
  Context *ctx = luacuda_new_context(L, "borrowed");
  LUACUDA_CALL_BARE(L, cuCtxGetCurrent, &handle); /* a finalizer may have popped it */
  if (handle) return luacuda_open_context_object(L, ctx, handle, NULL);
  lua_pushnil(L);
  return 1;
}

/* The bytes that the pool reserves for later allocations. They count as free, because they are released before an
 * allocation fails. */
static size_t spare_pool_bytes(lua_State *L, const Context *ctx) {
  uint64_t reserved = 0, used = 0;
  if (!ctx->pool) return 0;
  LUACUDA_CALL(L, ctx->handle, cuMemPoolGetAttribute, ctx->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
  LUACUDA_CALL(L, ctx->handle, cuMemPoolGetAttribute, ctx->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
  return reserved > used ? reserved - used : 0;
}

/* ctx:memory_info() -> free, total */
static int context_memory_info(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  size_t free_bytes = 0, total_bytes = 0;
  LUACUDA_CALL(L, ctx->handle, cuMemGetInfo, &free_bytes, &total_bytes);
  free_bytes += spare_pool_bytes(L, ctx);
  lua_pushinteger(L, (lua_Integer)free_bytes);
  lua_pushinteger(L, (lua_Integer)total_bytes);
  return 2;
}

static CUlimit check_limit(lua_State *L, int arg) {
  static const Choice limits[] = {{"stack_size", CU_LIMIT_STACK_SIZE},
                                  {"printf_fifo_size", CU_LIMIT_PRINTF_FIFO_SIZE},
                                  {"malloc_heap_size", CU_LIMIT_MALLOC_HEAP_SIZE},
                                  {"dev_runtime_sync_depth", CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH},
                                  {"dev_runtime_pending_launch_count", CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT},
                                  {"max_l2_fetch_granularity", CU_LIMIT_MAX_L2_FETCH_GRANULARITY},
                                  {"persisting_l2_cache_size", CU_LIMIT_PERSISTING_L2_CACHE_SIZE},
                                  {NULL, 0}};
  return (CUlimit)luacuda_choice(L, luacuda_argument(arg, "limit"), limits);
}

/* ctx:set_limit(name, value) */
static int context_set_limit(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  luacuda_forbid_if_restricted(L, "changing a context's limits");
  CUlimit limit = check_limit(L, 2);
  size_t value = (size_t)luacuda_integer(L, luacuda_argument(3, "the value"), 0, LUA_MAXINTEGER);
  luacuda_check(L, luacuda_poll_context(ctx->timeline)); /* the driver may wait for the device, and cannot give up */
  LUACUDA_CALL(L, ctx->handle, cuCtxSetLimit, limit, value);
  return 0;
}

/* ctx:limit(name) -> integer */
static int context_limit(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  CUlimit limit = check_limit(L, 2);
  size_t value = 0;
  LUACUDA_CALL(L, ctx->handle, cuCtxGetLimit, &value, limit);
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

/* ctx:interrupt() */
static int context_interrupt(lua_State *L) {
  const Context *ctx = luacuda_arg_context(L, 1);
  if (!luacuda_kernel_rules(ctx))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL,
                  "this context's kernels do not look for interrupts; create it with {interruptible = true}");
  luacuda_interrupt_kernels(&ctx->object.state->schedule, ctx->handle);
  return 0;
}

void luacuda_register_contexts(lua_State *L) {
  static const luaL_Reg methods[] = {{"memory_info", context_memory_info},
                                     {"set_limit", context_set_limit},
                                     {"limit", context_limit},
                                     {"interrupt", context_interrupt},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {{"context", create_context},
                                       {"primary_context", primary_context},
                                       {"current_context", current_context},
                                       {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
  luaL_setfuncs(L, functions, 0);
}
