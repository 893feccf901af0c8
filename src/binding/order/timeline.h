/* Tracks how far each stream has run, waits for streams, and makes one stream wait for another. schedule.h defines
 * ticks, operations and rounds.
 *
 * A timeline is *pending* while its newest operation is not known to have run. Pending timelines are in the schedule's
 * `busy` list, except those that are being captured or have met a fatal error. A timeline is *retired* when its stream
 * is destroyed or returned to the host. All of its work then counts as completed.
 *
 * When one stream waits on the device for another, the stream that waits is the *follower* and the other is the
 * *leader*. A follower caches its latest dependencies, so that the same wait is not queued twice.
 *
 * A *group* holds the timelines of one of the driver's contexts, for which a state may have several objects. A group
 * has *advanced* if some of its work may have been seen to finish since its fault tables were last read. */
#ifndef LUACUDA_BINDING_ORDER_TIMELINE_H
#define LUACUDA_BINDING_ORDER_TIMELINE_H

#include "binding/order/schedule.h"
#include "driver/invariant.h"

enum { REMEMBERED_DEPENDENCIES = 8 };

/* A point in a timeline: the timeline's id and a tick. */
typedef struct Dependency {
  uint64_t id;
  Tick tick;
} Dependency;

typedef struct Group {
  size_t references;
  struct Timeline *busy; /* its part of the schedule's busy list, linked by `next_in_group` */
  size_t blocking_count; /* of those */
  struct FaultTable *fault_tables;
  bool leads_others; /* another context has waited for its work, which may therefore finish unnoticed */
  struct Group *next_advanced, **advanced_link;
} Group;

/* A timeline is reference-counted, because uses and events can outlive its stream. */
typedef struct Timeline {
  CUcontext context;
  CUstream stream; /* NULL for the default stream */
  Schedule *schedule;
  Tick last_used; /* the tick of its newest operation */
  Tick completed; /* operations up to this tick are known to have run */
  struct Timeline *next_busy, **busy_link;
  struct Timeline *next_in_group, **group_link;
  Group *group;

  /* If this is a private stream that is being captured: the graph that receives its work. */
  struct GraphContents *recording;
  /* If this is a script's stream during a capture: the timeline that takes its work (stream/capture.h). */
  struct Timeline *stand_in;

  uint64_t id;
  Tick forgotten; /* the latest tick of a use that has been deleted */
  size_t references;
  bool non_blocking; /* its work is ordered with other streams only if the script asks */
  bool is_internal;  /* no script can wait for it */
  bool is_lent;
  bool is_overdue; /* see polling.h */

  CUevent event; /* the event that followers wait for, created on first use */
  Tick event_tick;
  Dependency dependencies[REMEMBERED_DEPENDENCIES];
  struct Timeline *foreign_leader; /* the latest stream of another context that it was made to wait for, or NULL */
  uint64_t queried_in;             /* the round in which the stream was last queried */
  struct Use *merged_use;          /* only while the uses are being pruned */
  struct Backlog *backlog;         /* see polling.h; NULL until work is queued under a host's limit */

  /* The timeline of the context's default stream, which points to itself. The fields below are used only in that
   * timeline. */
  struct Timeline *default_stream;
  struct Timeline *next_default, **default_link;
  Status fault;        /* a fatal result that a wait or a query met */
  bool fault_reported; /* the script has been given a fatal error of this context */
} Timeline;

/* These return NULL if memory is short. The first is for a default stream, and `is_new` says that the context has just
 * been created. The second is for another stream of that context. */
Timeline *luacuda_default_timeline_new(Schedule *schedule, CUcontext context, bool is_new);
Timeline *luacuda_timeline_new(Timeline *default_stream);
Timeline *luacuda_timeline_share(Timeline *timeline);
void luacuda_timeline_drop(Timeline *timeline);

/* Retires the timeline and drops a reference. The stream's owner calls this just before it gives up the stream. */
void luacuda_timeline_retire(Timeline *timeline);

