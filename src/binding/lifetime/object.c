/* Creates, closes and releases objects. object.h defines the terms. */
#include "binding/lifetime/object.h"

#include "binding/base/compat.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/order/polling.h"
#include "driver/invariant.h"

#include <string.h>

/* When more releases than this are deferred, creating an object waits for the streams. That bounds the memory of a
 * script that never synchronizes. */
enum { MAX_DEFERRED = 1024 };

/* A longer list than this is scanned so rarely that each offer costs only a few visits on average. */
enum { MAX_ALWAYS_SCANNED = 256, VISITS_PER_OFFER = 8 };

enum { OBJECTS_PER_GC_STEP = 16 };

const char luacuda_handle_tag;

void luacuda_raise_wrong_kind(lua_State *L, int arg, const Kind *kind) {
  const Object *given = luacuda_to_object(L, arg);
  const char *actual = given ? given->kind->name : luaL_typename(L, arg);
  luacuda_argument_error(L, arg, "%s expected, got %s", kind->name, actual);
}

void luacuda_raise_closed(lua_State *L, const Object *object) {
  const char *name = object->kind->name;
  const Object *context = (const Object *)object->context;
  if (luacuda_forked) luacuda_raise(L, CUDA_ERROR_NOT_INITIALIZED, NULL, "%s", luacuda_fork_advice);
  CUresult result =
      context && context->liveness != OBJECT_OPEN ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_HANDLE;
  const char *format = "the %s is closed";
  if (object->liveness == OBJECT_REVOKED)
    format = "the %s is closed: the host has revoked its loan";
  else if (object->liveness == OBJECT_CONTENT_CLOSED)
    format = "the %s uses something that was closed or revoked";
  else if (object->liveness == OBJECT_PARENT_CLOSED)
    format = "the %s is closed because the object that it came from was closed";
  else if (object->liveness == OBJECT_CONTEXT_CLOSED)
    format = "the %s is closed because its context was closed";
  luacuda_raise(L, result, NULL, format, name);
}

void luacuda_check_access(lua_State *L, const Object *object, Access access) {
  if (access != ACCESS_READ && object->resource->is_read_only)
    luacuda_raise(L, CUDA_ERROR_NOT_PERMITTED, NULL,
                  "the host has lent this memory read-only; write to a copy, or declare the kernel's parameter const");
}

Object *luacuda_learn_argument(lua_State *L, State *state, int index) {
  Object *object = luacuda_to_object(L, index);
  if (object && object->liveness == OBJECT_OPEN) *luacuda_known_slot(state, object->userdata) = object;
  return object;
}

static void forget_handle(const Object *object) {
  Object **slot = luacuda_known_slot(object->state, object->userdata);
  if (*slot == object) *slot = NULL;
}

/* Pops a value into the registry. Using a reference again costs far less than luaL_unref and luaL_ref. */
static int new_anchor(lua_State *L, State *state) {
  if (!state->spare_anchor_count) return luaL_ref(L, LUA_REGISTRYINDEX);
  int anchor = state->spare_anchors[--state->spare_anchor_count];
  lua_rawseti(L, LUA_REGISTRYINDEX, anchor);
  return anchor;
}

static void drop_anchor(lua_State *L, Object *object) {
  State *state = object->state;
  if (!object->anchor) return;
  forget_handle(object);
  if (state->spare_anchor_count < MAX_SPARE_ANCHORS) {
    lua_pushboolean(L, false);
    lua_rawseti(L, LUA_REGISTRYINDEX, state->spare_anchors[state->spare_anchor_count++] = object->anchor);
  } else {
    luaL_unref(L, LUA_REGISTRYINDEX, object->anchor);
  }
  object->anchor = 0;
}

/* When Lua plans its next cycle, it counts garbage that awaits a finalizer as live. A heap that holds only such objects
 * would therefore grow without limit. Stepping the collector by one kilobyte for each new object prevents that. */
static void pace_collector(lua_State *L, State *state) {
  if (++state->objects_made % OBJECTS_PER_GC_STEP == 0 && lua_gc(L, LUA_GCISRUNNING) == 1)
    luacuda_step_collector(L, OBJECTS_PER_GC_STEP);
}

