/* synchronize, query and await, for contexts, streams and events. */
#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/order/polling.h"
#include "binding/register.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"
#include "binding/stream/event.h"
#include "binding/stream/on_done.h"

static FailureScope stream_scope(const Timeline *timeline) {
  return (FailureScope){.timeline = timeline->id, .tick = timeline->last_used};
}

/* Reads the {timeout =} at index 2. */
static uint64_t check_deadline(lua_State *L) {
  static const char *const names[] = {"timeout", NULL};
  if (lua_isnoneornil(L, 2)) return LUACUDA_FOREVER;
  Value timeout = luacuda_option(luacuda_read_options(L, 2, names), 0);
  if (!luacuda_given(L, timeout)) return LUACUDA_FOREVER;
  if (lua_type(L, timeout.index) != LUA_TNUMBER || !(lua_tonumber(L, timeout.index) >= 0))
    luacuda_bad_value(L, timeout, "a number of seconds, 0 or more");
  return luacuda_deadline_after(lua_tonumber(L, timeout.index));
}

/* Ends the wait that gave `status`, and its deadline. Handlers run even if the work failed, because they must receive
 * the error. The error object is built first, because a handler's driver calls could replace its detail. A failed check
 * is taken after the handlers, so that it is not lost if one of them raises. */
static int finish_synchronize(lua_State *L, State *state, Status status, FailureScope scope) {
  bool had_deadline = state->schedule.waits.deadline != LUACUDA_FOREVER;
  state->schedule.waits.deadline = LUACUDA_FOREVER;
  if (status.result) luacuda_push_status(L, status);
  luacuda_run_handlers(L, state);
  if (status.result) return lua_error(L);
  luacuda_after_wait(L, state, status, had_deadline ? RELEASE_NEVER_BLOCKING : RELEASE_IF_DONE, scope);
  return 0;
}

static int finish_await(lua_State *L, State *state, Status status, FailureScope scope) {
  luacuda_after_wait(L, state, status, RELEASE_NEVER_BLOCKING, scope);
  return 0;
}

static int finish_query(lua_State *L, State *state, Status status, FailureScope scope) {
  bool done = status.result != CUDA_ERROR_NOT_READY;
  if (done) finish_await(L, state, status, scope);
  lua_pushboolean(L, done);
  return 1;
}

/* ctx:synchronize([{timeout =}]) */
static int context_synchronize(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  if (luacuda_is_capturing_in(ctx->object.state, ctx->handle))
    luacuda_raise(
        L, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, NULL,
        "a context cannot be waited for during a capture: captured work runs only when the graph is launched");
  ctx->object.state->schedule.waits.deadline = check_deadline(L);
  return finish_synchronize(L, ctx->object.state, luacuda_wait_for_context(ctx),
                            (FailureScope){.context = ctx->handle});
}

/* stream:synchronize([{timeout =}]) */
static int stream_synchronize(lua_State *L) {
  Stream *stream = luacuda_arg_stream(L, 1);
  Timeline *timeline = luacuda_uncaptured_timeline(L, stream, "synchronize");
  stream->object.state->schedule.waits.deadline = check_deadline(L);
  return finish_synchronize(L, stream->object.state, luacuda_timeline_wait(timeline), stream_scope(timeline));
}

/* stream:query() -> boolean */
static int stream_query(lua_State *L) {
  Stream *stream = luacuda_arg_stream(L, 1);
  Timeline *timeline = luacuda_uncaptured_timeline(L, stream, "query");
  return finish_query(L, stream->object.state, luacuda_timeline_query(timeline), stream_scope(timeline));
}

/* event:synchronize([{timeout =}]) */
static int event_synchronize(lua_State *L) {
  Event *event = luacuda_arg_event(L, 1);
  event->object.state->schedule.waits.deadline = check_deadline(L);
  return finish_synchronize(L, event->object.state, luacuda_event_wait(event), luacuda_event_scope(event));
}

/* event:query() -> boolean */
static int event_query(lua_State *L) {
  Event *event = luacuda_arg_event(L, 1);
  return finish_query(L, event->object.state, luacuda_event_query(event), luacuda_event_scope(event));
}

static const char waiter_key;

/* cuda.set_waiter(fn | nil) */
static int set_waiter(lua_State *L) {
  luaL_argexpected(L, lua_isfunction(L, 1) || lua_isnil(L, 1), 1, "function or nil");
  lua_settop(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &waiter_key);
  return 0;
}

/* An await's stack. SEEN is the mailbox's count of wake-ups when it last called the waiter, or nil. */
enum { AWAITED = 1, SEEN };

/* Yields, or calls the waiter, which usually yields. Either way the await goes on in `resume`. This returns only if the
 * waiter returned without yielding.
 *
 * With a waiter, nothing else need call cuda.poll, so this clears the descriptor and runs the handlers. All awaits
 * share the descriptor. It is cleared only if no wake-up has arrived since this await last called the waiter, because
 * by then the event loop has found it readable for every other await too. */
