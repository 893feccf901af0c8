/* Keeps alive what queued work touches, and orders that work. order/schedule.h defines operations and uses, and
 * object.h defines resources and deferred releases. All code that queues work has this form:
 *
 *   luacuda_begin_operation(timeline);
 *   luacuda_mark_in_use(L, index, object, access, timeline);   once for each object that the work touches
 *   ...the driver call that queues the work...
 *
 * The caller must not allocate Lua memory between these steps, because that could run a finalizer. The functions
 * themselves run no finalizer, but they may raise.
 *
 * Marking is enough to keep an object alive, because its release waits for its uses or is deferred. That does not work
 * for a Lua value that we do not finalize, such as a string or the owner of borrowed memory. Such a value gets an
 * *anchor*, a registry reference that lasts until its work has run. During a capture, the graph keeps these values
 * instead, and records the uses so that each launch can add them. */
#ifndef LUACUDA_BINDING_LIFETIME_IN_FLIGHT_H
#define LUACUDA_BINDING_LIFETIME_IN_FLIGHT_H

#include "binding/lifetime/object.h"
#include "binding/order/failure.h"

/* What a graph touches. */
typedef struct GraphContents {
  Object *graph;
  GraphUse *uses;
  Replays replays;
  int values;                   /* during the capture: a reference to its table of Lua values */
  struct Buffer *spare_scratch; /* during the capture: scratch that later steps may use again */
} GraphContents;

static inline void luacuda_begin_operation(Timeline *timeline) {
  if (timeline->schedule->now >= timeline->schedule->next_review) luacuda_failures_review(timeline->schedule);
  luacuda_timeline_begin(timeline);
}

/* Marks a part of a buffer, or all of any object if `region` is NULL. */
void luacuda_mark_region_in_use(lua_State *L, int index, Object *object, const Region *region, Access access,
                                Timeline *timeline);

/* `index` is that of the object's handle, or of any Lua value that keeps the handle alive. */
static inline void luacuda_mark_in_use(lua_State *L, int index, Object *object, Access access, Timeline *timeline) {
  if (!luacuda_take_shortcut(&object->shortcut, access, timeline))
    luacuda_mark_region_in_use(L, index, object, NULL, access, timeline);
}

/* Marks all that a graph touches, for its launch. */
void luacuda_mark_contents_in_use(lua_State *L, GraphContents *contents, Timeline *timeline);
void luacuda_clear_contents(GraphContents *contents, Schedule *schedule);

/* Replaces what one graph touches with what another, never launched, does. */
void luacuda_move_contents(GraphContents *to, GraphContents *from, Schedule *schedule);

/* Anchors a value until the graph's launches so far have run. */
void luacuda_anchor_for_launches(lua_State *L, int index, const GraphContents *contents);

/* Anchors a string or a scratch userdata of `size` bytes until the operation that has begun has run. */
void luacuda_anchor_bytes(lua_State *L, int index, size_t size, Timeline *timeline);

/* Keeps the anchors bounded, by waiting for the streams if it must. Call it before an operation that anchors bytes, and
 * before making an object that has an owner. */
void luacuda_limit_anchors(lua_State *L, State *state);

/* Drops the anchors whose work has run. Neither blocks nor runs Lua code. */
void luacuda_release_anchors(lua_State *L, State *state);

/* Makes the deferred releases that `mode` allows, and drops the finished anchors. Call it after a wait or a query. */
static inline void luacuda_release_completed(lua_State *L, State *state, ReleaseMode mode) {
  if (state->deferred) luacuda_offer_release(L, state, mode);
  if (state->anchors) luacuda_release_anchors(L, state);
}

/* Runs a full collection, unless the script has stopped the collector, and releases the garbage after waiting for its
 * work. Returns false during a capture, when nothing can be freed and a failed allocation is not worth retrying. */
bool luacuda_collect(lua_State *L, State *state);

/* Like luacuda_collect, but releases only what it can without blocking. */
bool luacuda_collect_without_blocking(lua_State *L, State *state);

/* Call this after a wait or a query. It raises `status` if that is a failure. Otherwise it releases what has completed,
 * and then raises any failed check in `scope`. */
void luacuda_after_wait(lua_State *L, State *state, Status status, ReleaseMode mode, FailureScope scope);

#endif
