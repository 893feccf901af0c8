/* The memory under a texture object, a texture reference or a surface. */
#ifndef LUACUDA_CPU_TEXTURE_SOURCE_H
#define LUACUDA_CPU_TEXTURE_SOURCE_H

#include "cpu/memory/array.h"
#include "cpu/ptx/sampler.h"

/* All zero while there is none. */
typedef struct {
  TexelLayout layout;
  Array *array;        /* retained; NULL for linear memory */
  CUdeviceptr address; /* linear memory is looked up when a kernel runs, since it may have moved or been freed */
  size_t span;
} TextureSource;

typedef struct {
  TextureSource source;
  CUDA_TEXTURE_DESC sampling;
} TextureState;

/* Checks a descriptor and fills `source`, which retains nothing yet. */
CUresult luacuda_source_check(const Context *context, const CUDA_RESOURCE_DESC *resource, TextureSource *source);

/* Replaces `slot`, retaining the new array and releasing the old. NULL empties it. */
void luacuda_source_set(TextureSource *slot, const TextureSource *source);

CUresult luacuda_check_address_mode(CUaddress_mode mode);
CUresult luacuda_check_filter_mode(CUfilter_mode mode);
CUresult luacuda_check_texture_flags(unsigned flags);

#endif
