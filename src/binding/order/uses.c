/* Adds uses, orders those that conflict, and keeps their number bounded. */
#include "binding/order/uses.h"

#include "binding/order/polling.h"
#include "driver/invariant.h"

#include <stdlib.h>

/* A script that keeps making new views and never synchronizes would add uses without limit. Above these counts, one
 * stream's uses of one allocation are merged into a single use that covers them all. That can add waits, but never
 * loses one. */
enum { MAX_OVERLAPPING = 32, MAX_WITHOUT_SHORTCUT = 4096, MIN_PRUNE_AT = 64 };

/* A search that meets more of one stream's uses than this, or more finished ones, clears their shortcuts so that they
 * can be merged or deleted. Otherwise each of many live views that overlap would visit all the others. */
enum { MAX_WITH_SHORTCUT = 256 };

/* Work in a non-blocking stream follows only allocations. It visits other uses just to delete and merge them, and on
 * average no more than this many. */
enum { VISITS_PER_SEARCH = 16 };

static Tick max_tick(Tick a, Tick b) { return a > b ? a : b; }

/* Returns the tick of the use's latest operation that such an access must wait for. */
static Tick conflicting_tick(const Use *use, Access access) {
  Tick changed = max_tick(use->ticks[ACCESS_WRITE], use->ticks[ACCESS_CREATE]);
  return access == ACCESS_READ ? changed : max_tick(changed, use->ticks[ACCESS_READ]);
}

static Tick latest_tick(const Use *use) { return conflicting_tick(use, ACCESS_WRITE); }
static bool is_finished(const Use *use) { return latest_tick(use) <= use->timeline->completed; }

void luacuda_clear_shortcut(Shortcut *shortcut) {
  if (!shortcut->use) return;
  LUACUDA_ASSERT(*shortcut->link == shortcut);
  *shortcut->link = shortcut->next;
  if (shortcut->next) shortcut->next->link = shortcut->link;
  *shortcut = (Shortcut){0};
}

/* Another stream is about to make this `access`. Invalidates the shortcuts that would repeat the use without waiting
 * for it. */
static void invalidate_shortcuts(Use *use, Access access) {
  if (access == ACCESS_READ && !use->has_writing_shortcuts) return;
  use->has_writing_shortcuts = false;
  for (Shortcut *shortcut = use->shortcuts, *next; shortcut; shortcut = next) {
    next = shortcut->next;
    if (access == ACCESS_READ)
      shortcut->timelines[ACCESS_WRITE] = NULL;
    else
      luacuda_clear_shortcut(shortcut);
  }
}

static void set_shortcut(Shortcut *shortcut, Use *use, const Region *region, Access access) {
  if (shortcut->use != use) {
    luacuda_clear_shortcut(shortcut);
    shortcut->use = use;
    shortcut->read = luacuda_region_entry(ACCESS_READ, region);
    shortcut->next = use->shortcuts;
    if (use->shortcuts) use->shortcuts->link = &shortcut->next;
    shortcut->link = &use->shortcuts;
    use->shortcuts = shortcut;
  }
  shortcut->timelines[ACCESS_READ] = use->timeline;
  if (access == ACCESS_READ) return;
  shortcut->timelines[ACCESS_WRITE] = use->timeline;
  use->has_writing_shortcuts = true;
}

static void delete_use(Schedule *schedule, Use *use) {
  invalidate_shortcuts(use, ACCESS_WRITE);
  LUACUDA_ASSERT(!use->shortcuts && schedule->use_count > 0);
  luacuda_tree_remove(&schedule->uses, use);
  use->timeline->forgotten = max_tick(use->timeline->forgotten, latest_tick(use));
  luacuda_timeline_drop(use->timeline);
  schedule->use_count--;
  free(use);
}

static void merge(Schedule *schedule, Use *into, Use *from) {
  LUACUDA_ASSERT(into->timeline == from->timeline && into->allocation == from->allocation);
  LUACUDA_ASSERT(!into->shortcuts && !from->shortcuts);
  const Region *a = &into->region, *b = &from->region;
  luacuda_tree_remove(&schedule->uses, into);
  into->region = luacuda_solid_region(a->start < b->start ? a->start : b->start, a->end > b->end ? a->end : b->end);
  for (int access = 0; access < ACCESS_KINDS; access++)
    into->ticks[access] = max_tick(into->ticks[access], from->ticks[access]);
  if (into->strongest < from->strongest) into->strongest = from->strongest;
  luacuda_tree_insert(&schedule->uses, into);
  delete_use(schedule, from);
}

