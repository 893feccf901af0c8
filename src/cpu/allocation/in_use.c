/* Running operations and deferred releases are both listed oldest first. One counter gives both their times. */
#include "cpu/allocation/in_use.h"

#include "cpu/allocation/allocation.h"
#include "driver/invariant.h"

static Link accesses = {&accesses, &accesses};
static Link deferred = {&deferred, &deferred};
static uint64_t ticks;
static pthread_cond_t all_ended = PTHREAD_COND_INITIALIZER;

void luacuda_access_begin(Access *access) {
  access->started_at = ++ticks;
  list_init(&access->link);
  list_append(&accesses, &access->link);
}

void luacuda_access_end(Access *access) {
  list_remove(&access->link);
  uint64_t oldest = list_empty(&accesses) ? UINT64_MAX : CONTAINER(accesses.next, Access, link)->started_at;
  while (!list_empty(&deferred)) {
    Allocation *allocation = CONTAINER(deferred.next, Allocation, object.owned);
    LUACUDA_ASSERT(!allocation->object.handle);
    if (allocation->closed_at > oldest) break;
    list_remove(&allocation->object.owned);
    luacuda_object_release(&allocation->object);
  }
  if (list_empty(&accesses)) pthread_cond_broadcast(&all_ended);
}

void luacuda_access_wait(const Allocation *allocation) {
  /* Two references are the handle's and the caller's; any more are queued copies'. */
  while ((allocation->resolved || allocation->object.references > 2) && !list_empty(&accesses))
    luacuda_wait(&all_ended);
}

void luacuda_access_defer_release(Allocation *allocation) {
  if (!allocation->resolved || list_empty(&accesses)) return;
  luacuda_object_retain(&allocation->object);
  allocation->closed_at = ++ticks;
  list_append(&deferred, &allocation->object.owned);
}
