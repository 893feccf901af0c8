/* Shadow memory: the state of each byte, and the accesses to it that a later one could race with.
 *
 * A shadow is divided into pages, which are made when they are first touched. A page is divided into granules of equal
 * size, as large as its accesses so far allow. A plane has a cell for each granule, and a cell names one access by its
 * record and its lane. A page has as many planes of writes and of reads as its busiest granule needs.
 *
 * A new access replaces those that are ordered before it. Of the unordered accesses of one task, a granule keeps the
 * two whose threads are furthest apart, since a barrier that covers both of them covers those between. */
#ifndef LUACUDA_CPU_PTX_CHECK_SHADOW_H
#define LUACUDA_CPU_PTX_CHECK_SHADOW_H

#include "cpu/ptx/check/threads.h"

/* Why a byte or a value is undefined. A value that has several causes takes the last one in this list. */
typedef enum {
  PTX_DEFINED,
  PTX_UNSET,       /* nothing wrote it, or it is a copy of such bytes */
  PTX_DERIVED,     /* it was computed from unset bytes */
  PTX_ABSENT_LANE, /* it was shuffled from a lane that took no part, or computed from such a value */
} PtxCause;

enum { PTX_PAGE_SHIFT = 12, PTX_PAGE_SIZE = 1 << PTX_PAGE_SHIFT };

typedef struct PtxPage PtxPage;

struct PtxShadow {
  const uint8_t *host;
  size_t size;
  size_t width, pitch; /* 0 unless the memory is pitched */
  bool tracks_unset;
  bool is_private; /* a block's shared memory, which one host thread uses */
  _Atomic(PtxPage *) pages[];
};

typedef struct {
  PtxAuthor author; /* its task is retained */
  unsigned lane, own_lane;
  bool writes, own_writes;
  const uint8_t *host;
} PtxRace;

/* A visit is one warp's access, or one side of a copy, while it is being checked. */
typedef struct {
  PtxAuthor author;
  bool writes;
  unsigned lane_shift;       /* each lane has 1 << lane_shift bytes */
  const PtxThreads *threads; /* NULL for a copy */
  PtxSpares *spares;
  uint32_t *record; /* the author's record, or 0 until one is needed; the caller releases it */

  PtxPage *locked;
  const PtxTask *last_task; /* the last other task that it met on that page, and whether that one precedes */
  bool last_precedes;
  PtxRace race;
} PtxVisit;

/* Consecutive bytes of a visit, which consecutive lanes access. */
typedef struct {
  uint8_t *host;
  size_t size;
  unsigned lane;
  const uint8_t *values; /* what a store writes there; NULL for any other access */
  /* A PtxCause for each byte. It is filled in by a read, but only if the read sets `is_undefined`. A write takes it,
   * but only if `is_undefined` is set. An atomic reads it, and leaves the memory defined if it exchanges. */
  uint8_t *causes;
  bool is_undefined;
} PtxStretch;

/* Checks and remembers the access. Returns false after a race, which is then in `visit->race`, or if the host has no
 * memory. It leaves a page locked, so end the visit before calling into the driver. */
bool luacuda_shadow_visit(PtxShadow *shadow, PtxVisit *visit, PtxStretch *stretch);
void luacuda_shadow_end_visit(PtxVisit *visit);

/* Only for a private shadow. */
bool luacuda_shadow_is_defined(const PtxShadow *shadow, const uint8_t *host, size_t size);

/* Makes bytes unset, and forgets who has accessed them. */
void luacuda_shadow_renew(PtxShadow *shadow, const uint8_t *host, size_t size);

#endif
