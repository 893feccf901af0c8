/* Keeps each stream's progress, waits for it, and makes one stream wait for another. */
#include "binding/order/timeline.h"

#include "binding/order/capture_gate.h"
#include "binding/order/polling.h"
#include "driver/invariant.h"
#include "driver/result_info.h"

#include <stdlib.h>

static Timeline *new_timeline(Schedule *schedule, CUcontext context, Group *group) {
  Timeline *timeline = malloc(sizeof *timeline);
  if (!timeline) return NULL;
  *timeline = (Timeline){
      .context = context, .schedule = schedule, .group = group, .id = ++schedule->ids_given, .references = 1};
  return timeline;
}

Timeline *luacuda_default_timeline_new(Schedule *schedule, CUcontext context, bool is_new) {
  const Timeline *other = is_new ? NULL : schedule->defaults;
  while (other && other->context != context) other = other->next_default;
  Group *group = other ? other->group : calloc(1, sizeof *group);
  Timeline *timeline = group ? new_timeline(schedule, context, group) : NULL;
  if (!timeline) {
    if (!other) free(group);
    return NULL;
  }
  group->references++;
  timeline->default_stream = timeline;
  timeline->next_default = schedule->defaults;
  if (schedule->defaults) schedule->defaults->default_link = &timeline->next_default;
  timeline->default_link = &schedule->defaults;
  return schedule->defaults = timeline;
}

Timeline *luacuda_timeline_new(Timeline *default_stream) {
  Timeline *timeline = new_timeline(default_stream->schedule, default_stream->context, default_stream->group);
  if (timeline) timeline->default_stream = luacuda_timeline_share(default_stream);
  return timeline;
}

void luacuda_note_advance(const Timeline *timeline) {
  Group *group = timeline->group, **list = &timeline->schedule->advanced;
  if (group->advanced_link || !group->fault_tables) return;
  group->next_advanced = *list;
  if (*list) (*list)->advanced_link = &group->next_advanced;
  group->advanced_link = list;
  *list = group;
}

void luacuda_forget_advance(Group *group) {
  if (!group->advanced_link) return;
  *group->advanced_link = group->next_advanced;
  if (group->next_advanced) group->next_advanced->advanced_link = group->advanced_link;
  group->advanced_link = NULL;
}

static void drop_group(Group *group) {
  if (--group->references > 0) return;
  LUACUDA_ASSERT(!group->busy && !group->fault_tables && !group->advanced_link);
  free(group);
}

Timeline *luacuda_timeline_share(Timeline *timeline) {
  LUACUDA_ASSERT(timeline->references > 0);
  timeline->references++;
  return timeline;
}

void luacuda_timeline_drop(Timeline *timeline) {
  LUACUDA_ASSERT(!timeline || timeline->references > 0);
  while (timeline && --timeline->references == 0) {
    LUACUDA_ASSERT(!timeline->busy_link);
    Timeline *default_stream = timeline->default_stream == timeline ? NULL : timeline->default_stream;
    if (!default_stream) drop_group(timeline->group);
    free(timeline);
    timeline = default_stream;
  }
}

void luacuda_timeline_list_as_busy(Timeline *timeline) {
  LUACUDA_ASSERT(!timeline->busy_link && luacuda_timeline_is_pending(timeline));
  Schedule *schedule = timeline->schedule;
  if (timeline->recording) {
    if (schedule->journal)
      schedule->journal[timeline->last_used % JOURNAL_SIZE] = luacuda_journal_entry(ENTRY_CAPTURED, timeline->id, 0);
    return;
  }
  timeline->next_busy = schedule->busy;
  if (schedule->busy) schedule->busy->busy_link = &timeline->next_busy;
  timeline->busy_link = &schedule->busy;
  schedule->busy = timeline;
  Group *group = timeline->group;
  timeline->next_in_group = group->busy;
  if (group->busy) group->busy->group_link = &timeline->next_in_group;
  timeline->group_link = &group->busy;
  group->busy = timeline;
  group->blocking_count += !timeline->non_blocking;
}

static void unlist_as_busy(Timeline *timeline) {
  if (!timeline->busy_link) return;
  LUACUDA_ASSERT(*timeline->busy_link == timeline);
  *timeline->busy_link = timeline->next_busy;
  if (timeline->next_busy) timeline->next_busy->busy_link = timeline->busy_link;
  timeline->busy_link = NULL;
  *timeline->group_link = timeline->next_in_group;
  if (timeline->next_in_group) timeline->next_in_group->group_link = timeline->group_link;
  timeline->group->blocking_count -= !timeline->non_blocking;
  timeline->schedule->overdue_count -= timeline->is_overdue;
  timeline->is_overdue = false;
}

void luacuda_timeline_complete(Timeline *timeline, Tick tick) {
  if (timeline->completed < tick) timeline->completed = tick;
  luacuda_note_advance(timeline);
  if (!luacuda_timeline_is_pending(timeline)) unlist_as_busy(timeline);
}

