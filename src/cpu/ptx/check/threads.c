/* Follows barriers, fences and strong accesses. threads.h defines the terms. */
#include "cpu/ptx/check/threads.h"

#include "cpu/os/os.h"
#include "cpu/ptx/run/machine.h"

#include <pthread.h>
#include <stdlib.h>

/* A block has a key for each of its threads, for each of its warps, and for itself. */
enum { WARP_KEYS = PTX_MAX_WARPS * PTX_WARP_SIZE, BLOCK_KEY = WARP_KEYS + PTX_MAX_WARPS, KEYS = 2 * WARP_KEYS };

static uint64_t thread_key(uint64_t block, unsigned warp, unsigned lane) {
  return block * KEYS + (uint64_t)warp * PTX_WARP_SIZE + lane;
}
static uint64_t warp_key(uint64_t block, unsigned warp) { return block * KEYS + WARP_KEYS + warp; }
static uint64_t block_key(uint64_t block) { return block * KEYS + BLOCK_KEY; }

static void learn(PtxKnowledge *to, const PtxKnowledge *from) {
  luacuda_clock_join(&to->known, from->known);
  for (int scope = 0; scope < PTX_SCOPES; scope++) {
    luacuda_clock_join(&to->seen[scope], from->seen[scope]);
    luacuda_clock_join(&to->fenced[scope], from->fenced[scope]);
  }
}

static void forget(PtxKnowledge *knowledge) {
  luacuda_clock_set(&knowledge->known, NULL);
  for (int scope = 0; scope < PTX_SCOPES; scope++) {
    luacuda_clock_set(&knowledge->seen[scope], NULL);
    luacuda_clock_set(&knowledge->fenced[scope], NULL);
  }
}

static void forget_lanes(PtxWarpOrder *warp, uint32_t mask) {
  PTX_EACH(lane, warp->informed & mask) {
    forget(&warp->lanes[lane]);
    warp->fenced_at[PTX_IN_BLOCK][lane] = warp->fenced_at[PTX_IN_DEVICE][lane] = 0;
  }
  warp->informed &= ~mask;
}

static PtxKnowledge *inform(PtxThreads *threads, unsigned warp, unsigned lane) {
  threads->has_clocks = true;
  threads->warps[warp].informed |= ptx_bit(lane);
  return &threads->warps[warp].lanes[lane];
}

/* ---- What has been released at each address ---- */

typedef struct PtxRelease {
  uint64_t address; /* 0 in an empty entry */
  PtxClock *clock;
  PtxTask *task; /* the last to release here, retained */
} PtxRelease;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PtxReleases device_releases;

static atomic_uint waiters;

void luacuda_threads_lock(void) {
  if (pthread_mutex_trylock(&lock) == 0) return;
  waiters++;
  pthread_mutex_lock(&lock);
  waiters--;
}

/* A mutex is not fair, so a warp that spins on a flag could keep out the very one that is to set the flag. */
void luacuda_threads_unlock(bool is_spinning) {
  enum { PAUSE_NANOSECONDS = 20000 };
  pthread_mutex_unlock(&lock);
  if (is_spinning && waiters) luacuda_os_sleep(PAUSE_NANOSECONDS);
}

static PtxRelease *entry_for(const PtxReleases *table, uint64_t address) {
  size_t at = (size_t)(address * 0x9E3779B97F4A7C15U >> 32);
  while (table->entries[at &= table->capacity - 1].address && table->entries[at].address != address) at++;
  return &table->entries[at];
}

static void drop(PtxRelease *entry) {
  luacuda_clock_set(&entry->clock, NULL);
  luacuda_task_release(entry->task);
  entry->task = NULL;
}

/* What an earlier task released adds nothing to the order that the current one has already. */
static bool is_outdated(const PtxRelease *entry, const PtxTask *task) {
  return entry->task != task && luacuda_task_precedes(entry->task, task);
}

