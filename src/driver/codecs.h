/* The functions that we use of libpng, TurboJPEG and zlib. */
#ifndef LUACUDA_DRIVER_CODECS_H
#define LUACUDA_DRIVER_CODECS_H

#include "driver/library.h"

#include <stdint.h>

/* This is libpng's classic API. Its simplified one applies gamma and alpha to the samples. */
struct png_struct_def;
struct png_info_def;
typedef struct png_struct_def *png_structp;
typedef struct png_info_def *png_infop;

enum {
  PNG_COLOR_TYPE_GRAY = 0,
  PNG_COLOR_TYPE_RGB = 2,
  PNG_COLOR_TYPE_GRAY_ALPHA = 4,
  PNG_COLOR_TYPE_RGB_ALPHA = 6,
  PNG_COLOR_MASK_COLOR = 2,
  PNG_COLOR_MASK_ALPHA = 4,
  PNG_INFO_tRNS = 0x10,
  PNG_CRC_ERROR_QUIT = 1,
  PNG_HANDLE_CHUNK_NEVER = 1,
  PNG_UINT_31_MAX = 0x7fffffff
};

#define LUACUDA_PNG_FUNCTIONS(X)                                                                                       \
  X(png_get_libpng_ver, true, const char *, (const struct png_struct_def *png))                                        \
  X(png_create_read_struct, true, png_structp,                                                                         \
    (const char *version, void *data, void (*error)(png_structp, const char *),                                        \
     void (*warning)(png_structp, const char *)))                                                                      \
  X(png_create_write_struct, true, png_structp,                                                                        \
    (const char *version, void *data, void (*error)(png_structp, const char *),                                        \
     void (*warning)(png_structp, const char *)))                                                                      \
  X(png_create_info_struct, true, png_infop, (const struct png_struct_def *png))                                       \
  X(png_destroy_read_struct, true, void, (png_structp * png, png_infop * info, png_infop * end))                       \
  X(png_destroy_write_struct, true, void, (png_structp * png, png_infop * info))                                       \
  X(png_get_error_ptr, true, void *, (const struct png_struct_def *png))                                               \
  X(png_set_read_fn, true, void, (png_structp png, void *data, void (*read)(png_structp, unsigned char *, size_t)))    \
  X(png_set_write_fn, true, void,                                                                                      \
    (png_structp png, void *data, void (*write)(png_structp, unsigned char *, size_t), void (*flush)(png_structp)))    \
  X(png_set_sig_bytes, true, void, (png_structp png, int count))                                                       \
  X(png_set_user_limits, true, void, (png_structp png, uint32_t width, uint32_t height))                               \
  X(png_set_crc_action, true, void, (png_structp png, int critical, int ancillary))                                    \
  X(png_set_keep_unknown_chunks, true, void, (png_structp png, int keep, const unsigned char *chunks, int count))      \
  X(png_read_info, true, void, (png_structp png, png_infop info))                                                      \
  X(png_get_IHDR, true, uint32_t,                                                                                      \
    (const struct png_struct_def *png, const struct png_info_def *info, uint32_t *width, uint32_t *height, int *bits,  \
     int *color_type, int *interlace, int *compression, int *filter))                                                  \
  X(png_get_valid, true, uint32_t, (const struct png_struct_def *png, const struct png_info_def *info, uint32_t flag)) \
  X(png_get_rowbytes, true, size_t, (const struct png_struct_def *png, const struct png_info_def *info))               \
  X(png_set_expand, true, void, (png_structp png))                                                                     \
  X(png_set_swap, true, void, (png_structp png))                                                                       \
  X(png_set_interlace_handling, true, int, (png_structp png))                                                          \
  X(png_read_update_info, true, void, (png_structp png, png_infop info))                                               \
  X(png_read_row, true, void, (png_structp png, unsigned char *row, unsigned char *display))                           \
  X(png_read_end, true, void, (png_structp png, png_infop info))                                                       \
  X(png_set_IHDR, true, void,                                                                                          \
    (const struct png_struct_def *png, png_infop info, uint32_t width, uint32_t height, int bits, int color_type,      \
     int interlace, int compression, int filter))                                                                      \
  X(png_write_info, true, void, (png_structp png, const struct png_info_def *info))                                    \
  X(png_write_row, true, void, (png_structp png, const unsigned char *row))                                            \
  X(png_write_end, true, void, (png_structp png, png_infop info))

typedef struct Libpng {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_PNG_FUNCTIONS);
} Libpng;

extern Libpng luacuda_png;

/* These are the calls of TurboJPEG 2, which version 3 has too. */
enum {
  TJPF_RGB = 0,
  TJPF_GRAY = 6,
  TJSAMP_444 = 0,
  TJSAMP_GRAY = 3,
  TJFLAG_ACCURATEDCT = 4096,
  TJFLAG_STOPONWARNING = 8192,
  TJFLAG_LIMITSCANS = 32768
};

#define LUACUDA_JPEG_FUNCTIONS(X)                                                                                      \
  X(tjInitDecompress, true, void *, (void))                                                                            \
  X(tjInitCompress, true, void *, (void))                                                                              \
  X(tjDecompress2, true, int,                                                                                          \
    (void *handle, const unsigned char *jpeg, unsigned long size, unsigned char *pixels, int width, int pitch,         \
     int height, int format, int flags))                                                                               \
  X(tjCompress2, true, int,                                                                                            \
    (void *handle, const unsigned char *pixels, int width, int pitch, int height, int format, unsigned char **jpeg,    \
     unsigned long *size, int subsampling, int quality, int flags))                                                    \
  X(tjGetErrorStr2, true, char *, (void *handle))                                                                      \
  X(tjFree, true, void, (unsigned char *jpeg))                                                                         \
  X(tjDestroy, true, int, (void *handle))

typedef struct TurboJpeg {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_JPEG_FUNCTIONS);
} TurboJpeg;

extern TurboJpeg luacuda_jpeg;

struct z_stream_s {
  const unsigned char *next_in;
  unsigned avail_in;
  unsigned long total_in;
  unsigned char *next_out;
  unsigned avail_out;
  unsigned long total_out;
  const char *msg;
  void *state;
  void *(*zalloc)(void *opaque, unsigned count, unsigned size);
  void (*zfree)(void *opaque, void *address);
  void *opaque;
  int data_type;
  unsigned long adler;
  unsigned long reserved;
};

enum {
  Z_OK = 0,
  Z_STREAM_END = 1,
  Z_BUF_ERROR = -5,
  Z_NO_FLUSH = 0,
  Z_FINISH = 4,
  Z_DEFAULT_COMPRESSION = -1,
  Z_DEFAULT_STRATEGY = 0,
  Z_DEFLATED = 8
};

#define LUACUDA_ZLIB_FUNCTIONS(X)                                                                                      \
  X(zlibVersion, true, const char *, (void))                                                                           \
  X(crc32, true, unsigned long, (unsigned long crc, const unsigned char *bytes, unsigned size))                        \
  X(inflateInit2_, true, int, (struct z_stream_s * stream, int window_bits, const char *version, int stream_size))     \
  X(inflate, true, int, (struct z_stream_s * stream, int flush))                                                       \
  X(deflateInit2_, true, int,                                                                                          \
    (struct z_stream_s * stream, int level, int method, int window_bits, int memory_level, int strategy,               \
     const char *version, int stream_size))                                                                            \
  X(deflate, true, int, (struct z_stream_s * stream, int flush))

typedef struct Zlib {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_ZLIB_FUNCTIONS);
} Zlib;

extern Zlib luacuda_zlib;

#endif