/* Merges the listed uses of each stream, except those that have a shortcut. The number of live objects already bounds
 * those. */
static void merge_all(Schedule *schedule, Use *list) {
  for (Use *use = list; use; use = use->next) use->timeline->merged_use = NULL;
  for (Use *use = list, *next; use; use = next) {
    next = use->next;
    Use **merged = &use->timeline->merged_use;
    if (use->shortcuts) continue;
    if (*merged && (*merged)->allocation == use->allocation)
      merge(schedule, *merged, use);
    else
      *merged = use;
  }
}

/* Among the region's uses that have no shortcut, deletes the finished ones, and merges the rest if more than `max` are
 * left. */
static void prune(Schedule *schedule, const Region *region, size_t max) {
  size_t without_shortcut = 0;
  for (Use *use = luacuda_tree_find(schedule->uses, region), *next; use; use = next) {
    next = use->next;
    if (use->shortcuts) continue;
    if (is_finished(use))
      delete_use(schedule, use);
    else
      without_shortcut++;
  }
  if (without_shortcut > max) merge_all(schedule, luacuda_tree_find(schedule->uses, region));
}

static void clear_shortcuts_in(const Timeline *timeline, const Region *region) {
  for (Use *use = luacuda_tree_find(timeline->schedule->uses, region); use; use = use->next)
    if (use->timeline == timeline) invalidate_shortcuts(use, ACCESS_WRITE);
}

static bool is_written_by_capture(const Use *use) {
  return use->timeline->recording && !use->timeline->non_blocking && use->ticks[ACCESS_WRITE];
}

static const Status refusal = {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, NULL};

/* Orders a new access in `timeline` after another stream's use. A graph is ordered when it is launched instead. */
static Status follow_use(Timeline *timeline, Access access, Use *use) {
  Timeline *leader = use->timeline;
  bool is_unordered = timeline->non_blocking || leader->non_blocking;
  if (!is_unordered) invalidate_shortcuts(use, access);
  if (leader->recording != timeline->recording)
    return !is_unordered && !timeline->recording && is_written_by_capture(use) ? refusal : LUACUDA_OK;
  return luacuda_timeline_follow(timeline, leader,
                                 is_unordered ? use->ticks[ACCESS_CREATE] : conflicting_tick(use, access));
}

/* Whether the new access makes `use` redundant. It does if it overwrites the whole region and is ordered after `use`,
 * because later work then waits for the new access instead. */
static bool is_replaced(const Use *use, const Timeline *timeline, const Region *region, Access access) {
  return access == ACCESS_WRITE && !timeline->non_blocking && use->ticks[ACCESS_CREATE] <= use->timeline->completed &&
         luacuda_timeline_follows(timeline, use->timeline, latest_tick(use)) &&
         luacuda_region_contains(region, &use->region);
}

/* The uses that such an access could conflict with. */
static Use *find_conflicts(const Schedule *schedule, const Region *region, Access access) {
  return luacuda_tree_find_from(schedule->uses, region, access == ACCESS_READ ? ACCESS_WRITE : ACCESS_READ);
}

static Use *find_uses_to_visit(const Timeline *timeline, const Region *region, Access access) {
  Schedule *schedule = timeline->schedule;
  if (!timeline->non_blocking || !schedule->short_searches) return find_conflicts(schedule, region, access);
  schedule->short_searches--;
  return luacuda_tree_find_from(schedule->uses, region, ACCESS_CREATE);
}

/* Finds or creates the timeline's use of exactly this region. Returns NULL if memory is short. */
static Use *use_for(Timeline *timeline, const Region *region, Access access) {
  Use **root = &timeline->schedule->uses, *use = luacuda_tree_find_same(*root, timeline, region);
  if (use && use->strongest >= access) return use;
  if (use) {
    luacuda_tree_remove(root, use);
  } else {
    use = malloc(sizeof *use);
    if (!use) return NULL;
    *use = (Use){.timeline = luacuda_timeline_share(timeline), .region = *region};
    timeline->schedule->use_count++;
  }
  use->strongest = access;
  luacuda_tree_insert(root, use);
  return use;
}

