/* Orders work that touches the same bytes, and tells when no work uses a region any more. schedule.h defines uses,
 * ticks and timelines.
 *
 * Two uses *conflict* if their regions overlap, their streams differ and at least one of them writes. Adding a use
 * makes its stream wait, on the device, for each unfinished use that it conflicts with. Regions are ranges of
 * addresses, so this works for any two buffers on the same memory, however they were made.
 *
 * A *shortcut* is an object's cached pointer to its latest use. It lets the common case, in which one stream uses the
 * same buffer again, skip the search for conflicts. To *prune* is to delete finished uses and merge others, which
 * bounds the size of the tree. */
#ifndef LUACUDA_BINDING_ORDER_USES_H
#define LUACUDA_BINDING_ORDER_USES_H

#include "binding/order/use_tree.h"
#include "driver/invariant.h"

/* `timelines[access]` is the use's timeline while that stream is already ordered after everything that such an access
 * conflicts with. Otherwise it is NULL. Adding a conflicting use clears it. */
typedef struct Shortcut {
  const Timeline *timelines[ACCESS_CREATE];
  Use *use;
  JournalEntry read; /* the journal's entry for ACCESS_READ */
  struct Shortcut *next, **link;
} Shortcut;

/* The fast path of luacuda_uses_add. Returns false, and does nothing, if the shortcut is not valid for this access and
 * timeline. */
static inline bool luacuda_take_shortcut(const Shortcut *shortcut, Access access, Timeline *timeline) {
  LUACUDA_ASSERT(access < ACCESS_CREATE && luacuda_operation_has_begun(timeline));
  if (shortcut->timelines[access] != timeline) return false;
  LUACUDA_ASSERT(shortcut->use->timeline == timeline && access <= shortcut->use->strongest);
  shortcut->use->ticks[access] = timeline->last_used;
  Schedule *schedule = timeline->schedule;
  if (!schedule->journal) return true;
  JournalEntry *entry = &schedule->journal[++schedule->now % JOURNAL_SIZE];
  *entry = shortcut->read;
  entry->size_and_kind |= access;
  return true;
}

void luacuda_clear_shortcut(Shortcut *shortcut);

/* Adds a use to the operation that has begun in `timeline`, and points `shortcut` at it unless that is NULL. If a
 * capture under way writes the region, this returns stream_capture_unsupported in a Status whose `call` is NULL. */
Status luacuda_uses_add(Timeline *timeline, const Region *region, Access access, const void *allocation,
                        Shortcut *shortcut);

/* Waits for the uses that conflict with such an access by the host, in blocking and non-blocking streams alike. After a
 * failure it still waits for the others, unless it gave up, and returns the first failure. It refuses a region that a
 * capture writes, as luacuda_uses_add does. */
Status luacuda_uses_wait(Schedule *schedule, const Region *region, Access access);

/* Whether all work on the region has stopped. It may query the streams, but does not block. */
bool luacuda_uses_have_stopped(Schedule *schedule, const Region *region);

/* Makes `stream` wait on the device for all work on the region. The stream may belong to a host or another library. */
Status luacuda_uses_precede(Schedule *schedule, const Region *region, CUcontext context, CUstream stream);

/* How many streams have unfinished work on the region, counting up to 2. Sets `one` to one of them, if there is any. */
int luacuda_uses_count_streams(Schedule *schedule, const Region *region, Timeline **one);

/* Forgets the uses of a region, and so clears the shortcuts to them. */
void luacuda_uses_forget(Schedule *schedule, const Region *region);

#define LUACUDA_EVERYWHERE (&(Region){.end = UINT64_MAX})

#endif
