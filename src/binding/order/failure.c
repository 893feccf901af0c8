/* Traces failed checks through the journal, and finds those that a call must report. failure.h defines the terms. */
#include "binding/order/failure.h"

#include "binding/order/uses.h"
#include "driver/invariant.h"
#include "driver/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A failure that exceeds these limits is marked `is_everywhere`, because it may have reached any memory and any stream.
 * The first call that might depend on it raises it and sets `was_guessed`. A later call that certainly depends on it
 * still raises it too. */
enum { MAX_SPANS = 64, MAX_STREAMS = 16, MAX_FAILURES = 256 };

enum { MAX_TABLES_READ = 16 };

typedef struct Span {
  Region region;
  bool written; /* false if the failed launch only read it */
} Span;

typedef struct Failure {
  struct Failure *next;
  CUcontext context;
  uint64_t context_id;  /* that of its default stream's timeline */
  Tick tick;            /* of the failed launch */
  Tick traced;          /* the journal has been read up to here */
  Tick reported_at;     /* 0 until it is reported */
  size_t handlers_left; /* how many handlers that were waiting at that tick have yet to run */
  bool raised, is_everywhere, was_guessed, has_details;
  int span_count, stream_count;
  Span spans[MAX_SPANS];
  Dependency streams[MAX_STREAMS]; /* each one's first dependent operation */
  char text[FAULT_TEXT_SIZE];
} Failure;

static uint64_t short_id(uint64_t id) { return id % (1 << TICKET_ID_BITS); }

static bool reaches_stream(const Failure *failure, uint64_t id, Tick tick) {
  for (int i = 0; i < failure->stream_count; i++)
    if (failure->streams[i].id == short_id(id)) return failure->streams[i].tick <= tick;
  return false;
}

static void add_stream(Failure *failure, uint64_t id, Tick tick) {
  if (reaches_stream(failure, id, UINT64_MAX)) return;
  if (failure->stream_count < MAX_STREAMS)
    failure->streams[failure->stream_count++] = (Dependency){short_id(id), tick};
  else
    failure->is_everywhere = true;
}

static bool reaches_memory(const Failure *failure, const Region *asked, bool reads_too) {
  for (const Span *span = failure->spans; span < failure->spans + failure->span_count; span++)
    if ((span->written || reads_too) && luacuda_regions_overlap(&span->region, asked)) return true;
  return false;
}

static bool is_solid(const Region *region) { return !region->rows.period && !region->slices.period; }

/* Widens `region` to take in `added`, if together they leave no gap. */
static bool join(Region *region, const Region *added) {
  if (!is_solid(region) || !is_solid(added) || region->start > added->end || added->start > region->end) return false;
  if (added->start < region->start) region->start = added->start;
  if (added->end > region->end) region->end = added->end;
  return true;
}

static void add_span(Failure *failure, Span added) {
  for (Span *span = failure->spans; span < failure->spans + failure->span_count; span++)
    if (span->written == added.written &&
        (luacuda_region_contains(&span->region, &added.region) || join(&span->region, &added.region)))
      return;
  if (failure->span_count < MAX_SPANS)
    failure->spans[failure->span_count++] = added;
  else
    failure->is_everywhere = true;
}

static void remove_spans(Failure *failure, Span freed) {
  for (int i = failure->span_count; i-- > 0;)
    if (luacuda_region_contains(&freed.region, &failure->spans[i].region))
      failure->spans[i] = failure->spans[--failure->span_count];
}

static JournalEntry entry_at(const Schedule *schedule, Tick tick) { return schedule->journal[tick % JOURNAL_SIZE]; }
static int kind_of(JournalEntry entry) { return (int)(entry.size_and_kind % (1 << ENTRY_KIND_BITS)); }
static uint64_t size_of(JournalEntry entry) { return entry.size_and_kind >> ENTRY_KIND_BITS; }

static Span span_of(JournalEntry entry) {
  const uint32_t *strides = entry.strides;
  Region region = {entry.subject, entry.subject + size_of(entry), {strides[0], strides[1]}, {strides[2], strides[3]}};
  return (Span){region, kind_of(entry) == ACCESS_WRITE};
}

