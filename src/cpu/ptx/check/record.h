/* Records of accesses. A record says which warp of which task made an access, with what instruction and when. All the
 * lanes and all the bytes of that access share the record, and shadows refer to it by a small number. A record is freed
 * when no shadow refers to it any more. */
#ifndef LUACUDA_CPU_PTX_CHECK_RECORD_H
#define LUACUDA_CPU_PTX_CHECK_RECORD_H

#include "cpu/ptx/check/check.h"
#include "cpu/ptx/ir/program.h"

/* Who made an access. A copy or a memset sets only the task. */
typedef struct {
  PtxTask *task;
  const PtxInstruction *in;
  uint64_t warp; /* the block's number, times PTX_MAX_WARPS, plus the warp's index */
  uint64_t time; /* on the block's own counter; see threads.h */
} PtxAuthor;

static inline uint64_t author_block(const PtxAuthor *author) { return author->warp / PTX_MAX_WARPS; }
static inline unsigned author_order(const PtxAuthor *author) { return author->in ? author->in->order : 0; }

typedef struct {
  PtxAuthor author;
  atomic_size_t references; /* in a free record, the number of the next free one */
} PtxRecord;

enum { PTX_RECORD_BITS = 26, PTX_RECORDS_IN_CHUNK = 4096, PTX_SPARE_RECORDS = 64 };

extern PtxRecord *luacuda_record_chunks[(1 << PTX_RECORD_BITS) / PTX_RECORDS_IN_CHUNK];

static inline PtxRecord *record_at(uint32_t number) {
  return &luacuda_record_chunks[number / PTX_RECORDS_IN_CHUNK][number % PTX_RECORDS_IN_CHUNK];
}

/* Free records that one worker keeps, so that it seldom takes the lock. The functions below also accept NULL. */
typedef struct {
  uint32_t numbers[PTX_SPARE_RECORDS];
  unsigned count;
} PtxSpares;

/* Returns a record with one reference, or 0 if the host has no memory. */
uint32_t luacuda_record_new(PtxSpares *spares, const PtxAuthor *author);
/* Gives up `count` references. The number may be 0. */
void luacuda_record_release(PtxSpares *spares, uint32_t number, size_t count);
void luacuda_record_return_spares(PtxSpares *spares);

/* Whether streams, events, graphs or the host order all of `earlier` before all of `later`. */
bool luacuda_task_precedes(const PtxTask *earlier, const PtxTask *later);

#endif
