/* The geometry of blocks of memory. */
#include "binding/buffer/location.h"

#include <stdint.h>

static size_t offset_of(const Location *location, size_t x_bytes, size_t y, size_t z) {
  return (z * location->slice_rows + y) * location->pitch + x_bytes;
}

Location luacuda_location_at(const Location *location, size_t x_bytes, size_t y, size_t z) {
  Location moved = *location;
  size_t offset = offset_of(location, x_bytes, y, z);
  if (moved.address) moved.address += offset;
  if (moved.host) moved.host += offset;
  if (moved.array) {
    moved.x += x_bytes;
    moved.y += y;
    moved.z += z;
  }
  return moved;
}

Location luacuda_host_location(const void *bytes, size_t pitch, size_t slice_rows) {
  return (Location){
      .type = CU_MEMORYTYPE_HOST, .host = (unsigned char *)bytes, .pitch = pitch, .slice_rows = slice_rows};
}

bool luacuda_is_contiguous(const Location *location, Extent extent) {
  return (extent.height * extent.depth == 1 || location->pitch == extent.row_bytes) &&
         (extent.depth == 1 || location->slice_rows == extent.height);
}

/* A CUDA array gets made-up addresses. Two arrays collide about once in four million, which only makes their work wait
 * for each other. */
static inline uint64_t start_of(const Location *location) {
  enum { ARRAY_BITS = 40 };
  if (!location->array) return location->address ? location->address : (uintptr_t)location->host;
  uint64_t hash = (uintptr_t)location->array * 0x9e3779b97f4a7c15 >> (ARRAY_BITS + 2);
  return ((uint64_t)1 << 63 | hash << ARRAY_BITS) + offset_of(location, location->x, location->y, location->z);
}

Region luacuda_block_region(const Location *location, Extent extent) {
  if (luacuda_has_no_bytes(extent)) extent = (Extent){1, 1, 1};
  uint64_t start = start_of(location), slice = offset_of(location, extent.row_bytes, extent.height - 1, 0);
  Region region = luacuda_solid_region(start, start + slice + offset_of(location, 0, 0, extent.depth - 1));
  if (extent.height * extent.depth > 1 && location->pitch > extent.row_bytes)
    region.rows = (Stride){location->pitch, extent.row_bytes};
  if (extent.depth > 1 && location->slice_rows > extent.height)
    region.slices = (Stride){location->pitch * location->slice_rows, slice};
  return region;
}

bool luacuda_may_overlap(const Location *a, const Location *b, Extent extent) {
  if (luacuda_has_no_bytes(extent)) return false;
  uint64_t of_a = start_of(a), of_b = start_of(b);
  const Location *lower = of_a < of_b ? a : b;
  if ((lower == a ? of_b - of_a : of_a - of_b) >=
      offset_of(lower, extent.row_bytes, extent.height - 1, extent.depth - 1))
    return false;
  Region first = luacuda_block_region(a, extent), second = luacuda_block_region(b, extent);
  return luacuda_regions_overlap(&first, &second);
}
