/* The order among a kernel's threads, after the "Memory Consistency Model" chapter of the PTX ISA.
 *
 * A block counts time: its counter goes up at each barrier and fence, and an access takes the current count. Most order
 * comes from barriers of a whole block or warp. Each of those sets a floor, and every access with a time below the
 * floor comes before what that block or warp does next. All other order is kept in vector clocks, whose keys name a
 * thread, a warp or a block. A kernel without fences, flags and named barriers needs no clock at all.
 *
 * An access is strong if it is atomic, volatile, relaxed, acquire or release, and otherwise weak. Threads synchronize
 * when a release (a fence and then a strong write, or a releasing write) is read by an acquire (a strong read and then
 * a fence, or an acquiring read), and the scopes of all of these include both threads. */
#ifndef LUACUDA_CPU_PTX_CHECK_THREADS_H
#define LUACUDA_CPU_PTX_CHECK_THREADS_H

#include "cpu/ptx/check/record.h"

/* The scopes are the block, and anything wider. */
enum { PTX_IN_BLOCK, PTX_IN_DEVICE, PTX_SCOPES };

typedef struct {
  PtxClock *known;              /* what comes before the thread */
  PtxClock *seen[PTX_SCOPES];   /* what its strong reads have found, and its next fence will acquire */
  PtxClock *fenced[PTX_SCOPES]; /* what came before its last fence, and its strong writes will release */
} PtxKnowledge;

typedef struct {
  uint64_t floor;
  uint32_t informed; /* the lanes whose entries in the next two arrays are in use */
  PtxKnowledge lanes[PTX_WARP_SIZE];
  uint64_t fenced_at[PTX_SCOPES][PTX_WARP_SIZE]; /* each lane's own part of `fenced` */
  uint64_t (*pair_floors)[PTX_WARP_SIZE];        /* [a][b] is a's floor for b, from barriers of part of the warp */
  uint64_t paired_at;                            /* the time of the last such barrier */

  /* A spinning warp finds the same clock again and again. These are the last one, and who has taken it in already. */
  struct {
    PtxClock *clock;
    const PtxInstruction *in;
    uint32_t lanes;
  } found[PTX_SCOPES];
} PtxWarpOrder;

/* A hash table of what has been released at each address. */
typedef struct {
  struct PtxRelease *entries;
  size_t count, capacity;
} PtxReleases;

/* The state of one block. A worker reuses it, and its time never goes back. */
typedef struct {
  PtxTask *task;
  uint64_t block, now, floor;
  PtxKnowledge all;                    /* what every thread has, besides its own */
  PtxKnowledge barriers[PTX_BARRIERS]; /* what the warps that have arrived at a barrier bring to it */
  bool has_clocks;
  PtxReleases releases; /* those whose scope is the block */
  PtxWarpOrder warps[PTX_MAX_WARPS];
} PtxThreads;

void luacuda_threads_start_block(PtxThreads *threads, PtxTask *task, uint64_t block);
/* Frees all that it holds. It can then start another block. */
void luacuda_threads_clear(PtxThreads *threads);

/* How an earlier access stands to a warp's current one. */
typedef enum { PTX_UNORDERED_WITH, PTX_ORDERED_BEFORE, PTX_SAME_THREAD } PtxRelation;

/* Whether the whole of the earlier warp is ordered before the whole of the current one. */
static inline bool threads_warp_precedes(const PtxThreads *threads, const PtxAuthor *earlier, const PtxAuthor *now) {
  if (author_block(earlier) != threads->block) return false;
  return earlier->time < threads->floor ||
         (earlier->warp == now->warp && earlier->time < threads->warps[now->warp % PTX_MAX_WARPS].floor);
}

PtxRelation luacuda_threads_relate(const PtxThreads *threads, const PtxAuthor *earlier, unsigned earlier_lane,
                                   const PtxAuthor *now, unsigned lane);

/* Whether a fence before a lane's current access would have ordered it after an earlier one. */
bool luacuda_threads_lacks_fence(const PtxThreads *threads, const PtxAuthor *earlier, unsigned earlier_lane,
                                 unsigned warp, unsigned lane);

void luacuda_threads_sync_block(PtxThreads *threads);
/* For a barrier that does not wait for the whole block: each warp arrives, and then those in `waiting` leave. */
void luacuda_threads_arrive(PtxThreads *threads, unsigned warp, unsigned barrier);
void luacuda_threads_leave(PtxThreads *threads, uint32_t waiting, unsigned barrier);
/* `members` is all ones if it has every lane that the warp has. */
void luacuda_threads_sync_warp(PtxThreads *threads, unsigned index, uint32_t members);
void luacuda_threads_fence(PtxThreads *threads, unsigned index, uint32_t mask, unsigned order);

/* One lane's strong access. For global memory, the caller holds the lock below from here until it has made the access,
 * so that other blocks see the value and its clock together. */
void luacuda_threads_access(PtxThreads *threads, unsigned warp, unsigned lane, const PtxInstruction *in,
                            uint64_t address);
void luacuda_threads_lock(void);
void luacuda_threads_unlock(bool is_spinning);

#endif
