/* stream:use, and the choice of an operation's stream while a stream is in use or a capture is under way. */
#include "binding/stream/current_stream.h"

#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/stream/capture.h"
#include "driver/invariant.h"

enum { MAX_GUARDS = 256 };

/* The object that stream:use returns. Its handle keeps the stream's handle alive. It stays open when the stream is
 * closed, so that later work raises an error instead of going to the default stream. */
typedef struct UseGuard {
  Object object;
  const Stream *stream;
} UseGuard;

/* Maps each coroutine, weakly, to the sequence of its guards, innermost last. That sequence is also cached
 * under the address of each of them (luacuda_remember). */
static const char guards_key;

/* Takes the closed guards out of the sequence on top of the stack. */
static void remove_closed_guards(lua_State *L) {
  lua_Integer length = (lua_Integer)lua_rawlen(L, -1), kept = 0;
  for (lua_Integer i = 1; i <= length; i++) {
    lua_rawgeti(L, -1, i);
    if (luacuda_to_object(L, -1)->liveness == OBJECT_OPEN)
      lua_rawseti(L, -2, ++kept);
    else
      lua_pop(L, 1);
  }
  for (; length > kept; length--) {
    lua_pushnil(L);
    lua_rawseti(L, -2, length);
  }
}

/* The guard leaves its sequence at once, since from there it would keep its stream and its context alive. */
static void release(lua_State *L, Object *object) {
  if (luacuda_recall(L, object)) {
    remove_closed_guards(L);
    lua_pushnil(L);
    luacuda_remember(L, object);
  }
  lua_pop(L, 1);
  LUACUDA_ASSERT(object->state->diversions > 0);
  object->state->diversions--;
}

static void describe(lua_State *L, Object *object) {
  lua_pushfstring(L, "a stream in use on device %d", object->context->device);
}

static const Kind guard_kind = {.name = "guard",
                                .size = sizeof(UseGuard),
                                .release = release,
                                .describe = describe,
                                .frees_nothing = true,
                                .is_cheap = true};

/* Pushes the table of all coroutines' guards, and this one's sequence or nil. Allocates nothing. */
static bool push_guards(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &guards_key);
  lua_pushthread(L);
  return lua_rawget(L, -2) == LUA_TTABLE;
}

static const Stream *current_stream(lua_State *L, const Context *ctx) {
  const Stream *found = NULL;
  for (lua_Integer i = push_guards(L) ? (lua_Integer)lua_rawlen(L, -1) : 0; i > 0 && !found; i--) {
    lua_rawgeti(L, -1, i);
    const UseGuard *guard = *(UseGuard **)lua_touserdata(L, -1);
    if (guard->object.liveness == OBJECT_OPEN && guard->object.context->handle == ctx->handle) found = guard->stream;
    lua_pop(L, 1);
  }
  lua_pop(L, 2);
  if (found) luacuda_check_open(L, &found->object);
  return found;
}

Timeline *luacuda_diverted_timeline(lua_State *L, const Stream *stream, const Context *ctx) {
  if (!stream) stream = current_stream(L, ctx);
  return luacuda_captured_timeline(ctx->object.state, stream ? stream->timeline : ctx->timeline);
}

Timeline *luacuda_diverted_timeline_for_work(lua_State *L, const Stream *stream, const Context *ctx) {
  Timeline *timeline = luacuda_diverted_timeline(L, stream, ctx);
  if (!timeline->stream) luacuda_check_uncaptured_work(L, ctx->object.state, timeline);
  return timeline;
}

void luacuda_refuse_in_capture(lua_State *L, const Timeline *timeline, const char *what) {
  if (timeline->recording)
    luacuda_raise(L, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, NULL,
                  "%s cannot be part of a graph: captured work runs only when the graph is launched", what);
}

Timeline *luacuda_uncaptured_timeline(lua_State *L, const Stream *stream, const char *what) {
  luacuda_refuse_in_capture(L, luacuda_captured_timeline(stream->object.state, stream->timeline), what);
  return stream->timeline;
}

/* stream:use() -> guard */
static int stream_use(lua_State *L) {
  enum { STREAM = 1, CONTEXT, GUARD, ALL_GUARDS };
  const Stream *stream = luacuda_arg_stream(L, STREAM);
  luacuda_no_more_arguments(L, STREAM + 1);
  lua_settop(L, STREAM);
  luacuda_push_owning_context(L, STREAM);
  UseGuard *guard = luacuda_new_object(L, &guard_kind, CONTEXT);
  guard->stream = stream;
  guard->object.has_owner = true;
  lua_pushvalue(L, STREAM);
  lua_setiuservalue(L, GUARD, LUACUDA_PAYLOAD);
  /* Stack after this block: STREAM, CONTEXT, GUARD, ALL_GUARDS, [nil,] this coroutine's guards. */
  if (!push_guards(L)) {
    lua_newtable(L);
    lua_pushthread(L);
    lua_pushvalue(L, -2);
    lua_rawset(L, ALL_GUARDS);
  }
  luacuda_check_open(L, &stream->object);
  lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
  if (count == MAX_GUARDS)
    luaL_error(L, "%d streams are in use at once; close each guard, as in `local _ <close> = stream:use()`",
               MAX_GUARDS);
  lua_pushvalue(L, -1);
  luacuda_remember(L, guard);
  lua_pushvalue(L, GUARD);
  lua_rawseti(L, -2, count + 1);
  lua_settop(L, GUARD);
  guard->object.state->diversions++;
  return luacuda_opened(&guard->object);
}

/* core.is_captured(object, stream) -> whether work that names `stream`, or no stream if that is nil, would be captured
 * in the object's context */
static int is_captured(lua_State *L) {
  const Object *object = luacuda_to_object(L, 1);
  luaL_argexpected(L, object && object->context, 1, "object of a context");
  luacuda_check_open(L, object);
  const Stream *stream = luacuda_optional_stream(L, luacuda_argument(2, "the stream"), NULL);
  lua_pushboolean(L, luacuda_timeline_of(L, stream, object->context)->recording != NULL);
  return 1;
}

void luacuda_register_current_streams(lua_State *L) {
  static const luaL_Reg methods[] = {{"use", stream_use}, {NULL, NULL}};
  luacuda_push_registry_table(L, &guards_key, "k");
  lua_pop(L, 1);
  luacuda_set_function(L, "is_captured", is_captured);
  luacuda_add_methods(L, &guard_kind, NULL);
  luacuda_add_methods(L, &luacuda_stream_kind, methods);
}
