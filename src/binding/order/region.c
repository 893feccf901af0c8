/* Compares regions. Two regions whose address ranges overlap can still be disjoint, if they cover different columns, or
 * different rows of each slice. Both tests compare the addresses modulo the pitch. */
#include "binding/order/region.h"

/* How many bytes of each period, counted from its start, the region may touch. */
static uint64_t length_in(const Region *region, Stride own, uint64_t period) {
  return own.period == period ? own.length : region->end - region->start;
}

static uint64_t offset_in(const Region *base, const Region *other, uint64_t period) {
  return (other->start % period + period - base->start % period) % period;
}

static bool falls_in_gaps(const Region *a, Stride of_a, const Region *b, Stride of_b) {
  if (!of_a.period) return false;
  uint64_t offset = offset_in(a, b, of_a.period);
  return offset >= of_a.length && length_in(b, of_b, of_a.period) <= of_a.period - offset;
}

bool luacuda_regions_overlap(const Region *a, const Region *b) {
  if (a->start >= b->end || b->start >= a->end) return false;
  if (!(a->rows.period | a->slices.period | b->rows.period | b->slices.period)) return true;
  return !falls_in_gaps(a, a->rows, b, b->rows) && !falls_in_gaps(b, b->rows, a, a->rows) &&
         !falls_in_gaps(a, a->slices, b, b->slices) && !falls_in_gaps(b, b->slices, a, a->slices);
}

static bool avoids_gaps(const Region *a, Stride of_a, const Region *b, Stride of_b) {
  return !of_a.period || offset_in(a, b, of_a.period) + length_in(b, of_b, of_a.period) <= of_a.length;
}

bool luacuda_region_contains(const Region *outer, const Region *inner) {
  return outer->start <= inner->start && inner->end <= outer->end &&
         avoids_gaps(outer, outer->rows, inner, inner->rows) && avoids_gaps(outer, outer->slices, inner, inner->slices);
}

static Band band_of(uint64_t start, Stride stride) {
  return stride.period ? (Band){stride.period, start % stride.period, stride.length} : (Band){0};
}

Bounds luacuda_region_bounds(const Region *region) {
  return (Bounds){
      region->start, region->end, {band_of(region->start, region->rows), band_of(region->start, region->slices)}};
}

static Band band_with_period(const Bounds *bounds, int which, uint64_t period) {
  if (bounds->bands[which].period == period) return bounds->bands[which];
  return band_of(bounds->start, (Stride){period, bounds->end - bounds->start});
}

static uint64_t distance(Band from, Band to) {
  return to.start - from.start + (to.start < from.start ? from.period : 0);
}

/* The shortest band that starts with `first` and holds both. */
static Band stretch(Band first, Band second) {
  uint64_t length = distance(first, second) + second.length;
  if (first.length < length) first.length = length;
  return first;
}

void luacuda_widen_bands(Bounds *bounds, const Bounds *other) {
  for (int i = 0; i < 2; i++) {
    uint64_t period = bounds->bands[i].period ? bounds->bands[i].period : other->bands[i].period;
    if (!period) continue;
    Band a = band_with_period(bounds, i, period), b = band_with_period(other, i, period);
    Band from_a = stretch(a, b), from_b = stretch(b, a), both = from_a.length < from_b.length ? from_a : from_b;
    bounds->bands[i] = a.length < period && b.length < period && both.length < period ? both : (Band){0};
  }
}

bool luacuda_misses_bands(const Bounds *bounds, const Region *region) {
  for (int i = 0; i < 2; i++) {
    Band band = bounds->bands[i];
    if (!band.period) continue;
    uint64_t length = length_in(region, i ? region->slices : region->rows, band.period);
    uint64_t offset = distance(band, band_of(region->start, (Stride){band.period, length}));
    if (offset >= band.length && length <= band.period - offset) return true;
  }
  return false;
}
