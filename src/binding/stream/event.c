/* ctx:event, stream:record, stream:wait and cuda.elapsed. */
#include "binding/stream/event.h"

#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"

static void release(lua_State *L, Object *object) {
  (void)L;
  Event *event = (Event *)object;
  if (!event->is_lent) (void)LUACUDA_TRY(object->context->handle, cuEventDestroy, event->handle);
  luacuda_timeline_drop(event->timeline);
  event->timeline = NULL;
}

static void describe(lua_State *L, Object *object) {
  unsigned flags = ((Event *)object)->flags;
  lua_pushstring(L, ((Event *)object)->is_lent        ? "lent"
                    : flags & CU_EVENT_INTERPROCESS   ? "interprocess"
                    : flags & CU_EVENT_DISABLE_TIMING ? "untimed"
                                                      : "timed");
}

static const Field fields[] = {{"context", luacuda_context_field}, {NULL, NULL}};
const Kind luacuda_event_kind = {.name = "event",
                                 .size = sizeof(Event),
                                 .overhead = LUACUDA_EVENT_OVERHEAD,
                                 .fields = fields,
                                 .release = release,
                                 .describe = describe,
                                 .is_cheap = true};

Status luacuda_event_wait(Event *event) {
  return luacuda_timeline_wait_for_event(event->object.context->timeline, event->handle, event->timeline, event->tick);
}

Status luacuda_event_query(Event *event) {
  Status status = LUACUDA_TRY(event->object.context->handle, cuEventQuery, event->handle);
  if (!status.result && event->timeline) luacuda_timeline_complete(event->timeline, event->tick);
  return status;
}

static Event *push_event(lua_State *L, int context, unsigned flags) {
  Event *event = luacuda_new_object(L, &luacuda_event_kind, context);
  luacuda_check_open(L, event->object.parent);
  event->flags = flags;
  Status status = LUACUDA_TRY(event->object.context->handle, cuEventCreate, &event->handle, flags);
  if ((flags & CU_EVENT_INTERPROCESS) && luacuda_make_room_to_share(L, status.result, event->object.parent))
    status = LUACUDA_TRY(event->object.context->handle, cuEventCreate, &event->handle, flags);
  luacuda_check(L, status);
  luacuda_opened(&event->object);
  return event;
}

/* ctx:event([{timing =, blocking_sync =, interprocess =}]) -> event */
static int context_event(lua_State *L) {
  enum { TIMING, BLOCKING_SYNC, INTERPROCESS };
  static const char *const names[] = {"timing", "blocking_sync", "interprocess", NULL};
  luacuda_arg_context(L, 1);
  Options options = luacuda_read_options(L, 2, names);
  bool interprocess = luacuda_flag(L, luacuda_option(options, INTERPROCESS), false);
  bool timing = luacuda_flag(L, luacuda_option(options, TIMING), !interprocess);
  if (interprocess && timing) luacuda_argument_error(L, 2, "an interprocess event cannot have timing");
  unsigned flags = (interprocess ? CU_EVENT_INTERPROCESS : 0) | (timing ? 0 : CU_EVENT_DISABLE_TIMING);
  if (luacuda_flag(L, luacuda_option(options, BLOCKING_SYNC), false)) flags |= CU_EVENT_BLOCKING_SYNC;
  Overhead *tally = &luacuda_state(L)->overhead[OVERHEAD_IPC];
  if (interprocess) luacuda_limit_overhead(L, tally, true);
  Event *event = push_event(L, 1, flags);
  if (interprocess) luacuda_set_overhead(&event->object, tally, LUACUDA_IPC_OVERHEAD);
  return 1;
}

/* Another process may record an interprocess event again, and the host a lent one, so its completion says nothing about
 * the progress of our stream. */
static void record(lua_State *L, Event *event, const Stream *stream) {
  Timeline *timeline = luacuda_timeline_of(L, stream, event->object.context), *previous = event->timeline;
  luacuda_check(L, luacuda_limit_backlog(timeline));
  LUACUDA_CALL(L, timeline->context, cuEventRecord, event->handle, timeline->stream);
  event->timeline = luacuda_timeline_share(timeline);
  event->tick = event->is_lent || event->flags & CU_EVENT_INTERPROCESS ? 0 : timeline->last_used;
  event->recordings++;
  luacuda_timeline_drop(previous);
}

/* Pushes a new event, recorded in the stream at `arg`. */
static Event *record_new(lua_State *L, int arg, unsigned flags) {
  luacuda_push_owning_context(L, arg);
  Event *event = push_event(L, lua_gettop(L), flags);
  record(L, event, luacuda_arg_stream(L, arg));
  return event;
}

