/* Tracks the operations that are running, so that memory is neither unmapped nor moved while they use it. Operations
 * run without the lock, so another thread may free their memory meanwhile. The release of the bytes is then deferred
 * until every operation that was running at the time of the free has ended. */
#ifndef LUACUDA_CPU_ALLOCATION_IN_USE_H
#define LUACUDA_CPU_ALLOCATION_IN_USE_H

#include "cpu/allocation/allocation.h"

/* Brackets a running operation. Memory that is freed meanwhile stays mapped until the operation has ended. */
typedef struct {
  Link link;
  uint64_t started_at;
} Access;

void luacuda_access_begin(Access *access);
void luacuda_access_end(Access *access);

/* Waits until no running operation can be using `allocation->host`. The caller retains the allocation. */
void luacuda_access_wait(const Allocation *allocation);

/* Retains an allocation that is being closed until every kernel that may have its host address has ended. */
void luacuda_access_defer_release(Allocation *allocation);

#endif
