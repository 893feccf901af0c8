/* Allocates from a context's pool, and frees into it once the buffer's work has run, without waiting for that. */
#include "binding/buffer/pool.h"

#include "binding/buffer/gc_pressure.h"
#include "binding/stream/current_stream.h"

/* Each context gets its own pool. The device's default pool releases its memory at every synchronization, and we must
 * not change its settings, which belong to the host. */
static Status create_pool(Context *ctx) {
  if (ctx->pool) return LUACUDA_OK;
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, ctx->device}};
  CUmemoryPool pool = NULL;
  uint64_t keep_all = UINT64_MAX;
  Status status = LUACUDA_TRY(ctx->handle, cuMemPoolCreate, &pool, &properties);
  if (status.result) return status;
  status = LUACUDA_TRY(ctx->handle, cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  if (status.result)
    (void)LUACUDA_TRY(ctx->handle, cuMemPoolDestroy, pool);
  else
    ctx->pool = pool;
  return status;
}

bool luacuda_has_pools(Context *ctx) {
  int supported = ctx->pool != NULL;
  if (!supported && luacuda_driver.cuMemPoolCreate)
    (void)LUACUDA_TRY_BARE(cuDeviceGetAttribute, &supported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, ctx->device);
  return supported;
}

static Status internal_timeline(Context *ctx, Timeline **timeline) {
  Status status = ctx->internal ? LUACUDA_OK : luacuda_private_stream_new(ctx->timeline, 0, &ctx->internal);
  *timeline = ctx->internal;
  return status;
}

/* If all unfinished work on the buffer is in one stream, the free is queued there. Otherwise it is queued in the
 * internal stream, which waits for the others, so that none of the script's streams is delayed. */
static Status free_in_order(Buffer *buffer, const Region *region) {
  Context *ctx = buffer->object.context;
  Schedule *schedule = &ctx->object.state->schedule;
  Timeline *timeline = buffer->allocated_in;
  Status status = LUACUDA_OK;
  int streams = luacuda_uses_count_streams(schedule, region, &timeline);
  if (streams > 1 || timeline->context != ctx->handle || luacuda_timeline_is_retired(timeline)) {
    status = internal_timeline(ctx, &timeline);
    if (!status.result) status = luacuda_uses_precede(schedule, region, timeline->context, timeline->stream);
  }
  if (status.result) return status;
  luacuda_begin_operation(timeline);
  return LUACUDA_TRY(timeline->context, cuMemFreeAsync, buffer->location.address, timeline->stream);
}

/* cuMemFree does not wait for pooled memory's work, and a consumer outside Lua may have queued some in any stream. */
static void free_after_waiting(Buffer *buffer, const Region *region) {
  Context *ctx = buffer->object.context;
  Status status = luacuda_uses_wait(&ctx->object.state->schedule, region, ACCESS_WRITE);
  if (!buffer->object.is_freed_in_order && luacuda_has_stopped(status)) status = luacuda_wait_for_context(ctx);
  if (!luacuda_has_stopped(status)) status = luacuda_wait_for_context(ctx);
  if (luacuda_has_stopped(status)) (void)LUACUDA_TRY(ctx->handle, cuMemFree, buffer->location.address);
}

static void free_pooled(Buffer *buffer) {
  Region region = luacuda_resource_region(&buffer->object);
  if (!buffer->object.is_freed_in_order || free_in_order(buffer, &region).result) free_after_waiting(buffer, &region);
  luacuda_timeline_drop(buffer->allocated_in);
}

typedef struct Request {
  lua_State *L;
  const Stream *stream;
} Request;

/* A captured allocation would not exist until the graph is launched. During a capture, the memory is therefore
 * allocated at once, in the internal stream. */
static Status allocate(Object *object, void *data) {
  const Request *request = data;
  Buffer *buffer = (Buffer *)object;
  Context *ctx = object->context;
  Timeline *timeline = luacuda_timeline_of(request->L, request->stream, ctx);
  Status status = create_pool(ctx);
  object->is_temporary = timeline->recording != NULL;
  if (!status.result && timeline->recording) status = internal_timeline(ctx, &timeline);
  if (!status.result) status = luacuda_limit_backlog(timeline);
  if (status.result) return status;
  luacuda_begin_operation(timeline);
  status = LUACUDA_TRY(ctx->handle, cuMemAllocFromPoolAsync, &buffer->location.address, buffer->span, ctx->pool,
                       timeline->stream);
  if (status.result) return status;
  buffer->free_memory = free_pooled;
  buffer->allocated_in = luacuda_timeline_share(timeline);
  object->is_freed_in_order = object->was_used = true;
  Region region = luacuda_resource_region(object);
  status = luacuda_uses_add(timeline, &region, ACCESS_CREATE, object, &object->shortcut);
  if (status.result) free_pooled(buffer);
  return status;
}

int luacuda_allocate_pooled(lua_State *L, Buffer *buffer, const Stream *stream) {
  Allocator allocator = {allocate, &(Request){L, stream}, stream ? &stream->object : NULL, .never_blocks = true};
  return luacuda_allocate_with(L, &buffer->object, buffer->span, &allocator);
}

void luacuda_zero_pooled(lua_State *L, Buffer *buffer) {
  Timeline *timeline = buffer->allocated_in;
  Region region = luacuda_resource_region(&buffer->object);
  luacuda_begin_operation(timeline);
  luacuda_check(L, luacuda_uses_add(timeline, &region, ACCESS_CREATE, &buffer->object, NULL));
  LUACUDA_CALL(L, timeline->context, cuMemsetD8Async, buffer->location.address, 0, buffer->span, timeline->stream);
}
