/* An ordered set of address ranges that do not overlap. Each call takes O(log n) time and allocates nothing. */
#ifndef LUACUDA_CPU_ALLOCATION_ADDRESS_MAP_H
#define LUACUDA_CPU_ALLOCATION_ADDRESS_MAP_H

#include <stddef.h>

typedef struct Range {
  unsigned long long address;
  size_t size;
  struct Range *below, *above;
} Range;

void luacuda_map_insert(Range **root, Range *range);
void luacuda_map_remove(Range **root, const Range *range);

/* The last range that starts at or before `address`, and the first that starts after it; or NULL. */
Range *luacuda_map_floor(Range *root, unsigned long long address);
Range *luacuda_map_next(Range *root, unsigned long long address);

#endif
