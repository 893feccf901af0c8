/* Marks objects as in use, and anchors the Lua values that queued work depends on. */
#include "binding/lifetime/in_flight.h"

#include "driver/invariant.h"

#include <stdlib.h>
#include <string.h>

/* Above either limit, queueing more work waits for the streams. That bounds the memory of a script that never
 * synchronizes. */
enum { MAX_ANCHORS = 1024, MAX_ANCHORED_BYTES = 128 << 20 };

/* How many of a graph's latest uses of a resource are searched for the one that is being added. */
enum { SEARCHED_GRAPH_USES = 8 };

/* A value that is kept until the work on `resource` has run or, if that is NULL, until `timeline` has reached `tick`.
 */
typedef struct Anchor {
  struct Anchor *next;
  Object *resource;
  Timeline *timeline;
  Tick tick;
  size_t size;
  int reference;
} Anchor;

_Noreturn static void out_of_memory(lua_State *L) { luacuda_raise_status(L, (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL}); }

/* Whether the anchor can be dropped. If so, this also deletes the resource's uses and their shortcuts, so that its next
 * use takes the slow path and anchors the owner again. */
static bool has_run(State *state, const Anchor *anchor) {
  if (state->closed) return true;
  if (!anchor->resource) return anchor->timeline->completed >= anchor->tick;
  if (!anchor->resource->link) return true;
  Region region = luacuda_resource_region(anchor->resource);
  Timeline *busy = NULL;
  if (state->recordings || luacuda_uses_count_streams(&state->schedule, &region, &busy) > 0) return false;
  luacuda_uses_forget(&state->schedule, &region);
  return true;
}

void luacuda_release_anchors(lua_State *L, State *state) {
  for (Anchor **link = &state->anchors; *link;) {
    Anchor *anchor = *link;
    LUACUDA_ASSERT(anchor->resource ? anchor->resource->is_anchored : anchor->timeline != NULL);
    if (!has_run(state, anchor)) {
      link = &anchor->next;
      continue;
    }
    *link = anchor->next;
    LUACUDA_ASSERT(state->anchor_count > 0 && state->anchored_bytes >= anchor->size);
    state->anchor_count--;
    state->anchored_bytes -= anchor->size;
    if (anchor->resource) anchor->resource->is_anchored = false;
    luacuda_timeline_drop(anchor->timeline);
    luaL_unref(L, LUA_REGISTRYINDEX, anchor->reference);
    free(anchor);
  }
}

/* Waits for the work of each anchor, or only queries it, and then drops the anchors whose work has run. */
static void update_anchors(lua_State *L, State *state, bool wait) {
  Schedule *schedule = &state->schedule;
  schedule->round++;
  schedule->waits.is_releasing = true;
  for (const Anchor *anchor = state->anchors; anchor; anchor = anchor->next) {
    if (anchor->resource && anchor->resource->link) {
      Region region = luacuda_resource_region(anchor->resource);
      if (wait)
        (void)luacuda_uses_wait(schedule, &region, ACCESS_WRITE);
      else
        (void)luacuda_uses_have_stopped(schedule, &region);
    } else if (!anchor->resource && anchor->timeline->completed < anchor->tick) {
      if (wait)
        (void)luacuda_timeline_wait(anchor->timeline);
      else
        (void)luacuda_timeline_has_reached(anchor->timeline, anchor->tick);
    }
  }
  schedule->waits.is_releasing = false;
  luacuda_release_anchors(L, state);
}

static bool anchors_reach(const State *state, size_t fraction) {
  return state->anchor_count >= MAX_ANCHORS / fraction || state->anchored_bytes >= MAX_ANCHORED_BYTES / fraction;
}

/* This frees at least half of the limit. If it freed only a few anchors, the next call would have to scan them all
 * again. */
void luacuda_limit_anchors(lua_State *L, State *state) {
  if (!anchors_reach(state, 1) || state->recordings) return;
  update_anchors(L, state, false);
  if (anchors_reach(state, 2)) update_anchors(L, state, true);
}

static bool collect(lua_State *L, State *state, ReleaseMode mode) {
  if (state->recordings) return false;
  update_anchors(L, state, mode == RELEASE_AFTER_WAITING);
  if (lua_gc(L, LUA_GCISRUNNING) == 1) lua_gc(L, LUA_GCCOLLECT);
  luacuda_release_deferred(L, state, mode);
  luacuda_release_anchors(L, state);
  state->bytes_after_collection = state->live_bytes;
  state->steps_free_nothing = false;
  return true;
}

bool luacuda_collect(lua_State *L, State *state) { return collect(L, state, RELEASE_AFTER_WAITING); }
bool luacuda_collect_without_blocking(lua_State *L, State *state) { return collect(L, state, RELEASE_NEVER_BLOCKING); }

void luacuda_after_wait(lua_State *L, State *state, Status status, ReleaseMode mode, FailureScope scope) {
  char text[FAULT_TEXT_SIZE];
  luacuda_check(L, status);
  bool failed = state->schedule.journal && luacuda_failures_take(&state->schedule, scope, text);
  luacuda_release_completed(L, state, mode);
  if (!failed) return;
  luacuda_push_error(L, LUACUDA_FAILED_CHECK, "kernel", text);
  lua_error(L);
}

static Anchor *add_anchor(lua_State *L, State *state, int index, size_t size) {
  lua_pushvalue(L, index);
  int reference = luaL_ref(L, LUA_REGISTRYINDEX);
  Anchor *anchor = malloc(sizeof *anchor);
  if (!anchor) {
    luaL_unref(L, LUA_REGISTRYINDEX, reference);
    out_of_memory(L);
  }
  *anchor = (Anchor){.next = state->anchors, .size = size, .reference = reference};
  state->anchors = anchor;
  state->anchor_count++;
  state->anchored_bytes += size;
  return anchor;
}

