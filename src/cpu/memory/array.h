/* CUDA arrays: texels with no address, packed row after row. */
#ifndef LUACUDA_CPU_MEMORY_ARRAY_H
#define LUACUDA_CPU_MEMORY_ARRAY_H

#include "cpu/core/context.h"

/* Nothing in it changes, and `texels` lasts as long as the array is retained. */
typedef struct {
  Object object;
  CUDA_ARRAY3D_DESCRIPTOR descriptor; /* as given: a Height or Depth of 0 means no such dimension */
  size_t element_size;                /* all channels */
  size_t row_size, rows, slices;      /* each at least 1 */
  unsigned char *texels;
  PtxShadow *shadow; /* NULL without checks */
} Array;

extern const ObjectKind luacuda_array_kind;

/* Checks a format and a channel count, and gives the bytes in one element. */
CUresult luacuda_array_element_size(CUarray_format format, unsigned channels, size_t *size);

#endif
