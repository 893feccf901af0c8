/* Decides which calls must report a Lua kernel's failed check. schedule.h defines ticks and the journal, and
 * fault_record.h defines fault records and tickets.
 *
 * A *failure* is created from a fault record, whose ticket identifies the launch. It is then *traced* forward through
 * the journal. An operation depends on the failure if it touches memory that a dependent operation wrote, or if it
 * waits for a dependent operation. Tracing yields the addresses and the streams that the failure has *reached*.
 *
 * A call that waits describes what it waited for in a FailureScope, and raises the failures that have reached that
 * scope. A failure is *reported* once the script has been told of it, by an error or through an on_done handler. It is
 * *raised* once a call has raised it, which happens only once. */
#ifndef LUACUDA_BINDING_ORDER_FAILURE_H
#define LUACUDA_BINDING_ORDER_FAILURE_H

#include "binding/order/fault_record.h"
#include "binding/order/region.h"

/* The result of the error that a failed check becomes. */
#define LUACUDA_FAILED_CHECK CUDA_ERROR_INVALID_VALUE

enum { REPLAY_STREAMS = 8 };

/* The launches of one graph. Its kernels keep the ticket that they were captured with, so the ticket identifies the
 * graph and not one launch of it. */
typedef struct Replays {
  uint64_t id;
  Dependency unchecked[REPLAY_STREAMS]; /* each stream's earliest launch whose records may not have been read */
  int unchecked_count;                  /* exceeds REPLAY_STREAMS if more streams launched it */
  Timeline *timeline;
  Tick tick; /* with `timeline`, the latest launch */
  struct Replays *next, **link;
} Replays;

void luacuda_replays_open(Replays *replays, Schedule *schedule);

/* Notes that the operation which has begun in `timeline` launches the graph. */
void luacuda_replays_add(Replays *replays, Timeline *timeline);
void luacuda_replays_close(Replays *replays, Schedule *schedule);

enum { TICKET_ID_BITS = 20 };
#define LUACUDA_TICKET_OF_GRAPH ((uint64_t)1 << 63)

/* The ticket of the operation that has begun in `timeline`: the low bits of its tick and of the timeline's id. */
static inline uint64_t luacuda_ticket(const Timeline *timeline) {
  return (timeline->last_used << TICKET_ID_BITS | timeline->id % (1 << TICKET_ID_BITS)) & ~LUACUDA_TICKET_OF_GRAPH;
}

static inline uint64_t luacuda_graph_ticket(const Replays *replays) {
  return LUACUDA_TICKET_OF_GRAPH | replays->id << TICKET_ID_BITS;
}

/* Allocates the journal unless it exists. Returns false if memory is short. */
bool luacuda_failures_prepare(Schedule *schedule);

/* Reads the fault records, and traces all failures up to now. Call it only between two operations. */
void luacuda_failures_review(Schedule *schedule);

/* The work that a call depends on. Only the first of the four pointers and ids that is set counts. */
typedef struct FailureScope {
  uint64_t timeline; /* the operations, up to `tick`, of the stream with that id */
  /* the work that wrote those bytes after `tick`; with `reads_too`, also work that read them */
  const Region *region;
  CUcontext context;       /* all work in that context */
  const Timeline *closing; /* the unreported failures in the context with that default stream */
  Tick tick;
  bool reads_too;
} FailureScope;

/* Copies the message of the first failure in the scope to `text`. Marks it as raised, along with later failures at the
 * same source line. Returns false if there is none. */
bool luacuda_failures_take(Schedule *schedule, FailureScope scope, char text[FAULT_TEXT_SIZE]);

/* Finds the failure to pass to an on_done handler that was added at the point `added`. That is the first failure before
 * that point which was still unreported when the handler was added. Call this exactly once for each handler that
 * `waiting_handlers` counts. */
bool luacuda_failures_tell_handler(Schedule *schedule, Dependency added, char text[FAULT_TEXT_SIZE]);

/* Frees the failures and the journal. */
void luacuda_failures_end(Schedule *schedule);

#endif