void *luacuda_new_object(lua_State *L, const Kind *kind, int parent_index) {
  if (kind->overhead) luacuda_limit_overhead(L, &luacuda_state(L)->overhead[OVERHEAD_OBJECTS], kind->release_may_block);
  if (parent_index < 0) parent_index = lua_absindex(L, parent_index);
  Object *parent = parent_index ? *(Object **)lua_touserdata(L, parent_index) : NULL;
  State *state = parent ? parent->state : luacuda_state(L);
  if (state->closed) luacuda_raise(L, CUDA_ERROR_DEINITIALIZED, NULL, "the Lua state is being closed");
  pace_collector(L, state);
  if (!kind->is_cheap) luacuda_limit_deferred(L, state);

  bool is_deep = parent && parent->parent;
  Object **handle = lua_newuserdatauv(L, sizeof(Object *), is_deep ? LUACUDA_ROOT : LUACUDA_PAYLOAD);
  lua_rawgetp(L, LUA_REGISTRYINDEX, kind);
  if (kind->has_own_metatable) luacuda_make_own_metatable(L);
  Object *object = *handle = memset(lua_newuserdatauv(L, kind->size, 0), 0, kind->size);
  object->kind = kind;
  object->userdata = handle;
  object->release_may_block = kind->release_may_block;
  object->state = state;
  object->parent = parent;
  object->context = parent ? parent->context : NULL;
  object->resource = object;
  /* Stack: handle, metatable, struct. The struct is stored in the handle and in the registry. */
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, -4, LUACUDA_BODY);
  object->anchor = new_anchor(L, state);
  if (parent) {
    lua_pushvalue(L, parent_index);
    lua_setiuservalue(L, -3, LUACUDA_PARENT);
  }
  if (is_deep) {
    luacuda_push_owning_context(L, parent_index);
    lua_setiuservalue(L, -3, LUACUDA_ROOT);
  }
  lua_setmetatable(L, -2);
  return object;
}

int luacuda_opened(Object *object) {
  LUACUDA_ASSERT(object->liveness == OBJECT_CLOSED && !object->link && object->anchor);
  LUACUDA_ASSERT(!object->parent || object->parent->liveness == OBJECT_OPEN);
  Object **list = object->parent ? &object->parent->first_child : &object->state->roots;
  object->link = list;
  object->next_sibling = *list;
  if (*list) (*list)->link = &object->next_sibling;
  *list = object;
  object->state->live_bytes += object->bytes;
  if (object->kind->overhead)
    luacuda_set_overhead(object, &object->state->overhead[OVERHEAD_OBJECTS], object->kind->overhead);
  object->liveness = OBJECT_OPEN;
  return 1;
}

void luacuda_push_owning_context(lua_State *L, int index) {
  const Object *parent = (*(Object **)lua_touserdata(L, index))->parent;
  if (parent)
    lua_getiuservalue(L, index, parent->parent ? LUACUDA_ROOT : LUACUDA_PARENT);
  else
    lua_pushvalue(L, index);
}

void luacuda_context_field(lua_State *L, Object *object) {
  (void)object;
  luacuda_push_owning_context(L, 1);
}

Region luacuda_resource_region(const Object *resource) {
  if (!resource->kind->region) return luacuda_solid_region((uintptr_t)resource, (uintptr_t)resource + 1);
  Region region = resource->kind->region(resource);
  return luacuda_solid_region(region.start, region.end);
}

/* Memory can be in use through another buffer at the same address. */
static bool may_have_uses(const Object *object) {
  return object->was_used || (object->kind->region && object->resource == object && object->state->schedule.uses);
}

static bool has_stopped(const Object *object) {
  Timeline *own = object->own_timeline;
  if (own && !luacuda_timeline_has_reached(own, own->last_used)) return false;
  if (!may_have_uses(object)) return true;
  Region region = luacuda_resource_region(object);
  return luacuda_uses_have_stopped(&object->state->schedule, &region);
}

/* The driver's own wait in a free cannot give up, so under a limit the whole context is waited for first. */
static Status wait_until_stopped(const Object *object) {
  Schedule *schedule = &object->state->schedule;
  Timeline *own = object->own_timeline;
  Status status = LUACUDA_OK;
  schedule->waits.is_releasing = true;
  if (object->release_may_block && object->context && luacuda_must_not_block(schedule))
    status = luacuda_schedule_finish(schedule, ((const Object *)object->context)->own_timeline);
  if (!status.result && own && luacuda_timeline_is_pending(own)) status = luacuda_timeline_wait(own);
  if (luacuda_has_stopped(status) && may_have_uses(object)) {
    Region region = luacuda_resource_region(object);
    status = luacuda_uses_wait(schedule, &region, ACCESS_WRITE);
  }
  schedule->waits.is_releasing = false;
  return status;
}

