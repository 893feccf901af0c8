/* Describes libzstd and liblz4 to the library loader. */
#include "driver/compression.h"

/* clang-format off */
Zstd luacuda_zstd = LUACUDA_LIBRARY(luacuda_zstd, LUACUDA_ZSTD_FUNCTIONS,
    .name = "libzstd",
    .purpose = "loading a Zstandard-compressed fatbin on the CPU driver",
    .package = "Debian's libzstd1 or conda's zstd",
    .variable = "LUACUDA_ZSTD",
    .posix.names = {"libzstd.so.1"},
    .windows.names = {"libzstd.dll", "zstd.dll"});

Lz4 luacuda_lz4 = LUACUDA_LIBRARY(luacuda_lz4, LUACUDA_LZ4_FUNCTIONS,
    .name = "liblz4",
    .purpose = "loading an LZ4-compressed fatbin on the CPU driver",
    .package = "Debian's liblz4-1 or conda's lz4-c",
    .variable = "LUACUDA_LZ4",
    .posix.names = {"liblz4.so.1"},
    .windows.names = {"liblz4.dll", "lz4.dll"});
/* clang-format on */
