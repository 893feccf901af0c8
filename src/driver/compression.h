/* The functions that we use of libzstd and liblz4. NVIDIA's tools compress the PTX in a fatbin in these formats. */
#ifndef LUACUDA_DRIVER_COMPRESSION_H
#define LUACUDA_DRIVER_COMPRESSION_H

#include "driver/library.h"

#define LUACUDA_ZSTD_FUNCTIONS(X)                                                                                      \
  X(ZSTD_decompress, true, size_t, (void *output, size_t capacity, const void *input, size_t input_size))

typedef struct Zstd {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_ZSTD_FUNCTIONS);
} Zstd;

extern Zstd luacuda_zstd;

#define LUACUDA_LZ4_FUNCTIONS(X)                                                                                       \
  X(LZ4_decompress_safe, true, int, (const char *input, char *output, int input_size, int capacity))

typedef struct Lz4 {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_LZ4_FUNCTIONS);
} Lz4;

extern Lz4 luacuda_lz4;

#endif
