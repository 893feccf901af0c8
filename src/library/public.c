/* The functions that libluacuda exports to hosts. Most are generated at the end of luacuda.h. The Lua module does not
 * have this file. */
#include "driver/os/os.h"

#define LUACUDA_DEFINE_CALLS
#define LUACUDA_API LUACUDA_VISIBLE
#include "binding/core.h"
#include "binding/embed/protect.h"
#include "driver/log.h"
#include "library/sources.h"

static const luacuda_Api *luacuda_latest_api(void) { return &luacuda_own_api; }

/* A state that no copy has claimed goes to this one. So does one of another version of Lua, whose registry cannot be
 * read, and which luacuda_protect then refuses. */
static const luacuda_Api *luacuda_find_api(lua_State *L) {
  if (lua_version(L) != LUA_VERSION_NUM) return &luacuda_own_api;
  const luacuda_Api *api = luacuda_registered_api(L);
  if (!api || api == &luacuda_own_api) return &luacuda_own_api;
  if (!luacuda_api_suits(api)) return NULL;
  luacuda_share_log(api->call_set_log);
  return api;
}

/* Compiles a file only when it is required. Its chunk gets the arguments that require gives to a loader. */
static int load_source(lua_State *L) {
  const LuaSource *source = lua_touserdata(L, lua_upvalueindex(1));
  if (luaL_loadbufferx(L, (const char *)source->text, source->size, source->chunk_name, "t")) return lua_error(L);
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

/* Our Lua modules suit only a C module of their own version. For any other, the claim raises. */
static int preload(lua_State *L, void *unused) {
  (void)unused;
  const luacuda_Api *api = luacuda_registered_api(L);
  if (!api || api->version_num != LUACUDA_VERSION_NUM) luacuda_claim_state(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (const LuaSource *source = luacuda_sources; source->name; source++) {
    lua_pushlightuserdata(L, (void *)source);
    lua_pushcclosure(L, load_source, 1);
    lua_setfield(L, -2, source->name);
  }
  return 0;
}

int luacuda_preload(lua_State *L) { return luacuda_protect(L, (Entry){preload, NULL, 0}); }
