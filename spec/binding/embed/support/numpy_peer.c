/* The C side of numpy_peer.py. */
#include <lauxlib.h>
#include <luacuda.h>
#include <lualib.h>

lua_State *new_state(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  return luacuda_preload(L) ? NULL : L;
}

/* The result or the error, as text. */
const char *run(lua_State *L, const char *source) {
  lua_settop(L, 0);
  if (luaL_loadstring(L, source) == LUA_OK) lua_pcall(L, 0, 1, 0);
  return luacuda_error_text(L, -1);
}

size_t in_use(lua_State *L) { return luacuda_memory_in_use(L); }

/* The global `buffer`. */
int export_buffer(lua_State *L, int versioned, void *tensor) {
  lua_getglobal(L, "buffer");
  return versioned ? luacuda_to_dlpack(L, -1, NULL, tensor) : luacuda_to_dlpack_unversioned(L, -1, NULL, tensor);
}

/* As the global `back`, in the context of `buffer`. */
int import_tensor(lua_State *L, int versioned, void *tensor) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  lua_getglobal(L, "buffer");
  int result = luacuda_to_buffer(L, -1, LUACUDA_NO_STREAM, &buffer);
  if (result) return result;
  result = versioned ? luacuda_push_dlpack(L, buffer.context, NULL, tensor)
                     : luacuda_push_dlpack_unversioned(L, buffer.context, NULL, tensor);
  if (!result) lua_setglobal(L, "back");
  return result;
}
