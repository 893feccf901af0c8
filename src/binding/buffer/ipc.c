/* Exports and opens the driver's interprocess handles. */
#include "binding/buffer/buffer.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/register.h"
#include "binding/stream/event.h"

#include <string.h>

static void check_handle(lua_State *L, int arg, void *handle, size_t size) {
  luacuda_forbid_if_restricted(L, "opening another process's handle");
  if (lua_type(L, arg) != LUA_TSTRING || lua_rawlen(L, arg) != size)
    luacuda_bad_value(L, luacuda_argument(arg, "the handle"), "the 64-byte string from ipc_handle()");
  memcpy(handle, lua_tostring(L, arg), size);
}

static Overhead *tally_of(const Object *object) { return &object->state->overhead[OVERHEAD_IPC]; }

/* Calls the driver in the context of `needed`. It collects garbage first if many shared objects exist, and again before
 * it reports a failure. */
#define CALL_COLLECTING(L, needed, name, ...)                                                                          \
  do {                                                                                                                 \
    luacuda_limit_overhead(L, tally_of(needed), true);                                                                 \
    luacuda_check_open(L, needed);                                                                                     \
    Status first = LUACUDA_TRY((needed)->context->handle, name, __VA_ARGS__);                                          \
    luacuda_check(L, luacuda_make_room_to_share(L, first.result, needed)                                               \
                         ? LUACUDA_TRY((needed)->context->handle, name, __VA_ARGS__)                                   \
                         : first);                                                                                     \
  } while (0)

/* buf:ipc_handle() -> string. Waits for our work on the buffer, because the other process cannot wait for it. */
static int buffer_ipc_handle(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Location *location = &buffer->location;
  luacuda_forbid_if_restricted(L, "sharing memory with another process");
  if (location->type != CU_MEMORYTYPE_DEVICE || luacuda_is_pooled(buffer))
    luacuda_argument_error(
        L, 1, "only device memory from alloc (with no stream named or in use) or alloc_pitch can be shared");
  CUdeviceptr base = 0;
  size_t size = 0;
  LUACUDA_CALL(L, location->context, cuMemGetAddressRange, &base, &size, location->address);
  if (base != location->address)
    luacuda_argument_error(L, 1,
                           "a handle names a whole allocation; share that, and take the view in the other process");
  luacuda_wait_for_buffer(L, buffer, ACCESS_WRITE);
  CUipcMemHandle handle = {0};
  CALL_COLLECTING(L, &buffer->object, cuIpcGetMemHandle, &handle, location->address);
  Object *allocation = buffer->object.resource;
  if (!allocation->tally) luacuda_set_overhead(allocation, tally_of(allocation), LUACUDA_IPC_OVERHEAD);
  lua_pushlstring(L, (const char *)&handle, sizeof handle);
  return 1;
}

static void close_memory(Buffer *buffer) {
  (void)LUACUDA_TRY(buffer->location.context, cuIpcCloseMemHandle, buffer->location.address);
}

/* ctx:open_ipc_buffer(handle, type, width [, height [, depth]] [, {pitch =}]) -> buffer */
static int context_open_ipc_buffer(lua_State *L) {
  static const char *const names[] = {"pitch", NULL};
  Context *ctx = luacuda_arg_context(L, 1);
  CUipcMemHandle handle;
  check_handle(L, 2, &handle, sizeof handle);
  Shape shape = luacuda_check_shape(L, 3, 1, 3);
  Options options = luacuda_read_options(L, luacuda_options_after(L, 3, &shape), names);
  Buffer *buffer = luacuda_new_buffer(L, 1, shape);
  luacuda_check_pitch(L, buffer, luacuda_option(options, 0));
  CALL_COLLECTING(L, &ctx->object, cuIpcOpenMemHandle, &buffer->location.address, handle,
                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  buffer->free_memory = close_memory;
  buffer->object.release_may_block = true;
  CUdeviceptr base = 0;
  size_t size = 0;
  Status status = LUACUDA_TRY(ctx->handle, cuMemGetAddressRange, &base, &size, buffer->location.address);
  size -= buffer->location.address - base;
  if (!status.result && size >= buffer->span) {
    luacuda_opened(&buffer->object);
    luacuda_set_overhead(&buffer->object, tally_of(&ctx->object), LUACUDA_IPC_OVERHEAD + size);
    return 1;
  }
  close_memory(buffer);
  luacuda_check(L, status);
  luacuda_argument_error(L, 4, "the buffer spans %I bytes, but the shared memory has %I", (lua_Integer)buffer->span,
                         (lua_Integer)size);
}

/* event:ipc_handle() -> string */
static int event_ipc_handle(lua_State *L) {
  const Event *event = luacuda_arg_event(L, 1);
  luacuda_forbid_if_restricted(L, "sharing an event with another process");
  if (!(event->flags & CU_EVENT_INTERPROCESS))
    luacuda_argument_error(L, 1, "only an event made with {interprocess = true} can be shared");
  CUipcEventHandle handle = {0};
  CALL_COLLECTING(L, &event->object, cuIpcGetEventHandle, &handle, event->handle);
  lua_pushlstring(L, (const char *)&handle, sizeof handle);
  return 1;
}

/* ctx:open_ipc_event(handle) -> event */
static int context_open_ipc_event(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  CUipcEventHandle handle;
  check_handle(L, 2, &handle, sizeof handle);
  Event *event = luacuda_new_object(L, &luacuda_event_kind, 1);
  event->flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
  CALL_COLLECTING(L, &ctx->object, cuIpcOpenEventHandle, &event->handle, handle);
  luacuda_opened(&event->object);
  luacuda_set_overhead(&event->object, tally_of(&ctx->object), LUACUDA_IPC_OVERHEAD);
  return 1;
}

void luacuda_register_ipc(lua_State *L) {
  static const luaL_Reg of_buffers[] = {{"ipc_handle", buffer_ipc_handle}, {NULL, NULL}};
  static const luaL_Reg of_events[] = {{"ipc_handle", event_ipc_handle}, {NULL, NULL}};
  static const luaL_Reg of_contexts[] = {
      {"open_ipc_buffer", context_open_ipc_buffer}, {"open_ipc_event", context_open_ipc_event}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, of_buffers);
  luacuda_add_methods(L, &luacuda_event_kind, of_events);
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
}
