/* The list of all optional libraries. */
#include "driver/libraries.h"

#include "driver/codecs.h"
#include "driver/compression.h"
#include "driver/math_libraries.h"
#include "driver/nvrtc.h"
#include "driver/nvtx.h"

Library *const luacuda_libraries[] = {
    &luacuda_nvrtc.library,  /* compiles CUDA C */
    &luacuda_nvtx.library,   /* shows ranges in profilers */
    &luacuda_zstd.library,   /* decompresses fatbins */
    &luacuda_lz4.library,    /* decompresses fatbins */
    &luacuda_png.library,    /* reads and writes PNG */
    &luacuda_jpeg.library,   /* reads and writes JPEG */
    &luacuda_zlib.library,   /* reads and writes .npz */
    &luacuda_cublas.library, /* multiplies matrices */
    &luacuda_cufft.library,  /* computes Fourier transforms */
    NULL,
};
