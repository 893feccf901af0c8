/* A checked box of bytes in any kind of memory: what a copy reads or writes, and what a memset fills. */
#ifndef LUACUDA_CPU_MEMORY_REGION_H
#define LUACUDA_CPU_MEMORY_REGION_H

#include "cpu/allocation/allocation.h"
#include "cpu/memory/array.h"
#include "cpu/stream/operation.h"

typedef struct {
  size_t width; /* bytes */
  size_t height, depth;
} Extent;

/* One side of a copy, as the caller gave it. */
typedef struct {
  CUmemorytype type;
  CUdeviceptr address; /* a host pointer too */
  CUarray array;
  const Context *context; /* must be able to reach device memory and own an array; NULL lets any do */
  size_t x, y, z;         /* x counts bytes */
  size_t pitch, height;   /* of linear memory; unused where there is one row, or one slice, at y and z of 0 */
} Location;

typedef struct {
  Allocation *allocation; /* with neither of these two, it is pageable memory */
  Array *array;
  uintptr_t offset; /* from their start, or from address 0 */
  size_t pitch, slice_pitch;
} Region;

static inline bool extent_empty(Extent extent) { return !extent.width || !extent.height || !extent.depth; }

static inline bool region_pageable(const Region *region) { return !region->allocation && !region->array; }

/* Whether a plain copy or memset on this memory has finished when its call returns. */
static inline bool region_is_synchronous(const Region *region) {
  return region->allocation && (is_host_visible(region->allocation) || region->allocation->sync_memops);
}

/* Fails unless all of `extent`, which is not empty, lies within the memory at `location`. Retains nothing. */
CUresult luacuda_region_locate(const Location *location, Extent extent, Region *region);

void luacuda_region_retain(const Region *region);
void luacuda_region_release(const Region *region);

/* Called just before the `work` (such as "copy") runs. Fails if its memory has been freed, or is not allocated yet. */
CUresult luacuda_region_verify(const Region *region, const char *work, Execution *execution);

/* Where a row lies on the host, counting rows through all slices. Needs the lock or a running operation. */
unsigned char *luacuda_region_row(const Region *region, Extent extent, size_t row);

/* In strict mode, checks a running copy for races, or a memset if `src` is NULL. `work` names it, as "copy" does. */
CUresult luacuda_region_check(const Region *dst, const Region *src, Extent extent, const char *work,
                              Execution *execution);

bool luacuda_regions_overlap(const Region *first, const Region *second, Extent extent);

#endif