static bool rebuild(PtxReleases *table, const PtxTask *task) {
  size_t kept = 0;
  for (size_t i = 0; i < table->capacity; i++) kept += table->entries[i].task && !is_outdated(&table->entries[i], task);
  PtxReleases larger = {NULL, kept, 16};
  while (larger.capacity < 3 * kept) larger.capacity *= 2;
  larger.entries = luacuda_check_allocate(larger.capacity * sizeof(PtxRelease));
  if (!larger.entries) return false;
  for (PtxRelease *entry = table->entries; table->capacity--; entry++) {
    if (entry->task && is_outdated(entry, task)) drop(entry);
    if (entry->task) *entry_for(&larger, entry->address) = *entry;
  }
  free(table->entries);
  *table = larger;
  return true;
}

static void publish(PtxReleases *table, uint64_t address, PtxTask *task, PtxClock *clock) {
  if (!clock || (2 * table->count >= table->capacity && !rebuild(table, task))) return;
  PtxRelease *entry = entry_for(table, address);
  if (entry->task && is_outdated(entry, task)) drop(entry);
  table->count += !entry->address;
  entry->address = address;
  luacuda_clock_join(&entry->clock, clock);
  task->references++;
  luacuda_task_release(entry->task);
  entry->task = task;
}

static PtxClock *released_at(const PtxReleases *table, uint64_t address, const PtxTask *task) {
  const PtxRelease *entry = table->count ? entry_for(table, address) : NULL;
  return entry && entry->task && !is_outdated(entry, task) ? entry->clock : NULL;
}

/* ---- Blocks ---- */

static void clear_clocks(PtxThreads *threads) {
  if (!threads->has_clocks) return;
  threads->has_clocks = false;
  forget(&threads->all);
  for (int i = 0; i < PTX_BARRIERS; i++) forget(&threads->barriers[i]);
  for (int i = 0; i < PTX_MAX_WARPS; i++) {
    forget_lanes(&threads->warps[i], PTX_ALL_LANES);
    for (int scope = 0; scope < PTX_SCOPES; scope++) luacuda_clock_set(&threads->warps[i].found[scope].clock, NULL);
  }
  for (size_t i = 0; i < threads->releases.capacity; i++) drop(&threads->releases.entries[i]);
  free(threads->releases.entries);
  threads->releases = (PtxReleases){0};
}

void luacuda_threads_start_block(PtxThreads *threads, PtxTask *task, uint64_t block) {
  clear_clocks(threads);
  threads->task = task;
  threads->block = block;
  threads->floor = ++threads->now;
}

void luacuda_threads_clear(PtxThreads *threads) {
  clear_clocks(threads);
  for (int i = 0; i < PTX_MAX_WARPS; i++) {
    free(threads->warps[i].pair_floors);
    threads->warps[i].pair_floors = NULL;
    threads->warps[i].paired_at = 0;
  }
}

static bool covers(const PtxClock *clock, const PtxAuthor *earlier, unsigned lane) {
  uint64_t block = author_block(earlier);
  unsigned warp = earlier->warp % PTX_MAX_WARPS;
  return clock && (luacuda_clock_get(clock, block_key(block)) > earlier->time ||
                   luacuda_clock_get(clock, warp_key(block, warp)) > earlier->time ||
                   luacuda_clock_get(clock, thread_key(block, warp, lane)) > earlier->time);
}

PtxRelation luacuda_threads_relate(const PtxThreads *threads, const PtxAuthor *earlier, unsigned earlier_lane,
                                   const PtxAuthor *now, unsigned lane) {
  const PtxWarpOrder *warp = &threads->warps[now->warp % PTX_MAX_WARPS];
  if (earlier->warp == now->warp && earlier_lane == lane) return PTX_SAME_THREAD;
  if (earlier->warp == now->warp && warp->pair_floors && earlier->time < warp->pair_floors[lane][earlier_lane])
    return PTX_ORDERED_BEFORE;
  bool known =
      covers(threads->all.known, earlier, earlier_lane) || covers(warp->lanes[lane].known, earlier, earlier_lane);
  return known ? PTX_ORDERED_BEFORE : PTX_UNORDERED_WITH;
}

bool luacuda_threads_lacks_fence(const PtxThreads *threads, const PtxAuthor *earlier, unsigned earlier_lane,
                                 unsigned warp, unsigned lane) {
  for (int scope = 0; scope < PTX_SCOPES; scope++) {
    if (covers(threads->all.seen[scope], earlier, earlier_lane) ||
        covers(threads->warps[warp].lanes[lane].seen[scope], earlier, earlier_lane))
      return true;
  }
  return false;
}