void luacuda_timeline_retire(Timeline *timeline) {
  if (!timeline) return;
  LUACUDA_ASSERT(!luacuda_timeline_is_retired(timeline) && !timeline->recording);
  luacuda_timeline_complete(timeline, UINT64_MAX);
  luacuda_timeline_drop(timeline->foreign_leader);
  timeline->foreign_leader = NULL;
  if (timeline->event) (void)LUACUDA_TRY(timeline->context, cuEventDestroy, timeline->event);
  luacuda_free_backlog(timeline);
  if (timeline->default_link) {
    *timeline->default_link = timeline->next_default;
    if (timeline->next_default) timeline->next_default->default_link = timeline->default_link;
  }
  luacuda_timeline_drop(timeline);
}

bool luacuda_has_stopped(Status answer) {
  CUresult result = answer.result;
  return !result || result == LUACUDA_AFTER_FORK || result == CUDA_ERROR_DEINITIALIZED ||
         result == CUDA_ERROR_CONTEXT_IS_DESTROYED || luacuda_result_info(result)->fatal;
}

/* A stream keeps running after a fault in another context that it waited for, and its own waits succeed. The leader
 * must therefore be queried to find that fault. */
static Status query_foreign_leader(Timeline *follower) {
  Timeline *leader = follower->foreign_leader;
  Status answer =
      luacuda_timeline_is_retired(leader) ? LUACUDA_OK : LUACUDA_TRY(leader->context, cuStreamQuery, leader->stream);
  if (luacuda_result_info(answer.result)->fatal) return leader->default_stream->fault = answer;
  follower->foreign_leader = NULL;
  luacuda_timeline_drop(leader);
  return LUACUDA_OK;
}

/* Records the result of a wait or a query. Work that met a fault never counts as completed, so that each later wait for
 * it calls the driver and gets the fault again. */
static Status record_result(Timeline *timeline, Tick tick, Status answer) {
  if (!answer.result && timeline->foreign_leader) {
    Status inherited = query_foreign_leader(timeline);
    if (inherited.result) return inherited;
  }
  if (!answer.result) {
    luacuda_timeline_complete(timeline, tick);
    timeline->default_stream->fault = answer;
  } else if (answer.result != CUDA_ERROR_NOT_READY && luacuda_result_info(answer.result)->fatal) {
    unlist_as_busy(timeline);
    luacuda_note_advance(timeline);
    timeline->default_stream->fault = answer;
  }
  return answer;
}

typedef enum Awaited { AWAIT_STREAM, AWAIT_EVENT, AWAIT_CONTEXT } Awaited;

/* The only place where the binding blocks on the device. Each caller polls first, so that it can give up. */
static Status block(CUcontext context, Awaited awaited, void *handle) {
  switch (awaited) {
  case AWAIT_STREAM: return LUACUDA_TRY(context, cuStreamSynchronize, handle);
  case AWAIT_EVENT: return LUACUDA_TRY(context, cuEventSynchronize, handle);
  default: return LUACUDA_TRY(context, cuCtxSynchronize, );
  }
}

/* Waiting for a stream that is being captured would invalidate the capture, so the driver is not called. */
static Status refusal(const char *call) { return (Status){CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, call}; }

Status luacuda_timeline_wait(Timeline *timeline) {
  if (timeline->recording) return refusal("cuStreamSynchronize");
  Status polled = luacuda_poll_stream(timeline);
  if (polled.result) return polled;
  return record_result(timeline, timeline->schedule->now, block(timeline->context, AWAIT_STREAM, timeline->stream));
}

Status luacuda_timeline_query(Timeline *timeline) {
  if (timeline->recording) return refusal("cuStreamQuery");
  return record_result(timeline, timeline->schedule->now,
                       LUACUDA_TRY(timeline->context, cuStreamQuery, timeline->stream));
}

Status luacuda_timeline_wait_for_event(const Timeline *default_stream, CUevent event, Timeline *recorded_in,
                                       Tick tick) {
  Status polled = luacuda_poll_event(default_stream->schedule, default_stream->context, event);
  if (polled.result) return polled;
  Status answer = block(default_stream->context, AWAIT_EVENT, event);
  return recorded_in ? record_result(recorded_in, tick, answer) : answer;
}

/* The driver refuses to synchronize a context while any Lua state is capturing in it, and cannot query one for a timed
 * wait. In those cases this waits for the default stream, which follows every blocking stream, and then for each of
 * this state's busy streams. */
