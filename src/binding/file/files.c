/* The core's functions that read and save whole files. Restricted mode refuses them. */
#include "binding/file/files.h"

#include "binding/base/options.h"
#include "binding/file/codec.h"
#include "binding/lifetime/overhead.h"
#include "driver/os/files.h"
#include "driver/os/replace.h"

#include <errno.h>
#include <string.h>

#define LARGEST_FILE ((uint64_t)1 << 31)

const char *luacuda_push_file(lua_State *L, const char *path) {
  FileInfo info;
  if (!luacuda_file_info(path, &info)) return strerror(errno);
  if (!info.is_file) return "it is not a regular file";
  if (info.size > LARGEST_FILE) return "it is larger than 2 GiB";
  luaL_Buffer bytes;
  char *space = luaL_buffinitsize(L, &bytes, info.size);
  bool read = luacuda_file_read(path, space, info.size);
  if (!read && luacuda_reclaim_descriptors(L, errno)) read = luacuda_file_read(path, space, info.size);
  int reason = errno;
  luaL_pushresultsize(&bytes, read ? info.size : 0);
  if (!read) lua_pop(L, 1);
  return read ? NULL : strerror(reason);
}

/* core.read_file(path) -> bytes, or nothing */
static int read_file(lua_State *L) {
  luacuda_forbid_if_restricted(L, "reading a file");
  return luacuda_push_file(L, luaL_checkstring(L, 1)) ? 0 : 1;
}

/* core.reclaim_descriptors(errno) -> whether to try again */
static int reclaim_descriptors(lua_State *L) {
  lua_pushboolean(L, luacuda_reclaim_descriptors(L, (int)luaL_checkinteger(L, 1)));
  return 1;
}

/* core.save_file(path, piece...) */
static int save_file(lua_State *L) {
  static const char call[] = LUACUDA_SAVE_CALL;
  luacuda_forbid_if_restricted(L, "writing a file");
  if (luaL_getmetatable(L, LUA_FILEHANDLE) == LUA_TNIL)
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, call,
                  "the host has not opened Lua's io library, so scripts write no files");
  lua_pop(L, 1);
  const char *path = luacuda_text(L, luacuda_argument(1, "the path"));
  size_t count = (size_t)lua_gettop(L) - 1;
  FilePiece *pieces = lua_newuserdatauv(L, count * sizeof *pieces, 0);
  for (size_t i = 0; i < count; i++) pieces[i].bytes = luaL_checklstring(L, (int)i + 2, &pieces[i].size);
  const char *failure = luacuda_file_replace(path, pieces, count, FILE_OF_USER);
  if (failure && luacuda_reclaim_descriptors(L, errno))
    failure = luacuda_file_replace(path, pieces, count, FILE_OF_USER);
  if (failure) luacuda_raise(L, CUDA_ERROR_OPERATING_SYSTEM, call, "%s %s: %s", failure, path, strerror(errno));
  return 0;
}

void luacuda_register_files(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"read_file", read_file}, {"save_file", save_file}, {"reclaim_descriptors", reclaim_descriptors}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  luacuda_register_codecs(L);
}
