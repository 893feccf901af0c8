/* What the functions of luacuda.h share: running protected, and reading a host's structs. */
#include "binding/embed/protect.h"

#include <string.h>

/* None of these pushes allocates, and lua_pcall catches all else. */
static int call_protected(lua_State *L, lua_CFunction function, int value, void *data, int results) {
  if (value) value = lua_absindex(L, value);
  lua_pushcfunction(L, function);
  if (value)
    lua_pushvalue(L, value);
  else
    lua_pushnil(L);
  lua_pushlightuserdata(L, data);
  return lua_pcall(L, 2, results, 0);
}

static int run_entry(lua_State *L) {
  luaL_checkversion(L);
  const Entry *entry = lua_touserdata(L, 2);
  lua_settop(L, 1);
  return entry->run(L, entry->data);
}

int luacuda_protect(lua_State *L, Entry entry) {
  int outcome = call_protected(L, run_entry, entry.value, &entry, LUA_MULTRET);
  if (outcome == LUA_OK) return 0;
  if (outcome == LUA_ERRMEM) return CUDA_ERROR_OUT_OF_MEMORY;
  int code = luacuda_own_error_code(L, -1);
  return code ? code : CUDA_ERROR_UNKNOWN;
}

static int read_code(lua_State *L) {
  int *code = lua_touserdata(L, 2);
  if (!luacuda_is_error_object(L, 1)) return 0;
  lua_getfield(L, 1, "code");
  lua_Integer field = lua_tointeger(L, -1);
  *code = field > 0 && field <= INT_MAX ? (int)field : CUDA_ERROR_UNKNOWN; /* a script may have changed it */
  return 0;
}

int luacuda_own_error_code(lua_State *L, int index) {
  int code = 0;
  if (call_protected(L, read_code, index, &code, 0) != LUA_OK) lua_pop(L, 1);
  return code;
}

size_t luacuda_struct_size(lua_State *L, const char *call, const void *theirs, size_t min) {
  enum { MAX = 4096 }; /* a larger size means an uninitialised field */
  LUACUDA_REQUIRE(L, theirs, call, "a struct's pointer is NULL");
  size_t size = *(const size_t *)theirs;
  LUACUDA_REQUIRE(L, size >= min && size <= MAX, call, "struct_size is %I; start the struct with its _INIT macro",
                  (lua_Integer)size);
  return size;
}

void luacuda_read_struct(lua_State *L, const char *call, const void *theirs, size_t min, void *ours, size_t size) {
  size_t their_size = luacuda_struct_size(L, call, theirs, min);
  for (size_t at = size; at < their_size; at++)
    if (((const unsigned char *)theirs)[at])
      luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, call,
                    "the struct sets a field that luacuda %s does not know; use a newer luacuda, or leave the field 0",
                    LUACUDA_VERSION);
  memset(ours, 0, size);
  memcpy(ours, theirs, their_size < size ? their_size : size);
}