/* ---- Barriers ----
 *
 * A barrier passes on `seen` and `fenced` too. A fence that is sequentially consistent, as membar is, may therefore be
 * in one thread, and the strong access in another thread across the barrier. */

static void gather(const PtxThreads *threads, unsigned index, uint32_t mask, PtxKnowledge *to) {
  const PtxWarpOrder *warp = &threads->warps[index];
  PTX_EACH(lane, warp->informed & mask) learn(to, &warp->lanes[lane]);
  for (int scope = 0; scope < PTX_SCOPES && warp->informed & mask; scope++) {
    const uint64_t *times = warp->fenced_at[scope];
    bool together = mask == PTX_ALL_LANES && memcmp(times, times + 1, (PTX_WARP_SIZE - 1) * sizeof *times) == 0;
    PTX_EACH(lane, together ? 1 : mask) {
      uint64_t key = together ? warp_key(threads->block, index) : thread_key(threads->block, index, lane);
      if (times[lane]) luacuda_clock_raise(&to->fenced[scope], key, times[lane]);
    }
  }
}

void luacuda_threads_sync_block(PtxThreads *threads) {
  threads->floor = ++threads->now;
  for (unsigned warp = 0; warp < PTX_MAX_WARPS && threads->has_clocks; warp++) {
    gather(threads, warp, PTX_ALL_LANES, &threads->all);
    forget_lanes(&threads->warps[warp], PTX_ALL_LANES);
  }
}

void luacuda_threads_arrive(PtxThreads *threads, unsigned warp, unsigned barrier) {
  threads->has_clocks = true;
  gather(threads, warp, PTX_ALL_LANES, &threads->barriers[barrier]);
  luacuda_clock_raise(&threads->barriers[barrier].known, warp_key(threads->block, warp), ++threads->now);
}

void luacuda_threads_leave(PtxThreads *threads, uint32_t waiting, unsigned barrier) {
  PTX_EACH(warp, waiting) {
    threads->warps[warp].floor = ++threads->now;
    PTX_EACH(lane, PTX_ALL_LANES) learn(inform(threads, warp, lane), &threads->barriers[barrier]);
  }
  forget(&threads->barriers[barrier]);
}

static void pair_up(PtxWarpOrder *warp, uint32_t members, uint64_t now) {
  uint64_t floors[PTX_WARP_SIZE] = {0};
  if (!warp->pair_floors) warp->pair_floors = luacuda_check_allocate(PTX_WARP_SIZE * sizeof floors);
  if (!warp->pair_floors) return;
  PTX_EACH(lane, members) {
    for (int other = 0; other < PTX_WARP_SIZE; other++)
      if (floors[other] < warp->pair_floors[lane][other]) floors[other] = warp->pair_floors[lane][other];
  }
  PTX_EACH(lane, members) floors[lane] = now;
  PTX_EACH(lane, members) memcpy(warp->pair_floors[lane], floors, sizeof floors);
  warp->paired_at = now;
}

void luacuda_threads_sync_warp(PtxThreads *threads, unsigned index, uint32_t members) {
  PtxWarpOrder *warp = &threads->warps[index];
  if (members == PTX_ALL_LANES)
    warp->floor = ++threads->now;
  else
    pair_up(warp, members, ++threads->now);
  if (!(warp->informed & members)) return;
  PtxKnowledge common = {0};
  gather(threads, index, members, &common);
  forget_lanes(warp, members);
  PTX_EACH(lane, members) learn(inform(threads, index, lane), &common);
  forget(&common);
}

/* ---- Fences and strong accesses ---- */

static bool has_pairs(const PtxThreads *threads, const PtxWarpOrder *warp) {
  return warp->paired_at > warp->floor && warp->paired_at > threads->floor;
}