/* A child that is still listed has been deferred. It precedes its parent in the deferred list, so it is released
 * first. */
static bool may_release(Object *object, ReleaseMode mode) {
  State *state = object->state;
  bool frees = object->kind->release && !object->kind->frees_nothing && object->resource == object;
  if (state->recordings && (frees || object->first_child || object->was_used)) {
    object->is_overdue |= mode >= RELEASE_AFTER_WAITING;
    return false;
  }
  if (object->first_child) return false;
  if (object->is_freed_in_order) return true;
  if (mode >= RELEASE_AFTER_WAITING) {
    Status status = wait_until_stopped(object);
    return luacuda_has_stopped(status) || (mode == RELEASE_REGARDLESS && !luacuda_gave_up(status));
  }
  if (!has_stopped(object)) return false;
  bool may_block = mode == RELEASE_IF_DONE && !luacuda_must_not_block(&state->schedule);
  return may_block || !object->release_may_block || luacuda_schedule_is_idle(&state->schedule);
}

static void defer_release(Object *object) {
  State *state = object->state;
  if (object->deferred_link) return;
  LUACUDA_ASSERT(object->link && object->liveness != OBJECT_OPEN && !*state->deferred_end);
  object->deferred_link = state->deferred_end;
  *state->deferred_end = object;
  state->deferred_end = &object->next_deferred;
  state->deferred_count++;
}

static void stop_deferring(Object *object) {
  State *state = object->state;
  LUACUDA_ASSERT(*object->deferred_link == object);
  *object->deferred_link = object->next_deferred;
  if (object->next_deferred)
    object->next_deferred->deferred_link = object->deferred_link;
  else
    state->deferred_end = object->deferred_link;
  object->deferred_link = NULL;
  state->deferred_count--;
  if (state->left_by_offer > state->deferred_count) state->left_by_offer = state->deferred_count;
  LUACUDA_ASSERT((state->deferred_count == 0) == (state->deferred == NULL));
}

/* The driver may reuse freed addresses, so their uses are deleted. Borrowed memory is not freed, so its uses are
 * kept. */
static void forget_uses(Object *object) {
  Schedule *schedule = &object->state->schedule;
  if (object->kind->region && object->bytes == 0) return;
  Region region = luacuda_resource_region(object);
  luacuda_uses_forget(schedule, &region);
  luacuda_journal_add(schedule, luacuda_region_entry(ENTRY_FREE, &region));
}

static void release(lua_State *L, Object *object) {
  LUACUDA_ASSERT(object->liveness != OBJECT_OPEN && !object->first_child);
  LUACUDA_ASSERT(object->link && *object->link == object);
  State *state = object->state;
  if (object->deferred_link) stop_deferring(object);
  WaitLimits limits = luacuda_suspend_limits(&state->schedule); /* it is too late to defer the release */
  if (object->kind->release) object->kind->release(L, object);
  state->schedule.waits = limits;
  luacuda_clear_shortcut(&object->shortcut);
  if (may_have_uses(object)) forget_uses(object);
  object->was_used = false;
  *object->link = object->next_sibling;
  if (object->next_sibling) object->next_sibling->link = object->link;
  object->link = NULL;
  if (object->tally) luacuda_set_overhead(object, NULL, 0);
  LUACUDA_ASSERT(state->live_bytes >= object->bytes);
  state->live_bytes -= object->bytes;
  if (state->bytes_after_collection > state->live_bytes) state->bytes_after_collection = state->live_bytes;
  drop_anchor(L, object);
}

static void release_or_defer(lua_State *L, Object *object, ReleaseMode mode) {
  if (mode == RELEASE_BY_COLLECTOR) return;
  if (may_release(object, mode))
    release(L, object);
  else
    defer_release(object);
}

void luacuda_release_deferred(lua_State *L, State *state, ReleaseMode mode) {
  if (state->recordings) return;
  state->schedule.round++;
  for (Object *object = state->deferred, *next; object; object = next) {
    next = object->next_deferred;
    bool must_wait = object->is_overdue && mode < RELEASE_AFTER_WAITING;
    object->is_overdue = false;
    release_or_defer(L, object, must_wait ? RELEASE_AFTER_WAITING : mode);
  }
}

void luacuda_offer_release(lua_State *L, State *state, ReleaseMode mode) {
  bool is_futile = state->left_by_offer > MAX_ALWAYS_SCANNED && state->schedule.busy && (int)mode <= state->last_offer;
  if (is_futile && ++state->offers_skipped <= state->left_by_offer / VISITS_PER_OFFER) return;
  luacuda_release_deferred(L, state, mode);
  state->last_offer = (int)mode;
  state->left_by_offer = state->deferred_count;
  state->offers_skipped = 0;
}