Status luacuda_timeline_wait_for_context(Timeline *default_stream) {
  Schedule *schedule = default_stream->schedule;
  bool is_timed = luacuda_waits_are_timed(schedule);
  Status polled = luacuda_poll_context(default_stream);
  if (!polled.result && is_timed) polled = luacuda_poll_stream(default_stream);
  if (polled.result) return polled;
  GatePass pass;
  bool whole = !is_timed && luacuda_gate_enter_to_wait(&pass, default_stream->context);
  Status answer = block(default_stream->context, whole ? AWAIT_CONTEXT : AWAIT_STREAM, NULL);
  if (whole) luacuda_gate_leave(&pass);
  record_result(default_stream, schedule->now, answer);
  for (Timeline *timeline = default_stream->group->busy, *next; timeline && !answer.result; timeline = next) {
    next = timeline->next_in_group;
    if (whole)
      luacuda_timeline_complete(timeline, schedule->now);
    else
      answer = luacuda_timeline_wait(timeline);
  }
  return answer;
}

Status luacuda_schedule_finish(Schedule *schedule, const Timeline *default_stream) {
  Status status = LUACUDA_OK;
  bool was_releasing = schedule->waits.is_releasing;
  schedule->waits.is_releasing = true;
  Timeline *timeline = default_stream ? default_stream->group->busy : schedule->busy;
  for (Timeline *next; timeline && !luacuda_gave_up(status); timeline = next) {
    next = default_stream ? timeline->next_in_group : timeline->next_busy;
    if (!default_stream || timeline->default_stream == default_stream) status = luacuda_timeline_wait(timeline);
  }
  schedule->waits.is_releasing = was_releasing;
  return luacuda_gave_up(status) ? status : LUACUDA_OK;
}

bool luacuda_timeline_has_reached(Timeline *timeline, Tick tick) {
  if (timeline->completed >= tick || timeline->default_stream->fault.result) return true;
  if (timeline->queried_in == timeline->schedule->round) return false;
  timeline->queried_in = timeline->schedule->round;
  return luacuda_has_stopped(luacuda_timeline_query(timeline));
}

/* No script can wait for an internal stream, so such a stream stays in the busy list until it is queried here. */
bool luacuda_schedule_is_idle(Schedule *schedule) {
  for (Timeline *timeline = schedule->busy, *next; timeline; timeline = next) {
    next = timeline->next_busy;
    if (!timeline->is_internal || !luacuda_timeline_has_reached(timeline, timeline->last_used)) return false;
  }
  return true;
}

/* cuStreamWaitEvent waits for the event as it is recorded at the time of the call. Recording it again does not affect
 * earlier waits, so one event serves all followers. */
Status luacuda_timeline_precede(Timeline *leader, Tick tick, CUcontext context, CUstream stream) {
  LUACUDA_ASSERT(tick <= leader->last_used && leader->event_tick <= leader->last_used);
  luacuda_note_follower(leader, context);
  if (!leader->event) {
    CUevent event = NULL;
    Status status = LUACUDA_TRY(leader->context, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    if (status.result) return status;
    leader->event = event;
  }
  if (leader->event_tick < tick) {
    Status status = LUACUDA_TRY(leader->context, cuEventRecord, leader->event, leader->stream);
    if (status.result) return status;
    leader->event_tick = leader->last_used;
  }
  return LUACUDA_TRY(context, cuStreamWaitEvent, stream, leader->event, 0);
}

bool luacuda_timeline_follows(const Timeline *follower, const Timeline *leader, Tick tick) {
  const Dependency *known = &follower->dependencies[leader->id % REMEMBERED_DEPENDENCIES];
  return known->id == leader->id && known->tick >= tick;
}

void luacuda_timeline_note_dependency(Timeline *follower, const Timeline *leader, Tick tick) {
  if (!luacuda_timeline_follows(follower, leader, tick))
    follower->dependencies[leader->id % REMEMBERED_DEPENDENCIES] = (Dependency){leader->id, tick};
}

/* Within a context, the driver orders the default stream with every blocking one. */
static bool driver_orders(const Timeline *a, const Timeline *b) {
  if (a->context != b->context) return false;
  return a->stream == b->stream || ((!a->stream || !b->stream) && !a->non_blocking && !b->non_blocking);
}

Status luacuda_timeline_follow(Timeline *follower, Timeline *leader, Tick tick) {
  if (leader->completed >= tick || driver_orders(follower, leader) || luacuda_timeline_follows(follower, leader, tick))
    return LUACUDA_OK;
  Status status = luacuda_timeline_precede(leader, tick, follower->context, follower->stream);
  if (status.result) return status;
  luacuda_timeline_note_dependency(follower, leader, leader->event_tick);
  if (leader->context != follower->context && !follower->recording) {
    Timeline *previous = follower->foreign_leader;
    follower->foreign_leader = luacuda_timeline_share(leader);
    luacuda_timeline_drop(previous);
  }
  return status;
}

void luacuda_schedule_note_fault_reported(Schedule *schedule, CUcontext context) {
  for (Timeline *timeline = schedule->defaults; timeline; timeline = timeline->next_default)
    if (timeline->context == context) timeline->fault_reported = true;
}