/* Sets `past` to all that comes before a thread, except for that thread's own accesses. */
static void find_past(const PtxThreads *threads, unsigned index, unsigned lane, PtxClock **past) {
  const PtxWarpOrder *warp = &threads->warps[index];
  luacuda_clock_set(past, threads->all.known);
  luacuda_clock_join(past, warp->lanes[lane].known);
  luacuda_clock_raise(past, block_key(threads->block), threads->floor);
  if (warp->floor > threads->floor) luacuda_clock_raise(past, warp_key(threads->block, index), warp->floor);
  PTX_EACH(other, has_pairs(threads, warp) ? PTX_ALL_LANES : 0) {
    uint64_t floor = warp->pair_floors[lane][other];
    if (floor > threads->floor) luacuda_clock_raise(past, thread_key(threads->block, index, other), floor);
  }
}

static int scopes_of(unsigned order) { return order & PTX_BLOCK_SCOPE ? PTX_IN_DEVICE : PTX_SCOPES; }

void luacuda_threads_fence(PtxThreads *threads, unsigned index, uint32_t mask, unsigned order) {
  PtxWarpOrder *warp = &threads->warps[index];
  PtxClock *past = NULL;
  const PtxClock *past_known = NULL; /* lanes that know the same share one past */
  threads->now++;
  PTX_EACH(lane, mask) {
    PtxKnowledge *own = inform(threads, index, lane);
    for (int scope = 0; scope < scopes_of(order) && order & PTX_ACQUIRES; scope++) {
      luacuda_clock_join(&own->known, threads->all.seen[scope]);
      luacuda_clock_join(&own->known, own->seen[scope]);
      luacuda_clock_set(&own->seen[scope], NULL);
    }
    if (!(order & PTX_RELEASES)) continue;
    if (!past || own->known != past_known || has_pairs(threads, warp)) find_past(threads, index, lane, &past);
    past_known = own->known;
    for (int scope = 0; scope < scopes_of(order); scope++) {
      luacuda_clock_set(&own->fenced[scope], past);
      warp->fenced_at[scope][lane] = threads->now;
    }
  }
  luacuda_clock_set(&past, NULL);
}

static void release(PtxThreads *threads, unsigned index, unsigned lane, unsigned order, int scope, PtxClock **clock) {
  const PtxWarpOrder *warp = &threads->warps[index];
  uint64_t time = order & PTX_RELEASES ? ++threads->now : warp->fenced_at[scope][lane];
  if (order & PTX_RELEASES) {
    find_past(threads, index, lane, clock);
  } else {
    luacuda_clock_set(clock, threads->all.fenced[scope]);
    luacuda_clock_join(clock, warp->lanes[lane].fenced[scope]);
  }
  if (time) luacuda_clock_raise(clock, thread_key(threads->block, index, lane), time);
}

static bool is_found_again(PtxWarpOrder *warp, unsigned lane, const PtxInstruction *in, int scope, PtxClock *clock) {
  if (warp->found[scope].clock != clock || warp->found[scope].in != in) warp->found[scope].lanes = 0;
  luacuda_clock_set(&warp->found[scope].clock, clock);
  warp->found[scope].in = in;
  bool is_repeated = warp->found[scope].lanes & ptx_bit(lane);
  warp->found[scope].lanes |= ptx_bit(lane);
  return is_repeated;
}

void luacuda_threads_access(PtxThreads *threads, unsigned warp, unsigned lane, const PtxInstruction *in,
                            uint64_t address) {
  int scopes = ptx_space_of(address) == PTX_GLOBAL ? scopes_of(in->order) : PTX_IN_DEVICE;
  for (int scope = 0; scope < scopes && ptx_observes(in); scope++) {
    PtxClock *found =
        released_at(scope == PTX_IN_BLOCK ? &threads->releases : &device_releases, address, threads->task);
    if (!found || is_found_again(&threads->warps[warp], lane, in, scope, found)) continue;
    PtxKnowledge *own = inform(threads, warp, lane);
    luacuda_clock_join(in->order & PTX_ACQUIRES ? &own->known : &own->seen[scope], found);
  }
  if (in->role == PTX_LOADS || (!threads->has_clocks && !(in->order & PTX_RELEASES))) return;
  threads->has_clocks = true;
  PtxClock *clock = NULL;
  for (int scope = 0; scope < scopes; scope++) {
    release(threads, warp, lane, in->order, scope, &clock);
    publish(scope == PTX_IN_BLOCK ? &threads->releases : &device_releases, address, threads->task, clock);
  }
  luacuda_clock_set(&clock, NULL);
}