static void keep_in_graph(lua_State *L, int index, const GraphContents *contents) {
  index = lua_absindex(L, index);
  lua_rawgeti(L, LUA_REGISTRYINDEX, contents->values);
  lua_pushvalue(L, index);
  lua_rawsetp(L, -2, lua_topointer(L, index));
  lua_pop(L, 1);
}

void luacuda_anchor_bytes(lua_State *L, int index, size_t size, Timeline *timeline) {
  LUACUDA_ASSERT(luacuda_operation_has_begun(timeline));
  if (timeline->recording) {
    keep_in_graph(L, index, timeline->recording);
    return;
  }
  Anchor *anchor = add_anchor(L, luacuda_state(L), index, size);
  anchor->timeline = luacuda_timeline_share(timeline);
  anchor->tick = timeline->last_used;
}

static void add_to_graph(lua_State *L, GraphContents *contents, Object *resource, const Region *region, Access access) {
  LUACUDA_ASSERT(resource->link);
  GraphUse *use = resource->graphs;
  for (int i = 0; use && i < SEARCHED_GRAPH_USES; i++, use = use->next) {
    if (use->graph != contents->graph || memcmp(&use->region, region, sizeof *region) != 0) continue;
    if (access > use->access) use->access = access;
    return;
  }
  use = malloc(sizeof *use);
  if (!use) out_of_memory(L);
  *use = (GraphUse){.graph = contents->graph, .resource = resource, .region = *region, .access = access};
  use->next_of_graph = contents->uses;
  contents->uses = use;
  use->next = resource->graphs;
  if (use->next) use->next->link = &use->next;
  use->link = &resource->graphs;
  resource->graphs = use;
}

void luacuda_clear_contents(GraphContents *contents, Schedule *schedule) {
  luacuda_replays_close(&contents->replays, schedule);
  while (contents->uses) {
    GraphUse *use = contents->uses;
    contents->uses = use->next_of_graph;
    if (use->resource) *use->link = use->next;
    if (use->resource && use->next) use->next->link = use->link;
    luacuda_clear_shortcut(&use->shortcut);
    free(use);
  }
}

/* The captured kernels carry the id of `from` in their tickets. */
void luacuda_move_contents(GraphContents *to, GraphContents *from, Schedule *schedule) {
  luacuda_clear_contents(to, schedule);
  luacuda_replays_open(&to->replays, schedule);
  to->replays.id = from->replays.id;
  luacuda_replays_close(&from->replays, schedule);
  to->uses = from->uses;
  from->uses = NULL;
  for (GraphUse *use = to->uses; use; use = use->next_of_graph) use->graph = to->graph;
}

/* One executable's launches run in order, so it is enough to outlast the latest. */
void luacuda_anchor_for_launches(lua_State *L, int index, const GraphContents *contents) {
  const Replays *replays = &contents->replays;
  if (!replays->timeline || replays->timeline->completed >= replays->tick) return;
  Anchor *anchor = add_anchor(L, contents->graph->state, index, 0);
  anchor->timeline = luacuda_timeline_share(replays->timeline);
  anchor->tick = replays->tick;
}

/* A graph cannot wait for an event from outside its capture, so it follows the producer when it is launched. */
static void add_use(lua_State *L, Object *resource, const Region *region, Access access, Timeline *timeline,
                    Shortcut *shortcut) {
  LUACUDA_ASSERT(resource && resource->link);
  if (resource->ready && !timeline->recording)
    LUACUDA_CALL(L, timeline->context, cuStreamWaitEvent, timeline->stream, resource->ready, 0);
  resource->was_used = true;
  luacuda_check(L, luacuda_uses_add(timeline, region, access, resource, shortcut));
}

void luacuda_mark_contents_in_use(lua_State *L, GraphContents *contents, Timeline *timeline) {
  for (GraphUse *use = contents->uses; use; use = use->next_of_graph)
    if (!luacuda_take_shortcut(&use->shortcut, use->access, timeline))
      add_use(L, use->resource, &use->region, use->access, timeline, &use->shortcut);
  luacuda_replays_add(&contents->replays, timeline);
}

/* A kernel can access any variable of its module, but a launch usually counts only as a read of the module. To be
 * ordered with launches, work on a variable therefore counts as a write of the whole module. */
static void mark_one(lua_State *L, int index, Object *object, const Region *part, Access access, Timeline *timeline) {
  Object *resource = object->resource;
  bool is_variable = resource->kind != object->kind;
  bool is_plain = !part && !is_variable && !object->also_uses && !object->kind->mark_dependencies;
  Region region = !resource->kind->region ? luacuda_resource_region(resource)
                  : part                  ? *part
                                          : object->kind->region(object);
  luacuda_check_access(L, object, access);
  if (is_variable) access = ACCESS_WRITE;
  if (timeline->recording) {
    add_to_graph(L, timeline->recording, resource, &region, access);
  } else if (resource->has_owner && !resource->is_anchored) {
    add_anchor(L, object->state, index, 0)->resource = resource;
    resource->is_anchored = true;
  }
  add_use(L, resource, &region, access, timeline, is_plain ? &object->shortcut : NULL);
  if (object->kind->mark_dependencies) object->kind->mark_dependencies(L, index, object, timeline);
}

void luacuda_mark_region_in_use(lua_State *L, int index, Object *object, const Region *region, Access access,
                                Timeline *timeline) {
  if (timeline->recording) keep_in_graph(L, index, timeline->recording);
  mark_one(L, index, object, region, access, timeline);
  for (Object *other = object->also_uses; other; other = other->also_uses)
    if (other->liveness == OBJECT_OPEN) mark_one(L, index, other, NULL, ACCESS_READ, timeline);
}
