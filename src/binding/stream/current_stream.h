/* Decides which stream an operation goes to: the one that it names, the coroutine's current one or the default one. */
#ifndef LUACUDA_BINDING_STREAM_CURRENT_STREAM_H
#define LUACUDA_BINDING_STREAM_CURRENT_STREAM_H

#include "binding/lifetime/in_flight.h"
#include "binding/order/polling.h"
#include "binding/stream/stream.h"

/* The slow paths of the two functions below, for when stream:use or a capture may redirect the work. */
Timeline *luacuda_diverted_timeline(lua_State *L, const Stream *stream, const Context *ctx);
Timeline *luacuda_diverted_timeline_for_work(lua_State *L, const Stream *stream, const Context *ctx);

/* Returns the timeline of an operation that names `stream`, which may be NULL. The result is `ctx->timeline` only if no
 * stream is named, current or captured. Pass its `stream` field to the driver. Raises if the current stream is closed.
 * A finalizer can close a stream, so check that `stream` is open and call this only after the last Lua allocation. */
static inline Timeline *luacuda_timeline_of(lua_State *L, const Stream *stream, const Context *ctx) {
  if (ctx->object.state->diversions) return luacuda_diverted_timeline(L, stream, ctx);
  return stream ? stream->timeline : ctx->timeline;
}

/* Like luacuda_timeline_of, and also begins an operation in that timeline. */
static inline Timeline *luacuda_begin_work(lua_State *L, const Stream *stream, const Context *ctx) {
  Timeline *timeline = ctx->object.state->diversions ? luacuda_diverted_timeline_for_work(L, stream, ctx)
                       : stream                      ? stream->timeline
                                                     : ctx->timeline;
  luacuda_check(L, luacuda_limit_backlog(timeline));
  luacuda_begin_operation(timeline);
  return timeline;
}

/* Returns the stream's own timeline, or raises if it is being captured. `what` names the action, such as
 * "synchronize". */
Timeline *luacuda_uncaptured_timeline(lua_State *L, const Stream *stream, const char *what);

/* Raises if the timeline is that of a capture. */
void luacuda_refuse_in_capture(lua_State *L, const Timeline *timeline, const char *what);

void luacuda_register_current_streams(lua_State *L);

#endif
