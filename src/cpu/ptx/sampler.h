/* What a texture fetch computes, after the "Texture Fetching" appendix of the CUDA programming guide. Needs no lock. */
#ifndef LUACUDA_CPU_PTX_SAMPLER_H
#define LUACUDA_CPU_PTX_SAMPLER_H

#include "driver/abi/abi.h"

#include <stdbool.h>

enum { TEXTURE_AXES = 3, TEXTURE_CHANNELS = 4 };

/* How the texels of a texture or a surface lie in memory. */
typedef struct {
  CUarray_format format;
  unsigned channels;
  size_t element_size;
  int rank;
  bool by_index;              /* 1D linear memory: no filtering, no address modes, and zero outside */
  int64_t size[TEXTURE_AXES]; /* 1 along the axes that it lacks */
  size_t pitch;               /* between rows; slices follow each other with no gap */
} TexelLayout;

typedef struct PtxShadow PtxShadow; /* see check/check.h */

/* The texels that one fetch has read. */
typedef struct {
  unsigned char *texels[1 << TEXTURE_AXES];
  unsigned count;
} TexelLog;

typedef struct {
  TexelLayout layout;
  CUDA_TEXTURE_DESC sampling;
  unsigned char *texels;
  PtxShadow *shadow; /* these two are NULL without checks */
  TexelLog *log;
} Sampler;

/* Where to fetch: `at` in the texture's own coordinates, then `shift` whole texels further. */
typedef struct {
  double at[TEXTURE_AXES];
  int32_t shift[TEXTURE_AXES];
} TexturePoint;

static inline unsigned char *sampler_texel(const Sampler *sampler, const int64_t index[TEXTURE_AXES]) {
  const TexelLayout *layout = &sampler->layout;
  size_t row = (size_t)(index[2] * layout->size[1] + index[1]);
  return sampler->texels + row * layout->pitch + (size_t)index[0] * layout->element_size;
}

/* Whether a fetch gives floats rather than integers. */
bool luacuda_sampler_gives_floats(const Sampler *sampler);

/* Each of these gives the bits of four floats or of four 32-bit integers. Missing channels are zero. */

void luacuda_sample(const Sampler *sampler, const TexturePoint *point, uint32_t result[TEXTURE_CHANNELS]);

/* Takes `at` as whole indices, whatever the texture says of filtering and of normalised coordinates. */
void luacuda_sample_texel(const Sampler *sampler, const TexturePoint *point, uint32_t result[TEXTURE_CHANNELS]);

/* One channel of each of the four texels that a bilinear fetch would blend. */
void luacuda_sample_gather(const Sampler *sampler, const TexturePoint *point, unsigned channel,
                           uint32_t result[TEXTURE_CHANNELS]);

#endif