static bool depends(const Failure *failure, JournalEntry entry) {
  if (kind_of(entry) == ENTRY_WAIT) return reaches_stream(failure, entry.subject, size_of(entry));
  Span span = span_of(entry);
  return kind_of(entry) != ACCESS_CREATE && reaches_memory(failure, &span.region, false);
}

/* The operation's own entry is at `first`, and its last one at `last`. */
static void trace_operation(const Schedule *schedule, Failure *failure, Tick first, Tick last) {
  LUACUDA_ASSERT(first <= last && last <= schedule->now && schedule->now - first < JOURNAL_SIZE);
  bool has_failed = first == failure->tick, is_dependent = has_failed;
  for (Tick tick = first + 1; tick <= last && !is_dependent; tick++)
    is_dependent = depends(failure, entry_at(schedule, tick));
  if (!is_dependent) return;
  add_stream(failure, entry_at(schedule, first).subject, first);
  for (Tick tick = first + 1; tick <= last; tick++) {
    JournalEntry entry = entry_at(schedule, tick);
    if (kind_of(entry) == ACCESS_WRITE || (has_failed && kind_of(entry) == ACCESS_READ))
      add_span(failure, span_of(entry));
  }
}

/* Traces a launch whose journal entries have been overwritten. The uses still tell which stream touched which memory
 * since then, but not in which order. All later work in a reached stream therefore counts as dependent. If some of that
 * stream's uses have been deleted, the failure may have reached anything. */
static void trace_by_uses(const Schedule *schedule, Failure *failure) {
  bool found_any = false;
  for (int streams = 0; streams < failure->stream_count && !failure->is_everywhere;) {
    streams = failure->stream_count;
    const Use *all = luacuda_tree_find(schedule->uses, LUACUDA_EVERYWHERE);
    for (const Use *use = all; use; use = use->next) {
      if (!reaches_stream(failure, use->timeline->id, schedule->now)) continue;
      found_any = true;
      failure->is_everywhere |= use->timeline->forgotten >= failure->tick;
      for (Access access = ACCESS_READ; access <= ACCESS_WRITE; access++)
        if (use->ticks[access] >= failure->tick) add_span(failure, (Span){use->region, access == ACCESS_WRITE});
    }
    for (const Use *use = all; use; use = use->next)
      if ((use->ticks[ACCESS_READ] > failure->tick || use->ticks[ACCESS_WRITE] > failure->tick) &&
          reaches_memory(failure, &use->region, false))
        add_stream(failure, use->timeline->id, failure->tick);
  }
  failure->is_everywhere |= !found_any;
  failure->traced = schedule->now;
}

static void trace(const Schedule *schedule, Failure *failure) {
  if (schedule->now - failure->traced > JOURNAL_SIZE && !failure->is_everywhere) trace_by_uses(schedule, failure);
  while (failure->traced < schedule->now && !failure->is_everywhere) {
    Tick first = ++failure->traced;
    while (failure->traced < schedule->now && kind_of(entry_at(schedule, failure->traced + 1)) <= ENTRY_WAIT)
      failure->traced++;
    JournalEntry entry = entry_at(schedule, first);
    if (kind_of(entry) == ENTRY_FREE) remove_spans(failure, span_of(entry));
    if (kind_of(entry) == ENTRY_OPERATION) trace_operation(schedule, failure, first, failure->traced);
  }
}

static void delete_failure(Failure **link) {
  Failure *failure = *link;
  *link = failure->next;
  free(failure);
}

/* Makes room for a new failure by deleting a reported one. If there is none, this returns false and marks the last
 * failure as reaching everything, so that it is raised in place of the new one. */
static bool make_room(Schedule *schedule) {
  Failure **reported = NULL, *last = NULL;
  int count = 0;
  for (Failure **link = &schedule->failures; *link; link = &(*link)->next, count++) {
    last = *link;
    if (!reported && last->reported_at) reported = link;
  }
  if (count < MAX_FAILURES) return true;
  if (reported)
    delete_failure(reported);
  else
    last->is_everywhere = true;
  return reported != NULL;
}

