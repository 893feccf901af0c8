/* The memory checker, which turns the address in an instruction into a host pointer, or into a fault.
 *
 * An access is one lane's read, write or atomic update. Its address is first made generic, which identifies its state
 * space (see ir/types.h). A region is the variable or allocation that contains the address. The access is valid if it
 * lies wholly in one region, the space allows it, and it is aligned. Each worker caches the region that an instruction
 * used last, so the usual check is a few comparisons. */
#ifndef LUACUDA_CPU_PTX_RUN_MEMORY_CHECK_H
#define LUACUDA_CPU_PTX_RUN_MEMORY_CHECK_H

#include "cpu/ptx/run/machine.h"

typedef enum { PTX_READS, PTX_WRITES, PTX_UPDATES } PtxUse;

typedef struct {
  uint64_t address; /* generic */
  uint32_t size;    /* a power of two, to which the address must be aligned */
  PtxSpace space;   /* the space that the instruction names */
  PtxUse use;
} PtxAccess;

/* The access that a lane makes, with its address in `base`. */
static inline PtxAccess ptx_access(const PtxWarp *warp, const PtxInstruction *in, PtxSlot base, unsigned lane,
                                   PtxUse use) {
  const void *row = ptx_slot(warp, base);
  uint64_t address = base.storage == PTX_ROW64 ? ((const uint64_t *)row)[lane] + in->offset
                                               : (uint32_t)(((const uint32_t *)row)[lane] + in->offset);
  return (PtxAccess){address + ptx_window(in->space), in->size, in->space, use};
}

static inline bool ptx_contains(uint64_t start, uint64_t size, const PtxAccess *access) {
  return access->address - start < size && size - (access->address - start) >= access->size;
}

/* The region that holds the whole access and allows it, whatever its alignment; NULL if there is none. */
const PtxRegion *luacuda_ptx_find_region(const PtxWarp *warp, const PtxInstruction *in, PtxAccess access);

static inline const PtxRegion *ptx_region(const PtxWarp *warp, const PtxInstruction *in, const PtxAccess *access) {
  const PtxRegion *region = &warp->worker->regions[in->cache_index];
  if (region->cached_for == in && ptx_contains(region->address, region->size, access)) return region;
  return luacuda_ptx_find_region(warp, in, *access);
}

/* Checks a lane's access and returns the host pointer for it. Returns NULL after reporting a fault. */
uint8_t *luacuda_ptx_check_access(const PtxWarp *warp, const PtxInstruction *in, unsigned lane,
                                  const PtxAccess *access);
/* Returns the string at a generic address, or NULL after reporting a fault. It reads at most `limit` characters, and a
 * string that long need not end in NUL. */
const char *luacuda_ptx_check_string(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, uint64_t address,
                                     int limit, int *length);
/* Says where a valid generic address lies, as in "at offset 8 of 'tile' in shared memory". */
void luacuda_ptx_describe_address(const PtxWarp *warp, uint64_t address, char *text, size_t size);
void luacuda_ptx_clear_region_cache(PtxWorker *worker);

#endif