static inline bool luacuda_timeline_is_retired(const Timeline *timeline) { return timeline->completed == UINT64_MAX; }

/* Whether work that we queued may be unfinished. */
static inline bool luacuda_timeline_is_pending(const Timeline *timeline) {
  return timeline->last_used > timeline->completed;
}

/* Whether uses may be added now: the newest operation of the schedule is this timeline's, and has not been waited for.
 * Journal entries advance the clock too, so with a journal only the second part can be checked. */
static inline bool luacuda_operation_has_begun(const Timeline *timeline) {
  const Schedule *schedule = timeline->schedule;
  return luacuda_timeline_is_pending(timeline) && (schedule->journal || timeline->last_used == schedule->now);
}

/* The slow path of luacuda_timeline_begin. */
void luacuda_timeline_list_as_busy(Timeline *timeline);

/* Begins an operation and stores its tick in `last_used`. The caller adds the operation's uses next. */
static inline void luacuda_timeline_begin(Timeline *timeline) {
  LUACUDA_ASSERT(!luacuda_timeline_is_retired(timeline));
  Schedule *schedule = timeline->schedule;
  Tick tick = timeline->last_used = ++schedule->now;
  if (schedule->journal)
    schedule->journal[tick % JOURNAL_SIZE] = luacuda_journal_entry(ENTRY_OPERATION, timeline->id, 0);
  if (!timeline->busy_link) luacuda_timeline_list_as_busy(timeline);
}

void luacuda_note_advance(const Timeline *timeline);
void luacuda_forget_advance(Group *group);

/* Notes that work in `context` is made to wait for `leader`. */
static inline void luacuda_note_follower(const Timeline *leader, CUcontext context) {
  if (leader->context == context) return;
  leader->group->leads_others = true;
  luacuda_note_advance(leader);
}

/* Notes that the operations up to `tick` have run. */
void luacuda_timeline_complete(Timeline *timeline, Tick tick);

/* These wait for a stream, an event or a whole context, and record in the timelines what has completed. The query does
 * not wait, and returns not_ready while the stream is busy. The event was recorded at `tick` in the timeline
 * `recorded_in`, which may be NULL. Any wait can give up (polling.h). */
Status luacuda_timeline_wait(Timeline *timeline);
Status luacuda_timeline_query(Timeline *timeline);
Status luacuda_timeline_wait_for_event(const Timeline *default_stream, CUevent event, Timeline *recorded_in, Tick tick);
Status luacuda_timeline_wait_for_context(Timeline *default_stream);

/* Waits for each busy stream of the context with that default stream or, for NULL, of every context, in order to
 * release something. Fails only if it gave up. */
Status luacuda_schedule_finish(Schedule *schedule, const Timeline *default_stream);

/* Whether the result of a wait or a query means that the work has *stopped*: it has completed, or it can never run
 * again. Memory that stopped work used is safe to free. */
bool luacuda_has_stopped(Status answer);

/* Whether the operations up to `tick` have stopped. Queries the stream, unless that was already done in this round. */
bool luacuda_timeline_has_reached(Timeline *timeline, Tick tick);

/* Whether no stream of the state has work, as far as is known. */
bool luacuda_schedule_is_idle(Schedule *schedule);

/* Makes `stream`, of `context`, wait on the device for the operations of `leader` up to `tick`. */
Status luacuda_timeline_precede(Timeline *leader, Tick tick, CUcontext context, CUstream stream);

/* Like luacuda_timeline_precede, for a follower that has a timeline. Makes no driver call if the dependency is
 * cached. */
Status luacuda_timeline_follow(Timeline *follower, Timeline *leader, Tick tick);
bool luacuda_timeline_follows(const Timeline *follower, const Timeline *leader, Tick tick);
void luacuda_timeline_note_dependency(Timeline *follower, const Timeline *leader, Tick tick);

/* Records that a fatal error in this context has been reported to the script. */
void luacuda_schedule_note_fault_reported(Schedule *schedule, CUcontext context);

#endif
