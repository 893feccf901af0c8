/* Allocates results and scratch. temporary.h defines the terms.
 *
 * Discarded scratch goes back to the pool in stream order. A graph needs its scratch at every launch, so during a
 * capture it becomes a *spare* of the graph instead. A later step in the same stream may take a spare, because it runs
 * after the step that discarded it. */
#include "binding/buffer/temporary.h"

#include "binding/base/table.h"
#include "binding/buffer/alloc.h"
#include "binding/buffer/pool.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"

enum { MAX_SEARCHED_SPARES = 64 };

Buffer *luacuda_new_result(lua_State *L, int beside, Shape shape, const Stream *stream) {
  luacuda_push_owning_context(L, beside);
  Buffer *buffer = luacuda_new_buffer(L, -1, shape);
  luacuda_allocate_temporary(L, buffer, stream);
  return buffer;
}

/* Pushes the smallest of the latest spares that is large enough, with the new shape. Its span stays that of its
 * allocation. */
static Buffer *take_spare(lua_State *L, const Timeline *timeline, const Shape *shape) {
  Buffer **best = NULL, **link = &timeline->recording->spare_scratch;
  for (int i = 0; *link && i < MAX_SEARCHED_SPARES; i++, link = &(*link)->next_spare) {
    const Buffer *spare = *link;
    if (spare->captured_in != timeline || spare->object.liveness != OBJECT_OPEN) continue;
    if (spare->span >= luacuda_packed_bytes(shape) && (!best || spare->span < (*best)->span)) best = link;
  }
  if (!best || !luacuda_recall(L, *best)) return NULL;
  Buffer *spare = *best;
  *best = spare->next_spare;
  spare->is_spare = false;
  spare->shape = *shape;
  spare->argument_class = 0;
  spare->location.pitch = luacuda_row_bytes(shape);
  spare->location.slice_rows = shape->height;
  return spare;
}

Buffer *luacuda_new_scratch(lua_State *L, int beside, Shape shape, const Stream *stream) {
  Timeline *timeline = luacuda_timeline_of(L, stream, luacuda_to_object(L, beside)->context);
  if (!timeline->recording) return luacuda_new_result(L, beside, shape, stream);
  Buffer *scratch = take_spare(L, timeline, &shape);
  if (scratch) return scratch;
  scratch = luacuda_new_result(L, beside, shape, stream);
  scratch->captured_in = timeline;
  lua_pushvalue(L, -1);
  luacuda_remember(L, scratch);
  return scratch;
}

void luacuda_discard_scratch(lua_State *L, Buffer *scratch) {
  if (!scratch->object.graphs) {
    luacuda_drop_object(L, &scratch->object);
    return;
  }
  const Recording *recording = scratch->object.state->recordings;
  while (recording && recording->contents->graph != scratch->object.graphs->graph) recording = recording->outer;
  if (!recording || !scratch->captured_in || scratch->is_spare) return;
  Buffer **spares = &recording->contents->spare_scratch;
  scratch->is_spare = true;
  scratch->next_spare = *spares;
  *spares = scratch;
}

/* Takes (beside, stream, type, width [, height [, depth]]). */
static int allocate_for_lua(lua_State *L, Buffer *(*allocate)(lua_State *, int, Shape, const Stream *)) {
  const Buffer *beside = luacuda_arg_buffer(L, 1);
  const Stream *stream = luacuda_optional_stream(L, luacuda_argument(2, "the stream"), NULL);
  bool is_foreign = stream && stream->timeline->context != beside->location.context;
  allocate(L, is_foreign ? 2 : 1, luacuda_check_shape(L, 3, 1, 3), stream);
  return 1;
}

/* core.result(...) and core.scratch(...) -> buffer */
static int new_result(lua_State *L) { return allocate_for_lua(L, luacuda_new_result); }
static int new_scratch(lua_State *L) { return allocate_for_lua(L, luacuda_new_scratch); }

/* core.graph_state(...) -> a result that is zeroed once, and not by each launch of the graph that is being captured.
 * Returns nothing if the device has no pools. */
static int new_graph_state(lua_State *L) {
  allocate_for_lua(L, luacuda_new_result);
  Buffer *buffer = luacuda_arg_buffer(L, -1);
  if (!buffer->allocated_in) return 0;
  luacuda_zero_pooled(L, buffer);
  return 1;
}

/* core.discard(scratch) */
static int discard(lua_State *L) {
  luacuda_discard_scratch(L, luacuda_arg_buffer(L, 1));
  return 0;
}

void luacuda_register_temporaries(lua_State *L) {
  luacuda_set_function(L, "result", new_result);
  luacuda_set_function(L, "scratch", new_scratch);
  luacuda_set_function(L, "graph_state", new_graph_state);
  luacuda_set_function(L, "discard", discard);
}
