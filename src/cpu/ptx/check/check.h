/* The checks of LUACUDA_CPU_CHECK, as the rest of the CPU driver sees them. docs/topics/cpu-driver.md says what each
 * one reports.
 *
 * A task is one execution of a launch, a copy or a memset, with its place in the order of all work. A shadow belongs to
 * one block of memory. It knows which bytes have been written, and it remembers the latest accesses to each byte. A new
 * access races with a remembered one if either of them writes and nothing orders the two.
 *
 * The files are:
 * - clock: vector clocks, which say what comes before a stream or a thread.
 * - record: tasks, and the records that say who made an access.
 * - threads: the order among a kernel's threads, by PTX's memory model.
 * - shadow: the state of memory, and the search for races.
 * - undefined: follows undefined values through registers, and finds their uses.
 * - access: checks a warp's loads, stores, atomics and texture fetches.
 * - transfer: checks copies and memsets.
 * - report: words what was found.
 * - checker: receives the interpreter's calls (run/observer.h), and hands them to the others. */
#ifndef LUACUDA_CPU_PTX_CHECK_CHECK_H
#define LUACUDA_CPU_PTX_CHECK_CHECK_H

#include "cpu/ptx/check/clock.h"
#include "cpu/ptx/ptx.h"

#include <stdatomic.h>

/* A point in a sequence of work, which is a stream or a branch of a graph. Counts rise along a sequence. */
typedef struct {
  uint64_t sequence, count;
  PtxClock *before; /* the counts of all sequences that are ordered before this point */
} PtxPosition;

/* What a launch has found so far. A later one in this list replaces an earlier one; see report.c. */
typedef enum { PTX_FOUND_NOTHING, PTX_FOUND_USE, PTX_FOUND_RACE } PtxFinding;

struct PtxTask {
  atomic_size_t references;
  PtxPosition in_stream;
  /* A graph's launch queues its work in one stream, but only the graph's own edges order that work. */
  uint64_t graph_launch; /* the same number for all of that work; 0 outside a graph */
  PtxPosition in_graph;

  const char *name;    /* "copy" or "memset"; NULL for a launch */
  PtxProgram *program; /* retained for the source lines */
  const char *kernel;
  uint32_t grid[3], block[3];
  uint64_t first_block; /* the blocks of all launches are numbered in one sequence */

  _Atomic PtxFinding finding;
  PtxReport *report; /* of the finding, while the launch runs */
};

/* Retains the clocks. Returns NULL if the host has no memory. */
PtxTask *luacuda_task_new(PtxPosition in_stream, uint64_t graph_launch, PtxPosition in_graph);
void luacuda_task_release(PtxTask *task);

/* Shadows the `size` bytes at `host`. If `tracks_unset` is false, they always count as written. Returns NULL if the
 * host has no memory. */
PtxShadow *luacuda_shadow_new(const uint8_t *host, size_t size, bool tracks_unset);
void luacuda_shadow_free(PtxShadow *shadow);
/* Says that the memory has moved to where other processes can write it. No work may be using it. */
void luacuda_shadow_share(PtxShadow *shadow, const uint8_t *host);
/* Makes a new shadow track unset bytes after all. */
void luacuda_shadow_track_unset(PtxShadow *shadow);
/* Says that only the first `width` bytes of each row of `pitch` bytes are meant to be used. */
void luacuda_shadow_set_rows(PtxShadow *shadow, size_t width, size_t pitch);

/* One side of a copy. `shadow` is NULL for pageable memory. */
typedef struct {
  PtxShadow *shadow;
  const uint8_t *host;
  uint64_t address; /* of the whole allocation, for a report; 0 for an array */
} PtxSide;

/* Checks a copy of `size` bytes, or a memset if there is no source. Returns false, with a report, after a race. */
bool luacuda_check_transfer(PtxTask *task, PtxSide to, PtxSide from, size_t size, PtxReport *report);

/* Like luacuda_ptx_run, for a program that was loaded with checks. */
bool luacuda_check_run(const PtxLaunch *launch, PtxReport *report);

/* What load/ gives to a program that has checks. */
extern const struct PtxObserver luacuda_check_observer;

#endif
