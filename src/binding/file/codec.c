/* What the decoders and encoders of cuda.file share. */
#include "binding/file/codec.h"

#include "binding/base/libraries.h"
#include "binding/base/table.h"
#include "binding/buffer/alloc.h"
#include "binding/copy/copy.h"
#include "binding/stream/current_stream.h"
#include "driver/codecs.h"

void luacuda_need_codec(lua_State *L, Library *library, const char *call) {
  LibraryError error;
  luacuda_forbid_if_restricted(L, "decoding or encoding a file");
  if (!luacuda_library_load(library, &error))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, call, "%s", luacuda_push_library_error(L, &error));
}

typedef struct Call {
  void (*body)(lua_State *L, void *job);
  void *job;
} Call;

static int call_body(lua_State *L) {
  const Call *call = lua_touserdata(L, -1);
  lua_pop(L, 1);
  call->body(L, call->job);
  return 1;
}

int luacuda_run_job(lua_State *L, void (*body)(lua_State *L, void *job), void (*release)(void *job), void *job) {
  lua_pushcfunction(L, call_body);
  lua_insert(L, 1);
  lua_pushlightuserdata(L, &(Call){body, job});
  int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  release(job);
  return status == LUA_OK ? 1 : lua_error(L);
}

FILE *luacuda_arg_file(lua_State *L, int arg) {
  const luaL_Stream *stream = luaL_checkudata(L, arg, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, arg, "the file is closed");
  return stream->f;
}

const unsigned char *luacuda_arg_pixels(lua_State *L, Shape *shape) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  *shape = luacuda_check_shape(L, 2, 2, 2);
  luaL_argcheck(L, size > 0 && size == luacuda_packed_bytes(shape), 1, "the size must match the shape");
  return (const unsigned char *)bytes;
}

static void write_block(lua_State *L, Side target, const char *bytes, Extent extent) {
  const Context *ctx = target.buffer->object.context;
  bool is_queued = luacuda_timeline_of(L, NULL, ctx) != ctx->timeline; /* so the bytes must outlive this call */
  int top = lua_gettop(L);
  if (is_queued) bytes = lua_pushlstring(L, bytes, extent.row_bytes * extent.height);
  Location source = luacuda_host_location(bytes, extent.row_bytes, extent.height);
  luacuda_copy(L, target, (Side){lua_gettop(L), NULL, &source}, extent, NULL);
  lua_settop(L, top);
}

void luacuda_write_part(lua_State *L, int index, size_t offset, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    Buffer *buffer = luacuda_arg_buffer(L, index);
    const Shape *shape = &buffer->shape;
    size_t total = luacuda_packed_bytes(shape), row_bytes = luacuda_row_bytes(shape), left = size - done;
    luaL_argcheck(L, offset <= total && size <= total - offset, index, "the bytes do not fit");
    luaL_argcheck(L, !buffer->location.array && (shape->depth == 1 || buffer->location.slice_rows == shape->height),
                  index, "its rows are not evenly spaced");
    size_t x = (offset + done) % row_bytes, y = (offset + done) / row_bytes;
    Extent extent = {row_bytes, left / row_bytes, 1};
    if (x > 0 || left < row_bytes) extent = (Extent){left < row_bytes - x ? left : row_bytes - x, 1, 1};
    Location location = luacuda_location_at(&buffer->location, x, y, 0);
    location.slice_rows = luacuda_rows(shape);
    write_block(L, (Side){index, buffer, &location}, (const char *)bytes + done, extent);
    done += extent.row_bytes * extent.height;
  }
}

/* core.write_part(buf, offset, bytes) */
static int write_part(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 3, &size);
  luacuda_write_part(L, 1, (size_t)luaL_checkinteger(L, 2), bytes, size);
  return 0;
}

/* core.alloc_aligned(ctx, alignment, type, width, height [, depth]) -> buffer. The driver has no call that takes a
 * pitch, so this allocates rows of bytes and then narrows them. */
static int alloc_aligned(lua_State *L) {
  enum { MAX_ALIGNMENT = 32 };
  luacuda_arg_context(L, 1);
  size_t alignment = (size_t)luacuda_integer(L, luacuda_argument(2, "the alignment"), 1, MAX_ALIGNMENT);
  Shape shape = luacuda_check_shape(L, 3, 2, 3), padded = shape;
  padded.element = luacuda_element(SCALAR_U8, 1);
  padded.width = (luacuda_row_bytes(&shape) + alignment - 1) / alignment * alignment;
  luacuda_new_device_buffer(L, 1, padded, NULL)->shape = shape;
  return 1;
}

/* core.missing_codec("libpng" | "TurboJPEG" | "zlib") -> the error's message, or nothing if the library loads */
static int missing_codec(lua_State *L) {
  static const char *const names[] = {"libpng", "TurboJPEG", "zlib", NULL};
  Library *const libraries[] = {&luacuda_png.library, &luacuda_jpeg.library, &luacuda_zlib.library};
  LibraryError error;
  luacuda_forbid_if_restricted(L, "decoding or encoding a file");
  if (luacuda_library_load(libraries[luaL_checkoption(L, 1, NULL, names)], &error)) return 0;
  lua_pushstring(L, error.message);
  return 1;
}

void luacuda_register_codecs(lua_State *L) {
  luacuda_set_function(L, "write_part", write_part);
  luacuda_set_function(L, "alloc_aligned", alloc_aligned);
  luacuda_set_function(L, "missing_codec", missing_codec);
  luacuda_register_png(L);
  luacuda_register_jpeg(L);
  luacuda_register_zlib(L);
  luacuda_register_pictures(L);
}
