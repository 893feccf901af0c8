/* Decodes and encodes JPEG with TurboJPEG, and turns a decoded image upright. */
#include "binding/base/table.h"
#include "binding/file/codec.h"
#include "driver/codecs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SIDE = 65500 };

typedef struct Job {
  void *handle;
  Shape shape; /* of the buffer, which is upright */
  unsigned char *encoded, *decoded, *strip;
  unsigned long size; /* of `encoded` */
  const unsigned char *pixels;
  int quality;
} Job;

enum { BUFFER_ARG = 1, FILE_ARG, PATH_ARG, HEADER_ARG, ORIENTATION_ARG };

static _Noreturn void fail(lua_State *L, CUresult result, const char *problem, const char *detail) {
  luacuda_raise(L, result, LUACUDA_LOAD_CALL, "%s: %s%s", lua_tostring(L, PATH_ARG), problem, detail);
}

static void *require_memory(lua_State *L, void *memory) {
  if (!memory) fail(L, CUDA_ERROR_OUT_OF_MEMORY, "the host has too little memory for this image", "");
  return memory;
}

static int pixel_format(const Shape *shape) { return shape->element->channels == 1 ? TJPF_GRAY : TJPF_RGB; }

static void check_shape(lua_State *L, int arg, const Shape *shape) {
  const Element *element = shape->element;
  luaL_argcheck(L, element->scalar == SCALAR_U8 && element->channels % 2 == 1, arg, "u8 or u8x3 expected");
  luaL_argcheck(L, shape->width - 1 < MAX_SIDE && shape->height - 1 < MAX_SIDE && shape->depth == 1, arg,
                "JPEG cannot hold this shape");
}

/* Cameras append other data, such as a film, so this stops at a size that no encoding of the image reaches. */
static void read_rest(lua_State *L, Job *job) {
  enum { MAX_BYTES_PER_SAMPLE = 8, SLACK = 1 << 24 };
  size_t size;
  const char *header = luaL_checklstring(L, HEADER_ARG, &size);
  size_t limit = size + SLACK + MAX_BYTES_PER_SAMPLE * luacuda_packed_bytes(&job->shape);
  if (limit > ULONG_MAX) limit = ULONG_MAX;
  job->encoded = memcpy(require_memory(L, malloc(size + 1)), header, size);
  FILE *file = luacuda_arg_file(L, FILE_ARG);
  while (size < limit && !feof(file)) {
    size_t more = size / 2 + STRIP_BYTES < limit - size ? size / 2 + STRIP_BYTES : limit - size;
    job->encoded = require_memory(L, realloc(job->encoded, size + more));
    size += fread(job->encoded + size, 1, more, file);
    if (ferror(file)) fail(L, CUDA_ERROR_OPERATING_SYSTEM, strerror(errno), "");
  }
  job->size = (unsigned long)size;
}

/* Some cameras pad the data with zeros before the end marker. TurboJPEG counts those in a warning, as it does the bytes
 * that damage leaves over. If they are all zeros, this turns them into 0xff, which is the standard's padding. */
static bool mend_padding(Job *job, const char *message) {
  static const char before[] = "Corrupt JPEG data: ", after[] = " extraneous bytes before marker 0xd9";
  if (strncmp(message, before, sizeof before - 1) != 0) return false;
  char *rest;
  size_t count = strtoul(message + sizeof before - 1, &rest, 10), zeros = 0;
  if (strcmp(rest, after) != 0) return false;
  for (size_t at = 0; at + 1 < job->size; at++) {
    if (zeros >= count && job->encoded[at] == 0xff && job->encoded[at + 1] == 0xd9) {
      memset(job->encoded + at - count, 0xff, count);
      return true;
    }
    zeros = job->encoded[at] == 0 ? zeros + 1 : 0;
  }
  return false;
}

/* TurboJPEG only warns of damage, and paints what is missing grey, unless it is told to stop. */
static bool try_decompress(Job *job, size_t width, size_t height) {
  return luacuda_jpeg.tjDecompress2(job->handle, job->encoded, job->size, job->decoded, (int)width, 0, (int)height,
                                    pixel_format(&job->shape),
                                    TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS) == 0;
}

static void decompress(lua_State *L, Job *job, size_t width, size_t height) {
  const TurboJpeg *lib = &luacuda_jpeg;
  job->handle = require_memory(L, lib->tjInitDecompress());
  job->decoded = require_memory(L, calloc(luacuda_packed_bytes(&job->shape), 1));
  if (try_decompress(job, width, height)) return;
  if (mend_padding(job, lib->tjGetErrorStr2(job->handle)) && try_decompress(job, width, height)) return;
  const char *message = lib->tjGetErrorStr2(job->handle);
  if (strstr(message, "emory")) require_memory(L, NULL);
  if (strstr(message, "Premature end")) fail(L, CUDA_ERROR_INVALID_VALUE, "the file is cut off", "");
  fail(L, CUDA_ERROR_INVALID_VALUE, "the JPEG image is damaged: ", message);
}

/* Where the upright image's first pixel is among the stored bytes, and the steps to the next one along x and along y.
 */
typedef struct Walk {
  ptrdiff_t first, x, y;
} Walk;

