/* Gives cuda.file zlib's CRC-32 and its raw deflate streams, as a ZIP archive has them. */
#include "binding/base/table.h"
#include "binding/file/codec.h"
#include "driver/codecs.h"

#include <stdalign.h>

#define STREAM_NAME "luacuda.zlib"

enum { RAW_WINDOW = -15, MEMORY_LEVEL = 8, MAX_STEP = 1 << 30 };

/* zlib needs about 40 KiB to inflate and 270 KiB to deflate. The margin is for its variants, such as zlib-ng. */
enum { INFLATE_ARENA = 1 << 17, DEFLATE_ARENA = 1 << 20 };

/* zlib takes its memory from the end of this userdata, so a stream has nothing to release. */
typedef struct ZlibStream {
  struct z_stream_s z;
  bool deflates;
  size_t used, capacity;
  alignas(void *) unsigned char arena[];
} ZlibStream;

static void *take_memory(void *opaque, unsigned count, unsigned size) {
  ZlibStream *stream = opaque;
  size_t start = stream->used + -(uintptr_t)(stream->arena + stream->used) % alignof(max_align_t);
  size_t end = start + (size_t)count * size;
  if (end > stream->capacity) return NULL;
  stream->used = end;
  return stream->arena + start;
}

static void keep_memory(void *opaque, void *address) { (void)opaque, (void)address; }

/* core.zlib_open(deflates) -> stream */
static int open_stream(lua_State *L) {
  const Zlib *lib = &luacuda_zlib;
  bool deflates = lua_toboolean(L, 1);
  const char *call = deflates ? LUACUDA_SAVE_CALL : LUACUDA_LOAD_CALL;
  luacuda_need_codec(L, &luacuda_zlib.library, call);
  size_t capacity = deflates ? DEFLATE_ARENA : INFLATE_ARENA;
  ZlibStream *stream = lua_newuserdatauv(L, sizeof *stream + capacity, 0);
  *stream = (ZlibStream){{.zalloc = take_memory, .zfree = keep_memory, .opaque = stream}, deflates, 0, capacity};
  int status = deflates ? lib->deflateInit2_(&stream->z, Z_DEFAULT_COMPRESSION, Z_DEFLATED, RAW_WINDOW, MEMORY_LEVEL,
                                             Z_DEFAULT_STRATEGY, lib->zlibVersion(), sizeof stream->z)
                        : lib->inflateInit2_(&stream->z, RAW_WINDOW, lib->zlibVersion(), sizeof stream->z);
  if (status != Z_OK) luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, call, "zlib cannot start: error %d", status);
  luaL_newmetatable(L, STREAM_NAME);
  lua_setmetatable(L, -2);
  return 1;
}

/* core.zlib_step(stream, input, used, count, is_last) -> output, used, ended | nil, problem
 * Gives up to `count` bytes from the input after its first `used` bytes. `is_last` says that no input follows. */
static int step(lua_State *L) {
  ZlibStream *stream = luaL_checkudata(L, 1, STREAM_NAME);
  size_t size;
  const unsigned char *input = (const unsigned char *)luaL_checklstring(L, 2, &size);
  size_t used = (size_t)luacuda_integer(L, luacuda_argument(3, "the offset"), 0, (lua_Integer)size);
  size_t count = (size_t)luacuda_integer(L, luacuda_argument(4, "the count"), 1, MAX_STEP);
  bool is_last = lua_toboolean(L, 5) && size - used <= MAX_STEP;
  luaL_Buffer output;
  struct z_stream_s *z = &stream->z;
  z->next_out = (unsigned char *)luaL_buffinitsize(L, &output, count);
  z->avail_out = (unsigned)count;
  z->next_in = input + used;
  z->avail_in = size - used < MAX_STEP ? (unsigned)(size - used) : MAX_STEP;
  int status =
      stream->deflates ? luacuda_zlib.deflate(z, is_last ? Z_FINISH : Z_NO_FLUSH) : luacuda_zlib.inflate(z, Z_NO_FLUSH);
  luaL_pushresultsize(&output, count - z->avail_out);
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    lua_pushnil(L);
    lua_pushstring(L, z->msg ? z->msg : "zlib failed");
    return 2;
  }
  lua_pushinteger(L, z->next_in - input);
  lua_pushboolean(L, status == Z_STREAM_END);
  return 3;
}

/* core.crc32(crc, bytes) -> crc */
static int update_crc(lua_State *L) {
  luacuda_need_codec(L, &luacuda_zlib.library, NULL);
  unsigned long crc = (uint32_t)luaL_checkinteger(L, 1);
  size_t size;
  const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, 2, &size);
  for (size_t at = 0; at < size; at += MAX_STEP)
    crc = luacuda_zlib.crc32(crc, bytes + at, size - at < MAX_STEP ? (unsigned)(size - at) : MAX_STEP);
  lua_pushinteger(L, (lua_Integer)crc);
  return 1;
}

void luacuda_register_zlib(lua_State *L) {
  luacuda_set_function(L, "zlib_open", open_stream);
  luacuda_set_function(L, "zlib_step", step);
  luacuda_set_function(L, "crc32", update_crc);
}