Status luacuda_uses_add(Timeline *timeline, const Region *region, Access access, const void *allocation,
                        Shortcut *shortcut) {
  LUACUDA_ASSERT(luacuda_operation_has_begun(timeline));
  Schedule *schedule = timeline->schedule;
  size_t own = 0, overlapping = 0, others = 0;
  for (Use *use = find_uses_to_visit(timeline, region, access), *next; use; use = next) {
    next = use->next;
    if (use->timeline == timeline) {
      own++;
      overlapping += !use->shortcuts;
      continue;
    }
    others++;
    Status status = follow_use(timeline, access, use);
    if (status.result) return status;
    if (is_finished(use) || is_replaced(use, timeline, region, access)) delete_use(schedule, use);
  }
  if (timeline->non_blocking) schedule->short_searches += others / VISITS_PER_SEARCH;
  if (own > MAX_WITH_SHORTCUT) clear_shortcuts_in(timeline, region);
  Use *same = use_for(timeline, region, access);
  if (!same) return (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL};
  same->allocation = allocation;
  same->ticks[access] = timeline->last_used;
  if (shortcut) set_shortcut(shortcut, same, region, access);
  luacuda_journal_add(schedule, luacuda_region_entry(access, region));

  if (overlapping > MAX_OVERLAPPING || own > MAX_WITH_SHORTCUT) prune(schedule, region, MAX_OVERLAPPING);
  if (schedule->use_count > schedule->prune_at) {
    prune(schedule, LUACUDA_EVERYWHERE, MAX_WITHOUT_SHORTCUT);
    schedule->prune_at = 2 * schedule->use_count + MIN_PRUNE_AT;
  }
  return LUACUDA_OK;
}

Status luacuda_uses_wait(Schedule *schedule, const Region *region, Access access) {
  Status first = LUACUDA_OK;
  size_t kept = 0;
  for (Use *use = find_conflicts(schedule, region, access), *next; use; use = next) {
    next = use->next;
    Status status = LUACUDA_OK;
    if (use->timeline->recording)
      status = is_written_by_capture(use) ? refusal : LUACUDA_OK;
    else if (conflicting_tick(use, access) > use->timeline->completed)
      status = luacuda_timeline_wait(use->timeline);
    if (luacuda_gave_up(status)) return status;
    if (!first.result || (!luacuda_has_stopped(status) && luacuda_has_stopped(first))) first = status;
    if (is_finished(use) && (!use->shortcuts || ++kept > MAX_WITH_SHORTCUT)) delete_use(schedule, use);
  }
  return first;
}

bool luacuda_uses_have_stopped(Schedule *schedule, const Region *region) {
  for (Use *use = luacuda_tree_find(schedule->uses, region); use; use = use->next)
    if (!luacuda_timeline_has_reached(use->timeline, latest_tick(use))) return false;
  return true;
}

static bool is_running(const Use *use) { return !use->timeline->recording && !is_finished(use); }

Status luacuda_uses_precede(Schedule *schedule, const Region *region, CUcontext context, CUstream stream) {
  Status status = LUACUDA_OK;
  const Timeline *previous = NULL;
  for (Use *use = luacuda_tree_find(schedule->uses, region); use && !status.result; use = use->next) {
    Timeline *leader = use->timeline;
    if (!is_running(use) || (leader->context == context && leader->stream == stream)) continue;
    if (leader == previous && leader->event_tick >= latest_tick(use)) continue;
    status = luacuda_timeline_precede(leader, latest_tick(use), context, stream);
    previous = leader;
  }
  return status;
}

int luacuda_uses_count_streams(Schedule *schedule, const Region *region, Timeline **one) {
  int count = 0;
  for (Use *use = luacuda_tree_find(schedule->uses, region); use && count < 2; use = use->next) {
    if (!is_running(use) || (count > 0 && use->timeline == *one)) continue;
    *one = use->timeline;
    count++;
  }
  return count;
}

void luacuda_uses_forget(Schedule *schedule, const Region *region) {
  for (Use *use = luacuda_tree_find(schedule->uses, region), *next; use; use = next) {
    next = use->next;
    delete_use(schedule, use);
  }
}
