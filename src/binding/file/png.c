/* Decodes and encodes PNG with libpng.
 *
 * libpng reports an error by calling a function that must not return. So every call to it is made in a step, a function
 * that `run` calls after setjmp. Steps never touch Lua, and so neither kind of error crosses the other's code. */
#include "binding/base/table.h"
#include "binding/file/codec.h"
#include "driver/codecs.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNATURE_BYTES = 8 };

typedef struct Job {
  png_structp png;
  png_infop info;
  jmp_buf on_error;
  CUresult result;
  char problem[256];
  const char *call, *path;
  Shape shape;
  unsigned char *block; /* a strip of decoded rows, or the encoded file */

  FILE *file;
  int bits, passes; /* the bits of a sample in the file; 7 passes if it is interlaced, and otherwise 1 */
  size_t strip_rows;

  const unsigned char *pixels;
  size_t size, capacity; /* of the encoded file */
} Job;

static _Noreturn void fail(Job *job, CUresult result, const char *problem, const char *detail) {
  job->result = result;
  (void)snprintf(job->problem, sizeof job->problem, "%s%s", problem, detail);
  longjmp(job->on_error, 1);
}

static _Noreturn void fail_for_memory(Job *job) {
  fail(job, CUDA_ERROR_OUT_OF_MEMORY, "the host has too little memory for this image", "");
}

static void on_error(png_structp png, const char *message) {
  Job *job = luacuda_png.png_get_error_ptr(png);
  if (strstr(message, "memory")) fail_for_memory(job);
  fail(job, CUDA_ERROR_INVALID_VALUE, job->file ? "the PNG image is damaged: " : "libpng failed: ", message);
}

/* Without this, libpng prints its warnings. It only warns when it drops a tRNS chunk that does not fit the image, which
 * would lose the alpha channel unnoticed. */
static void on_warning(png_structp png, const char *message) {
  if (strcmp(message, "tRNS: invalid") == 0 || strcmp(message, "tRNS: out of place") == 0) on_error(png, message);
}

static void run(lua_State *L, Job *job, void (*step)(Job *job)) {
  if (setjmp(job->on_error)) luacuda_raise(L, job->result, job->call, "%s: %s", job->path, job->problem);
  step(job);
}

