/* The record of the work that one Lua state has queued. This folder does not use Lua, and this comment defines its
 * terms.
 *
 * An *operation* is one thing queued in a stream, such as a copy, a fill or a launch. The *schedule* has a counter that
 * serves as a clock. A *tick* is a value of that counter, and each operation gets a higher tick than the one before.
 *
 * A *timeline* (timeline.h) belongs to one stream, and holds the tick up to which that stream is known to have run. A
 * *use* (uses.h) holds the ticks at which one stream last read and wrote one region of memory. A use is *finished* when
 * its timeline has passed those ticks. Finding a stream idle therefore finishes all of its uses at once, without
 * visiting them.
 *
 * A *round* is one pass over many objects that asks whether their work is done. Each stream is queried at most once in
 * a round, however many of the objects it uses.
 *
 * The *journal* is a ring buffer of the latest operations and the addresses that each one touched. It exists only after
 * a kernel with checks has been loaded, and is read only after a check has failed (failure.h). */
#ifndef LUACUDA_BINDING_ORDER_SCHEDULE_H
#define LUACUDA_BINDING_ORDER_SCHEDULE_H

#include "binding/order/region.h"
#include "driver/call.h"

#include <stdint.h>

typedef uint64_t Tick;

/* ACCESS_WRITE may read too. ACCESS_CREATE is a pooled allocation, before which the memory does not exist. */
typedef enum Access { ACCESS_READ, ACCESS_WRITE, ACCESS_CREATE, ACCESS_KINDS } Access;

/* The kinds of journal entry. Values below ENTRY_WAIT are those of Access. Those entries, and ENTRY_WAIT, describe the
 * operation whose entry precedes them. */
typedef enum EntryKind {
  ENTRY_WAIT = ACCESS_KINDS, /* the operation waits for the timeline `subject` to reach the tick `size` */
  ENTRY_OPERATION,           /* an operation begins in the timeline `subject` */
  ENTRY_CAPTURED,            /* an operation begins in a capture, so it does not run yet */
  ENTRY_FREE,                /* the memory at these addresses was freed */
} EntryKind;

enum { JOURNAL_SIZE = 1 << 14, ENTRY_KIND_BITS = 3 };

typedef struct JournalEntry {
  uint64_t subject; /* an address, or a timeline's id */
  uint64_t size_and_kind;
  uint32_t strides[4]; /* of a region's rows and slices, or zeros where they do not fit */
} JournalEntry;

#define LUACUDA_FOREVER UINT64_MAX

/* When waits give up (polling.h). Times are nanoseconds of luacuda_now. */
typedef struct WaitLimits {
  uint64_t limit;                   /* the host's limit on the length of each wait */
  uint64_t deadline;                /* of the call in progress */
  bool (*is_cancelled)(void *data); /* whether Ctrl-C has been pressed, or NULL */
  void *data;
  bool is_releasing; /* the wait in progress only serves to free something */
} WaitLimits;

#define LUACUDA_NO_WAIT_LIMITS ((WaitLimits){.limit = LUACUDA_FOREVER, .deadline = LUACUDA_FOREVER})

typedef struct Schedule {
  Tick now;
  JournalEntry *journal; /* a ring that is indexed by ticks, or NULL */
  /* The tick at which failures must next be traced, before the ring overwrites their entries. It is UINT64_MAX while
   * there is no journal. */
  Tick next_review;

  struct Timeline *busy;     /* the timelines that may have unfinished work */
  struct Timeline *defaults; /* the timeline of each context's default stream */
  uint64_t ids_given;        /* the last id given to a timeline or a graph */
  uint64_t round;            /* the number of the current round */

  struct Use *uses; /* the root of the tree of uses */
  size_t use_count, prune_at;
  size_t short_searches; /* how many searches for non-blocking streams are to look only at allocations */

  struct FaultTable *fault_tables;
  size_t fault_table_count;
  struct Group *advanced; /* the groups whose fault tables the next review must read */
  struct Replays *replays;
  struct Failure *failures; /* oldest first */
  size_t waiting_handlers;

  WaitLimits waits;
  size_t overdue_count; /* of timelines */
} Schedule;

#define LUACUDA_NEW_SCHEDULE ((Schedule){.next_review = UINT64_MAX, .waits = LUACUDA_NO_WAIT_LIMITS})

static inline JournalEntry luacuda_journal_entry(int kind, uint64_t subject, uint64_t size) {
  return (JournalEntry){.subject = subject, .size_and_kind = size << ENTRY_KIND_BITS | (uint64_t)kind};
}

static inline JournalEntry luacuda_region_entry(int kind, const Region *region) {
  JournalEntry entry = luacuda_journal_entry(kind, region->start, region->end - region->start);
  const Stride strides[] = {region->rows, region->slices};
  for (size_t i = 0; i < 2; i++) {
    if (strides[i].period > UINT32_MAX) continue;
    entry.strides[2 * i] = (uint32_t)strides[i].period;
    entry.strides[2 * i + 1] = (uint32_t)strides[i].length;
  }
  return entry;
}

static inline void luacuda_journal_add(Schedule *schedule, JournalEntry entry) {
  if (schedule->journal) schedule->journal[++schedule->now % JOURNAL_SIZE] = entry;
}

#endif
