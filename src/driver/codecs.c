/* Describes libpng, TurboJPEG and zlib to the library loader. */
#include "driver/codecs.h"

/* clang-format off */
Libpng luacuda_png = LUACUDA_LIBRARY(luacuda_png, LUACUDA_PNG_FUNCTIONS,
    .name = "libpng",
    .purpose = "a PNG file",
    .package = "Debian's libpng16-16 or conda's libpng",
    .variable = "LUACUDA_PNG",
    .posix.names = {"libpng16.so.16"},
    .windows.names = {"libpng16.dll", "libpng16-16.dll"});

TurboJpeg luacuda_jpeg = LUACUDA_LIBRARY(luacuda_jpeg, LUACUDA_JPEG_FUNCTIONS,
    .name = "TurboJPEG",
    .purpose = "a JPEG file",
    .package = "Debian's libturbojpeg0 or conda's libjpeg-turbo",
    .variable = "LUACUDA_TURBOJPEG",
    .posix.names = {"libturbojpeg.so.0"},
    .windows.names = {"turbojpeg.dll", "libturbojpeg.dll"});

Zlib luacuda_zlib = LUACUDA_LIBRARY(luacuda_zlib, LUACUDA_ZLIB_FUNCTIONS,
    .name = "zlib",
    .purpose = "an .npz file",
    .package = "Debian's zlib1g or conda's libzlib",
    .variable = "LUACUDA_ZLIB",
    .posix.names = {"libz.so.1"},
    .windows.names = {"zlib1.dll", "zlib.dll"});
/* clang-format on */
