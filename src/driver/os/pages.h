/* Reserves address space permanently, and backs with memory only the parts that are in use. */
#ifndef LUACUDA_DRIVER_OS_PAGES_H
#define LUACUDA_DRIVER_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/* Sizes and offsets are multiples of this, which is a whole number of pages on every supported system. */
enum { LUACUDA_PAGE_BLOCK = 1 << 16 };

/* Reserves addresses without using memory. Returns NULL on failure. */
void *luacuda_pages_reserve(size_t size);

/* Backs reserved addresses with zeroed memory. */
bool luacuda_pages_commit(void *start, size_t size);

/* Returns the memory to the system. The addresses stay reserved. */
void luacuda_pages_decommit(void *start, size_t size);

#endif
