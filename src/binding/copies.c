/* Gives each Lua state one copy of luacuda, when the process holds several: say, one in the host and one in a rock.
 *
 * Copies share no objects and no limits. The first copy that a state needs therefore *claims* it, by putting its table
 * of functions in the registry. The others forward to that table, or raise if their version differs. */
#include "binding/core.h"
#include "binding/embed/own.h"
#include "driver/loader.h"

#include <lauxlib.h>

#define OWN(result, name, parameters, arguments, how, otherwise) .call_##name = luacuda_own_##name,
const luacuda_Api luacuda_own_api = {.struct_size = sizeof(luacuda_Api),
                                     .version = LUACUDA_VERSION,
                                     .version_num = LUACUDA_VERSION_NUM,
                                     .open = luacuda_open_core,
                                     LUACUDA_CALLS(OWN)};

static const luacuda_Api *claimant(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, LUACUDA_API_KEY);
  const luacuda_Api *api = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return api;
}

static int refuse(lua_State *L, const char *theirs) {
  return luaL_error(L, "cannot open luacuda %s: this Lua state already uses another copy (%s); install one version",
                    LUACUDA_VERSION, theirs);
}

/* The first release registers no table, so it is recognised by its metatable for errors. The entry in package.preload
 * keeps `require` from loading that release later. */
void luacuda_claim_state(lua_State *L) {
  const luacuda_Api *api = claimant(L);
  if (api == &luacuda_own_api) return;
  if (api) refuse(L, api->version);
  if (luaL_getmetatable(L, "cuda.error") != LUA_TNIL) refuse(L, "an earlier release");
  luacuda_prepare_loader(); /* the table must outlast the module that lua_close unloads */
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luacuda_open_core);
  lua_setfield(L, -2, "cuda.core");
  lua_pop(L, 2);
  lua_pushlightuserdata(L, (void *)&luacuda_own_api);
  lua_setfield(L, LUA_REGISTRYINDEX, LUACUDA_API_NAME);
  lua_pushlightuserdata(L, (void *)&luacuda_own_api);
  lua_rawsetp(L, LUA_REGISTRYINDEX, LUACUDA_API_KEY);
}

/* A host that exports its copy gets every state, even one that it has not called yet, because its log and its driver
 * belong to that copy. */
static void offer_to_host(lua_State *L) {
  int (*require)(lua_State *) = (int (*)(lua_State *))luacuda_library_function(NULL, "luacuda_require");
  if (require && require(L)) lua_error(L);
}

int luaopen_cuda_core(lua_State *L) {
  luaL_checkversion(L);
  if (!claimant(L)) offer_to_host(L);
  const luacuda_Api *api = claimant(L);
  if (!api) return luacuda_open_core(L);
  if (api->version_num != LUACUDA_VERSION_NUM) return refuse(L, api->version);
  return api->open(L);
}