static void set_up(Job *job) {
  if (job->png) job->info = luacuda_png.png_create_info_struct(job->png);
  if (!job->info) fail_for_memory(job);
  luacuda_png.png_set_user_limits(job->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
}

static void read_bytes(png_structp png, unsigned char *bytes, size_t size) {
  Job *job = luacuda_png.png_get_error_ptr(png);
  if (fread(bytes, 1, size, job->file) == size) return;
  if (ferror(job->file)) fail(job, CUDA_ERROR_OPERATING_SYSTEM, strerror(errno), "");
  fail(job, CUDA_ERROR_INVALID_VALUE, "the file is cut off", "");
}

static void read_header(Job *job) {
  const Libpng *lib = &luacuda_png;
  job->png = lib->png_create_read_struct(lib->png_get_libpng_ver(NULL), job, on_error, on_warning);
  set_up(job);
  lib->png_set_read_fn(job->png, job, read_bytes);
  lib->png_set_sig_bytes(job->png, SIGNATURE_BYTES);
  /* By default a damaged tRNS chunk would be dropped, and the alpha channel with it. */
  lib->png_set_crc_action(job->png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  /* This skips every chunk that has no bearing on the samples, so that compressed text is never expanded. */
  lib->png_set_keep_unknown_chunks(job->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  lib->png_read_info(job->png, job->info);
  uint32_t width, height;
  int color_type;
  lib->png_get_IHDR(job->png, job->info, &width, &height, &job->bits, &color_type, NULL, NULL, NULL);
  bool has_alpha = color_type & PNG_COLOR_MASK_ALPHA || lib->png_get_valid(job->png, job->info, PNG_INFO_tRNS);
  unsigned channels = (color_type & PNG_COLOR_MASK_COLOR ? 3 : 1) + has_alpha;
  job->shape = (Shape){luacuda_element(job->bits == 16 ? SCALAR_U16 : SCALAR_U8, channels), width, height, 1, 2};
  job->size = lib->png_get_rowbytes(job->png, job->info) * height;
}

/* Each pass of an interlaced image touches the whole of it, so that is one strip. */
static void start_rows(Job *job) {
  const Libpng *lib = &luacuda_png;
  size_t row_bytes = luacuda_row_bytes(&job->shape);
  lib->png_set_expand(job->png);
  lib->png_set_swap(job->png); /* every CUDA target is little-endian */
  job->passes = lib->png_set_interlace_handling(job->png);
  lib->png_read_update_info(job->png, job->info);
  if (lib->png_get_rowbytes(job->png, job->info) != row_bytes)
    fail(job, CUDA_ERROR_NOT_SUPPORTED, "libpng gives rows of an unexpected size", "");
  job->strip_rows = job->passes > 1 ? job->shape.height : STRIP_BYTES / row_bytes + 1;
  job->block = calloc(job->strip_rows, row_bytes);
  if (!job->block) fail_for_memory(job);
}

static void read_strip(Job *job) {
  size_t row_bytes = luacuda_row_bytes(&job->shape);
  for (int pass = 0; pass < job->passes; pass++)
    for (size_t y = 0; y < job->strip_rows; y++) luacuda_png.png_read_row(job->png, job->block + y * row_bytes, NULL);
}

/* This checks the last of the checksums. */
static void read_end(Job *job) { luacuda_png.png_read_end(job->png, NULL); }

/* libpng widens a grey sample of under 8 bits by repeating it, so the stored number is in the top bits. */
static void restore_grey(const Job *job, size_t size) {
  size_t channels = job->shape.element->channels;
  if (job->bits >= 8 || channels > 2) return;
  for (size_t i = 0; i < size; i += channels) job->block[i] >>= 8 - job->bits;
}

enum { FILE_ARG = 1, PATH_ARG, SCALE_ARG, ALLOCATE_ARG };

static void decode(lua_State *L, void *data) {
  Job *job = data;
  run(L, job, read_header);
  lua_pushvalue(L, ALLOCATE_ARG);
  lua_pushstring(L, job->shape.element->name);
  lua_pushinteger(L, (lua_Integer)job->shape.width);
  lua_pushinteger(L, (lua_Integer)job->shape.height);
  lua_pushnumber(L, (lua_Number)job->size);
  lua_call(L, 4, 1);
  int buffer = lua_gettop(L);
  run(L, job, start_rows);
  size_t row_bytes = luacuda_row_bytes(&job->shape), height = job->shape.height;
  for (size_t y = 0; y < height; y += job->strip_rows) {
    if (job->strip_rows > height - y) job->strip_rows = height - y;
    run(L, job, read_strip);
    if (!lua_toboolean(L, SCALE_ARG)) restore_grey(job, job->strip_rows * row_bytes);
    luacuda_write_part(L, buffer, y * row_bytes, job->block, job->strip_rows * row_bytes);
  }
  run(L, job, read_end);
}

static void release_decoder(void *data) {
  Job *job = data;
  luacuda_png.png_destroy_read_struct(&job->png, &job->info, NULL);
  free(job->block);
}

/* core.decode_png(file, path, scale, allocate) -> buffer. The file is just after its signature, and
 * allocate(type, width, height, stored_bytes) gives the buffer. */
static int decode_png(lua_State *L) {
  luacuda_need_codec(L, &luacuda_png.library, LUACUDA_LOAD_CALL);
  Job job = {.call = LUACUDA_LOAD_CALL, .file = luacuda_arg_file(L, FILE_ARG), .path = luaL_checkstring(L, PATH_ARG)};
  luaL_checktype(L, ALLOCATE_ARG, LUA_TFUNCTION);
  return luacuda_run_job(L, decode, release_decoder, &job);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpng chooses the type */
static void write_bytes(png_structp png, unsigned char *bytes, size_t size) {
  Job *job = luacuda_png.png_get_error_ptr(png);
  if (size > job->capacity - job->size) {
    job->capacity = 2 * (job->size + size);
    unsigned char *larger = realloc(job->block, job->capacity);
    if (!larger) fail_for_memory(job);
    job->block = larger;
  }
  memcpy(job->block + job->size, bytes, size);
  job->size += size;
}

static void flush_nothing(png_structp png) { (void)png; }

static void write_image(Job *job) {
  static const int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                    PNG_COLOR_TYPE_RGB_ALPHA};
  const Libpng *lib = &luacuda_png;
  const Shape *shape = &job->shape;
  job->png = lib->png_create_write_struct(lib->png_get_libpng_ver(NULL), job, on_error, on_warning);
  set_up(job);
  lib->png_set_write_fn(job->png, job, write_bytes, flush_nothing);
  lib->png_set_IHDR(job->png, job->info, (uint32_t)shape->width, (uint32_t)shape->height,
                    8 * (int)shape->element->scalar_size, color_types[shape->element->channels - 1], 0, 0, 0);
  lib->png_write_info(job->png, job->info);
  lib->png_set_swap(job->png);
  for (size_t y = 0; y < shape->height; y++) lib->png_write_row(job->png, job->pixels + y * luacuda_row_bytes(shape));
  lib->png_write_end(job->png, NULL);
}

static void encode(lua_State *L, void *data) {
  Job *job = data;
  run(L, job, write_image);
  lua_pushlstring(L, (const char *)job->block, job->size);
}

static void release_encoder(void *data) {
  Job *job = data;
  luacuda_png.png_destroy_write_struct(&job->png, &job->info);
  free(job->block);
}

/* core.encode_png(bytes, type, width, height) -> string */
static int encode_png(lua_State *L) {
  luacuda_need_codec(L, &luacuda_png.library, LUACUDA_SAVE_CALL);
  Job job = {.call = LUACUDA_SAVE_CALL, .path = "cannot encode the image"};
  job.pixels = luacuda_arg_pixels(L, &job.shape);
  luaL_argcheck(L, (job.shape.width | job.shape.height) <= PNG_UINT_31_MAX, 3, "too large for PNG");
  return luacuda_run_job(L, encode, release_encoder, &job);
}

void luacuda_register_png(lua_State *L) {
  luacuda_set_function(L, "decode_png", decode_png);
  luacuda_set_function(L, "encode_png", encode_png);
}