/* EXIF's orientations 5 to 8 exchange the axes, and each half has the four ways to reverse them. */
static Walk plan_walk(const Shape *upright, int orientation) {
  ptrdiff_t pixel = upright->element->size, width = (ptrdiff_t)upright->width, height = (ptrdiff_t)upright->height;
  Walk walk = orientation > 4 ? (Walk){0, height * pixel, pixel} : (Walk){0, pixel, width * pixel};
  int reversal = (orientation - 1) % 4;
  if (reversal == 1 || reversal == 2) walk = (Walk){walk.first + (width - 1) * walk.x, -walk.x, walk.y};
  if (reversal >= 2) walk = (Walk){walk.first + (height - 1) * walk.y, walk.x, -walk.y};
  return walk;
}

/* It works in narrow columns, so that a turned image is read from the cache. */
static inline void gather(unsigned char *strip, const unsigned char *from, Walk walk, size_t width, size_t rows,
                          size_t pixel) {
  enum { COLUMNS = 64 };
  for (size_t left = 0; left < width; left += COLUMNS) {
    size_t count = width - left < COLUMNS ? width - left : COLUMNS;
    for (size_t y = 0; y < rows; y++) {
      const unsigned char *source = from + (ptrdiff_t)y * walk.y + (ptrdiff_t)left * walk.x;
      unsigned char *target = strip + (y * width + left) * pixel;
      for (size_t x = 0; x < count; x++) memcpy(target + x * pixel, source + (ptrdiff_t)x * walk.x, pixel);
    }
  }
}

static void upload_upright(lua_State *L, Job *job, int orientation) {
  const Shape *shape = &job->shape;
  Walk walk = plan_walk(shape, orientation);
  size_t row_bytes = luacuda_row_bytes(shape), rows = STRIP_BYTES / row_bytes + 1;
  job->strip = require_memory(L, malloc(rows * row_bytes));
  for (size_t y = 0; y < shape->height; y += rows) {
    const unsigned char *from = job->decoded + walk.first + (ptrdiff_t)y * walk.y;
    if (rows > shape->height - y) rows = shape->height - y;
    if (shape->element->size == 1) /* a constant size makes each memcpy a move */
      gather(job->strip, from, walk, shape->width, rows, 1);
    else
      gather(job->strip, from, walk, shape->width, rows, 3);
    luacuda_write_part(L, BUFFER_ARG, y * row_bytes, job->strip, rows * row_bytes);
  }
}

static void decode(lua_State *L, void *data) {
  Job *job = data;
  const Shape *shape = &job->shape;
  int orientation = (int)luacuda_integer(L, luacuda_argument(ORIENTATION_ARG, "the orientation"), 1, 8);
  read_rest(L, job);
  decompress(L, job, orientation > 4 ? shape->height : shape->width, orientation > 4 ? shape->width : shape->height);
  free(job->encoded);
  job->encoded = NULL;
  if (orientation == 1)
    luacuda_write_part(L, BUFFER_ARG, 0, job->decoded, luacuda_packed_bytes(shape));
  else
    upload_upright(L, job, orientation);
  lua_pushvalue(L, BUFFER_ARG);
}

static void release_decoder(void *data) {
  Job *job = data;
  if (job->handle) luacuda_jpeg.tjDestroy(job->handle);
  free(job->encoded);
  free(job->decoded);
  free(job->strip);
}

/* core.decode_jpeg(buffer, file, path, header, orientation) -> buffer. The file is just after `header`. */
static int decode_jpeg(lua_State *L) {
  luacuda_need_codec(L, &luacuda_jpeg.library, LUACUDA_LOAD_CALL);
  luaL_checkstring(L, PATH_ARG);
  Job job = {.shape = luacuda_arg_buffer(L, BUFFER_ARG)->shape};
  check_shape(L, BUFFER_ARG, &job.shape);
  return luacuda_run_job(L, decode, release_decoder, &job);
}

/* Colour is not subsampled, because that would blur the thin lines of a computed picture. */
static void encode(lua_State *L, void *data) {
  const TurboJpeg *lib = &luacuda_jpeg;
  Job *job = data;
  int format = pixel_format(&job->shape);
  job->handle = lib->tjInitCompress();
  if (!job->handle ||
      lib->tjCompress2(job->handle, job->pixels, (int)job->shape.width, 0, (int)job->shape.height, format,
                       &job->encoded, &job->size, format == TJPF_GRAY ? TJSAMP_GRAY : TJSAMP_444, job->quality,
                       TJFLAG_ACCURATEDCT) != 0)
    luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, LUACUDA_SAVE_CALL, "cannot encode the image: %s",
                  lib->tjGetErrorStr2(job->handle));
  lua_pushlstring(L, (const char *)job->encoded, job->size);
}

static void release_encoder(void *data) {
  Job *job = data;
  if (job->handle) luacuda_jpeg.tjDestroy(job->handle);
  luacuda_jpeg.tjFree(job->encoded);
}

/* core.encode_jpeg(bytes, type, width, height, quality) -> string */
static int encode_jpeg(lua_State *L) {
  luacuda_need_codec(L, &luacuda_jpeg.library, LUACUDA_SAVE_CALL);
  Job job = {.quality = (int)luacuda_integer(L, luacuda_argument(5, "the quality"), 1, 100)};
  lua_settop(L, 4);
  job.pixels = luacuda_arg_pixels(L, &job.shape);
  check_shape(L, 2, &job.shape);
  return luacuda_run_job(L, encode, release_encoder, &job);
}

void luacuda_register_jpeg(lua_State *L) {
  luacuda_set_function(L, "decode_jpeg", decode_jpeg);
  luacuda_set_function(L, "encode_jpeg", encode_jpeg);
}
