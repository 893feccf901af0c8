/* Creates streams, and checks the `stream` option. */
#include "binding/stream/stream.h"

#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"

#include <limits.h>

static void release(lua_State *L, Object *object) {
  (void)L;
  Stream *stream = (Stream *)object;
  Timeline *timeline = stream->timeline;
  if (!stream->borrowed) (void)LUACUDA_TRY(timeline->context, cuStreamDestroy, timeline->stream);
  stream->timeline = object->own_timeline = NULL;
  luacuda_timeline_retire(timeline);
}

static bool is_non_blocking(const Object *object) { return ((const Stream *)object)->flags & CU_STREAM_NON_BLOCKING; }

static void push_non_blocking(lua_State *L, Object *object) { lua_pushboolean(L, is_non_blocking(object)); }
static void push_priority(lua_State *L, Object *object) { lua_pushinteger(L, ((Stream *)object)->priority); }

static void describe(lua_State *L, Object *object) {
  lua_pushfstring(L, "%s, priority %d", is_non_blocking(object) ? "non-blocking" : "blocking",
                  ((Stream *)object)->priority);
}

static const Field fields[] = {
    {"context", luacuda_context_field}, {"non_blocking", push_non_blocking}, {"priority", push_priority}, {NULL, NULL}};
const Kind luacuda_stream_kind = {.name = "stream",
                                  .size = sizeof(Stream),
                                  .overhead = LUACUDA_STREAM_OVERHEAD,
                                  .fields = fields,
                                  .release = release,
                                  .describe = describe};

/* Reads the flags and the priority back from the driver, which may have clamped the priority. */
static int open_stream(lua_State *L, Stream *stream, CUstream handle) {
  const Context *ctx = stream->object.context;
  Status status = LUACUDA_TRY(ctx->handle, cuStreamGetFlags, handle, &stream->flags);
  if (!status.result) status = LUACUDA_TRY(ctx->handle, cuStreamGetPriority, handle, &stream->priority);
  stream->timeline = status.result ? NULL : luacuda_timeline_new(ctx->timeline);
  if (!stream->timeline) {
    if (!stream->borrowed) (void)LUACUDA_TRY(ctx->handle, cuStreamDestroy, handle);
    luacuda_check(L, status);
    luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, NULL, "the host has no memory left for a stream");
  }
  stream->timeline->stream = handle;
  stream->timeline->non_blocking = is_non_blocking(&stream->object);
  stream->timeline->is_lent = stream->borrowed;
  stream->object.own_timeline = stream->timeline;
  return luacuda_opened(&stream->object);
}

Stream *luacuda_borrow_stream(lua_State *L, int context, CUstream handle) {
  Stream *stream = luacuda_new_object(L, &luacuda_stream_kind, context);
  luacuda_check_open(L, stream->object.parent);
  stream->borrowed = true;
  open_stream(L, stream, handle);
  return stream;
}

/* ctx:stream([{non_blocking =, priority =}]) -> stream */
static int context_stream(lua_State *L) {
  enum { NON_BLOCKING, PRIORITY };
  static const char *const names[] = {"non_blocking", "priority", NULL};
  Context *ctx = luacuda_arg_context(L, 1);
  Options options = luacuda_read_options(L, 2, names);
  unsigned flags = luacuda_flag(L, luacuda_option(options, NON_BLOCKING), false) ? CU_STREAM_NON_BLOCKING : 0;
  Value given = luacuda_option(options, PRIORITY);
  int priority = luacuda_given(L, given) ? (int)luacuda_integer(L, given, INT_MIN, INT_MAX) : 0;
  Stream *stream = luacuda_new_object(L, &luacuda_stream_kind, 1);
  luacuda_check_open(L, &ctx->object);
  CUstream handle = NULL;
  if (priority)
    LUACUDA_CALL(L, ctx->handle, cuStreamCreateWithPriority, &handle, flags, priority);
  else
    LUACUDA_CALL(L, ctx->handle, cuStreamCreate, &handle, flags);
  return open_stream(L, stream, handle);
}

/* ctx:priority_range() -> least, greatest. Lower numbers run first. */
static int context_priority_range(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  int least = 0, greatest = 0;
  LUACUDA_CALL(L, ctx->handle, cuCtxGetStreamPriorityRange, &least, &greatest);
  lua_pushinteger(L, least);
  lua_pushinteger(L, greatest);
  return 2;
}

void luacuda_check_stream_context(lua_State *L, int arg, const Stream *stream, const Context *one,
                                  const Context *other) {
  CUcontext handle = stream ? stream->timeline->context : one->handle;
  if (handle != one->handle && (!other || handle != other->handle))
    luacuda_argument_error(L, arg, "the stream belongs to another context");
}

Stream *luacuda_optional_stream(lua_State *L, Value value, const Context *ctx) {
  if (!luacuda_given(L, value)) return NULL;
  Object *object = luacuda_to_object(L, value.index);
  if (!object || object->kind != &luacuda_stream_kind) luacuda_bad_value(L, value, "a stream");
  luacuda_check_open(L, object);
  if (ctx) luacuda_check_stream_context(L, value.arg, (Stream *)object, ctx, NULL);
  return (Stream *)object;
}

Stream *luacuda_stream_options(lua_State *L, int arg, const Context *ctx) {
  static const char *const names[] = {"stream", NULL};
  if (lua_isnoneornil(L, arg)) return NULL;
  return luacuda_optional_stream(L, luacuda_option(luacuda_read_options(L, arg, names), 0), ctx);
}

void luacuda_register_streams(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"stream", context_stream}, {"priority_range", context_priority_range}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_stream_kind, NULL);
  luacuda_add_methods(L, &luacuda_context_kind, methods);
}
