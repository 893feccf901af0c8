/* Triggers garbage collection by the *overhead* of objects: what they hold in the driver or the operating system, which
 * Lua's collector cannot see. The memory of buffers is counted separately, in buffer/gc_pressure.h. Overheads are
 * estimates, so they never count against a host's quota. */
#ifndef LUACUDA_BINDING_LIFETIME_OVERHEAD_H
#define LUACUDA_BINDING_LIFETIME_OVERHEAD_H

#include "binding/lifetime/object.h"

/* The estimated bytes of one object. They determine how many can become garbage between two collections. */
enum {
  LUACUDA_EVENT_OVERHEAD = 4 << 10,
  LUACUDA_TEXTURE_OVERHEAD = 16 << 10,
  LUACUDA_STREAM_OVERHEAD = 128 << 10,
  LUACUDA_MODULE_OVERHEAD = 128 << 10, /* besides its image and its device memory */
  LUACUDA_GRAPH_OVERHEAD = 256 << 10,
  LUACUDA_IPC_OVERHEAD = 2 << 20, /* it may take a descriptor, of which a process has about a thousand */
  LUACUDA_CONTEXT_OVERHEAD = 128 << 20,
};

/* Whether another collection is due: `live` is above a floor, and has doubled since the last collection. */
static inline bool luacuda_collection_is_due(size_t live, size_t after_collection) {
  enum { FLOOR_BYTES = 128 << 20 };
  return live > FLOOR_BYTES && live / 2 > after_collection;
}

/* Collects garbage if the total has doubled since the last collection. It may run finalizers, so call it before
 * creating the object. Unless `may_block` is set, garbage that queued work still uses is not released. */
void luacuda_limit_overhead(lua_State *L, Overhead *tally, bool may_block);

/* Sets the overhead of an open object, replacing any that it had. A NULL `tally` removes it. */
void luacuda_set_overhead(Object *object, Overhead *tally, size_t bytes);

/* If `error`, an errno, says that descriptors have run out, collects the objects and Lua files that may hold some, and
 * tells whether to try again. Leaves errno as it was. */
bool luacuda_reclaim_descriptors(lua_State *L, int error);

/* Like luacuda_reclaim_descriptors, for the result of one of the driver's IPC calls. Raises if a finalizer closes
 * `needed`. */
bool luacuda_make_room_to_share(lua_State *L, CUresult result, const Object *needed);

/* Collects if no descriptor is free. Call it before code that opens files but does not tell why it failed. */
void luacuda_spare_descriptor(lua_State *L);

#endif
