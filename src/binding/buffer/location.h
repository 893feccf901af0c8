/* Blocks of memory, and their geometry. Knows nothing of Lua. */
#ifndef LUACUDA_BINDING_BUFFER_LOCATION_H
#define LUACUDA_BINDING_BUFFER_LOCATION_H

#include "binding/order/region.h"
#include "driver/abi/abi.h"

#include <stdbool.h>

/* Where a block's first byte is, and how its rows and slices follow. */
typedef struct Location {
  CUmemorytype type;
  CUcontext context;
  CUdeviceptr address; /* as a kernel sees it; 0 for arrays and for unmapped host memory */
  unsigned char *host; /* NULL unless we may touch it from the host */
  size_t pitch;        /* bytes from one row to the next */
  size_t slice_rows;   /* rows from one slice to the next */
  bool portable;       /* host memory that every context can use */
  bool drivers_pitch;  /* cuMemAllocPitch chose it */
  CUarray array;       /* for arrays, with the rank of the whole array and an origin in it, x in bytes */
  int array_rank;
  size_t x, y, z;
} Location;

typedef struct Extent {
  size_t row_bytes, height, depth;
} Extent;

static inline bool luacuda_has_no_bytes(Extent extent) { return !extent.row_bytes || !extent.height || !extent.depth; }

/* The location of the element `x_bytes` into row `y` of slice `z`. */
Location luacuda_location_at(const Location *location, size_t x_bytes, size_t y, size_t z);

/* Pageable host memory, with `pitch` bytes between rows and no gap between slices. */
Location luacuda_host_location(const void *bytes, size_t pitch, size_t slice_rows);

/* Whether the block's rows follow each other with no gap. */
bool luacuda_is_contiguous(const Location *location, Extent extent);

/* The block's addresses. A CUDA array has none, so it gets made-up ones that no real memory has. An empty block
 * counts as one byte. */
Region luacuda_block_region(const Location *location, Extent extent);

/* Always true for blocks that share a byte, but may also be true for some that do not. It is exact for two views of one
 * image. */
bool luacuda_may_overlap(const Location *a, const Location *b, Extent extent);

#endif
