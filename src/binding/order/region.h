/* The bytes that an operation touches, as addresses. Knows nothing of Lua. */
#ifndef LUACUDA_BINDING_ORDER_REGION_H
#define LUACUDA_BINDING_ORDER_REGION_H

#include <stdbool.h>
#include <stdint.h>

/* Of every `period` bytes from a region's start, only the first `length` belong to it. A period of 0 leaves no gaps. */
typedef struct Stride {
  uint64_t period, length;
} Stride;

/* The bytes from `start` up to `end`, less the gaps between rows and those between slices. */
typedef struct Region {
  uint64_t start, end;
  Stride rows, slices;
} Region;

static inline Region luacuda_solid_region(uint64_t start, uint64_t end) { return (Region){.start = start, .end = end}; }

/* Always true for regions that share a byte, but may also be true for some that do not. It is exact for two views of
 * one image or volume. */
bool luacuda_regions_overlap(const Region *a, const Region *b);

/* True only if every byte of `inner` is in `outer`. It may be false for some regions with gaps even then. */
bool luacuda_region_contains(const Region *outer, const Region *inner);

/* Of every `period` addresses, the `length` that begin at the remainder `start`. They may wrap around. */
typedef struct Band {
  uint64_t period, start, length;
} Band;

/* Bounds several regions: all lie from `start` up to `end`, and within each band whose period is not 0. The first band
 * holds the columns that they cover, and the second their rows of each slice. */
typedef struct Bounds {
  uint64_t start, end;
  Band bands[2];
} Bounds;

Bounds luacuda_region_bounds(const Region *region);

/* The slow paths of the two functions below. */
void luacuda_widen_bands(Bounds *bounds, const Bounds *other);
bool luacuda_misses_bands(const Bounds *bounds, const Region *region);

static inline bool luacuda_has_bands(const Bounds *bounds) { return bounds->bands[0].period | bounds->bands[1].period; }

static inline void luacuda_widen_bounds(Bounds *bounds, const Bounds *other) {
  if (luacuda_has_bands(bounds) || luacuda_has_bands(other)) luacuda_widen_bands(bounds, other);
  if (bounds->start > other->start) bounds->start = other->start;
  if (bounds->end < other->end) bounds->end = other->end;
}

/* True only if the region shares no byte with those that are bounded. */
static inline bool luacuda_misses_bounds(const Bounds *bounds, const Region *region) {
  return bounds->start >= region->end || bounds->end <= region->start ||
         (luacuda_has_bands(bounds) && luacuda_misses_bands(bounds, region));
}

#endif
