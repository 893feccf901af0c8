/* NVTX, the library through which NVIDIA's profilers see named ranges. Programs run without it as well. */
#ifndef LUACUDA_DRIVER_NVTX_H
#define LUACUDA_DRIVER_NVTX_H

#include "driver/library.h"

#include <stdint.h>

#define LUACUDA_NVTX_FUNCTIONS(X)                                                                                      \
  X(nvtxRangeStartA, true, uint64_t, (const char *name))                                                               \
  X(nvtxRangeEnd, true, void, (uint64_t id))

typedef struct Nvtx {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_NVTX_FUNCTIONS);
} Nvtx;

extern Nvtx luacuda_nvtx;

/* Starts a range, or returns false if NVTX is absent. Ranges may overlap, and may end on another thread. */
bool luacuda_nvtx_start(const char *name, uint64_t *id);

/* Ends a range for which luacuda_nvtx_start returned true. */
void luacuda_nvtx_end(uint64_t id);

#endif
