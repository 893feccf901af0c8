/* Queries a stream or an event until it is ready, or until the wait gives up. polling.h defines the terms. */
#include "binding/order/polling.h"

#include <stdlib.h>

/* The driver spins by default, so a short wait does too. A longer one sleeps for a small share of the time that it has
 * taken so far, which bounds how late it returns. */
enum { SPIN_NANOSECONDS = 2000000, SLEEP_SHARE = 64, MAX_SLEEP_NANOSECONDS = 1000000 };

static Status give_up(Schedule *schedule, CUresult result) {
  for (Timeline *timeline = schedule->busy; timeline; timeline = timeline->next_busy) {
    schedule->overdue_count += !timeline->is_overdue;
    timeline->is_overdue = true;
  }
  return (Status){result, NULL};
}

static bool is_ready(CUcontext context, CUstream stream, CUevent event) {
  Status status = event ? LUACUDA_TRY(context, cuEventQuery, event) : LUACUDA_TRY(context, cuStreamQuery, stream);
  return status.result != CUDA_ERROR_NOT_READY;
}

static Status poll(Schedule *schedule, CUcontext context, CUstream stream, CUevent event) {
  const WaitLimits *waits = &schedule->waits;
  for (uint64_t start = 0; !is_ready(context, stream, event);) {
    uint64_t now = luacuda_now();
    if (!start) start = now;
    uint64_t waited = now - start, share = waited / SLEEP_SHARE;
    if (waited >= waits->limit) return give_up(schedule, CUDA_ERROR_TIMEOUT);
    if (now >= waits->deadline) return (Status){CUDA_ERROR_TIMEOUT, NULL};
    if (waited < SPIN_NANOSECONDS) continue;
    if (waits->is_cancelled && waits->is_cancelled(waits->data)) return give_up(schedule, LUACUDA_CANCELLED);
    luacuda_sleep(share < MAX_SLEEP_NANOSECONDS ? share : MAX_SLEEP_NANOSECONDS);
  }
  return LUACUDA_OK;
}

/* The default stream also waits for every blocking stream. */
static bool has_our_work(const Timeline *timeline) {
  return luacuda_timeline_is_pending(timeline) || (!timeline->stream && timeline->group->blocking_count > 0);
}

/* Ctrl-C alone is not worth a query in a stream that is idle as far as we know. */
Status luacuda_poll_stream(const Timeline *timeline) {
  Schedule *schedule = timeline->schedule;
  if (!luacuda_waits_are_timed(schedule) && !(schedule->waits.is_cancelled && has_our_work(timeline)))
    return LUACUDA_OK;
  if (timeline->is_overdue && schedule->waits.is_releasing)
    return is_ready(timeline->context, timeline->stream, NULL) ? LUACUDA_OK : (Status){CUDA_ERROR_TIMEOUT, NULL};
  return poll(schedule, timeline->context, timeline->stream, NULL);
}

Status luacuda_poll_event(Schedule *schedule, CUcontext context, CUevent event) {
  bool can_give_up = luacuda_waits_are_timed(schedule) || schedule->waits.is_cancelled;
  return can_give_up ? poll(schedule, context, NULL, event) : LUACUDA_OK;
}

/* The stream that was used last goes first, since it tends to finish last. */
Status luacuda_poll_context(const Timeline *default_stream) {
  const Timeline *busy = default_stream->group->busy, *latest = NULL;
  for (const Timeline *timeline = busy; timeline; timeline = timeline->next_in_group)
    if (!latest || timeline->last_used > latest->last_used) latest = timeline;
  Status status = latest ? luacuda_poll_stream(latest) : LUACUDA_OK;
  for (const Timeline *timeline = busy; timeline && !status.result; timeline = timeline->next_in_group)
    if (timeline != latest) status = luacuda_poll_stream(timeline);
  return status;
}

/* A backlog holds up to 512 operations, which docs/topics/waiting.md states. NVIDIA's queues hold about twice that. */
enum { MARKERS = 32, OPERATIONS_PER_MARKER = 16 };

typedef struct Backlog {
  uint64_t operations;
  CUevent markers[MARKERS]; /* a ring */
} Backlog;

/* A failure of the driver is left for the operation itself to meet. */
Status luacuda_add_to_backlog(Timeline *timeline) {
  if (timeline->recording) return LUACUDA_OK;
  if (!timeline->backlog) timeline->backlog = calloc(1, sizeof(Backlog));
  Backlog *backlog = timeline->backlog;
  if (!backlog) return LUACUDA_OK;
  if (backlog->operations % OPERATIONS_PER_MARKER == OPERATIONS_PER_MARKER - 1) {
    CUevent *marker = &backlog->markers[backlog->operations / OPERATIONS_PER_MARKER % MARKERS];
    Status status = *marker ? poll(timeline->schedule, timeline->context, NULL, *marker) : LUACUDA_OK;
    if (status.result) return status;
    if (!*marker && LUACUDA_TRY(timeline->context, cuEventCreate, marker, CU_EVENT_DISABLE_TIMING).result)
      *marker = NULL;
    if (*marker) (void)LUACUDA_TRY(timeline->context, cuEventRecord, *marker, timeline->stream);
  }
  backlog->operations++;
  return LUACUDA_OK;
}

void luacuda_free_backlog(Timeline *timeline) {
  Backlog *backlog = timeline->backlog;
  for (int i = 0; backlog && i < MARKERS; i++)
    if (backlog->markers[i]) (void)LUACUDA_TRY(timeline->context, cuEventDestroy, backlog->markers[i]);
  free(backlog);
  timeline->backlog = NULL;
}

uint64_t luacuda_deadline_after(double seconds) {
  const double century = 100 * 365 * 86400.0;
  return seconds < century ? luacuda_now() + (uint64_t)(seconds * 1e9) : LUACUDA_FOREVER;
}
