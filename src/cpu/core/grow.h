/* Growth for the driver's arrays. */
#ifndef LUACUDA_CPU_CORE_GROW_H
#define LUACUDA_CPU_CORE_GROW_H

#include <stdlib.h>

/* Returns `items`, possibly reallocated, with room for `count` + 1 elements. On failure it returns NULL and leaves
 * `items` as it was. */
static inline void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size) {
  if (count < *capacity) return items;
  size_t larger = *capacity ? *capacity * 2 : 8;
  void *moved = realloc(items, larger * item_size);
  if (moved) *capacity = larger;
  return moved;
}

#endif