static void suspend(lua_State *L, State *state, lua_KContext context, lua_KFunction resume) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &waiter_key) == LUA_TNIL) lua_yieldk(L, 0, context, resume);
  lua_pushinteger(L, luacuda_poll_descriptor(L, state));
  uint64_t seen = lua_isinteger(L, SEEN) ? (uint64_t)lua_tointeger(L, SEEN) : UINT64_MAX;
  lua_pushinteger(L, (lua_Integer)luacuda_mailbox_acknowledge_seen(state->mailbox, seen));
  lua_replace(L, SEEN);
  luacuda_run_handlers(L, state);
  lua_callk(L, 1, 0, context, resume);
}

/* Waits only for the tick at which await was called, so that work queued later does not keep the coroutine waiting. */
static int resume_stream(lua_State *L, int unused, lua_KContext tick) {
  (void)unused;
  for (;;) {
    lua_settop(L, SEEN);
    Stream *stream = luacuda_arg_stream(L, AWAITED);
    Timeline *timeline = stream->timeline;
    luacuda_mailbox_apply(stream->object.state->mailbox);
    Status status = timeline->completed >= (Tick)tick ? LUACUDA_OK : luacuda_timeline_query(timeline);
    if (status.result != CUDA_ERROR_NOT_READY)
      return finish_await(L, stream->object.state, status,
                          (FailureScope){.timeline = timeline->id, .tick = (Tick)tick});
    suspend(L, stream->object.state, tick, resume_stream);
  }
}

/* stream:await() */
static int stream_await(lua_State *L) {
  lua_settop(L, AWAITED);
  if (!lua_isyieldable(L)) return stream_synchronize(L);
  Stream *stream = luacuda_arg_stream(L, 1);
  State *state = stream->object.state;
  Timeline *timeline = luacuda_uncaptured_timeline(L, stream, "await");
  Status status = luacuda_timeline_query(timeline);
  if (status.result != CUDA_ERROR_NOT_READY) return finish_await(L, state, status, stream_scope(timeline));
  Mailbox *mailbox = luacuda_mailbox(L, state);
  luacuda_check(L, luacuda_mailbox_expect(mailbox, timeline->context, timeline->stream, timeline, LUACUDA_WAKE_ONLY));
  lua_KContext tick = (lua_KContext)timeline->last_used;
  lua_settop(L, SEEN);
  suspend(L, state, tick, resume_stream);
  return resume_stream(L, LUA_OK, tick);
}

/* An event cannot have a callback, so a temporary stream waits for it and has the callback. The driver finishes a
 * destroyed stream's work. */
static Status wake_when_reached(Mailbox *mailbox, const Event *event) {
  CUcontext context = event->object.context->handle;
  CUstream watcher = NULL;
  luacuda_mailbox_apply(mailbox); /* frees earlier wake-ups, in case the scheduler never polls */
  Status status = LUACUDA_TRY(context, cuStreamCreate, &watcher, CU_STREAM_NON_BLOCKING);
  if (status.result) return status;
  status = LUACUDA_TRY(context, cuStreamWaitEvent, watcher, event->handle, 0);
  if (!status.result) status = luacuda_mailbox_expect(mailbox, context, watcher, NULL, LUACUDA_WAKE_ONLY);
  (void)LUACUDA_TRY(context, cuStreamDestroy, watcher);
  return status;
}

/* `watched` is how often the event had been recorded when the wake-up was requested. If it has been recorded again
 * since, a new wake-up is needed. */
static int resume_event(lua_State *L, int unused, lua_KContext watched) {
  (void)unused;
  for (;;) {
    lua_settop(L, SEEN);
    Event *event = luacuda_arg_event(L, AWAITED);
    State *state = event->object.state;
    Status status = luacuda_event_query(event);
    if (status.result != CUDA_ERROR_NOT_READY) return finish_await(L, state, status, luacuda_event_scope(event));
    if (watched != event->recordings) luacuda_check(L, wake_when_reached(luacuda_mailbox(L, state), event));
    watched = event->recordings;
    suspend(L, state, watched, resume_event);
  }
}

/* event:await() */
static int event_await(lua_State *L) {
  lua_settop(L, AWAITED);
  return lua_isyieldable(L) ? resume_event(L, LUA_OK, -1) : event_synchronize(L);
}

void luacuda_register_waits(lua_State *L) {
  static const luaL_Reg of_contexts[] = {{"synchronize", context_synchronize}, {NULL, NULL}};
  static const luaL_Reg of_streams[] = {
      {"synchronize", stream_synchronize}, {"query", stream_query}, {"await", stream_await}, {NULL, NULL}};
  static const luaL_Reg of_events[] = {
      {"synchronize", event_synchronize}, {"query", event_query}, {"await", event_await}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
  luacuda_add_methods(L, &luacuda_stream_kind, of_streams);
  luacuda_add_methods(L, &luacuda_event_kind, of_events);
  luacuda_set_function(L, "set_waiter", set_waiter);
}