/* stream:record([event]) -> event */
static int stream_record(lua_State *L) {
  Stream *stream = luacuda_arg_stream(L, 1);
  if (lua_isnoneornil(L, 2)) {
    record_new(L, 1, CU_EVENT_DEFAULT);
    return 1;
  }
  Event *event = luacuda_arg_event(L, 2);
  if (event->object.context->handle != stream->timeline->context)
    luacuda_argument_error(L, 2, "the event belongs to another context");
  record(L, event, stream);
  lua_settop(L, 2);
  return 1;
}

/* event:record([stream]) -> event. The one way to mark a point in the default stream. */
static int event_record(lua_State *L) {
  Event *event = luacuda_arg_event(L, 1);
  const Context *ctx = event->object.context;
  record(L, event, luacuda_optional_stream(L, luacuda_argument(2, "the stream"), ctx));
  lua_settop(L, 1);
  return 1;
}

/* A stream that waits for an event of a capture under way joins that capture. */
static void wait_for_event(lua_State *L, const Stream *stream, const Event *event) {
  const Timeline *leader = event->timeline;
  const Context *ctx = stream->object.context;
  if (leader && leader->recording && !luacuda_timeline_of(L, stream, ctx)->recording)
    luacuda_check(L, luacuda_join_capture(ctx->object.state, leader->recording, stream->timeline, stream->priority));
  Timeline *timeline = luacuda_begin_work(L, stream, ctx);
  LUACUDA_CALL(L, timeline->context, cuStreamWaitEvent, timeline->stream, event->handle, 0);
  if (!leader) return;
  luacuda_note_follower(leader, timeline->context);
  luacuda_timeline_note_dependency(timeline, leader, event->tick);
  luacuda_journal_add(timeline->schedule, luacuda_journal_entry(ENTRY_WAIT, leader->id, event->tick));
}

/* stream:wait(event | stream) -> stream */
static int stream_wait(lua_State *L) {
  Stream *stream = luacuda_arg_stream(L, 1);
  const Object *other = luacuda_to_object(L, 2);
  if (!other || (other->kind != &luacuda_stream_kind && other->kind != &luacuda_event_kind))
    luacuda_bad_value(L, luacuda_argument(2, "what to wait for"), "an event or a stream");
  luacuda_check_open(L, other);
  bool is_stream = other->kind == &luacuda_stream_kind;
  Event *event = is_stream ? record_new(L, 2, CU_EVENT_DISABLE_TIMING) : luacuda_arg_event(L, 2);
  luacuda_check_open(L, &stream->object);
  wait_for_event(L, stream, event);
  if (is_stream) luacuda_close_object(L, &event->object, OBJECT_CLOSED);
  lua_settop(L, 1);
  return 1;
}

static Event *check_timed(lua_State *L, int arg) {
  Event *event = luacuda_arg_event(L, arg);
  if (event->flags & CU_EVENT_DISABLE_TIMING)
    luacuda_raise(L, CUDA_ERROR_INVALID_HANDLE, "cuEventElapsedTime",
                  "event %d was made without timing; create it with {timing = true}", arg);
  if (!event->timeline && !event->is_lent)
    luacuda_raise(L, CUDA_ERROR_INVALID_HANDLE, "cuEventElapsedTime", "event %d was never recorded", arg);
  return event;
}

/* cuda.elapsed(from, to) -> milliseconds, once both have been reached */
static int elapsed(lua_State *L) {
  Event *from = check_timed(L, 1), *to = check_timed(L, 2);
  luacuda_after_wait(L, from->object.state, luacuda_event_wait(from), RELEASE_IF_DONE, luacuda_event_scope(from));
  luacuda_after_wait(L, to->object.state, luacuda_event_wait(to), RELEASE_IF_DONE, luacuda_event_scope(to));
  float milliseconds = 0;
  LUACUDA_CALL(L, from->object.context->handle, cuEventElapsedTime, &milliseconds, from->handle, to->handle);
  lua_pushnumber(L, milliseconds);
  return 1;
}

void luacuda_register_events(lua_State *L) {
  static const luaL_Reg of_events[] = {{"record", event_record}, {NULL, NULL}};
  static const luaL_Reg of_streams[] = {{"record", stream_record}, {"wait", stream_wait}, {NULL, NULL}};
  static const luaL_Reg of_contexts[] = {{"event", context_event}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_event_kind, of_events);
  luacuda_add_methods(L, &luacuda_stream_kind, of_streams);
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
  luacuda_set_function(L, "elapsed", elapsed);
}
