/* The copy operation that implements every cuMemcpy call. */
#ifndef LUACUDA_CPU_MEMORY_TRANSFER_H
#define LUACUDA_CPU_MEMORY_TRANSFER_H

#include "cpu/memory/region.h"

typedef struct {
  Location dst, src;
  Extent extent;
  bool async; /* one of the calls that take a stream */
  CUstream stream;
  bool aligned; /* within one device, pitches must be like those of cuMemAllocPitch */
} Transfer;

/* Checks the copy, and finishes it as late as the driver's contract allows. May block. */
CUresult luacuda_transfer(Context *context, const Transfer *transfer);

/* The same for the peer copies, which name the context of each side. May block. */
CUresult luacuda_transfer_between(Context *context, Transfer transfer, CUcontext dst_context, CUcontext src_context);

#endif
