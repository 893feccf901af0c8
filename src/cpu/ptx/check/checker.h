/* The checker's state for one worker, and the declarations that the files which look at running kernels share. */
#ifndef LUACUDA_CPU_PTX_CHECK_CHECKER_H
#define LUACUDA_CPU_PTX_CHECK_CHECKER_H

#include "cpu/ptx/check/shadow.h"
#include "cpu/ptx/run/machine.h"

/* What is undefined about one lane's value. */
typedef struct {
  uint64_t bits;                /* those that are undefined; 0 for a value that is wholly defined */
  const PtxInstruction *origin; /* the load or the shuffle that they came from */
  uint64_t source;              /* the address that it read, or the lane */
  PtxCause cause;
} PtxUnknown;

/* Lanes that access consecutive bytes, or that all read the same bytes. */
typedef struct {
  uint64_t address;
  uint8_t *host;
  PtxShadow *shadow; /* NULL for local memory and parameters */
  unsigned lane, count;
  unsigned step; /* bytes from one lane to the next, which is 0 if they read the same */
} PtxGroup;

typedef struct {
  PtxAuthor author;
  PtxGroup group;
} PtxDeferredRead;

enum { PTX_MAX_DEFERRED = 2048 };

struct PtxChecker {
  unsigned checks;
  PtxThreads threads;
  PtxShadow *shared; /* NULL if the kernel has no shared memory */
  PtxSpares spares;
  uint32_t records[PTX_REGIONS]; /* the latest record of the instructions with each `cache_index`, retained */
  uint32_t steps_left;           /* how much longer to run once the launch has a finding; see report.c */

  uint32_t offered_lanes[PTX_MAX_WARPS]; /* the lanes whose operand to a collective is undefined */
  PtxUnknown offered[PTX_MAX_WARPS][PTX_WARP_SIZE];

  uint64_t shared_written_at; /* the time of the last write to shared memory */
  size_t deferred_count;      /* reads of shared memory that its shadow does not have yet; see access.c */
  PtxDeferredRead deferred[PTX_MAX_DEFERRED];
};

/* ---- access.c ---- */

/* Checks a load, a store or an atomic, and then executes it. */
PtxStep luacuda_check_access;
bool luacuda_check_texels(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const Sampler *sampler,
                          unsigned size);

/* ---- undefined.c ---- */

/* The lanes in which an operand is undefined, at least in part. */
uint32_t luacuda_undefined_lanes(const PtxFrame *frame, PtxSlot slot);
PtxUnknown luacuda_undefined_get(const PtxFrame *frame, PtxSlot slot, unsigned lane);
void luacuda_undefined_put(PtxFrame *frame, PtxSlot slot, unsigned lane, PtxUnknown unknown);
void luacuda_undefined_clear(PtxFrame *frame, PtxSlot slot, uint32_t mask);
void luacuda_undefined_free(PtxFrame *frame);

/* Convert between a value and the causes of its `size` bytes in memory. The first keeps the value's origin. */
PtxUnknown luacuda_undefined_from_bytes(PtxUnknown value, const uint8_t *causes, size_t size);
void luacuda_undefined_to_bytes(PtxUnknown value, uint8_t *causes, size_t size);
/* The causes of the local memory at `host`, which lies in this frame or a caller's. NULL means that all of that frame's
 * memory is defined, unless `create` is set. */
uint8_t *luacuda_undefined_local(PtxFrame *frame, const uint8_t *host, bool create);

/* Reports the use of an operand if it is undefined. `use` completes "is used", as "in a branch" does. */
void luacuda_undefined_require(PtxWarp *warp, const PtxInstruction *in, PtxSlot slot, uint32_t mask, const char *use);
/* Follows a row or an evaluator from its operands to its results, before it runs. */
void luacuda_undefined_compute(PtxWarp *warp, const PtxInstruction *in, uint32_t mask);
void luacuda_undefined_pass(uint32_t mask, PtxFrame *from, PtxValue source, PtxFrame *to, PtxValue target);
/* Follow a collective's operands as its lanes arrive, and its results as it completes. */
void luacuda_undefined_offer(PtxWarp *warp, const PtxInstruction *in, uint32_t mask);
void luacuda_undefined_complete(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const int32_t *sources);

/* ---- report.c ---- */

/* `address` is where the race is, or 0 in an array. Releases the race's task, and returns PTX_FAULT. */
PtxFlow luacuda_check_report_race(PtxWarp *warp, const PtxInstruction *in, const PtxRace *race, uint64_t address);
/* Keeps the report, and lets the launch go on for a while. */
void luacuda_check_report_use(PtxWarp *warp, const PtxInstruction *in, unsigned lane, PtxUnknown unknown,
                              const char *use);
/* Writes "the write by a memset", or the like with a kernel's name, thread and line. */
void luacuda_check_describe_race(const PtxRace *race, bool names_task, char *text, size_t size);
void luacuda_check_report_exhaustion(PtxReport *report);

#endif
