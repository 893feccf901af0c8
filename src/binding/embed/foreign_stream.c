/* Orders our work with streams that belong to a host or to another library. */
#include "binding/embed/foreign_stream.h"

#include "luacuda.h"

CUcontext luacuda_context_of_stream(lua_State *L, const Context *ctx, CUstream stream) {
  CUcontext context = ctx->handle;
  if (!luacuda_is_default_stream(stream)) LUACUDA_CALL(L, ctx->handle, cuStreamGetCtx, stream, &context);
  return context;
}

static void precede(lua_State *L, const Object *resource, CUcontext context, CUstream stream) {
  Region region = luacuda_resource_region(resource);
  if (resource->ready) LUACUDA_CALL(L, context, cuStreamWaitEvent, stream, resource->ready, 0);
  luacuda_check(L, luacuda_uses_precede(&resource->state->schedule, &region, context, stream));
}

void luacuda_hand_over(lua_State *L, const Buffer *buffer, CUstream consumer) {
  Object *resource = buffer->object.resource;
  if (resource->is_freed_in_order) {
    resource->is_freed_in_order = false;
    resource->release_may_block = true;
  }
  if (consumer != LUACUDA_NO_STREAM)
    precede(L, resource, luacuda_context_of_stream(L, buffer->object.context, consumer), consumer);
}

/* Returns the primary context, or NULL if `ctx` is the primary context. It stays retained, because destroying it would
 * cancel the waits queued in its streams. */
static CUcontext other_primary(lua_State *L, Context *ctx) {
  CUcontext primary = ctx->retained_primary;
  if (!primary) LUACUDA_CALL_BARE(L, cuDevicePrimaryCtxRetain, &primary, ctx->device);
  ctx->retained_primary = primary;
  return primary == ctx->handle ? NULL : primary;
}

/* A consumer may start the primary context only later, so one that is not active yet is started here. */
void luacuda_precede_primary(lua_State *L, const Buffer *buffer) {
  const Object *resource = buffer->object.resource;
  Region region = luacuda_resource_region(resource);
  Timeline *busy = NULL;
  if (!resource->ready && luacuda_uses_count_streams(&resource->state->schedule, &region, &busy) == 0) return;
  CUcontext primary = other_primary(L, buffer->object.context);
  if (primary) precede(L, resource, primary, NULL);
}

void luacuda_follow_primary(lua_State *L, Context *ctx) {
  unsigned flags = 0;
  int is_active = 0;
  LUACUDA_CALL_BARE(L, cuDevicePrimaryCtxGetState, ctx->device, &flags, &is_active);
  CUcontext primary = is_active ? other_primary(L, ctx) : NULL;
  if (!primary) return;
  CUevent event = NULL;
  LUACUDA_CALL(L, primary, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  Status status = LUACUDA_TRY(primary, cuEventRecord, event, NULL);
  if (!status.result) status = LUACUDA_TRY(ctx->handle, cuStreamWaitEvent, NULL, event, 0);
  (void)LUACUDA_TRY(primary, cuEventDestroy, event);
  luacuda_check(L, status);
}
