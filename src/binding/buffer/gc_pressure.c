/* Collects garbage whenever live driver memory has doubled.
 *
 * The collector is stepped first. In generational mode that frees the young garbage, such as the temporaries of a loop,
 * but it never looks at old objects. A full collection takes time in proportion to Lua's heap, so it follows only once
 * the new driver memory is a multiple of that heap. That bounds its cost for each allocated byte. In incremental mode
 * a step only starts a cycle, which Lua then finishes at the cost of a full collection. So after a step that frees
 * nothing there is no other until the next full collection.
 *
 * A step visits every table that has changed, so it too gets slower while a script builds up its heap. For as long as
 * the heap grows from one collection to the next, more garbage is therefore allowed between them. */
#include "binding/buffer/gc_pressure.h"

#include "binding/base/compat.h"
#include "binding/buffer/buffer.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/overhead.h"

static bool fits_quota(const State *state, size_t bytes) {
  return bytes <= state->quota && state->live_bytes <= state->quota - bytes;
}

static const char quota_call[] = "quota";

static Status attempt(lua_State *L, Object *object, const Allocator *allocator) {
  static const Status over_quota = {CUDA_ERROR_OUT_OF_MEMORY, quota_call};
  luacuda_check_open(L, object->parent);
  if (allocator->needed) luacuda_check_open(L, allocator->needed);
  if (!fits_quota(object->state, object->bytes)) return over_quota;
  Status status = allocator->allocate(object, allocator->data);
  if (status.result || fits_quota(object->state, object->bytes)) return status;
  object->kind->release(L, object); /* the driver's padding made it exceed the quota */
  return over_quota;
}

/* The bytes that may be allocated between two full collections, for each byte of Lua's heap. Garbage in a pool is
 * reused afterwards, whereas other garbage may be pinned host memory, or memory that another library is waiting for. */
enum { POOLED_PER_HEAP_BYTE = 128, OTHER_PER_HEAP_BYTE = 2 };

/* However large the heap, garbage takes at most this fraction of a device. */
enum { DEVICE_FRACTION = 4 };

/* The garbage that each byte of growth allows. The allowance at most doubles each time, starting from the minimum. */
enum { ALLOWED_PER_NEW_HEAP_BYTE = 128, MIN_DOUBLING = 64 << 20 };

static size_t heap_bytes(lua_State *L) {
  int kilobytes = lua_gc(L, LUA_GCCOUNT); /* negative inside a finalizer */
  return kilobytes > 0 ? (size_t)kilobytes << 10 : 0;
}

static bool new_memory_reaches(const Object *object, size_t bytes) {
  size_t fresh = object->state->live_bytes - object->state->bytes_after_collection, total = 0;
  if (fresh >= bytes) return true;
  return LUACUDA_TRY_BARE(cuDeviceTotalMem, &total, object->context->device).result || fresh >= total / DEVICE_FRACTION;
}

static void adjust_allowance(lua_State *L, State *state) {
  size_t heap = heap_bytes(L), before = state->heap_after_collection, allowed = state->allowed_garbage;
  size_t earned = before && heap > before ? (heap - before) * ALLOWED_PER_NEW_HEAP_BYTE : 0;
  size_t max = allowed > MIN_DOUBLING ? allowed : MIN_DOUBLING;
  state->allowed_garbage = earned ? allowed + (earned < max ? earned : max) : 0;
  state->heap_after_collection = heap;
}

/* Steps the collector, and returns whether that freed a new object. */
static bool step_frees_young(lua_State *L) {
  static const char key;
  lua_newtable(L);
  luacuda_remember(L, &key);
  luacuda_step_collector(L, 0);
  bool is_freed = !luacuda_recall(L, &key);
  lua_pop(L, 1);
  return is_freed;
}

static bool step_collector(lua_State *L, State *state) {
  if (state->steps_free_nothing) return false;
  if (state->bytes_after_step > state->live_bytes) state->bytes_after_step = state->live_bytes;
  if (state->recordings || !luacuda_collection_is_due(state->live_bytes, state->bytes_after_step)) return false;
  if (lua_gc(L, LUA_GCISRUNNING) == 1) state->steps_free_nothing = !step_frees_young(L);
  state->bytes_after_step = state->live_bytes;
  return true;
}

static bool is_due(const State *state) {
  return luacuda_collection_is_due(state->live_bytes, state->bytes_after_collection);
}

static bool is_pinned(const Object *object) {
  return object->kind == &luacuda_buffer_kind && ((const Buffer *)object)->location.type == CU_MEMORYTYPE_HOST;
}

static void collect(lua_State *L, const Object *object, bool is_pooled) {
  State *state = object->state;
  if (!is_pinned(object) && !new_memory_reaches(object, state->allowed_garbage)) return;
  bool has_collected = step_collector(L, state) && !is_due(state);
  if (!has_collected &&
      new_memory_reaches(object, heap_bytes(L) * (is_pooled ? POOLED_PER_HEAP_BYTE : OTHER_PER_HEAP_BYTE)))
    has_collected = (is_pooled ? luacuda_collect_without_blocking : luacuda_collect)(L, state);
  if (has_collected) adjust_allowance(L, state);
}

int luacuda_allocate_with(lua_State *L, Object *object, size_t bytes, const Allocator *allocator) {
  State *state = object->state;
  if (is_due(state)) collect(L, object, allocator->never_blocks);
  if (!is_due(state)) state->bytes_after_step = 0;
  if (!allocator->never_blocks) luacuda_limit_deferred(L, state);
  object->bytes = bytes;
  object->release_may_block = !allocator->never_blocks && object->resource == object;
  Status status = attempt(L, object, allocator);
  if (status.result == CUDA_ERROR_OUT_OF_MEMORY && luacuda_reclaim_memory(L, state))
    status = attempt(L, object, allocator);
  if (status.result == CUDA_ERROR_OUT_OF_MEMORY && status.call != quota_call && state->recordings)
    luacuda_raise(L, status.result, status.call,
                  "there is no room for %I bytes, and nothing can be freed during a capture; allocate before it",
                  (lua_Integer)bytes);
  if (status.call == quota_call)
    luacuda_raise(L, status.result, NULL, "%I more bytes would exceed the host's quota of %I, of which %I are in use",
                  (lua_Integer)object->bytes, (lua_Integer)state->quota, (lua_Integer)state->live_bytes);
  luacuda_check(L, status);
  return luacuda_opened(object);
}