/* This frees at least half of the list. If it freed only a few, the next call would have to scan the list again. After
 * a wait has given up it may free nothing, so then it tries again only when the list has doubled. */
void luacuda_limit_deferred(lua_State *L, State *state) {
  if (state->deferred_count <= MAX_DEFERRED) return;
  if (state->schedule.overdue_count > 0 && state->deferred_count < 2 * state->left_by_limit) return;
  luacuda_release_deferred(L, state, RELEASE_IF_DONE);
  if (state->deferred_count > MAX_DEFERRED / 2) luacuda_release_deferred(L, state, RELEASE_AFTER_WAITING);
  state->left_by_limit = state->deferred_count;
}

static void close_tree(lua_State *L, Object *top, Liveness reason, ReleaseMode mode);

/* Closes the graphs that use the object, because launching one would touch freed memory. Graphs have no children, so
 * the recursion is one level deep. */
static void close_graphs_using(lua_State *L, Object *object, Liveness reason, ReleaseMode mode) {
  while (object->graphs) {
    GraphUse *use = object->graphs;
    object->graphs = use->next;
    if (use->next) use->next->link = &object->graphs;
    use->resource = NULL;
    if (use->graph->liveness == OBJECT_OPEN) close_tree(L, use->graph, reason, mode);
  }
}

/* Returns the first of these siblings that must be visited. A mode that waits also visits those that are already closed
 * but not yet released. */
static Object *first_to_close(Object *object, ReleaseMode mode) {
  while (object && object->liveness != OBJECT_OPEN && mode < RELEASE_AFTER_WAITING) object = object->next_sibling;
  return object;
}

/* Closes `top` and its descendants, children before parents and newest first. It uses a loop instead of recursion,
 * because views of views can nest to any depth. An object's graphs are closed before its next sibling is read, since
 * closing a graph can unlink that sibling. */
static void close_tree(lua_State *L, Object *top, Liveness reason, ReleaseMode mode) {
  Liveness inherited = reason == OBJECT_REVOKED        ? OBJECT_REVOKED
                       : (Object *)top->context == top ? OBJECT_CONTEXT_CLOSED
                                                       : OBJECT_PARENT_CLOSED;
  Liveness of_graphs = inherited == OBJECT_CONTEXT_CLOSED ? inherited : OBJECT_CONTENT_CLOSED;
  for (Object *object = top, *child = first_to_close(top->first_child, mode);;) {
    for (; child; child = first_to_close(object->first_child, mode)) object = child;
    if (mode != RELEASE_BY_COLLECTOR)
      close_graphs_using(L, object, of_graphs, object->is_freed_in_order ? RELEASE_NEVER_BLOCKING : mode);
    if (object == top) break;
    Object *parent = object->parent;
    child = first_to_close(object->next_sibling, mode);
    if (object->liveness == OBJECT_OPEN) object->liveness = inherited;
    release_or_defer(L, object, mode);
    object = parent;
  }
  top->liveness = reason;
  release_or_defer(L, top, mode);
}

void luacuda_close_object(lua_State *L, Object *object, Liveness reason) {
  bool is_final = (Object *)object->context == object || reason == OBJECT_REVOKED || object->state->closed;
  /* A kernel may reach any of its context's memory through an address, so all work ends before the first free. */
  if ((Object *)object->context == object && object->link && !object->state->recordings)
    (void)luacuda_schedule_finish(&object->state->schedule, object->own_timeline);
  bool is_for_graph = object->is_temporary && object->graphs && object->state->recordings;
  ReleaseMode mode = is_final ? RELEASE_REGARDLESS : is_for_graph ? RELEASE_BY_COLLECTOR : RELEASE_AFTER_WAITING;
  if (object->liveness == OBJECT_OPEN || (object->link && is_final)) close_tree(L, object, reason, mode);
}

void luacuda_drop_object(lua_State *L, Object *object) {
  if (!object->link) {
    drop_anchor(L, object); /* it may never have been opened */
    return;
  }
  forget_handle(object);
  if (!object->deferred_link) {
    object->state->schedule.round++;
    close_tree(L, object, object->liveness == OBJECT_OPEN ? OBJECT_CLOSED : object->liveness, RELEASE_NEVER_BLOCKING);
  }
}