static Failure *failure_at(Schedule *schedule, const Timeline *default_stream, Dependency launch) {
  for (Failure *known = schedule->failures; known; known = known->next)
    if (known->tick == launch.tick) return known;
  Failure *failure = make_room(schedule) ? calloc(1, sizeof *failure) : NULL, **link = &schedule->failures;
  if (!failure) return NULL;
  failure->context = default_stream->context;
  failure->context_id = default_stream->id;
  failure->tick = launch.tick;
  failure->traced = launch.tick - 1;
  add_stream(failure, launch.id, launch.tick);
  snprintf(failure->text, sizeof failure->text,
           "a check failed in a Lua kernel; its details were lost because too many launches failed");
  while (*link && (*link)->tick < failure->tick) link = &(*link)->next;
  failure->next = *link;
  return *link = failure;
}

static void attribute_failure(const FaultTable *table, Dependency launch, const char *text, bool is_everywhere) {
  Schedule *schedule = table->default_stream->schedule;
  Failure *failure = failure_at(schedule, table->default_stream, launch);
  if (!failure && !schedule->failures && text) luacuda_log("%s", text);
  if (!failure) return;
  failure->is_everywhere |= is_everywhere;
  if (text && !failure->has_details) snprintf(failure->text, sizeof failure->text, "%s", text);
  failure->has_details |= text != NULL;
}

/* A ticket does not tell which launch of a graph failed, so the failure is attributed to the earliest unchecked launch
 * in each stream. */
static void add_failure(const FaultTable *table, uint64_t ticket, const char *text) {
  const Schedule *schedule = table->default_stream->schedule;
  if (!(ticket & LUACUDA_TICKET_OF_GRAPH)) {
    uint64_t tick_mask = ~LUACUDA_TICKET_OF_GRAPH >> TICKET_ID_BITS;
    Tick tick = schedule->now - ((schedule->now - (ticket >> TICKET_ID_BITS)) & tick_mask);
    attribute_failure(table, (Dependency){ticket, tick}, text, false);
    return;
  }
  const Replays *replays = schedule->replays;
  while (replays && luacuda_graph_ticket(replays) != ticket) replays = replays->next;
  for (int i = 0; replays && i < replays->unchecked_count && i < REPLAY_STREAMS; i++)
    attribute_failure(table, replays->unchecked[i], text, replays->unchecked_count > REPLAY_STREAMS);
}

/* With many contexts, a call reads only the tables that it can depend on. The others are still read before the journal
 * loses their launches. Returns whether it read all. */
static bool read_fault_tables(Schedule *schedule) {
  bool reads_all = schedule->fault_table_count <= MAX_TABLES_READ || schedule->now >= schedule->next_review;
  for (Group *group = schedule->advanced, *next; group; group = next) {
    next = group->next_advanced;
    for (FaultTable *table = group->fault_tables; table && !reads_all; table = table->next_in_group)
      luacuda_fault_table_drain(table, add_failure);
    group->leads_others &= group->busy != NULL;
    if (!group->leads_others) luacuda_forget_advance(group);
  }
  for (FaultTable *table = schedule->fault_tables; table && reads_all; table = table->next)
    luacuda_fault_table_drain(table, add_failure);
  return reads_all;
}

void luacuda_failures_review(Schedule *schedule) {
  if (!schedule->journal) return;
  if (read_fault_tables(schedule)) schedule->next_review = schedule->now + JOURNAL_SIZE / 8;
  for (Failure **link = &schedule->failures; *link;) {
    if ((*link)->raised && (*link)->handlers_left == 0) {
      delete_failure(link);
      continue;
    }
    trace(schedule, *link);
    link = &(*link)->next;
  }
}

bool luacuda_failures_prepare(Schedule *schedule) {
  if (!schedule->journal) schedule->journal = malloc(JOURNAL_SIZE * sizeof *schedule->journal);
  luacuda_failures_review(schedule);
  return schedule->journal != NULL;
}

static bool is_in_scope(const Failure *failure, const FailureScope *scope) {
  if (scope->timeline) return reaches_stream(failure, scope->timeline, scope->tick);
  if (scope->region) return failure->tick > scope->tick && reaches_memory(failure, scope->region, scope->reads_too);
  if (scope->closing) return failure->context_id == scope->closing->id;
  return failure->context == scope->context;
}

