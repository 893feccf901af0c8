/* Drives the collector by what objects hold outside Lua's heap, other than the memory of buffers. */
#include "binding/lifetime/overhead.h"

#include "binding/lifetime/in_flight.h"
#include "driver/invariant.h"
#include "driver/os/os.h"

#include <errno.h>
#include <stdio.h>

void luacuda_limit_overhead(lua_State *L, Overhead *tally, bool may_block) {
  if (!luacuda_collection_is_due(tally->live, tally->after_collection)) return;
  State *state = luacuda_state(L);
  if (may_block ? luacuda_collect(L, state) : luacuda_collect_without_blocking(L, state))
    tally->after_collection = tally->live;
}

void luacuda_set_overhead(Object *object, Overhead *tally, size_t bytes) {
  Overhead *old = object->tally;
  if (tally) tally->live += bytes;
  LUACUDA_ASSERT(!old || old->live >= object->overhead);
  if (old) old->live -= object->overhead;
  if (old && old->after_collection > old->live) old->after_collection = old->live;
  object->tally = tally;
  object->overhead = bytes;
}

bool luacuda_reclaim_descriptors(lua_State *L, int error) {
  int saved = errno;
  bool is_worthwhile = (error == EMFILE || error == ENFILE) && luacuda_collect(L, luacuda_state(L));
  errno = saved;
  return is_worthwhile;
}

/* Drivers report a lack of descriptors or mappings in several ways. */
bool luacuda_make_room_to_share(lua_State *L, CUresult result, const Object *needed) {
  bool lacks_room =
      result == CUDA_ERROR_OPERATING_SYSTEM || result == CUDA_ERROR_MAP_FAILED || result == CUDA_ERROR_OUT_OF_MEMORY;
  if (!lacks_room || !luacuda_collect(L, needed->state)) return false;
  luacuda_check_open(L, needed);
  return true;
}

void luacuda_spare_descriptor(lua_State *L) {
  FILE *probe = fopen(LUACUDA_NULL_DEVICE, "rb");
  if (probe)
    (void)fclose(probe);
  else
    luacuda_reclaim_descriptors(L, errno);
}