static void mark_reported(Schedule *schedule, Failure *failure) {
  if (failure->reported_at) return;
  failure->reported_at = schedule->now;
  failure->handlers_left = schedule->waiting_handlers;
}

/* Whether both failed at the same source line. A failure whose details were lost is assumed to match. */
static bool repeats(const Failure *failure, const Failure *first) {
  const char *end = strstr(first->text, ": ");
  return !failure->has_details || (end && strncmp(failure->text, first->text, (size_t)(end + 2 - first->text)) == 0);
}

static bool may_be_in_scope(const Failure *failure, const FailureScope *scope) {
  if (!failure->is_everywhere || failure->was_guessed) return false;
  return scope->timeline ? failure->tick <= scope->tick : scope->region && failure->tick > scope->tick;
}

bool luacuda_failures_take(Schedule *schedule, FailureScope scope, char text[FAULT_TEXT_SIZE]) {
  const Failure *first = NULL;
  luacuda_failures_review(schedule);
  for (Failure *failure = schedule->failures; failure; failure = failure->next) {
    bool is_certain = is_in_scope(failure, &scope);
    if (failure->raised || !(is_certain || may_be_in_scope(failure, &scope))) continue;
    bool is_unreported = !(scope.closing && failure->reported_at);
    if (is_unreported && first && !repeats(failure, first)) continue;
    if (is_unreported && !first) first = failure;
    *(is_certain ? &failure->raised : &failure->was_guessed) = true;
    mark_reported(schedule, failure);
  }
  if (first) memcpy(text, first->text, FAULT_TEXT_SIZE);
  return first != NULL;
}

bool luacuda_failures_tell_handler(Schedule *schedule, Dependency added, char text[FAULT_TEXT_SIZE]) {
  bool found = false;
  luacuda_failures_review(schedule);
  LUACUDA_ASSERT(schedule->waiting_handlers > 0);
  schedule->waiting_handlers--;
  for (Failure *failure = schedule->failures; failure; failure = failure->next) {
    if (failure->reported_at && failure->reported_at < added.tick) continue;
    if (failure->reported_at) failure->handlers_left--;
    if (!reaches_stream(failure, added.id, added.tick) && !(failure->is_everywhere && failure->tick <= added.tick))
      continue;
    if (!found) memcpy(text, failure->text, FAULT_TEXT_SIZE);
    found = true;
    mark_reported(schedule, failure);
  }
  return found;
}

void luacuda_failures_end(Schedule *schedule) {
  while (schedule->failures) delete_failure(&schedule->failures);
  free(schedule->journal);
  schedule->journal = NULL;
}

void luacuda_replays_open(Replays *replays, Schedule *schedule) {
  *replays = (Replays){.id = ++schedule->ids_given, .next = schedule->replays, .link = &schedule->replays};
  if (replays->next) replays->next->link = &replays->next;
  schedule->replays = replays;
}

void luacuda_replays_add(Replays *replays, Timeline *timeline) {
  Timeline *previous = replays->timeline;
  if (!previous || previous->completed >= replays->tick) {
    read_fault_tables(timeline->schedule);
    replays->unchecked_count = 0;
  }
  int stream = 0;
  while (stream < replays->unchecked_count && stream < REPLAY_STREAMS && replays->unchecked[stream].id != timeline->id)
    stream++;
  if (stream == replays->unchecked_count) {
    if (stream < REPLAY_STREAMS) replays->unchecked[stream] = (Dependency){timeline->id, timeline->last_used};
    replays->unchecked_count++;
  }
  replays->timeline = luacuda_timeline_share(timeline);
  replays->tick = timeline->last_used;
  luacuda_timeline_drop(previous);
}

void luacuda_replays_close(Replays *replays, Schedule *schedule) {
  if (!replays->link) return;
  if (replays->timeline) luacuda_failures_review(schedule);
  *replays->link = replays->next;
  if (replays->next) replays->next->link = replays->link;
  luacuda_timeline_drop(replays->timeline);
  *replays = (Replays){0};
}
